"""Taking some of the runs in some logs: all are counted, and only the chosen are converted."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from blindpane.core.base.files import reading
from blindpane.core.base.hashing import keyed
from blindpane.core.importers.registry import Finder, Found
from blindpane.core.importers.sources import Source


class Taken(NamedTuple):
    """The cases of the chosen runs, and how many runs there were to choose from."""

    cases: tuple[str, ...]
    runs: int


class _Candidate(NamedTuple):
    rank: tuple[int, int] | tuple[bytes]
    source: Source
    place: str


def take_runs(
    sources: Sequence[Source],
    finder: Finder,
    add: Callable[[Found], list[str]],
    *,
    wanted: int,
    seed: str | None,
    progress: Callable[[int, int, int], object] | None = None,
) -> Taken:
    """At random, or with no seed the latest. A larger sample holds the smaller.

    `add` makes a run's cases, and gives their ids.
    """
    candidates: list[_Candidate] = []
    for source, log, _, entry in finder.runs(sources):
        candidates.append(
            _Candidate(
                (-_modified(source), -len(candidates))
                if seed is None
                else (keyed("spot", seed, log.path.name, entry.place, str(len(candidates))),),
                source,
                entry.place,
            )
        )
        if progress:
            progress(finder.files_done, len(sources), len(candidates))
    candidates.sort(key=lambda candidate: candidate.rank)
    runs: dict[str, list[str]] = {}
    tried = 0
    # The next in line stands in for a run that cannot be read, or that is a copy of another.
    while len(runs) < wanted and tried < len(candidates):
        batch = candidates[tried : tried + wanted - len(runs)]
        tried += len(batch)
        runs |= {cases[0]: cases for cases in map(add, _found_again(batch, finder)) if cases}
    return Taken(tuple(case for cases in runs.values() for case in cases), len(candidates))


def _modified(source: Source) -> int:
    with reading(source.path):
        return 0 if source.piped is not None else source.path.stat().st_mtime_ns


def _found_again(batch: list[_Candidate], finder: Finder) -> Iterator[Found]:
    places: dict[Source, set[str]] = defaultdict(set)
    for candidate in batch:
        places[candidate.source].add(candidate.place)
    # A finder of its own, so that what is wrong with these files is not reported twice.
    again = Finder(finder.format, finder.columns)
    for found in again.runs(list(places)):
        if found.entry.place in places[found.source]:
            yield found
    finder.skipped += sorted(set(again.skipped) - set(finder.skipped))
