"""Getting what was written onto the disk itself, so that it survives a power cut."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_UNSUPPORTED = {errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.ENOSYS}


@contextmanager
def _if_supported() -> Iterator[None]:
    """Pass over a call that the file system lacks, but never one that it tried and failed."""
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


def sync(descriptor: int) -> None:
    """On macOS, fsync leaves the data in the drive's cache. F_FULLFSYNC empties that too."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with _if_supported():
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """A new file survives only once its folder is synced too, where the file system can do it."""
    # A folder that may be entered but not listed cannot be opened.
    with suppress(PermissionError), _if_supported():
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)
