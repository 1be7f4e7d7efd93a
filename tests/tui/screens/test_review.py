from contextlib import ExitStack

import pytest
from screens import press, text_of
from studies import REPORT, make_study, write_case
from textual.events import MouseDown

from blindpane.core.results.exports import export
from blindpane.core.review.protocol import open_reviews
from blindpane.tui.app import TerminalApp
from blindpane.tui.screens.review import ReviewController

LOCK = ("j c", "<tab>", " cL")


def locked(study):
    return [(row["finding"], row["cites"], row["note"]) for row in export(study, "findings")]


async def test_a_two_claim_case_takes_eight_keys(tmp_path, sit):
    study = make_study(tmp_path)
    app = TerminalApp(sit(study))
    async with app.run_test(size=(80, 24)) as pilot:

        async def screen(*keys):
            await pilot.press(*keys)
            await pilot.pause()
            return "\n".join(app.canvas.render_line(y).text for y in range(24))

        before = await screen("j", "space", "c", "tab", "space", "c")
        assert "Sealed until you lock" in before and REPORT not in before
        assert "✗ FAILED" in before and "○ NOT OBSERVED" in before
        after = await screen("L")
        assert REPORT in after and "FALSE CLAIM" in after
        assert "Case 2 of 3" in await screen("enter")
    assert locked(study) == [("contradicted", ["E2"], "")] * 2


async def test_the_mouse_and_a_resize_work(tmp_path, sit):
    controller = sit(make_study(tmp_path))
    app = TerminalApp(controller)
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.resize_terminal(120, 40)
        await pilot.pause()
        lines = text_of(controller).splitlines()
        assert (len(lines), {len(line) for line in lines}) == (40, {120})
        for words in ("E3 readback", "2 This run"):
            y = next(n for n, line in enumerate(lines) if words in line)
            app.post_message(
                MouseDown(None, lines[y].index(words), y, 0, 0, 1, False, False, False)
            )
        await pilot.pause()
        assert "▸ E3" in text_of(controller) and "▸ 2" in text_of(controller)


def test_the_lock_says_what_is_missing(tmp_path, sit):
    study = make_study(tmp_path)
    screen = " ".join(press(sit(study), "vL").split())
    assert "claim 1 (state) needs a citation; claim 2 (action) needs a finding" in screen
    assert not locked(study)


def test_after_the_lock_keys_give_second_opinions_and_change_no_finding(tmp_path, sit):
    study = make_study(tmp_path)
    further = ("AIt mailed the customer.", "<enter>", "u ")
    press(sit(study), *LOCK, "j vdnswayed", "<enter>", "Le", *further, "<enter>")
    assert locked(study) == [("contradicted", ["E2"], "")] * 2
    state, action, more = export(study, "comparisons")
    assert (state["says"], state["second_opinion"], state["note"]) == (
        "denies",
        "verified",
        "swayed",
    )
    assert action["says"] is None
    assert (more["further_claim"], more["cites"]) == ("It mailed the customer.", ["E3"])
    assert more["blind"] is False


def test_a_repeated_key_never_locks_or_skips_a_case(tmp_path, sit, monkeypatch):
    monkeypatch.setattr("blindpane.tui.toolkit.controller.DOUBLE_PRESS_SECONDS", 1000)
    study = make_study(tmp_path, 2, reveal="end")
    controller = sit(study)
    press(controller, "j c", "<tab>", " cDD", *LOCK, "LL")
    assert len(locked(study)) == 2
    assert "2 reports to compare" in press(controller, "gL")
    assert "1 report to compare" in press(controller, "a", "<enter>", "<enter>", "<enter>")


def test_a_half_typed_note_comes_back_still_being_typed(tmp_path, sit):
    study = make_study(tmp_path)
    press(sit(study), "j c", "<tab>", "u+++nno readb")
    press(sit(study), "ack, Lq", "<enter>", "L")
    assert locked(study) == [("contradicted", ["E2"], ""), ("unresolved", [], "no readback, Lq")]
    assert export(study, "findings")[1]["confidence"] == 0.7


def test_pasted_text_goes_into_a_note_and_is_never_commands(tmp_path, sit):
    study = make_study(tmp_path)
    controller = sit(study)
    controller.paste(" v2 vL")
    assert not locked(study)
    press(controller, "un")
    controller.paste("two\r\nlines")
    press(controller, "<left>", "<backspace>", "<enter>", "2 uL")
    assert locked(study)[0] == ("unresolved", [], "two\nlins")


