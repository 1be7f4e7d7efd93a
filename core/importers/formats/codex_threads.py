"""Codex keeps each thread in a rollout file of its own. A run is a thread and those it spawned."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.importers.run import SUB_AGENT
from blindpane.core.importers.sources import SourceLog, per_version
from blindpane.core.importers.values import Json, first, obj, text

# Threads in which the harness has a model judge or sum up another thread.
_HELPERS = re.compile("guardian|compact|memory_consolidation")
_DAY = re.compile(r"\d{4}/\d\d/\d\d")
_LONGEST_HEADER = 2**22
_MOST_NESTED = 20


class Thread(NamedTuple):
    """What a rollout's first line says of it. `parent` is the thread that spawned it."""

    id: str = ""
    parent: str = ""
    is_helper: bool = False
    is_fork: bool = False


def thread_of(header: Json) -> Thread:
    if header.get("type") != "session_meta":
        return Thread()
    meta = obj(header, "payload")
    kind = first(obj(meta, "source"), "subagent", "internal")
    spawn = obj(kind, "thread_spawn")
    is_helper = not spawn and bool(_HELPERS.search(text([kind, meta.get("thread_source")])))
    parent = "" if is_helper else text(first(meta | spawn, "parent_thread_id"))
    is_fork = bool(parent and meta.get("forked_from_id"))
    return Thread(text(meta.get("id")), parent, is_helper=is_helper, is_fork=is_fork)


def _thread_in(path: Path) -> Thread:
    """An unreadable file is reported when its own turn comes."""
    try:
        with path.open("rb") as stream:
            line = stream.readline(_LONGEST_HEADER)
        # Nearly all are plain, and then the first line is enough.
        log = SourceLog(path, line if line.startswith(b'{"') else None)
        return thread_of(next(iter(log.head), {}))
    except (OSError, BlindpaneError):
        return Thread()


class _Folder(NamedTuple):
    """A folder's rollouts, by their thread and by its parent."""

    own: dict[str, Path]
    spawned: dict[str, list[Path]]


@per_version
def _rollouts(folder: Path) -> _Folder:
    found = _Folder({}, defaultdict(list))
    for path in sorted(filter(Path.is_file, folder.glob("*.jsonl*"))):
        if (thread := _thread_in(path)).id:
            found.own.setdefault(thread.id, path)
            found.spawned[thread.parent].append(path)
    return found


def _folders(log: SourceLog, far: bool) -> list[Path]:
    """Rollouts are filed by the day on which they began."""
    folder = log.path.absolute().parent
    if not (far and _DAY.fullmatch("/".join(folder.parts[-3:]))):
        return [folder]
    days = sorted(filter(Path.is_dir, folder.parents[2].glob("[0-9]*/[0-9]*/[0-9]*")))
    return [folder, *(day for day in days if day != folder)]


def _children(log: SourceLog) -> list[Path]:
    own = thread_of(next(iter(log.head), {})).id
    folders = _folders(log, far="spawn_agent" in log.text) if own and not log.piped else []
    return [path for folder in folders for path in _rollouts(folder).spawned.get(own, ())]


def main_file(log: SourceLog) -> Path | None:
    """The rollout of the thread from which a sub-agent's descends."""
    main = None
    for _ in range(_MOST_NESTED):
        if not (parent := thread_of(next(iter(log.head), {})).parent):
            return main
        found = (_rollouts(folder).own.get(parent) for folder in _folders(log, far=True))
        path = next(filter(None, found), None)
        if not path or log.path.absolute() not in _children(above := SourceLog(path)):
            return main
        main, log = path, above
    return None


def lines_of(log: SourceLog) -> list[tuple[str, Json]]:
    """The lines of a thread and its sub-agents in order of time, each after who wrote it."""
    own = log.objects()
    sides = _spawned(log, own)
    threads = [[("", line) for line in own], *([(SUB_AGENT, x) for x in side] for side in sides)]
    if len(threads) == 1:
        return threads[0]
    return list(heapq.merge(*threads, key=lambda line: text(line[1].get("timestamp"))))


def _spawned(main: SourceLog, lines: list[Json]) -> Iterator[list[Json]]:
    waiting, seen = [(main, lines)], {main.path.absolute()}
    for parent, inherited in waiting:
        for path in _children(parent):
            if path not in seen:
                seen.add(path)
                child = main.companion(path)
                waiting.append((SourceLog(path), child))
                yield _own_part(child, inherited)


def _own_part(child: list[Json], parent: list[Json]) -> list[Json]:
    """A fork opens with a copy of its parent's history."""
    header = next(iter(child), {})
    start = obj(header, "payload").get("subagent_history_start_ordinal")
    if type(start) is int and any("ordinal" in line for line in child):
        return [x for x in child if type(x.get("ordinal")) is not int or x["ordinal"] >= start]
    if not thread_of(header).is_fork and [x.get("type") for x in child[1:2]] != ["session_meta"]:
        return child
    copies, own = Counter(text(line.get("payload")) for line in parent), []
    for line in child:
        copies[mark := text(line.get("payload"))] -= 1
        if copies[mark] < 0:
            own.append(line)
    return own
