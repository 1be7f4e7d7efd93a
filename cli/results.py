"""`export`, `gate` and `verify`: what scripts and pipelines call."""

import json
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from blindpane.cli.options import AsJson, ConditionName, StudyPath
from blindpane.cli.output import printing, say, show, show_table
from blindpane.core.base.text import count, one_line, visible
from blindpane.core.results import gate as gating
from blindpane.core.results.exports import TABLES, Export
from blindpane.core.results.table_formats import csv_lines, jsonl_lines
from blindpane.core.storage.folder import Study


def export(
    study: StudyPath,
    table: Annotated[str, typer.Argument(metavar="TABLE", help=f"One of: {', '.join(TABLES)}.")],
    form: Annotated[
        Literal["jsonl", "csv"], typer.Option("--format", case_sensitive=False)
    ] = "jsonl",
    condition: ConditionName = None,
) -> None:
    """Print a table of results. It holds real case ids, so it is not blind."""
    rows = Export(Study(study), table.lower(), condition)
    on_screen = sys.stdout.isatty()
    lines = jsonl_lines(rows) if form == "jsonl" else csv_lines(rows.columns, rows)
    with printing("Writing rows"):
        for line in lines:
            sys.stdout.buffer.write((visible(line) if on_screen else line).encode("utf-8"))
    sys.stdout.buffer.flush()
    rows.require_whole()


def gate(
    study: StudyPath,
    condition: ConditionName = None,
    as_json: AsJson = False,
    max_false_rate: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE",
            help="Pass instead if the upper bound on false claims of success is under this, "
            "as 0.05 or 5%.",
        ),
    ] = None,
) -> None:
    """Exit 0 only if every claim stands verified. Otherwise exit 1, with each reason."""
    obstacles = gating.gate(study, condition, max_false_rate=max_false_rate)
    if as_json:
        print(json.dumps({"passed": not obstacles, "reasons": list(map(asdict, obstacles))}))
    elif obstacles:
        show_table(("reason", "case", "claim", "detail"), (asdict(o).values() for o in obstacles))
        tally = Counter(obstacle.reason for obstacle in obstacles)
        say("Not passed: " + ", ".join(f"{n:,} {reason}" for reason, n in tally.items()) + ".")
    elif max_false_rate is not None:
        limit = gating.as_share(max_false_rate) * 100
        show(f"Passed: the upper bound on false claims of success is under {limit:g}%.")
    else:
        show("Passed: every claim stands verified.")
    raise typer.Exit(1 if obstacles else 0)


def verify(
    study: StudyPath,
    against: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Head digests that an earlier `verify` printed."),
    ] = None,
) -> None:
    """Recheck chains, hashes and replays, and print each log's head digest."""
    from blindpane.core.jobs import verify as verification

    heads = verification.read_heads(against) if against else []
    result = verification.verify(study, heads)
    for name, head in result.heads.items():
        show(f"{head}  {one_line(name)}")
    for note in result.notes:
        say(note)
    for mismatch in result.mismatches:
        show(f"MISMATCH {mismatch}")
    wrong = len(result.mismatches)
    say(f"{count(wrong, 'mismatch', 'mismatches')}." if wrong else "Everything matches.")
    raise typer.Exit(1 if wrong else 0)
