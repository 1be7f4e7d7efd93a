"""Running requests side by side, stopping them cleanly, and counting how they ended."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from blindpane.core.judges.retries import Asker

# After a stop, how long answers that are on their way, and paid for, are waited for.
GRACE_SECONDS = 3.0
INTERRUPTED = "interrupted"

T = TypeVar("T")
Work = Coroutine[Any, Any, T]


@dataclass(frozen=True, kw_only=True)
class RequestCounts:
    """How the requests of one run ended."""

    # Attempts, the failed ones included.
    calls: int
    # Requests that ended this way in this run.
    execution_errors: int
    invalid_results: int
    # Execution errors, of this run or earlier ones, that the same run again would not retry.
    permanent_errors: int = 0
    # Invalid results of earlier runs, which were not asked again.
    earlier_invalid: int
    # How much there is still to ask about: a review's cases, once for each condition; or tasks.
    remaining: int
    # The sums of what was reported. None if nothing was.
    tokens_in: int | None
    tokens_out: int | None
    replies_without_usage: int
    # Why the run ended early, if it did.
    stopped: str
    # Cases that could not be taken, such as unreadable ones.
    skipped: tuple[str, ...]
    notices: tuple[str, ...]

    @property
    def failed(self) -> bool:
        """Whether any case is left without an answer because something went wrong."""
        failures = self.execution_errors + self.invalid_results + self.earlier_invalid
        return bool(failures or self.permanent_errors or self.skipped)


def on_own_thread(work: Work[T], stop: threading.Event) -> T:
    """There, Ctrl-C never lands inside a write, and a notebook's loop is no bar. It sets `stop`."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(asyncio.run, work)
        while not future.done():
            try:
                wait([future])
            except KeyboardInterrupt:
                stop.set()
    return future.result()


async def until_stopped(work: Work[None], asker: Asker, stop: threading.Event) -> None:
    task = asyncio.create_task(work)
    while not task.done() and not stop.is_set():
        await asyncio.wait([task], timeout=0.02)
    if not task.done():
        asker.halt(INTERRUPTED)
        await asyncio.wait([task], timeout=GRACE_SECONDS)
        task.cancel()
        await asyncio.wait([task])
    if not task.cancelled():
        task.result()


async def side_by_side(worker: Callable[[], Work[None]], jobs: int) -> None:
    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(jobs):
                group.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
