"""Long jobs say how far they have come. Nothing is shown unless somebody listens."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
# Gets what is being done, how much is done and how much there is: 0 if that is not known. An empty
# text ends the step. Reviewers read these texts, so none names a case.
Listener = Callable[[str, int, int], object]

_LISTENER: ContextVar[Listener | None] = ContextVar("progress", default=None)
_STEP: ContextVar[str] = ContextVar("step", default="")


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.reset(token)


def tell(doing: str, done: int = 0, total: int = 0) -> None:
    if listener := _LISTENER.get():
        listener(doing, done, total)


@contextmanager
def step(doing: str) -> Iterator[None]:
    """Work that cannot be counted. Its text comes back after each count within it."""
    token = _STEP.set(doing)
    tell(doing)
    try:
        yield
    finally:
        _STEP.reset(token)
        end_count()


def end_count() -> None:
    tell(_STEP.get())


def counted(doing: str, items: Iterable[T], total: int = 0) -> Iterator[T]:
    total = len(items) if isinstance(items, Sized) else total
    try:
        for done, item in enumerate(items):
            tell(doing, done, total)
            yield item
    finally:
        end_count()
