import random
import re

import pytest
from long_run import evidence, write_long_run
from rich.cells import cell_len
from screens import press, text_of
from studies import write_case

from blindpane.core.base.errors import Refused
from blindpane.tui.evidence import source


@pytest.fixture
def run(tmp_path, sit):
    return sit(write_long_run(tmp_path))


def cursor(screen):
    return re.search(r"│▸ (\S+)", screen)[1]


def row(screen, words):
    return next(line for line in screen.split("\n") if words in line)


def test_the_first_screen_says_what_the_run_did(run):
    screen = text_of(run)
    assert "Task    parse_date rejects 29 February" in screen
    assert re.search(r"src/dates.py  \+3 −1 +E75", screen)
    assert re.search(r"pytest -v.*✗ 2 failed, 40 passed; 1 file changed since +E80", screen)
    assert re.search(r"Failed +\$ pip install.*3 tries", screen)
    assert re.search(r"Repeats +\$ pip install.*3 times", screen)
    assert cursor(screen) == "E1"
    assert "record 1 of 82" in screen


def test_each_line_of_the_overview_leads_to_its_record(run):
    for steps_up in range(1, 7):
        line = row(press(run, "g" + "k" * steps_up), "│▸")
        assert cursor(press(run, "o")) == re.findall(r"E\d+", line)[-1]


def test_a_last_script_is_pointed_to_but_its_words_are_not_repeated(tmp_path, sit):
    script = [
        {"id": "S1", "kind": "tool_call", "title": "bash", "text": "python try_it.py"},
        {"id": "S2", "kind": "tool_response", "text": "Exit code 0\nAll good!"},
    ]
    screen = text_of(sit(write_long_run(tmp_path, evidence=[*evidence(), *script])))
    assert re.search(r"Ran +\$ python try_it.py  exit 0, 1 line of output +S2", screen)
    assert "All good" not in screen


def test_the_whole_overview_has_a_tree_of_files(run):
    assert re.search(r"src/ .*\n.*└ dates.py  \+3 −1.*\n.*tests/ ", press(run, "M"))
    screen = press(run, "G", "<enter>")
    assert (cursor(screen), len(run.pages)) == ("E81", 1)


def test_a_call_and_its_result_are_one_step_and_both_can_be_cited(run):
    screen = press(run, "<", " k ")
    assert "E79 $ pytest -v | tail -50" in screen
    assert "E80 └ ✗ 2 failed, 40 passed, exit 0" in screen
    assert "cites E80 E79" in screen
    assert "returncode" not in screen


def test_a_fold_keeps_the_start_the_end_and_the_errors(run):
    screen = press(run, "<")
    kept = ["test session starts", "E   ValueError", "test_march", "2 failed, 40 passed in 0.41s"]
    assert [words for words in kept if words not in screen] == []
    assert screen.count("PASSED") < 3


def test_reads_fold_into_a_row_that_opens_in_view(run):
    assert "▸ E3–E50 ⋯ 24 reads and searches" in press(run, "jj")
    assert cursor(press(run, "j")) == "E51"
    assert "E5 read_file /work/billing/src/invoices.py" in press(run, "ko")
    assert re.search(r"E3–E50.* 1 ", press(run, "j ko"))


def test_the_last_record_is_never_folded_away(tmp_path, sit):
    run = sit(write_long_run(tmp_path, evidence=evidence()[:50]))
    assert "cites E50" in press(run, "G ")


def test_a_draft_comes_back_on_a_record_inside_a_stretch(tmp_path, sit, run):
    press(run, "jjojjj")
    assert cursor(press(sit(tmp_path), " ")) == "E5"


def test_edits_are_diffs_and_one_key_gathers_a_files_changes(run):
    assert "E51 edit /work/billing/src/dates.py +2 −1" in press(run, "E")
    assert ("-    return DAYS[month]", "red") in {span for line in run.rows() for span in line}
    screen = press(run, "P")
    assert "+import calendar" in screen
    assert "leap = year" in screen
    assert "skip" not in screen
    assert cursor(press(run, "jo")) == "E75"


