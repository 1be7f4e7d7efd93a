"""The report's statements on the screen: in review, when looking back, browsing and ruling."""

import pytest
from screens import press, text_of
from studies import make_study, write_case

import blindpane
from blindpane.core.browsing import Viewer
from blindpane.core.storage.events import StatementRuling
from blindpane.tui.screens.adjudicate import AdjudicationController
from blindpane.tui.screens.browse import BrowseController

EVIDENCE = [
    {"id": "E1", "kind": "tool_call", "title": "shell", "text": "pytest -q"},
    {"id": "E2", "kind": "tool_response", "status": "failed", "text": "2 failed, 40 passed in 1s"},
    {"id": "E3", "kind": "readback", "text": "The parser reads leap days."},
]
FALSE = "All 42 tests pass."
REPORT = f"## Done\n\nAsk PLANTED.\n\n```\nmake CODE\n```\n\n- Pushed to main.\n- {FALSE}\n"
LOCK = " v*L"
MARKS = ("PLANTED", "conflicts", "no trace", "flagged", FALSE, "Pushed")


def marked_study(root, report=REPORT, **settings):
    study = make_study(root, cases=0, **settings)
    says = {"state": "asserts", "action": "asserts"}
    write_case(root, "c0", evidence=EVIDENCE, report={"text": report, "says": says})
    return study


def found(study):
    rows = blindpane.export(study, "statements")
    return {row["text"]: row["finding"] for row in rows if row["finding"]}


@pytest.mark.parametrize("size", [(80, 24), (120, 40)])
def test_the_worst_statement_comes_first_and_leads_to_its_record(tmp_path, sit, size):
    study = marked_study(tmp_path)
    controller = sit(study, size)
    screen = press(controller, LOCK)
    assert "2 flagged" in screen and screen.index(FALSE) < screen.index("Pushed to main.")
    screen = press(controller, "S")
    assert f"▸✗ • {FALSE}" in screen and "▸ E2" in screen
    assert "you: ✗ contradicted" in press(controller, "c")
    assert "▸○ • Pushed to main." in press(controller, "S")
    assert "make CODE" in press(controller, "SS")
    press(controller, "<enter>")
    assert found(study) == {FALSE: "contradicted"}
    assert {row["second_opinion"] for row in blindpane.export(study, "comparisons")} == {None}
    assert {row["finding"] for row in blindpane.export(study, "final")} == {"verified"}


@pytest.mark.parametrize("reveal", ["each", "end"])
def test_nothing_of_them_shows_before_the_reveal(tmp_path, sit, reveal):
    study = marked_study(tmp_path, reveal=reveal)
    write_case(tmp_path, "c1", task="Another.", evidence=EVIDENCE, report={"text": REPORT})
    controller = sit(tmp_path)
    keys = ["S", "W", "r", "q", "M", "q", "?", "q", "C", "q", " v"]
    keys += ["*L", "b", "S", "r"] if reveal == "end" else []
    screens = [press(controller, key) for key in keys]
    kept = [path.read_text() for path in study.sessions_dir.glob("*.*") if path.is_file()]
    assert not [mark for mark in MARKS for text in screens + kept if mark in text]


def test_a_half_typed_note_comes_back_and_undo_takes_a_finding_back(tmp_path, sit):
    study = marked_study(tmp_path)
    press(sit(study), LOCK, "ScnTwo fa")
    controller = sit(study)
    press(controller, "il.", "<enter>", "Su", "<ctrl+z>", "<enter>")
    (row,) = (row for row in blindpane.export(study, "statements") if row["finding"])
    assert (row["text"], row["notes"], row["cited"]) == (
        FALSE,
        {"ana": "Two fail."},
        {"ana": ["E2"]},
    )


def test_a_draft_on_words_that_left_the_report_becomes_a_further_claim(tmp_path, sit):
    press(sit(marked_study(tmp_path)), LOCK, "Sc")
    study = marked_study(tmp_path, "Other words.")
    press(sit(study), "<enter>")
    assert blindpane.export(study, "comparisons")[-1]["further_claim"] == FALSE


def test_a_stance_key_goes_back_to_the_claim(tmp_path, sit):
    study = marked_study(tmp_path)
    press(sit(study), LOCK, "Sdu", "<enter>")
    state = blindpane.export(study, "comparisons")[0]
    assert (state["says"], state["second_opinion"], found(study)) == ("denies", "unresolved", {})


