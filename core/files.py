"""Reading and writing whole TOML files."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rtoml
import tomli_w

from blindpane.core.errors import BlindpaneError, WriteError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read or decode into a message that names the file."""
    try:
        yield
    except OSError as error:
        raise BlindpaneError(f"{path}: cannot be read: {error.strerror or error}") from None
    except UnicodeDecodeError as error:
        raise BlindpaneError(
            f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8"
        ) from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write into a message that names the file."""
    try:
        yield
    except OSError as error:
        raise WriteError(f"{error.strerror or error}: cannot write {path}") from None


def read_toml(path: Path) -> dict[str, Any]:
    with reading(path):
        text = path.read_text(encoding="utf-8-sig")
    try:
        return rtoml.loads(text)
    except ValueError as error:
        raise BlindpaneError(f"{path}: not valid TOML; mend it: {str(error)[:600]}") from None


def to_toml(data: Mapping[str, Any]) -> str:
    """TOML with readable multi-line strings, unless they would lose a CRLF."""
    text = tomli_w.dumps(data)
    return text if "\\r\\n" in text else tomli_w.dumps(data, multiline_strings=True)


def write_atomic(path: Path, text: str) -> None:
    """Replace a file in one step: a kill leaves the old content or the new."""
    data = text.encode("utf-8")
    scratch = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    with writing(path):
        try:
            scratch.write_bytes(data)
            scratch.replace(path)
        except OSError:
            scratch.unlink(missing_ok=True)
            raise
