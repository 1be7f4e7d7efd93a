"""Reviewers' names: who is the same person, and what their files are called."""

import re
import unicodedata

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.hashing import keyed
from blindpane.core.base.text import visible

MAX_NAME = 100


def clean_name(name: str) -> str:
    """The name as it is shown and stored."""
    name = " ".join(name.split())
    if not name or len(name) > MAX_NAME or visible(name) != name:
        raise BlindpaneError(
            f"a name needs 1 to {MAX_NAME} characters and no control characters; "
            'give one like "Zoë M."'
        )
    return unicodedata.normalize("NFC", name)


def identity(name: str) -> str:
    """Equal for names that differ only in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def file_stem(name: str) -> str:
    """A portable file name that only this identity has."""
    who = identity(name)
    plain = unicodedata.normalize("NFKD", who).encode("ascii", "ignore").decode("ascii")
    stem = re.sub(r"[^a-z0-9_]+", "-", plain).strip("-")[:40]
    return stem if stem == who else f"{stem or 'reviewer'}--{keyed(who).hex()[:8]}"
