"""Taking some of the runs in some logs: all are counted, and only the chosen are converted."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.files import reading
from blindpane.core.base.hashing import keyed
from blindpane.core.base.progress import counted
from blindpane.core.importers.registry import Finder, Found
from blindpane.core.importers.run_to_case import settled, split_tasks
from blindpane.core.importers.sources import Source


class Taken(NamedTuple):
    """The cases of the chosen runs, and how many runs or tasks there were to choose from."""

    cases: tuple[str, ...]
    runs: int


class _Candidate(NamedTuple):
    """A run that could be sampled, and its rank in the order of sampling."""

    rank: tuple[int, int] | tuple[bytes]
    source: Source
    place: str
    # Which of the run's tasks it is, from 0.
    task: int


def take_runs(
    sources: Sequence[Source],
    finder: Finder,
    add: Callable[[Found], list[str]],
    *,
    wanted: int,
    seed: str | None,
    by_task: bool = False,
    progress: Callable[[int, int, int], object] | None = None,
) -> Taken:
    """At random, or with no seed the latest. A larger sample holds the smaller.

    `add` makes a run's cases, and gives their ids. `by_task` gives every task of every run the
    same chance, which takes reading them all.
    """
    candidates: list[_Candidate] = []
    for found in finder.runs(sources):
        source, log, entry = found.source, found.log, found.entry
        for task in range(tasks_in(found) if by_task else 1):
            rank: tuple[int, int] | tuple[bytes]
            if seed is None:
                rank = -_modified(source), -len(candidates)
            else:
                rank = (keyed("spot", seed, log.path.name, entry.place, str(len(candidates))),)
            candidates.append(_Candidate(rank, source=source, place=entry.place, task=task))
        if progress:
            progress(finder.files_done, len(sources), len(candidates))
    candidates.sort(key=lambda candidate: candidate.rank)
    runs: dict[str, list[str]] = {}
    tried = 0
    # The next in line stands in for a run that cannot be read, or that is a copy of another.
    while len(runs) < wanted and tried < len(candidates):
        batch = candidates[tried : tried + wanted - len(runs)]
        tried += len(batch)
        again = _found_again(batch, finder)
        for found, tasks in counted("Taking the chosen runs", again, len(batch)):
            if (cases := add(found)) and by_task:
                # A run that the study keeps whole has one case for all its tasks.
                chosen = (cases[min(task, len(cases) - 1)] for task in tasks)
                runs |= {case: [case] for case in chosen}
            elif cases:
                runs[cases[0]] = cases
    return Taken(tuple(case for cases in runs.values() for case in cases), len(candidates))


def tasks_in(found: Found) -> int:
    """A run that cannot be read counts as one. Importing it says what is wrong."""
    with suppress(BlindpaneError):
        return len(split_tasks(settled(found.entry.read())))
    return 1


def _modified(source: Source) -> int:
    with reading(source.path):
        return 0 if source.piped is not None else source.path.stat().st_mtime_ns


def _found_again(batch: list[_Candidate], finder: Finder) -> Iterator[tuple[Found, list[int]]]:
    """Each run once, with the tasks chosen from it."""
    places: dict[Source, dict[str, list[int]]] = defaultdict(dict)
    for candidate in batch:
        places[candidate.source].setdefault(candidate.place, []).append(candidate.task)
    # A finder of its own, so that what is wrong with these files is not reported twice.
    again = Finder(finder.format, finder.columns)
    for found in again.runs(list(places)):
        if tasks := places[found.source].get(found.entry.place):
            yield found, tasks
    finder.skipped += sorted(set(again.skipped) - set(finder.skipped))
