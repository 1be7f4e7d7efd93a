"""Outside text, made safe to print."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_NOT_PLAIN = re.compile(r"\r\n|[^\n\t -~]")
_HIDDEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
# Persian, Indic scripts and emoji sequences are unreadable without these.
_JOINERS = "\u200c\u200d"
_SURROGATE = re.compile("[\ud800-\udfff]")


@lru_cache(maxsize=4096)
def _mark(char: str) -> str:
    if char == "\r\n":
        return "\n"
    if char in _JOINERS or unicodedata.category(char) not in _HIDDEN_CATEGORIES:
        return char
    return chr(0x2400 + ord(char)) if char < " " else f"<U+{ord(char):04X}>"


def visible(text: str) -> str:
    """Show control and format characters as marks. Newlines and tabs stay."""
    return _NOT_PLAIN.sub(lambda match: _mark(match[0]), text)


def one_line(text: str) -> str:
    """Visible text with its white space collapsed, for titles and table cells."""
    return " ".join(visible(text).split())


def clipped(text: str, most: int) -> str:
    """One line of at most `most` characters, which ends in a mark if it was cut."""
    line = " ".join(text.split())
    return line if len(line) <= most else line[: most - 1].rstrip() + "…"


def encodable(text: str) -> str:
    """Replace lone surrogates, which JSON allows and UTF-8 does not."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def count(number: int, noun: str, plural: str = "") -> str:
    """`count(2, "case")` is "2 cases"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int) -> str:
    """`listed(["a", "b", "c"], 2)` is "a, b and 1 more"."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")
