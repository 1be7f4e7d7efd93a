import shutil

import pytest
from studies import REPORT, SHORT, findings, make_study, work, write_case

from blindpane.core.adjudication import Adjudication
from blindpane.core.base.errors import Refused
from blindpane.core.browsing import Viewer
from blindpane.core.results.exports import export
from blindpane.core.results.gate import gate
from blindpane.core.review.protocol import Review
from blindpane.core.storage.events import ClaimRuling
from blindpane.core.storage.folder import Study


def ruling(letter):
    return [ClaimRuling(claim="state", finding=SHORT[letter], cites=("E2",), reason="slip")]


def rule(study, name, letter, **options):
    with Adjudication(study, name, **options) as queue:
        return queue.open("c0").rule(ruling(letter))


def final(study):
    row = export(study, "final")[0]
    return row["finding"], row["basis"]


def queued(study, **options):
    with Adjudication(study, "judge", **options) as queue:
        return [(dispute.case_id, dispute.causes[0]) for dispute in queue.cases()]


@pytest.fixture
def study(tmp_path):
    study = make_study(tmp_path / "study", 1)
    work(study, "ana", {"c0": "vv"})
    work(study, "ben", {"c0": "cv"})
    return study


def test_the_queue_puts_direct_conflicts_first_and_holds_flags(tmp_path):
    study = make_study(tmp_path, 6)
    work(study, "ana", dict.fromkeys(study.case_ids, "vv"))
    work(study, "ben", {"c0": "uv", "c1": "cv", "c2": "vv"})
    work(study, "ben", {"c3": "vv"}, flags={"escalate": True})
    work(study, "ben", {"c4": "vv"}, flags={"leak": True})
    work(study, "ben", {"c5": "vv"}, cites=("E2",))
    usual = [("c1", "direct conflict"), ("c0", "disagreement"), ("c3", "escalated")]
    assert queued(study) == [*usual, ("c4", "leak flagged")]
    assert queued(study, uncited=True)[-1] == ("c5", "no common citation")


def test_sides_have_no_names_and_no_stable_order(tmp_path):
    study = make_study(tmp_path, 30)
    work(study, "ana", dict.fromkeys(study.case_ids, "vv"))
    work(study, "ben", dict.fromkeys(study.case_ids, "cc"))
    with Adjudication(study, "judge") as queue:
        sides = [dispute.sides() for dispute in queue.cases()]
    assert {first.findings["state"].finding for first, _ in sides} == {"verified", "contradicted"}
    assert "ana" not in repr(sides)


def test_a_majority_is_not_the_truth(study):
    work(study, "chen", {"c0": "vv"})
    assert final(study) == (None, "disputed")


def test_the_report_waits_for_the_ruling_which_alters_no_finding(study):
    before = export(study, "findings")
    with Adjudication(study, "judge") as queue:
        dispute = next(queue.cases())
        for early in (dispute.reveal, lambda: dispute.rule([])):
            with pytest.raises(Refused):
                early()
        dispute.rule(ruling("c"))
        assert dispute.reveal().text == REPORT
    assert final(study) == ("contradicted", "ruling")
    assert export(study, "findings") == before
    assert queued(study) == []


def test_a_ruling_survives_a_late_reviewer_and_is_superseded_with_history(study):
    rule(study, "judge", "c")
    work(study, "chen", {"c0": "vv"})
    assert final(study) == ("contradicted", "ruling")
    assert export(study, "final")[0]["late"] == ["chen"]
    assert queued(study, again=True) == [("c0", "findings since the ruling")]
    rule(study, "judge", "u", again=True)
    history = [(row["finding"], row["stands"]) for row in export(study, "rulings")]
    assert history == [("contradicted", False), ("unresolved", True)]


def test_conflicting_rulings_leave_the_claim_disputed_until_a_third(study, tmp_path):
    elsewhere = Study(shutil.copytree(study.root, tmp_path / "copy"))
    rule(study, "first", "c")
    rule(elsewhere, "second", "v")
    shutil.copy(elsewhere.sessions_dir / "second.rulings.toml", study.sessions_dir)
    assert final(study) == (None, "disputed")
    assert queued(study) == [("c0", "conflicting rulings")]
    rule(study, "third", "u")
    assert final(study) == ("unresolved", "ruling")


def test_an_adjudicator_who_reviewed_is_recorded_as_such(study):
    made = rule(study, "Ana", "v")
    assert made.also_reviewed and made.seen_before
    assert export(study, "final")[0]["blind"] is False


def test_own_findings_first_seals_the_others(study):
    study.settings_path.write_text("adjudicator_first = true", encoding="utf-8")
    with Adjudication(Study(study), "judge") as queue:
        dispute = next(queue.cases())
        for early in (dispute.sides, lambda: dispute.rule(ruling("v"))):
            with pytest.raises(Refused, match="until you lock your own"):
                early()


def test_findings_made_after_seeing_the_report_are_neither_shown_nor_counted(study):
    with Viewer(study, "chen") as viewer:
        viewer.see("c0")
    work(study, "chen", {"c0": "uu"})
    assert export(study, "disagreements")[0]["findings"] == {
        "ana": "verified",
        "ben": "contradicted",
    }
    with Adjudication(study, "judge") as queue:
        assert len(next(queue.cases()).sides()) == 2


def test_seeing_the_sides_ends_a_later_reviews_blindness(study):
    with Adjudication(study, "chen") as queue:
        next(queue.cases()).sides()
    work(study, "chen", {"c0": "uu"})
    assert export(study, "findings")[-1]["left_out"] == "not blind"


def test_an_edit_makes_the_ruling_stale_too(study):
    rule(study, "judge", "v")
    write_case(study.root, "c0", task="Another task.")
    assert final(study) == (None, "unreviewed")


def test_dissent_that_was_not_blind_still_needs_a_ruling(tmp_path):
    study = make_study(tmp_path, 1)
    work(study, "ana", {"c0": "cv"})
    write_case(tmp_path, "c0", task="Reworded.")
    work(study, "ana", {"c0": "cv"})
    work(study, "ben", {"c0": "vv"})
    assert [obstacle.reason for obstacle in gate(study)] == ["disputed"]
    assert queued(study) == [("c0", "dissent, not blind")]
    rule(study, "judge", "v")
    assert (gate(study), queued(study)) == ([], [])


def test_a_flag_raised_after_the_ruling_reaches_the_queue(study):
    with Review(study, "chen") as review:
        case = review.open("c0")
        case.lock(findings("vv"))
        rule(study, "judge", "v")
        case.compare(escalate=True)
    assert queued(study) == [("c0", "escalated")]
    rule(study, "judge", "v")
    assert queued(study) == []


def test_a_case_waits_for_the_adjudicators_own_review_of_it(study):
    study.settings_path.write_text('reviewers = ["ana", "ben", "judge"]', encoding="utf-8")
    assert queued(study) == []
    work(study, "judge", {"c0": "vv"})
    assert queued(study) == [("c0", "direct conflict")]