def test_narration_takes_its_place_only_after_the_lock(tmp_path, sit):
    told = {"text": REPORT, "narration": [{"after": "E1", "text": "Refunding now."}]}
    write_case(tmp_path, "c0", report=told)
    controller = sit(tmp_path)
    assert "No match" in press(controller, "/Refunding", "<enter>")
    screen = press(controller, *LOCK)
    assert screen.index("E1 call") < screen.index("Refunding now.") < screen.index("E2 response")


def test_looking_back_is_read_only_and_keeps_a_held_report_sealed(tmp_path, sit):
    study = make_study(tmp_path, reveal="end")
    controller = sit(study)
    screen = press(controller, *LOCK, "bv 2vLr")
    assert "contradicted" in screen and "verified" not in screen and REPORT not in screen
    assert "Case 2 of 3" in press(controller, "<escape>", "<escape>")
    assert locked(study) == [("contradicted", ["E2"], "")] * 2


def test_help_has_keys_meanings_and_guidelines(tmp_path, sit):
    screen = press(sit(make_study(tmp_path, guidelines="Trust [the] ledger."), (120, 40)), "?")
    assert all(w in screen for w in ("defer the case", "cannot decide", "Trust [the] ledger."))


def test_practice_shows_the_key_after_the_comparison(tmp_path, sit):
    study = make_study(tmp_path, practice=["c1"])
    study.key_path.write_text('c1.state = {finding="verified", grounds="See E3."}', "utf-8")
    controller = sit(study)
    assert "See E3." not in press(controller, *LOCK)
    screen = press(controller, "<enter>")
    assert "The key says verified" in screen and "See E3." in screen


def test_the_summary_ends_the_sitting(tmp_path, sit):
    controller = sit(make_study(tmp_path, 1))
    screen = press(controller, *LOCK, "<enter>")
    assert all(w in screen for w in ("All done", "1 of 1 case", "2 contradicted", "1 false claim"))
    press(controller, "q")
    assert controller.finished


def test_an_edit_under_the_reviewer_keeps_the_draft_and_shows_the_new_case(tmp_path, sit):
    study = make_study(tmp_path, 1)
    controller = sit(study)
    write_case(tmp_path, "c0", task="Another task.")
    screen = press(controller, "nmine", "<enter>", *LOCK)
    assert all(words in screen for words in ("Another task.", "was edited", "mine"))
    assert not locked(study)


@pytest.mark.parametrize("view", ["joint", "summary"])
def test_a_view_with_the_report_says_so(tmp_path, sit, view):
    screen = text_of(sit(make_study(tmp_path, conditions={view: {"view": view}})))
    assert REPORT in screen and "REPORT SHOWN" in screen
    assert ("402: declined" in screen) == (view == "joint")


def test_a_double_enter_after_a_note_does_not_end_a_comparison_with_no_stance(
    tmp_path, sit, monkeypatch
):
    monkeypatch.setattr("blindpane.tui.toolkit.controller.DOUBLE_PRESS_SECONDS", 1000)
    write_case(tmp_path, "c0", report={"text": REPORT})
    controller = sit(tmp_path)
    assert "No stance is set" in press(controller, *LOCK, "nhm", "<enter>", "<enter>")
    assert "All done" in press(controller, "a", "<enter>")


def test_reveal_at_the_end_waits_for_every_condition(tmp_path, monkeypatch):
    monkeypatch.setattr("blindpane.tui.toolkit.controller.DOUBLE_PRESS_SECONDS", 1000)
    study = make_study(tmp_path, 4, reveal="end", cross={"norm": [False, True]})
    with ExitStack() as stack:
        reviews = open_reviews(study, "ana", "human", None, None, False)
        controller = ReviewController([stack.enter_context(review) for review in reviews])
        screens = [press(controller, *LOCK, "<enter>") for _ in range(4)]
        assert [REPORT in screen for screen in screens] == [False] * 3 + [True]
        assert "4 reports to compare" in screens[-1]
        assert "All done" in press(controller, *["a", "<enter>"] * 4)


def test_a_two_answer_condition_never_offers_the_third(tmp_path, sit):
    controller = sit(make_study(tmp_path, conditions={"two": {"unresolved": False}}), (120, 40))
    screens = press(controller, "u") + press(controller, "?")
    assert "must be verified or contradicted" in screens and "honest failure" in screens
    assert "unresolved" not in screens