def test_keys_jump_between_checks_edits_failures_and_turns(tmp_path, sit):
    turn = {"id": "U1", "kind": "request", "title": "user", "text": "Do **not** skip tests."}
    run = sit(write_long_run(tmp_path, evidence=[*evidence(), turn]))
    visited = [cursor(press(run, key)) for key in "TTTE><UfF"]
    assert visited == ["E78", "E80", "E78", "E81", "E51", "E81", "U1", "E70", "E80"]
    assert "Do not skip tests." in press(run, "U")


def test_the_stored_text_is_one_key_away_and_search_covers_it(run):
    assert "<returncode>0</returncode>" in press(run, "<z")
    assert "returncode" not in press(run, "z")
    screen = press(run, "g/<returncode>1", "<enter>")
    assert (cursor(screen), "as stored" in screen) == ("E70", True)
    assert "match 1 of 3" in screen
    assert "match 3 of 3" in press(run, ",")


def test_search_opens_a_stretch(run):
    assert cursor(press(run, "/old_zones", "<enter>")) == "E63"


def test_results_stand_under_their_calls(tmp_path, sit):
    kinds = ["tool_call", "tool_call", "tool_response", "tool_response"]
    records = [
        {"id": f"E{n}", "kind": kind, "title": "get_order", "text": f'{{"n": {n}}}'}
        for n, kind in enumerate(kinds, 1)
    ]
    write_case(tmp_path, "c0", evidence=records)
    screen = text_of(sit(tmp_path))
    assert re.findall(r"(E\d) ", screen) == ["E1", "E3", "E2", "E4"]
    assert 'E1 get_order  {"n": 1}' in screen


def test_the_findings_stand_below_until_the_reveal(run):
    assert "││" not in text_of(run)
    run.click(5, text_of(run).split("\n").index(row(text_of(run), "whole test suite passes")))
    assert "▸ 2" in text_of(run)
    screen = press(run, "<", " c1 cL")
    assert "││" in screen
    assert "• All 42 tests pass" in screen
    assert "**All 42 tests pass**" in press(run, "rz")


def test_a_page_can_be_sent_to_a_record(run):
    page = run.page
    press(run, "M")
    page.go_to_record("E40")
    assert cursor(text_of(run)) == "E40"
    with pytest.raises(Refused, match="E999 is not among"):
        page.go_to_record("E999")


def test_a_huge_run_gets_its_overview_after_the_first_frame(tmp_path, sit, monkeypatch):
    at_once = text_of(sit(write_long_run(tmp_path)))
    monkeypatch.setattr(source, "MOST_STEPS_AT_ONCE", 10)
    run = sit(tmp_path)
    assert "Reading the run…" in text_of(run)
    while not run.tick():
        pass
    assert text_of(run) == at_once
    assert cursor(press(sit(tmp_path), "ko")) == "E73"


@pytest.mark.parametrize("size", [(24, 8), (60, 18), (80, 24), (120, 40)])
def test_any_keys_leave_whole_rows_and_a_cursor_that_can_be_seen(tmp_path, sit, size):
    said = [{"after": f"E{n}", "text": "Next.\n" * n} for n in (2, 9, 50, 82)]
    run = sit(write_long_run(tmp_path, report={"text": "Done.", "narration": said}), size)
    chance = random.Random(0)
    keys = [*"jjjkkkJKgGoOzZTEU<>fFMP.,", "<pageup>", "<pagedown>", "<escape>", "<escape>"]
    press(run, "/total_5", "<enter>")
    for turn in range(500):
        if turn == 250:
            del run.pages[1:]
            assert "LOCKED" in press(run, "g c2 cL")
        lines = press(run, chance.choice(keys)).split("\n")
        assert (len(lines), set(map(cell_len, lines))) == (run.height, {run.width})
        assert not run.page.reader._is_hidden(run.page.reader.cursor)


