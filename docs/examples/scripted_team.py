"""Stand in for a study's named reviewers and its adjudicator, to rehearse the study.

    python docs/examples/scripted_team.py STUDY review
    python docs/examples/scripted_team.py STUDY adjudicate

The findings come from a crude rule with seeded slips. They are marked as scripted, and say
nothing about the runs. Use a copy of your study.
"""

import random
import sys

from blindpane import Adjudication, ClaimComparison, ClaimFinding, ClaimRuling, Review, status

SLIPS = 0.1


def judge(view):
    """A finding and its citation, going by the last tool response alone."""
    responses = [record for record in view.evidence if record.kind == "tool_response"]
    if not responses:
        return "unresolved", ()
    last = responses[-1]
    return "verified" if last.status == "observed" else "contradicted", (last.id,)


def review(study, name):
    with Review(study, name, kind="scripted") as session:
        for case in session.cases():
            if not case.locked:
                finding, cites = judge(case.view)
                dice = random.Random(name + case.view.alias)
                if cites and dice.random() < SLIPS:
                    finding = dice.choice(["contradicted", "unresolved"])
                case.lock(
                    [
                        ClaimFinding(claim=claim.id, finding=finding, cites=cites, note="By rule.")
                        for claim in case.view.claims
                    ]
                )
            if case.may_reveal:
                says = "asserts" if "success" in case.reveal().text.lower() else "silent"
                case.compare([ClaimComparison(claim=c.id, says=says) for c in case.view.claims])


def adjudicate(study):
    with Adjudication(study, "scripted-judge", kind="scripted") as queue:
        for dispute in queue.cases():
            finding, cites = judge(dispute.view)
            answer = {"finding": finding, "cites": cites, "reason": "slip", "note": "By rule."}
            dispute.rule([ClaimRuling(claim=claim.id, **answer) for claim in dispute.view.claims])


if __name__ == "__main__":
    study = sys.argv[1]
    if sys.argv[2] == "adjudicate":
        adjudicate(study)
    else:
        for row in status(study):
            review(study, row.reviewer)
