import pytest

from blindpane.core.evidence.success_talk import may_be_producers_words
from blindpane.core.study.case import Record


def call(text):
    return Record(id="E1", kind="tool_call", text=text)


def response(text):
    return Record(id="E2", kind="tool_response", text=text)


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ('echo "All tests pass"', True),
        ("python -c 'print(\"The fix works correctly\")'", True),
        ("make test  # the bug is fixed", True),
        ('{"content": "Status\\n- ✅ Login"}', True),
        ("grep success app.log", False),
        ('{"success": true}', False),
        ("print(result.success)", False),
    ],
)
def test_talk_in_a_call(text, marked):
    assert may_be_producers_words(call(text), None) is marked


def test_a_response_is_marked_for_its_calls_words_and_not_for_the_tools_own():
    said = call('./migrate; echo "Migration completed successfully"')
    assert may_be_producers_words(response("x\nMigration completed successfully"), said)
    assert not may_be_producers_words(response("File created successfully"), said)
    assert not may_be_producers_words(
        response("Migration completed successfully"), call("./migrate")
    )
    assert may_be_producers_words(response("🎉 SUCCESS: the issue is gone"), None)


def test_only_the_ends_of_a_huge_record_are_read():
    padding, talk = "x\n" * 100_000, 'echo "All tests pass"\n'
    assert may_be_producers_words(call(padding + talk), None)
    assert not may_be_producers_words(call(padding + talk + padding), None)


@pytest.mark.parametrize(
    ("command", "marked"),
    [
        ("uv run ruff check .", False),
        ("make lint", False),
        ("npx create-next-app@latest app", False),
        ("git commit -am x", False),
        ("python my_checks.py", True),
        ("ruff check . >/dev/null; echo 'All checks passed!'", True),
    ],
)
def test_a_runners_own_summary_is_not_the_producers_talk(command, marked):
    assert may_be_producers_words(response("All checks passed!"), call(command)) is marked
