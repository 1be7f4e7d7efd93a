"""`import`: from logs to cases."""

from pathlib import Path
from typing import Annotated

import typer

from blindpane.cli.output import say, show
from blindpane.core.text import count


def import_(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...")],
    study: Annotated[Path, typer.Option("--study", metavar="STUDY")],
    format: Annotated[str | None, typer.Option("--format", metavar="NAME")] = None,
) -> None:
    """Turn agents' logs into cases and a key."""
    from blindpane.core.importers.importing import import_logs

    summary = import_logs(sources, study, format=format)
    for line in summary.skipped:
        say(f"Skipped {line}")
    show(f"Read {count(summary.runs.total(), 'run')}: {count(len(summary.added), 'new case')}.")
