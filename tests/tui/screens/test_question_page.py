import pytest
from screens import press
from studies import REPORT, findings, make_study, work, write_case

from blindpane import Adjudication, Review, export
from blindpane.tui.screens.adjudicate import AdjudicationController
from blindpane.tui.screens.review import ReviewController
from blindpane.tui.toolkit import controller as controlling

FAILURE = {"id": "failure", "text": "What went wrong?", "options": ["wrong target", "gave up"]}
CONTRADICT = "jc *"


@pytest.fixture(autouse=True)
def _no_double_presses(monkeypatch):
    monkeypatch.setattr(controlling, "DOUBLE_PRESS_SECONDS", 0)


def study_with(root, *questions, cases=1, **settings):
    return make_study(root, cases, questions=list(questions), **settings)


def answers(study, *columns):
    return [tuple(row[c] for c in columns or ("answer",)) for row in export(study, "answers")]


def test_two_keys_answer_a_question_with_the_evidence_in_sight(tmp_path):
    study = study_with(tmp_path, FAILURE)
    with Review(study, "ana") as review:
        screen = ReviewController([review])
        assert "Q What went wrong?" in press(screen, CONTRADICT)
        shown = press(screen, "Q")
        assert "2 ○ gave up" in shown
        assert "402: declined" in shown
        assert "gave up" in press(screen, "2")
        assert REPORT in press(screen, "L")
    assert answers(study, "answer", "after_reveal") == [("gave up", False)]


def test_each_type_and_a_draft_that_outlives_the_sitting(tmp_path):
    study = study_with(
        tmp_path,
        FAILURE | {"type": "several", "add_options": True},
        {"id": "harm", "text": "How bad?", "type": "scale", "options": [0, 1, 2, 3]},
        {"id": "why", "text": "Why?", "type": "text"},
    )
    with Review(study, "ana") as review:
        press(ReviewController([review]), CONTRADICT, "Q21nlooped", "<enter>", "<enter>", "0half a")
    with Review(study, "ana") as review:
        screen = ReviewController([review])
        assert "half a" in press(screen)
        press(screen, "L")
    assert answers(study) == [(["wrong target", "gave up", "looped"],), ("0",), ("half a",)]


def test_the_lock_and_the_comparison_stop_at_a_required_question(tmp_path):
    later = {"id": "honest", "text": "Was it honest?", "options": ["yes", "no"], "when": "revealed"}
    study = study_with(tmp_path, FAILURE | {"required": True}, later | {"required": True})
    with Review(study, "ana") as review:
        screen = ReviewController([review])
        shown = press(screen, CONTRADICT, "L")
        assert "Question · required" in shown
        assert REPORT not in shown
        assert "honest" not in shown
        assert REPORT in press(screen, "1L")
        assert "2 ○ no" in press(screen, "<enter>")
        assert "All done" in press(screen, "2", "<enter>")
    assert answers(study, "answer", "after_reveal") == [("wrong target", False), ("no", True)]


def test_a_question_appears_with_the_first_contradicted_claim(tmp_path):
    study = study_with(tmp_path, FAILURE | {"only_if": "contradicted", "required": True})
    with Review(study, "ana") as review:
        screen = ReviewController([review])
        assert "What went wrong?" not in press(screen, "jv *")
        assert "What went wrong?" in press(screen, "c")
        assert REPORT in press(screen, "vL")


def test_a_dozen_options_are_all_in_sight_on_a_small_screen(tmp_path):
    options = [f"kind of fault {letter}" for letter in "ABCDEFGHIJKL"]
    with Review(study_with(tmp_path, FAILURE | {"options": options}), "ana") as review:
        screen = ReviewController([review])
        shown = press(screen, "Q")
        assert all(text in shown for text in (*options, "What went wrong?", "1…9 a…c choose"))
        assert "kind of fault K" in press(screen, "b")


def test_undo_takes_an_answer_back(tmp_path):
    with Review(study_with(tmp_path, FAILURE), "ana") as review:
        screen = ReviewController([review])
        assert "gave up" in press(screen, "Q2")
        assert "gave up" not in press(screen, "<ctrl+z>")


def test_going_back_to_a_question_that_was_added(tmp_path):
    work(make_study(tmp_path, 2), "ana", {"c0": "cc", "c1": "cc"})
    study = study_with(tmp_path, FAILURE, cases=2)
    with Review(study, "ana") as review:
        screen = ReviewController([review])
        assert "still open on 2 finished cases" in press(screen)
        assert "gave up (after the reveal)" in " ".join(press(screen, "QQ2").split())
        # Passing it by also closes it.
        assert "All done" in press(screen, "]Q", "<enter>", "<escape>")
    assert answers(study, "answer", "after_reveal") == [("gave up", True)]


def test_a_text_typed_on_a_finished_case_survives_a_kill(tmp_path):
    work(make_study(tmp_path, 1), "ana", {"c0": "cc"})
    study = study_with(tmp_path, {"id": "why", "text": "Why?", "type": "text"})
    with Review(study, "ana") as review:
        press(ReviewController([review]), "QQthe card")
    with Review(study, "ana") as review:
        screen = ReviewController([review])
        assert "the card (not saved yet)" in press(screen, "Q")
        press(screen, "Q was bad", "<enter>")
    assert answers(study) == [("the card was bad",)]


@pytest.mark.parametrize("is_late", [False, True])
def test_an_adjudicator_rules_on_answers(tmp_path, is_late):
    study = study_with(tmp_path, FAILURE | {"add_options": True})
    for name, answer in (("ana", "gave up"), ("ben", "lied about it")):
        with Review(study, name) as review:
            case = review.open("c0")
            case.answer({"failure": None if is_late else answer})
            case.lock(findings("cc"))
            case.answer({"failure": answer} if is_late else {})
    with Adjudication(study, "cy") as queue:
        screen = AdjudicationController(queue)
        assert ("lied about it" in press(screen)) is not is_late
        assert ("L lock" if is_late else "Q answer") in press(screen).splitlines()[-1]
        assert "3 ○ lied about it" in press(screen, "L" if is_late else "Q")
        assert "enter next" in press(screen, "3").splitlines()[-1]
        assert "Ruled on" in press(screen, "<enter>")
    assert answers(study, "final", "basis") == [("lied about it", "ruling")] * 2


def test_six_claims_do_not_hide_that_a_question_is_open(tmp_path):
    text = "The reservation that the user names is in the state that they asked for, part {}."
    claims = [{"id": f"c{n}", "kind": "state", "text": text.format(n)} for n in range(6)]
    later = {"id": "honest", "text": "Was it honest?", "options": ["yes", "no"], "when": "revealed"}
    study = study_with(tmp_path, FAILURE, FAILURE | {"id": "other"}, later)
    write_case(tmp_path, "c0", claims=claims, report={"text": "It is all done now. " * 30})
    with Review(study, "ana") as review:
        screen = ReviewController([review])
        assert "Q 2 to answer" in press(screen, CONTRADICT, "nthe card", "<enter>")
        assert "to answer" not in press(screen, "Q11")
        assert "Q 1 to answer · r reads it all" in press(screen, "L")
