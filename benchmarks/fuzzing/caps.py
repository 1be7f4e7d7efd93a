"""Caps on the CPU time of one input, and on the memory of the process."""

import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager


class OverTime(BaseException):
    """Not an Exception, so that no parser can catch it."""


def _stop(*_: object) -> None:
    raise OverTime


@contextmanager
def capped(seconds: float) -> Iterator[None]:
    signal.signal(signal.SIGVTALRM, _stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def cap_memory(size: int) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (size, resource.getrlimit(resource.RLIMIT_DATA)[1]))
