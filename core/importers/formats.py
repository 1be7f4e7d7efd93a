"""The formats, and telling which one a file is in."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from blindpane.core.errors import BlindpaneError
from blindpane.core.importers import chat, tau
from blindpane.core.importers.sources import Entry, Log, NotALog
from blindpane.core.schema import suggest


class Format(NamedTuple):
    recognises: Callable[[Log], bool]
    entries: Callable[[Log], Iterable[Entry]]


# The most particular first: several formats have `messages`.
FORMATS = {
    "tau-bench": Format(tau.is_tau, tau.tau_entries),
    "tau2-bench": Format(tau.is_tau2, tau.tau2_entries),
    "openai-chat": Format(chat.recognises, chat.entries),
}


def format_named(name: str) -> str:
    if name.lower() not in FORMATS:
        raise BlindpaneError(f"--format: no format `{name}`; {suggest(name, FORMATS)}")
    return name.lower()


def detect(log: Log) -> str:
    for name, known in FORMATS.items():
        if known.recognises(log):
            return name
    if log.skipped and not log.head:
        raise BlindpaneError(f"{log}: {log.skipped[0]}")
    raise NotALog(f"{log}: not in a format that blindpane knows: {', '.join(FORMATS)}")
