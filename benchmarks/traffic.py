"""The bytes that go to a terminal of 120 by 40."""

from collections.abc import Iterator
from statistics import median

from figures import Figure
from keys import PAGE_DOWN, PAGE_UP
from terminal import Terminal
from workloads import Workloads

MOVES = "j" * 40 + "k" * 40
PAGES = [PAGE_DOWN] * 10 + [PAGE_UP] * 9
IDLE_SECONDS = 3
MOVE_LIMIT, PAGE_LIMIT = 1000, 12_000
SHAPES = {"mixed": "mixed records", "large": "10 MB case"}


def measure(workloads: Workloads) -> Iterator[Figure]:
    pages, idle = [], 0
    for shape, name in SHAPES.items():
        with Terminal.reviewing(workloads.unreviewed(shape)) as terminal:
            terminal.idle(0.5)
            moves = [terminal.press(key).size for key in MOVES]
            pages += [terminal.press(key).size for key in PAGES]
            idle += terminal.idle(IDLE_SECONDS)
        yield Figure(f"Bytes a cursor move, {name}: median", median(moves), "B", MOVE_LIMIT)
        yield Figure(f"Bytes a cursor move, {name}: largest", max(moves), "B", MOVE_LIMIT)
    yield Figure("Bytes a page: largest", max(pages), "B", PAGE_LIMIT)
    yield Figure("Bytes when idle", idle, "B", 0)
