"""Pausing Python's search for cycles, while many objects are made that all live on."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Python 3.12 freezes a few hundred objects by itself. A program's own freeze takes thousands.
_MOST_FROZEN_BY_PYTHON = 1000


@contextmanager
def without_collection() -> Iterator[None]:
    """Searching modules or a large study again and again can double the time to load them."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            # This pair files the new objects as old, or the next allocation would search them all.
            # It would also thaw what the program that called us has frozen.
            if gc.get_freeze_count() <= _MOST_FROZEN_BY_PYTHON:
                gc.freeze()
                gc.unfreeze()
            gc.enable()