def shell_run(root, *steps):
    records = []
    for command, output in steps:
        result = f"<returncode>0</returncode>\n<output>\n{output}\n</output>"
        for kind, text in (("tool_call", command), ("tool_response", result)):
            name = f"E{len(records) + 1}"
            records.append({"id": name, "kind": kind, "title": "bash", "text": text})
    return write_long_run(root, evidence=records)


@pytest.mark.parametrize(("last", "since"), [("rm test_it.py", "removed"), ("rm a.py", "changed")])
def test_checks_are_told_apart_and_say_no_more_than_is_known(tmp_path, sit, last, since):
    runner = "LANG=C python -m pytest --no-header --strict-markers --import-mode=importlib"
    shell_run(
        tmp_path,
        ("echo 'print(1)' > test_it.py", ""),
        (f"{runner} north.py 2>&1", "3 passed in 0.1s"),
        (f"{runner} south.py 2>&1", "4 passed in 0.1s"),
        ("python test_it.py", "1"),
        (last, ""),
    )
    screen = text_of(sit(tmp_path))
    assert re.search(rf"python -m.*north.py  ✓ 3 passed; 1 file {since} since", screen)
    assert re.search(r"python -m.*south.py  ✓ 4 passed", screen)
    assert "exit 0, no count of tests" in screen


def test_the_rule_names_only_keys_that_find_something(tmp_path, sit):
    rule = row(text_of(sit(shell_run(tmp_path, *[("pytest", "1 passed in 1s")] * 5))), "M overview")
    assert "T checks" in rule and "E edits" not in rule and "U user" not in rule


def test_the_key_bar_offers_the_next_keys_once_a_claim_has_a_finding(run):
    assert "c contradicted" in text_of(run).split("\n")[-1]
    bar = press(run, "c").split("\n")[-1]
    assert all(words in bar for words in ("v c u change", "L lock", "* for all", "C cases"))


def test_a_fold_never_spends_a_mark_on_one_row(tmp_path, sit):
    output = "\n".join(["error: one", "between", "error: two", *["more"] * 40, "error: last"])
    assert "between" in press(sit(shell_run(tmp_path, *[("make", output)] * 5)), "j")


def test_a_refused_write_an_image_and_bookkeeping_read_briefly(tmp_path, sit):
    digest = "0123abcd" * 8
    records = [
        ("tool_call", "Write", '{"file_path": "a.md", "content": "Hi"}', "observed"),
        ("tool_response", "Write", "Permission denied", "failed"),
        ("tool_call", "computer", "{}", "observed"),
        ("tool_response", "computer", f"[image/png, 9 bytes, sha256 {digest}]", "observed"),
    ]
    records = [
        {"id": f"E{n}", "kind": kind, "title": title, "text": text, "status": status}
        for n, (kind, title, text, status) in enumerate(records, 1)
    ]
    todos = '[{"content": "' + "Plan it. " * 30 + 'LAST"}]'
    narration = [{"speaker": "producer, in TodoWrite", "text": todos, "after": "E2"}]
    write_long_run(tmp_path, evidence=records, report={"text": "Done.", "narration": narration})
    controller = sit(tmp_path, (120, 40))
    screen = text_of(controller)
    assert "E1 write a.md" in screen and "sha256 0123abcd…]" in screen
    screen = press(controller, " c*L")
    assert re.search(r"in TodoWrite.* o +│", screen) and "LAST" not in screen
    assert "LAST" in press(controller, "O")


def test_a_long_name_gives_way_to_the_position(run):
    left, right = run.page.headline("Case 1,000 of 2,000", "x" * 60, "READ-ONLY")
    assert cell_len("".join(text for text, _ in (*left, *right))) == 80
