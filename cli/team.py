"""`status`, `adjudicate` and `decide`: running a study with several reviewers."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from blindpane.cli.options import AsJson, ConditionName, Name, Scripted, StudyPath, Takeover
from blindpane.cli.output import command, say, show, show_table
from blindpane.cli.screen import require_terminal
from blindpane.core import adjudication, decisions
from blindpane.core import status as progress
from blindpane.core.events import Verdict
from blindpane.core.remarks import remarks
from blindpane.core.study import Study
from blindpane.core.text import count


def status(study: StudyPath, as_json: AsJson = False) -> None:
    """Show each reviewer's progress, and no findings."""
    opened = Study(study)
    rows = progress.status_of(opened)
    # Reviewers run this, and a case's file name can give it away.
    warnings = [
        f"{r.nameless}; `blindpane check` says more" if r.subject == "case" else r.text
        for r in remarks(opened)
    ]
    if as_json:
        counts = {"cases": len(opened.case_ids), "reviewers": list(map(asdict, rows))}
        print(json.dumps(counts | ({"warnings": warnings} if warnings else {})))
        return
    for warning in dict.fromkeys(warnings):
        show(f"warning: {warning}")
    practice = f", {len(opened.practice)} of them for practice" if opened.practice else ""
    show(count(len(opened.case_ids), "case") + practice)
    if not rows:
        show(f"Nobody has begun. Start with: {command('review', study, '--as', 'NAME')}")
        return
    heads = ["reviewer", "kind", "condition", "locked", "to compare", "deferred", "stale", "pace"]
    failures = [
        f for f in ("execution_error", "invalid_result") if any(getattr(r, f) for r in rows)
    ]
    show_table(
        [*heads, *failures], ([*_cells(r), *(getattr(r, f) for f in failures)] for r in rows)
    )


def _cells(row: progress.ReviewerStatus) -> list[object]:
    pace = "-" if row.median_seconds is None else f"{row.median_seconds:.0f} s/case"
    who = [row.reviewer, row.kind or "not begun", row.condition]
    waiting = [row.awaiting_comparison, row.deferred, row.stale]
    return [*who, f"{row.locked} of {row.assigned}", *waiting, pace]


def adjudicate(
    study: StudyPath,
    name: Name,
    condition: ConditionName = None,
    uncited: Annotated[
        bool, typer.Option("--uncited", help="Add agreements with no cited record in common.")
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Add ruled cases, so that a ruling can be replaced.")
    ] = False,
    takeover: Takeover = False,
    scripted: Scripted = False,
) -> None:
    """Rule on disagreements, blind to names and to the report."""
    from blindpane.tui.app import run
    from blindpane.tui.screens.adjudicate import AdjudicationController

    opened = Study(study)
    require_terminal()
    with adjudication.Adjudication(
        opened,
        name,
        condition=condition,
        kind="scripted" if scripted else "human",
        uncited=uncited,
        again=again,
        takeover=takeover,
    ) as queue:
        if queue.queue:
            run(AdjudicationController(queue))
            say(f"Ruled on {len(queue.ruled)} of {count(len(queue.queue), 'case')}.")
        else:
            say(f"Nothing to rule on in the condition `{queue.condition}`.")
        if queue.owed:
            say(f"{count(len(queue.owed), 'more case')} will follow once you have reviewed them.")
    say(f"Read the figures:  {command('report', study)}")


def decide(
    study: StudyPath,
    case: Annotated[str, typer.Argument(metavar="CASE", help="The case's id or alias.")],
    verdict: Annotated[Verdict, typer.Argument(case_sensitive=False)],
    name: Name,
    note: Annotated[str, typer.Option(help="Why.")] = "",
) -> None:
    """As the acceptance owner, record proceed, hold or escalate for a case."""
    decision = decisions.decide(study, case, verdict, name, note)
    say(f"Recorded {decision.verdict} for {case}.")
