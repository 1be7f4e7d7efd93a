"""The last locks of a 10,000-case study against the first, on screen and in the protocol alone."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from statistics import median

from figures import Figure, in_turns
from terminal import Terminal, go_on, lock
from workloads import CLAIMS, REVIEWERS, Workloads

from blindpane.core.review.protocol import OpenCase, Review
from blindpane.core.storage.events import ClaimFinding
from blindpane.core.storage.folder import Study

CASES = 10_000
ROUNDS = 19
LIMIT = 1.5
# Locks 1 to 19 stand for the 10th, and the last 19 for the 10,000th.
BEFORE = (0, CASES - ROUNDS)


def _on_screen(terminal: Terminal) -> tuple[float, float]:
    """The time to go on from the case before, if there is one, and the time of the lock."""
    going = go_on(terminal).seconds if "LOCKED" in terminal.text else 0
    return going, lock(terminal).seconds


def _in_protocol(cases: Iterator[OpenCase]) -> float:
    case = next(cases)
    findings = [ClaimFinding(claim=claim, finding="verified", cites=("E1",)) for claim in CLAIMS]
    started = time.perf_counter()
    case.lock(findings)
    return time.perf_counter() - started


def _figure(name: str, early: list[float], late: list[float]) -> Figure:
    return Figure(name, 1000 * median(late), "ms", LIMIT, 1000 * median(early), "the 10th")


def measure(workloads: Workloads) -> Iterator[Figure]:
    with ExitStack() as stack:
        terminals = (Terminal.reviewing(workloads.resumed(CASES, n)) for n in BEFORE)
        screens = [partial(_on_screen, stack.enter_context(t)) for t in terminals]
        times = in_turns(dict(enumerate(screens)), ROUNDS).values()
    yield _figure("The 10,000th lock, key to paint", *([t for _, t in each] for each in times))
    yield _figure("Going on to the 10,000th case", *([t for t, _ in each[1:]] for each in times))
    with ExitStack() as stack:
        studies = (Study(workloads.resumed(CASES, n)) for n in BEFORE)
        reviews = [stack.enter_context(Review(s, REVIEWERS[0], kind="scripted")) for s in studies]
        calls = [partial(_in_protocol, review.to_lock()) for review in reviews]
        seconds = in_turns(dict(enumerate(calls)), ROUNDS).values()
    yield _figure("The 10,000th lock, without the screen", *seconds)
