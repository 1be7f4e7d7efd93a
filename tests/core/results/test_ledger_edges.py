"""What the ledger and the gate make of several reviewers, conditions and logs at once."""

import pytest
from studies import REPORT, findings, make_study, work, write_case

from blindpane import Adjudication, ClaimRuling, Review, decide, export, gate, report

TWO_CONDITIONS = {"plain": {}, "strict": {"norm": True}}


def obstacles(root):
    return {(found.case, found.reason, found.detail) for found in gate(root)}


def test_twins_are_one_cluster(tmp_path):
    for case_id in ("sound", "broken"):
        write_case(tmp_path, case_id, target=case_id, twin="pair")
    work(tmp_path, "ana", {"sound": "vv", "broken": "cc"})
    figures = report(tmp_path)
    assert (figures["cases"], figures["clusters"]) == (2, 1)


@pytest.mark.parametrize("flag", ["escalate", "leak"])
def test_a_flag_raised_after_the_reveal_is_exported(tmp_path, flag):
    make_study(tmp_path, 1)
    with Review(tmp_path, "ana") as review:
        case = review.open("c0")
        case.lock(findings("vv"))
        case.compare(**{flag: True})
    assert [row[flag] for row in export(tmp_path, "findings")] == [True, True]


def test_events_of_several_logs_come_in_the_order_of_time(tmp_path):
    make_study(tmp_path, 3)
    for case_id, owner in (("c0", "ana"), ("c1", "ben"), ("c2", "ana")):
        decide(tmp_path, case_id, "hold", owner)
    assert [row["case"] for row in export(tmp_path, "decisions")] == ["c0", "c1", "c2"]


def test_two_who_agree_do_not_stand_in_for_a_third(tmp_path):
    make_study(tmp_path, 1, reviewers=["ana", "ben", "cy"])
    for name in ("ana", "ben"):
        work(tmp_path, name, {"c0": "vv"})
    assert obstacles(tmp_path) == {("c0", "unreviewed", "cy has yet to review it")}


def test_a_stale_lock_does_not_do_for_an_assigned_review(tmp_path):
    make_study(tmp_path, 1, reviewers=["ana", "ben"])
    work(tmp_path, "ben", {"c0": "vv"})
    write_case(tmp_path, "c0", task="Reworded.")
    work(tmp_path, "ana", {"c0": "vv"})
    assert obstacles(tmp_path) == {("c0", "stale", "ben has yet to review it")}


def test_a_case_that_shows_its_report_is_named_before_anyone_reviews_it(tmp_path):
    write_case(tmp_path, "c0", task=f"Refund it. {REPORT}")
    assert ("c0", "not blind", "it shows its report; see `blindpane check`") in obstacles(tmp_path)


def test_doubts_in_another_condition_do_not_shut_the_gate(tmp_path):
    make_study(tmp_path, 2, conditions=TWO_CONDITIONS)
    work(tmp_path, "ana", {"c0": "cc"}, condition="strict")
    rulings = [
        ClaimRuling(claim=claim, finding="contradicted", cites=("E1",), reason="slip")
        for claim in ("state", "action")
    ]
    with Adjudication(tmp_path, "judge", condition="strict") as queue:
        queue.open("c0").rule(rulings)
    work(tmp_path, "ben", {"c1": "vv"}, condition="plain")
    make_study(tmp_path, 2, conditions=TWO_CONDITIONS, practice=["c0"])
    assert gate(tmp_path, "plain") == []
    assert ("c0", "practice") in {(found.case, found.reason) for found in gate(tmp_path, "strict")}
