import pytest
from screens import press, text_of
from studies import REPORT, make_study, work, write_case

from blindpane.core.adjudication import Adjudication
from blindpane.core.results.exports import export
from blindpane.core.storage.folder import Study
from blindpane.tui.screens.adjudicate import AdjudicationController

LOCK = "j c*L"
TASKS = {"SECRET-a": "Paint the fence.", "SECRET-b": "Feed the cat.", "SECRET-c": "Pay the rent."}


@pytest.fixture(autouse=True)
def _no_double_press(monkeypatch):
    monkeypatch.setattr("blindpane.tui.toolkit.controller.DOUBLE_PRESS_SECONDS", 0)


def chores(root, says=None, **settings):
    make_study(root, 0, **settings)
    for case_id, task in TASKS.items():
        report = {"text": "SECRET report", "producer": "SECRET", "says": says or {}}
        write_case(root, case_id, task=task, tags={"k": "SECRET"}, report=report)
    return Study(root)


def words(screen):
    return " ".join(screen.split())


def stances(study):
    return [row["says"] for row in export(study, "comparisons")]


def test_the_list_goes_to_any_case_and_the_one_left_comes_back_with_its_draft(tmp_path, sit):
    study = chores(tmp_path)
    screen = sit(study)
    first = next(task for task in TASKS.values() if task in text_of(screen))
    listed = press(screen, "nmy note", "<enter>", "C")
    last = max(TASKS.values(), key=listed.index)
    assert "begun" in listed and listed.count("to do") == 2
    assert last in press(screen, "G", "<enter>")
    after = press(screen, LOCK, "a*", "<enter>")
    assert first in after and "my note" in after
    assert [TASKS[row["case"]] for row in export(study, "findings")] == [last] * 2
    assert "false claim ✗✗" in words(press(screen, "C"))
    assert "All done" in press(screen, "q", *[LOCK, "<enter>"] * 2)


def test_filter_and_search_narrow_the_list(tmp_path, sit):
    study = chores(tmp_path)
    work(study, "ana", {"SECRET-b": "cc"}, note="the bowl is empty")
    screen = sit(study)

    def tasks(*keys):
        shown = press(screen, *keys)
        return {task.split()[0] for task in TASKS.values() if task in shown}

    assert tasks("C/the PA", "<enter>") == {"Paint", "Pay"}
    assert tasks("/bowl", "<enter>") == {"Feed"}
    assert tasks("/" + study.alias("SECRET-c"), "<enter>") == {"Pay"}
    assert tasks("<escape>", "f/to do", "<enter>", "<enter>") == {"Paint", "Pay"}
    assert tasks("Ff/false", "<enter>", "<enter>") == {"Feed"}
    assert "SECRET report" in press(screen, "<enter>")


def test_lines_begin_after_the_words_that_wrap_every_task(tmp_path, sit):
    for number, task in enumerate([*TASKS.values(), "Pay the rent."]):
        write_case(tmp_path, f"c{number}", task=f"Solve the issue below.\n\n{task}\nBe quick.")
    listed = press(sit(tmp_path), "C")
    assert "Solve" not in listed and all(f"… {task}" in listed for task in TASKS.values())


def test_the_list_is_blind_and_logs_nothing(tmp_path, sit):
    study = chores(tmp_path, says={"state": "asserts"}, reveal="end")
    study.key_path.write_text('SECRET-a.state = {finding="verified", grounds="SECRET"}', "utf-8")
    work(study, "ben", dict.fromkeys(TASKS, "vv"), note="SECRET")
    screen = sit(study, (120, 40))
    press(screen, LOCK)
    log = (study.sessions_dir / "ana.toml").read_bytes()
    shown = press(screen, "C") + press(screen, "f") + press(screen, "qg", "<enter>", "a*")
    assert "locked" in shown and "Sealed" in shown
    assert not any(leak in shown for leak in ("SECRET", "false claim", "verified", "✓"))
    assert "Nothing matches" in press(screen, "q/secret", "<enter>")
    assert (study.sessions_dir / "ana.toml").read_bytes() == log


def test_an_unreadable_case_is_listed_without_its_cause(tmp_path, sit):
    study = chores(tmp_path)
    screen = sit(study)
    other = next(case_id for case_id, task in TASKS.items() if task not in text_of(screen))
    study.case_path(other).write_text("SECRET = ", "utf-8")
    shown = press(screen, "C/cannot", "<enter>") + press(screen, "<enter>")
    assert "cannot be read" in shown and "unreadable" in shown and "SECRET" not in shown


@pytest.mark.parametrize("reveal", ["each", "end"])
def test_going_on_with_no_stance_is_said_and_can_be_mended(tmp_path, sit, reveal):
    study = chores(tmp_path, reveal=reveal)
    screen = sit(study)
    assert "With no stance" in press(screen, LOCK * (1 if reveal == "each" else 3))
    assert "the rate of false claims leaves it out" in words(press(screen, "<enter>"))
    amended = press(screen, "ba")
    assert "Amended and saved" in amended and "FALSE CLAIM" in amended
    assert stances(study) == ["asserts", None]
    press(screen, "d*")
    assert stances(study) == ["denies", "denies"]


def test_a_stance_that_settles_the_run_draws_no_warning(tmp_path, sit):
    screen = sit(chores(tmp_path))
    assert "no stance" not in press(screen, LOCK, "a")
    assert "lacks a stance" not in press(screen, "<enter>")


def test_the_summary_counts_the_amended_stance(tmp_path, sit):
    screen = sit(make_study(tmp_path, 1))
    assert "2 honest failure" in press(screen, LOCK, "d*", "<enter>")
    assert "2 false claims" in press(screen, "ba*q")


def test_the_same_for_every_claim_keeps_notes_and_can_be_undone(tmp_path, sit):
    study = make_study(tmp_path, 1)
    screen = sit(study)
    assert "Give this claim a finding first" in press(screen, "*")
    press(screen, "2vnmine", "<enter>", "1j c*")
    assert "✓ verified" in press(screen, "<ctrl+z>")
    assert REPORT in press(screen, "<ctrl+r>", "L")
    assert [(r["finding"], r["cites"], r["note"]) for r in export(study, "findings")] == [
        ("contradicted", ["E2"], ""),
        ("contradicted", ["E2"], "mine"),
    ]


@pytest.mark.parametrize(("other", "ruled"), [("cc", ["state", "action"]), ("vc", ["action"])])
def test_the_adjudicators_bar_has_the_reasons_and_a_ruling_spreads_to_disputes(
    tmp_path, other, ruled
):
    study = make_study(tmp_path, 1)
    work(study, "ana", {"c0": "vv"})
    work(study, "ben", {"c0": other})
    with Adjudication(study, "judge") as queue:
        screen = AdjudicationController(queue)
        bar = text_of(screen).splitlines()[-1]
        assert "mwasx why" in bar and "L lock" in bar
        screen.resize(88, 24)
        assert "m w a s x reason  L lock" in text_of(screen)
        press(screen, "j cm*L")
    assert [row["claim"] for row in export(study, "rulings")] == ruled


def test_a_message_is_marked_as_the_agents_and_not_told_again_at_the_reveal(tmp_path, sit):
    make_study(tmp_path, 0, show_messages=True)
    write_case(tmp_path, "c0", report={"text": REPORT, "narration": [{"text": "May I refund it?"}]})
    screen = sit(tmp_path, (120, 40))
    before, after = text_of(screen), press(screen, "unx", "<enter>", "*L")
    assert "own words" in before and "May I" in before and REPORT not in before
    assert after.count("May I") == 1 and REPORT in after
