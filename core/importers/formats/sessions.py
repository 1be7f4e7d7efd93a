"""What logs of events share: cutting a file into sessions, and adding what the harness said."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from blindpane.core.importers.content import content_text
from blindpane.core.importers.run import HARNESS, Run, Said
from blindpane.core.importers.sources import FoundRun, SourceLog
from blindpane.core.importers.values import Json


def sessions(
    log: SourceLog, opens: Callable[[Json], str], read: Callable[[list[Json]], Run]
) -> Iterator[FoundRun]:
    """One run for each session, as files get joined. `opens` gives the id that a line names."""
    found: dict[str, list[Json]] = {}
    current: list[Json] = []
    for line in log.objects():
        if session := opens(line):
            current = found.setdefault(session, [] if found else current)
        current.append(line)
    for number, (session, lines) in enumerate((found or {"": current}).items()):
        # The first keeps its place when more sessions follow.
        yield FoundRun(f"session {session}" if number else "session", partial(read, lines), lines)


def add_note(run: Run, content: Any, speaker: str = HARNESS) -> None:
    """Add words that are neither the user's nor the producer's to the user."""
    run.add(Said(content_text(run, content), speaker))
