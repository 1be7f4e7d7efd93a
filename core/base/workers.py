"""Work done ahead on the other cores, by forked copies of this process.

A fork needs no main guard in the calling program, and starts with everything loaded. A worker only
saves time: whatever it fails to deliver is done here, so errors come where they always would.
"""

import gc
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from queue import Queue
from typing import BinaryIO, NoReturn, TypeVar

from blindpane.core.base.progress import listening

T = TypeVar("T")
R = TypeVar("R")

# One process takes in all the results, and cannot keep up with more.
MOST_WORKERS = 4


def worker_count() -> int:
    """0 where a fork would gain nothing, or could inherit a lock that another thread holds."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 0
    cores = len(os.sched_getaffinity(0))
    return min(cores, MOST_WORKERS) if cores > 1 else 0


@contextmanager
def worked_ahead(
    work: Callable[[T], R], items: Sequence[T], *, batch: int, most_waiting: int = 0
) -> Iterator[Iterator[R]]:
    """Start on the items at once, and give their results in order. `work` must change nothing.

    Workers take `batch` items in turn. Each keeps at most `most_waiting` batches, or any number.
    """
    batches = [items[start : start + batch] for start in range(0, len(items), batch)]
    count = worker_count() if len(batches) > 1 else 0
    with ExitStack() as workers:
        pipes: list[BinaryIO] = []
        with suppress(OSError):
            for turn in range(count):
                worker = _worker(work, batches[turn::count], most_waiting, others=pipes)
                pipes.append(workers.enter_context(worker))

        def results() -> Iterator[R]:
            for number, part in enumerate(batches):
                turn = number % max(count, 1)
                sent: list[R] | None = _received(pipes[turn]) if turn < len(pipes) else None
                yield from map(work, part) if sent is None else sent

        yield results()


def _received(pipe: BinaryIO) -> list[R] | None:
    try:
        sent: list[R] | None = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        # The worker was killed.
        return None
    return sent


@contextmanager
def _worker(
    work: Callable[[T], R],
    batches: Sequence[Sequence[T]],
    most_waiting: int,
    *,
    others: Sequence[BinaryIO],
) -> Iterator[BinaryIO]:
    ends = os.pipe()
    with os.fdopen(ends[0], "rb") as pipe:
        with os.fdopen(ends[1], "wb") as outlet, warnings.catch_warnings():
            # Python also counts the idle threads of libraries such as numpy.
            warnings.simplefilter("ignore", DeprecationWarning)
            if not (pid := os.fork()):
                try:
                    # With no other reader, a worker's next write fails once its parent is gone.
                    for inherited in (pipe, *others):
                        inherited.close()
                    _serve(work, batches, outlet, Queue(most_waiting))
                finally:
                    os._exit(0)
        try:
            yield pipe
        finally:
            # The calling program may have waited for it already.
            with suppress(ChildProcessError, ProcessLookupError):
                if not os.waitpid(pid, os.WNOHANG)[0]:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)


def _serve(
    work: Callable[[T], R],
    batches: Sequence[Sequence[T]],
    outlet: BinaryIO,
    waiting: Queue[bytes],
) -> None:
    def send() -> NoReturn:
        try:
            for _ in batches:
                outlet.write(waiting.get())
                outlet.flush()
        finally:
            os._exit(0)

    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    # A search of the parent's objects would copy their memory, and could finalise them twice.
    gc.freeze()
    gc.enable()
    (sender := threading.Thread(target=send)).start()
    with listening(None):
        for part in batches:
            try:
                data = pickle.dumps([work(item) for item in part], pickle.HIGHEST_PROTOCOL)
            except Exception:
                data = pickle.dumps(None)
            waiting.put(data)
    sender.join()
