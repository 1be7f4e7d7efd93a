"""One writer at a time.

A hold is an flock on a file beside the log, so it dies with its process. A takeover puts a new
file in its place, which the old writer sees before its next write, even if it was frozen.
"""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from blindpane.core.base.errors import Held, WriteError
from blindpane.core.base.files import create_shared, writing

PATIENCE_SECONDS = 5
_NO_LOCKS = {errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}


def _try_flock(descriptor: int, path: Path) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        raise WriteError(
            f"{path.parent}: this file system gives no file locks ({error.strerror}), so two "
            "writers could spoil a session; move the study to a local disk, or mount it with locks"
        ) from None
    return True


@contextmanager
def exclusive(path: Path) -> Iterator[int]:
    """A descriptor for reading and appending, which no other writer is using at this moment.

    Use no other meanwhile: on SMB the lock shuts out every other descriptor, even our own.
    """
    with writing(path):
        descriptor = os.open(path, os.O_RDWR | os.O_APPEND)
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not _try_flock(descriptor, path):
                if time.monotonic() > deadline:
                    raise WriteError(f"{path}: another process is stuck writing it; end that one")
                time.sleep(0.01)
            yield descriptor
        finally:
            os.close(descriptor)


class Hold:
    """One process's right to write a session, which another process can take over."""

    def __init__(self, log_path: Path, takeover: bool) -> None:
        self._path = log_path.with_name(f".{log_path.stem}.hold")
        with writing(self._path):
            if takeover:
                self._path.unlink(missing_ok=True)
            create_shared(self._path)
            self._file = self._path.open("ab")
            try:
                if not _try_flock(self._file.fileno(), log_path):
                    raise Held(
                        f"{log_path}: this session is open in another terminal; "
                        "quit it there, or add --takeover to go on here"
                    )
            except BaseException:
                self.release()
                raise

    @property
    def is_mine(self) -> bool:
        if self._file.closed:
            return False
        try:
            return os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())
        except FileNotFoundError:
            return False

    def require(self) -> None:
        with writing(self._path):
            if not self.is_mine:
                raise Held("this session was taken over in another terminal; go on there")

    def release(self) -> None:
        self._file.close()
