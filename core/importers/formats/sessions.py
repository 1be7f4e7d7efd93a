"""What logs of events share: sessions, branches, and what the harness said."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from blindpane.core.importers.content import content_text
from blindpane.core.importers.run import HARNESS, Run, Said
from blindpane.core.importers.sources import FoundRun, SourceLog
from blindpane.core.importers.values import Json, text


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


class Branches:
    """Marks rewound work in a log whose lines form a tree, by naming their parents."""

    def __init__(self, run: Run) -> None:
        self._run = run
        # For each parent, the step at which the user's latest turn under it began.
        self._turns: dict[str, int] = {}

    def before_turn(self, parent: Any) -> None:
        """A second turn in the place of an earlier one: the user went back. None is the root."""
        if (key := "root" if parent is None else text(parent)) in self._turns:
            self._run.rewind(self._turns[key])
        if key:
            self._turns[key] = len(self._run.steps)
