import pytest
from screens import press, text_of
from studies import REPORT, make_study, work

from blindpane.core.adjudication import Adjudication
from blindpane.core.browsing import Viewer
from blindpane.core.results.exports import export
from blindpane.tui.screens.adjudicate import AdjudicationController
from blindpane.tui.screens.browse import BrowseController


def disputed(root, **settings):
    study = make_study(root, 2, **settings)
    study.key_path.write_text('c0.action = {finding="verified", grounds="GROUNDS"}', "utf-8")
    work(study, "Marguerite", {"c0": "vv", "c1": "vv"}, note="it was sent")
    work(study, "Bartholomew", {"c0": "vc"}, cites=("E2",), kind="model")
    return study


def test_a_ruling_is_made_blind_and_then_the_report_appears(tmp_path):
    study = disputed(tmp_path)
    with Adjudication(study, "judge") as queue:
        controller = AdjudicationController(queue)
        controller.resize(120, 40)
        before = (
            text_of(controller) + press(controller, "r") + press(controller, "<escape>", "j cL")
        )
        assert all(w in before for w in ("▸ 2", "it was sent", "(model)", "needs a reason"))
        assert not any(w in before for w in ("Marguerite", "Bartholomew", REPORT))
        after = press(controller, "mnsee E2", "<enter>", "Lh")
        assert REPORT in after and "GROUNDS" not in before + after
        assert "The end of the queue" in press(controller, "<enter>")
    [row] = export(study, "rulings")
    assert (row["claim"], row["finding"], row["cites"]) == ("action", "contradicted", ["E2"])
    assert (row["reason"], row["note"]) == ("missed_evidence", "see E2")
    assert export(study, "decisions")[0]["verdict"] == "hold"


def test_own_findings_come_before_the_others(tmp_path):
    with Adjudication(disputed(tmp_path, adjudicator_first=True), "judge") as queue:
        controller = AdjudicationController(queue)
        controller.resize(120, 40)
        before = press(controller, " u2 u") + press(controller, "r")
        assert "it was sent" not in before and "conflict" not in before
        after = press(controller, "<escape>", "LL")
        assert "it was sent" in after and REPORT not in after


def test_browsing_under_a_name_marks_only_the_cases_shown(tmp_path):
    study = disputed(tmp_path)
    with Viewer(study, "ana") as viewer:
        cases = viewer.cases("marguerite")
        assert REPORT in text_of(BrowseController(viewer, cases, first=cases[0]))
    work(study, "ana", {"c0": "vv", "c1": "vv"})
    mine = {r["case"]: r["blind"] for r in export(study, "findings") if r["reviewer"] == "ana"}
    assert mine == {"c0": False, "c1": True}


def decisions_after(root, text, *, is_pasted):
    """The verdicts on record, and the screen, once `text` has followed a ruling in one burst."""
    study = disputed(root)
    with Adjudication(study, "judge") as queue:
        controller = AdjudicationController(queue)
        controller.resize(120, 40)
        press(controller, "j cm", "" if text.startswith("L") else "L")
        for at, key in enumerate(text, 1):
            controller.press(key, at=at * 0.05, ahead=text[at:] if is_pasted else "")
        return [row["verdict"] for row in export(study, "decisions")], text_of(controller)


@pytest.mark.parametrize(
    ("text", "is_pasted"),
    [
        *((text, True) for text in ("he", "end", "please", "each", "ph")),
        *((text, False) for text in ("the", "we", "keep", "up")),
    ],
)
def test_a_letter_of_a_word_is_no_owners_decision(tmp_path, text, is_pasted):
    verdicts, shown = decisions_after(tmp_path, text, is_pasted=is_pasted)
    assert verdicts == [] and "like pasted text" in shown


@pytest.mark.parametrize("text", ["h", "Lh", "Lhq"])
def test_an_owners_decision_may_be_typed_ahead(tmp_path, text):
    assert decisions_after(tmp_path, text, is_pasted=True)[0] == ["hold"]
