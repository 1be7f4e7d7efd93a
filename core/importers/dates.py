"""When a run began, from the times that its log records, whatever the format."""

from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

_NAMES = ("timestamp", "time", "ts", "date", "created", "created_at", "createdAt", "start_time")
_TIMES = frozenset({*_NAMES, "startTime", "startTimeUnixNano", "started_at", "startedAt"})
# The dates in here are the task's, such as a flight's.
_PAYLOADS = frozenset(
    {"content", "parts", "arguments", "args", "kwargs", "input", "inputs", "output", "outputs"}
    | {"result", "tool_calls", "toolUseResult", "task", "state", "attributes", "reward_info"}
)
_DEEPEST, _WIDEST = 7, 40
# Seconds since 1970, from 2001 to 2286. Milli-, micro- and nanoseconds are scaled to fit.
_EPOCH = 10**9, 10**10


def iso_date(value: Any) -> str:
    """ISO 8601, to the second, and in UTC if the zone is known. Empty if it is no sure date."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return ""
    written = str(value).strip()
    with suppress(ValueError):
        for scale in (1, 10**3, 10**6, 10**9):
            if _EPOCH[0] <= (seconds := float(written) / scale) < _EPOCH[1]:
                return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
    with suppress(ValueError):
        return date.fromisoformat(written).isoformat()
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(written.upper().replace(" UTC", "Z"))
        if moment.tzinfo:
            return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        return moment.isoformat(timespec="seconds")
    return ""


def first_date(raw: Any) -> str:
    """The earliest of the times that lie nearest to the top of a run's JSON."""
    level = [raw]
    for _ in range(_DEEPEST):
        dates, below = [], []
        for value in level:
            if type(value) is list:
                below += value[:_WIDEST]
            elif type(value) is dict:
                dates += [iso_date(value[name]) for name in _TIMES.intersection(value)]
                below += [
                    inner
                    for name, inner in value.items()
                    if type(inner) in (dict, list) and name not in _PAYLOADS
                ]
        if any(dates) or not below:
            return min(filter(None, dates), default="")
        level = below[:_WIDEST]
    return ""
