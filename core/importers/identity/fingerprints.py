"""What a run is known by: its harness's ids and its log's raw content, never how it is parsed."""

import hashlib
import json
import re
import unicodedata
import zlib
from itertools import accumulate
from typing import Any, NamedTuple

from blindpane.core.importers.sources import FoundRun, SourceLog

# Registers hold these marks, so the way they are made must never change.
MARK = 12
EVENT_MARK = 8
_WHOLE_LOG = ("session", "whole file")
_EVENT_LISTS = (
    "messages",
    "steps",
    "trajectory",
    "traj",
    "history",
    "events",
    "input",
    "items",
    "contents",
)
_CASE_ID = re.compile(rf"(.+?)(-task-\d+)?-[0-9a-f]{{{MARK}}}")
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


class Content(NamedTuple):
    """The marks of a run's raw JSON. Layout, line ends, encoding and packing play no part."""

    whole: str
    # A running mark after each event, so the trail of a log that grew starts with its old one.
    trail: str = ""
    # The mark of all else that the run's JSON holds, such as its time or the number of its trial.
    rest: str = ""


def mark_of(*values: object) -> str:
    return hashlib.sha256(_canonical(values).encode("ascii")).hexdigest()[: 2 * MARK]


def short_mark(name: str) -> str:
    return mark_of(name)[:MARK] if name else ""


def stem_of(name: str) -> str:
    """The readable part of a case's id."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9_]+", "-", plain)[:80].strip("-") or "run"


def stem_in(case_id: str) -> str:
    """The stem of an id that an import gave, without the number of a task. Else empty."""
    found = _CASE_ID.fullmatch(case_id.rpartition("/")[2])
    return found[1] if found else ""


def raw_of(log: SourceLog, entry: FoundRun) -> Any:
    """The run's JSON, or None where the reader gives only its place in the log."""
    if entry.raw is None and entry.place in _WHOLE_LOG:
        return [item for _, item in log.items] or None
    return entry.raw


def content_of(log: SourceLog, entry: FoundRun) -> Content:
    if (raw := raw_of(log, entry)) is None:
        return Content(mark_of(log.unpacked_sha256, entry.place))
    events, rest = _events_in(raw, depth=2)
    whole, checks = hashlib.sha256(), []
    for event in events:
        whole.update(data := _canonical(event).encode("ascii"))
        checks.append(zlib.crc32(data))
    running = accumulate(checks, lambda mark, check: zlib.crc32(check.to_bytes(4), mark))
    rest_mark = mark_of(rest)
    whole.update(rest_mark.encode())
    trail = "".join(f"{mark:08x}" for mark in running)
    return Content(whole.hexdigest()[: 2 * MARK], trail, rest_mark[:MARK])


def _events_in(raw: Any, depth: int) -> tuple[list[Any], Any]:
    """The list that grows as a run goes on, and the JSON without it."""
    if isinstance(raw, list):
        return raw, None
    if not isinstance(raw, dict):
        return [], raw
    for name in _EVENT_LISTS:
        if isinstance(events := raw.get(name), list) and events:
            return events, raw | {name: None}
    for name in sorted(raw) if depth else ():
        if isinstance(raw[name], dict):
            events, rest = _events_in(raw[name], depth - 1)
            if events:
                return events, raw | {name: rest}
    return [], raw


def earlier_hashes(log: SourceLog) -> list[str]:
    """The SHA-256 that the log had, unpacked, at the end of each line. The longest comes first."""
    state, hashes = hashlib.sha256(), []
    for line in log.data.splitlines(keepends=True):
        words = line.rstrip(b"\r\n")
        for piece in (words, line[len(words) :]):
            state.update(piece)
            hashes.append(state.hexdigest())
    return hashes[::-1]
