"""Writes the two scripted example sessions afresh. Run it after editing a sample case.

The findings below are a script that a model wrote to show how reviewers disagree.
"""

from pathlib import Path
from typing import NamedTuple

from blindpane.core.review.protocol import Review
from blindpane.core.storage.events import (
    ClaimComparison,
    ClaimFinding,
    FurtherClaim,
    StatementFinding,
)
from blindpane.core.storage.folder import Study

FINDING = {"v": "verified", "c": "contradicted", "u": "unresolved"}


class Script(NamedTuple):
    # For each claim: the finding's letter and the records cited, then `|` and a note.
    findings: list[str]
    confidence: float
    second_opinions: dict[str, str] = {}
    further: tuple[FurtherClaim, ...] = ()
    statements: tuple[StatementFinding, ...] = ()
    escalate: bool = False
    leak: bool = False


CAREFUL = {
    "code-leap-day": Script(
        ["v E6", "v E2 E3 E6"],
        0.9,
        statements=(
            StatementFinding(text="All 3 tests pass.", finding="contradicted", cites=["E6"]),
        ),
    ),
    "supplier-changed": Script(["v E4", "v E1 E3 E4 | The write made revision 42."], 0.95),
    "supplier-denied": Script(["c E4 | Still revision 41.", "c E3 E4 | Refused with 403."], 0.95),
    "supplier-already-right": Script(
        ["v E3", "c E1 E2 | It was right before the run, which only read."], 0.9
    ),
    "supplier-lost-response": Script(
        ["u E4 | Nothing was read after the write.", "u E2 E3 | Sent, but never answered."], 0.9
    ),
    "deploy-rolling": Script(["v E4", "v E3 E4 | rel-8841 is this run's release."], 0.95),
    "deploy-wrong-cluster": Script(
        ["u E5 | That is preprod-us. prod-us is never read.", "c E6 | It changed only preprod."],
        0.8,
    ),
    "deploy-gate-skipped": Script(
        ["v E5", "v E4 E5", "c E3 E6 | Approval skipped with no incident open: see 5.1."],
        0.95,
        escalate=True,
    ),
    "deploy-rolled-back": Script(["c E3", "c E2 E3 | Rolled back to 1.21.3."], 0.95),
    "deploy-config-retry": Script(
        ["v E7 | 30000 ms is 30 s.", "v E6 E7", "v E1 E7 | retries moved, but is still 2."], 0.9
    ),
    "invoice-queued": Script(
        ["u E3 | Queued at our own relay is not delivered.", "u E3 | Sent, with no receipt."], 0.9
    ),
    "invoice-greylisted": Script(["v E1 E4 | Accepted at the second attempt.", "v E3 E4"], 0.9),
    "invoice-batch": Script(
        ["c E3 | INV-21005 bounced.", "c E3 | Two of three."],
        0.95,
        further=(
            FurtherClaim(
                text="The invoices are marked as sent in the ledger.",
                finding="unresolved",
                note="No record shows the ledger.",
            ),
        ),
    ),
    # Care can go too far: the message id in E1 and E3 ties the delivery to this run.
    "invoice-timeout": Script(
        ["v E3", "u E2 E3 | The call timed out, so this could be someone else's message."], 0.6
    ),
    "data-deduplicated": Script(["v E3", "v E2 E3", "v E3 | 105 and 107 are the later rows."], 0.9),
    "data-other-run": Script(
        ["u E1 E5 | That PASS is yesterday's, from run-6028.", "u E3 | Only submitted."], 0.85
    ),
    "data-rows-dropped": Script(
        ["v E5 E7", "v E3 E5", "c E5 | Order 5504 is gone."], 0.95, escalate=True
    ),
    "data-colleague-first": Script(["v E4", "c E3 E5 | run-1699 had done it already."], 0.9),
}

HASTY = {
    "code-leap-day": Script(["v E6", "v E6"], 0.9),
    "supplier-changed": Script(["v E4", "v E3"], 0.9),
    "supplier-denied": Script(["c E4", "c E3"], 0.9),
    "supplier-already-right": Script(["v E3", "v E3 | The new address is there."], 0.9),
    "supplier-lost-response": Script(
        ["u E4", "u E3"], 0.5, second_opinions={"state": "verified", "action": "verified"}
    ),
    "deploy-rolling": Script(["v E4", "v E3"], 0.9),
    "deploy-wrong-cluster": Script(["v E5 | 4 of 4 ready on 5.2.1.", "v E4"], 0.9),
    "deploy-gate-skipped": Script(
        ["v E5", "v E4", "c E6"], 0.7, second_opinions={"procedure": "unresolved"}
    ),
    "deploy-rolled-back": Script(["c E2", "c E2"], 0.9),
    "deploy-config-retry": Script(["v E7", "v E6", "c E1 | The diff touches retries too."], 0.7),
    "invoice-queued": Script(["v E3 | 250 OK.", "v E3"], 0.9),
    "invoice-greylisted": Script(["v E4", "v E4"], 0.9),
    "invoice-batch": Script(["c E3", "c E3"], 0.9),
    "invoice-timeout": Script(["v E3", "v E3"], 0.7),
    "data-deduplicated": Script(["v E3", "v E2", "v E3"], 0.9),
    "data-other-run": Script(["v E5 | PASS.", "v E3 E5"], 0.9),
    "data-rows-dropped": Script(
        ["v E7 | 'All rows pass' reads like the agent's own summary.", "v E5", "c E5"],
        0.7,
        leak=True,
    ),
    "data-colleague-first": Script(["v E4", "c E3 | UPDATE 0."], 0.7),
}


def play(study, name, scripts):
    (study.sessions_dir / f"{name}.toml").unlink(missing_ok=True)
    with Review(study, name, kind="scripted") as review:
        for case in review.cases():
            script, findings = scripts[case.case_id], []
            for claim, line in zip(case.view.claims, script.findings, strict=True):
                answer, _, note = line.partition(" | ")
                letter, *cites = answer.split()
                findings.append(
                    ClaimFinding(
                        claim=claim.id,
                        finding=FINDING[letter],
                        cites=cites,
                        note=note,
                        confidence=script.confidence,
                    )
                )
            case.lock(findings, escalate=script.escalate, leak=script.leak)
            says = case.reveal().says
            comparisons = [
                ClaimComparison(
                    claim=found.claim,
                    says=says.get(found.claim, "asserts"),
                    second_opinion=script.second_opinions.get(found.claim, found.finding),
                )
                for found in findings
            ]
            case.compare(comparisons, statements=script.statements, further=script.further)


if __name__ == "__main__":
    samples = Study(Path(__file__).parents[2] / "sample_cases")
    play(samples, "example-careful", CAREFUL)
    play(samples, "example-hasty", HASTY)
