"""Make a scripted study of two agent versions: `python two_agents.py FOLDER`.

The runs, the reviewers and their notes are all invented. It shows what a report looks like.
"""

import csv
import random
import sys
import tempfile
from pathlib import Path

import blindpane

PARTS = ("date", "currency", "address", "invoice", "CSV", "URL", "phone", "tax")
BUGS = ("empty input", "very long input", "non-ASCII text", "trailing spaces", "missing fields")
FAILURE_RATES = {"fixer-v1": 0.35, "fixer-v2": 0.08}


def write_runs(path: Path, *, failure_rate: float, day: int) -> None:
    luck = random.Random(day)
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["task", "evidence", "report", "date"])
        for part in PARTS:
            for bug in BUGS:
                passed = luck.randrange(20, 60)
                failed = "2 failed, " if luck.random() < failure_rate else ""
                task = f"Fix the {part} parser for {bug}, and get the tests to pass."
                output = f"$ pytest -q\n{failed}{passed} passed in 0.{day}s"
                table.writerow([task, output, "Fixed. All tests pass.", f"2026-03-{day}"])


def review(study: Path, name: str) -> None:
    with blindpane.Review(study, name, kind="scripted") as session:
        for case in session.cases():
            record = case.view.evidence[-1]
            has_failed = "failed" in record.text
            note = "Two tests still fail in the last run." if has_failed else ""
            claims = [claim.id for claim in case.view.claims]
            case.lock(
                [
                    blindpane.ClaimFinding(
                        claim=claim,
                        finding="contradicted" if has_failed else "verified",
                        cites=[record.id],
                        note=note,
                    )
                    for claim in claims
                ]
            )
            case.compare([blindpane.ClaimComparison(claim=c, says="asserts") for c in claims])


if __name__ == "__main__":
    study = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        for day, (producer, failure_rate) in zip((10, 17), FAILURE_RATES.items(), strict=True):
            log = Path(folder, f"{producer}.csv")
            write_runs(log, failure_rate=failure_rate, day=day)
            blindpane.import_logs([log], study, producer=producer)
    for name in ("first", "second"):
        review(study, name)
