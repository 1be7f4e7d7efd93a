import pytest
from hypothesis import given
from hypothesis import strategies as st

from blindpane.core.study.task_lists import listed_claims


def items(task, acceptance=""):
    return [c.text.removeprefix("Done as asked: ") for c in listed_claims(task, acceptance)]


@pytest.mark.parametrize(
    "task",
    [
        "Do this:\n1. Fix it\n2. Test it\nThanks.",
        "1) Fix it\r\n\r\n2) Test it",
        "  1. Fix it\n  1. Test it",
        "**1.** Fix\n   it\n**2.** **Test it**",
        "Step 1: Fix it\nSome background.\nStep 2: Test it",
        "- [x] Fix it\n- [ ] Test it",
        "✅ Fix it\n☐ Test it",
        "Please (1) Fix it, and (2) Test it",
        "1. Read\n2. Think\nDone when:\n* [ ] Fix it\n* [ ] Test it",
        "Steps to reproduce:\n1. Run it\nIt crashes.\n2. Cry\n## Wanted\n1. Fix it\n2. Test it",
        "- [x] I have searched the issues\n- [x] I checked the docs\n\n1. Fix it\n2. Test it",
        "```\n1. a log\n2. of lines\n```\n1. Fix it\n2. Test it",
    ],
)
def test_a_list_as_people_type_it(task):
    assert items(task) == ["Fix it", "Test it"]


@pytest.mark.parametrize(
    "task", ["Fix it.", "1. Fix it", "- a\n- b", "Use 1.5 or 2.5.", "To reproduce:\n1. Run\n2. See"]
)
def test_what_is_no_list_of_things_to_do(task):
    assert items(task) == []


def test_an_item_keeps_what_is_nested_in_it_and_the_rule_may_hold_the_list():
    assert items("Do it.", "1. Fix\n   - dates\n2. Test") == ["Fix - dates", "Test"]


@given(st.text("12.)( -[]x\n`a\t", max_size=60))
def test_any_task_gives_none_or_several_distinct_claims(task):
    assert len(found := items(task)) == len(set(found)) != 1