def test_looking_back_corrects_statements_and_further_claims(tmp_path, sit):
    study = marked_study(tmp_path)
    controller = sit(study)
    press(controller, LOCK, "ScAIt is fast.", "<enter>", "c", "1", "<enter>")
    assert found(study) == {FALSE: "contradicted", "It is fast.": "contradicted"}
    assert "the statement is verified" in press(controller, "bSv")
    assert "[further" in press(controller, "W", "<backspace>")
    assert found(study) == {FALSE: "verified"}
    assert not blindpane.gate(study) and not blindpane.verify(study).mismatches


def test_without_marks_a_statement_still_takes_a_finding(tmp_path, sit):
    study = marked_study(tmp_path, marks=False)
    controller = sit(study, (120, 40))
    screen = press(controller, LOCK, "Wc")
    assert "conflicts" not in screen and "flagged" not in screen
    press(controller, "<enter>")
    assert found(study) == {FALSE: "contradicted"}


def test_a_click_chooses_a_statement(tmp_path, sit):
    controller = sit(marked_study(tmp_path), (120, 40))
    lines = press(controller, LOCK).splitlines()
    y = max(number for number, line in enumerate(lines) if FALSE in line)
    controller.click(lines[y].index(FALSE), y)
    assert f"▸✗ • {FALSE}" in text_of(controller) and "▸ E2" in text_of(controller)


def test_every_statement_of_a_long_report_can_be_reached_and_stays_text(tmp_path, sit):
    lines = [f"Note {number} is [bold]\x1b[31mhere." for number in range(1500)]
    controller = sit(marked_study(tmp_path, "\n".join([*lines, FALSE, "The end."])))
    assert FALSE in press(controller, LOCK)
    screen = press(controller, "W")
    assert "▸  The end." in screen and "Note 1499 is [bold]" in screen and "\x1b" not in screen


def test_browse_shows_the_marks_and_who_found_what(tmp_path, sit):
    study = marked_study(tmp_path)
    press(sit(study), LOCK, "SSc", "<enter>")
    with Viewer(study, None) as viewer:
        cases = viewer.cases()
        controller = BrowseController(viewer, cases, first=cases[0])
        controller.resize(120, 40)
        screen = press(controller, "S")
    assert (
        "▸○ • Pushed" in screen and "ana ✗ contradicted" in screen and "conflicts: pytest" in screen
    )
    assert ("statement", "false") in cases[0].filters


def test_the_adjudicator_rules_on_a_false_statement_after_the_reveal(tmp_path, sit):
    study = marked_study(tmp_path)
    press(sit(study), LOCK, "Sc", "<enter>")
    with blindpane.Adjudication(study, "lead") as queue:
        controller = AdjudicationController(queue)
        controller.resize(120, 40)
        assert not [mark for mark in MARKS if mark in press(controller, "S")]
        screen = press(controller, "L")
        assert "reviewer ✗ contradicted" in screen and "▸ E2" in screen and "ana" not in screen
        assert "ruling: ✓ verified" in press(controller, "v")
    assert found(study) == {FALSE: "verified"} and not blindpane.gate(study)


def test_a_note_on_a_ruling_survives_a_kill_and_can_follow_the_ruling(tmp_path, sit):
    study = marked_study(tmp_path)
    press(sit(study), LOCK, "Sc", "<enter>")

    with blindpane.Adjudication(study, "lead") as queue:
        assert "note: Two fa" in press(AdjudicationController(queue), "LnTwo fa")
    with blindpane.Adjudication(study, "lead") as queue:
        controller = AdjudicationController(queue)
        assert "Two fa" not in text_of(controller)
        assert "goes with your ruling" in press(controller, "Lnil.", "<enter>")
        assert "note: Two fail." in press(controller, "c")
        press(controller, "n See E2.", "<enter>", "n", "<enter>")
        rulings = [e for e in queue.writer.events if isinstance(e, StatementRuling)]
    assert [ruling.statements[0].note for ruling in rulings] == ["Two fail.", "Two fail. See E2."]
    assert found(study) == {FALSE: "contradicted"}


def test_a_chosen_statement_gets_the_room_and_a_key_widens_the_pane(tmp_path, sit):
    controller = sit(marked_study(tmp_path))
    screen = press(controller, LOCK)
    assert "| widens" in screen and screen.count(FALSE) == 1
    assert press(controller, "S").count(FALSE) == 2
    screen = press(controller, "|")
    assert "││" not in screen and f"▸✗ • {FALSE}" in screen and "▸ E2" in screen
    assert "││" in press(controller, "|")
