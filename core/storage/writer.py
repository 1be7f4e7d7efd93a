"""Appending to a log. When `append` returns, the event is on disk."""

import os
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self, TypeVar

from blindpane.core.base.errors import BlindpaneError, WriteError
from blindpane.core.base.files import create_shared, require_file, writing
from blindpane.core.base.names import identity
from blindpane.core.base.syncing import sync, sync_folder
from blindpane.core.storage.events import Event, Header
from blindpane.core.storage.log_format import parse_log, render
from blindpane.core.storage.writer_lock import Hold, exclusive

E = TypeVar("E", bound=Event)


class Closing:
    """Makes a class with `close` a context manager."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()


class Writer(Closing):
    """Holds a log, and creates it with `header` if need be."""

    def __init__(self, path: Path, header: Header, takeover: bool = False) -> None:
        self.path = path
        self.header = header
        self.events: list[Event] = []
        self.notices: list[str] = []
        with writing(path):
            create_shared(path)
            require_file(path)
        self.hold = Hold(path, takeover)
        try:
            with exclusive(path) as descriptor:
                self._resume(descriptor)
        except BaseException:
            self.close()
            raise

    def _resume(self, descriptor: int) -> None:
        self.hold.require()
        with open(descriptor, "rb", closefd=False) as locked:
            content = locked.read()
        log = parse_log(self.path, content)
        if log is None:
            self._size = 0
            os.ftruncate(descriptor, 0)
            data, self._head = render("session", self.header.stored(), "")
            self._write(descriptor, data)
            # The sessions folder may be as new as the file.
            for folder in self.path.absolute().parents[:2]:
                sync_folder(folder)
            return
        _require_same_owner(self.path, log.header, self.header)
        self.header, self.events = log.header, log.events
        self._size, self._head = log.size, log.head
        if log.torn:
            aside = self.path.with_suffix(".torn")
            create_shared(aside)
            with aside.open("ab") as file:
                file.write(log.torn + b"\n")
                file.flush()
                sync(file.fileno())
            self.notices.append(
                f"An interrupted write was set aside in {aside.name}. Every whole event is kept."
            )
        if os.fstat(descriptor).st_size > log.size:
            os.ftruncate(descriptor, log.size)
        # Synced even with nothing to add: the last writer may have died before its fsync.
        self._write(descriptor, b"" if content.endswith(b"\n", 0, log.size) else b"\n")

    def append(self, event: E) -> E:
        """Store an event, and return it with its link. On an error the log is as it was."""
        fields = {"type": event.type, "at": event.at} | event.stored()
        fields.pop("sha256", None)
        data, link = render("event", fields, self._head)
        self.hold.require()
        with exclusive(self.path) as descriptor:
            self.hold.require()
            if os.fstat(descriptor).st_size != self._size:
                raise WriteError(f"{self.path} was changed by another program; start again")
            self._write(descriptor, data)
        self._head = link
        stored = event.model_copy(update={"sha256": link})
        self.events.append(stored)
        return stored

    def _write(self, descriptor: int, data: bytes) -> None:
        try:
            written = 0
            while written < len(data):
                written += os.write(descriptor, data[written:])
            sync(descriptor)
        except BaseException:
            with suppress(OSError):
                os.ftruncate(descriptor, self._size)
            raise
        self._size += len(data)

    def close(self) -> None:
        self.hold.release()


def _require_same_owner(path: Path, found: Header, wanted: Header) -> None:
    def owner(header: Header) -> tuple[str, str, str]:
        return identity(header.reviewer), header.role, header.condition

    if owner(found) != owner(wanted):
        raise BlindpaneError(
            f"{path}: holds the session of {found.reviewer} ({found.role}, {found.condition}); "
            "rename the file, and it is still read"
        )
