"""The peak resident memory of the review screen."""

import time
from collections.abc import Iterator

from figures import Figure
from keys import PAGE_DOWN, READING_SECONDS
from terminal import Terminal, go_on, lock
from workloads import Workloads

CASES = 5
LIMIT = 150


def measure(workloads: Workloads) -> Iterator[Figure]:
    studies = {
        "10,000 cases": workloads.resumed(10_000, 0),
        "10,000 cases, after 5,000 locks": workloads.resumed(10_000, 5_000),
        "10,000 cases, the last few": workloads.resumed(10_000, 10_000 - CASES - 1),
        "10 MB cases": workloads.unreviewed("large", times=CASES + 1),
    }
    for name, study in studies.items():
        with Terminal.reviewing(study) as terminal:
            for _ in range(CASES):
                time.sleep(READING_SECONDS)
                terminal.press(f"O{PAGE_DOWN * 20}G/not there\r", until="No match")
                lock(terminal)
                go_on(terminal)
            yield Figure(f"Memory, {name}", terminal.peak_megabytes, "MB", LIMIT, rule="under")
