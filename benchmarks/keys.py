"""From a key to its paint in a very large case, against a case of three records."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median

from figures import Figure
from terminal import Terminal, go_on, lock
from workloads import Workloads

CASES = 5
LIMIT = 1.5
# The screen hashes the view and reads the next case in the first pause on a case.
READING_SECONDS = 0.7
PAGE_DOWN, PAGE_UP = "\x1b[6~", "\x1b[5~"
SHAPES = {"large": "10 MB case", "line": "2 MB line"}
# Each key changes the screen in every shape of case, once its records are open.
KEYS = {
    "move": "jjjjkkkk",
    "page": [PAGE_DOWN, PAGE_DOWN, PAGE_UP, PAGE_UP],
    "finding": "cuvcuv",
}


def _one_case(terminal: Terminal, pause: float) -> Iterator[tuple[str, float]]:
    """Review a case of the shape, then a small one, and arrive at the next of the shape."""
    hurry = "" if pause else ", with no pause"
    time.sleep(pause)
    yield f"first finding{hurry}", terminal.press("v").seconds
    terminal.press("O")
    for action, keys in KEYS.items():
        for key in keys:
            yield action, terminal.press(key).seconds
    yield "lock", lock(terminal).seconds
    yield "leaving it", go_on(terminal).seconds
    time.sleep(pause)
    lock(terminal)
    yield f"arriving at it{hurry}", go_on(terminal).seconds


def measure(workloads: Workloads) -> Iterator[Figure]:
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        studies = {
            s: workloads.unreviewed(s, "three", times=2 * CASES + 1) for s in ("three", *SHAPES)
        }
        terminals = {
            s: stack.enter_context(Terminal.reviewing(path)) for s, path in studies.items()
        }
        for _ in range(CASES):
            # Key by key in turn, so that a change in the machine's load falls on all alike.
            reviews = (_one_case(terminal, READING_SECONDS) for terminal in terminals.values())
            for steps in zip(*reviews, strict=True):
                for shape, (action, seconds) in zip(terminals, steps, strict=True):
                    times[shape][action].append(1000 * seconds)
        for shape, terminal in terminals.items():
            for _ in range(CASES):
                for action, seconds in _one_case(terminal, 0):
                    if "no pause" in action:
                        times[shape][action].append(1000 * seconds)
    for shape, name in SHAPES.items():
        for action, taken in times[shape].items():
            baseline = median(times["three"][action])
            title = f"Key to paint, {name}: {action}"
            yield Figure(title, median(taken), "ms", LIMIT, baseline, "3 records")
