"""Rows of styled text. They are drawn as they are, so nothing in them is ever read as markup."""

from collections.abc import Iterable, Iterator
from itertools import islice

from rich.cells import cell_len, chop_cells

from blindpane.core.base.text import visible

StyledText = tuple[str, str]
Row = tuple[StyledText, ...]

# The terminal's own colours, so that light and dark themes both work. Yellow and blue are left
# out, as each is unreadable on one of them. Every colour comes with a word or a sign.
PLAIN = ""
QUIET = "dim"
STRONG = "bold"
KEY = "bold cyan"
GOOD = "bold green"
BAD = "bold red"
UNSURE = "bold magenta"
CURSOR = "bold reverse"
MATCH = "reverse"
SPEECH = "italic cyan"
CODE = "cyan"


def safe(text: str) -> str:
    """The one way that outside text gets into a row."""
    return visible(text).expandtabs(4)


def text_in(row: Iterable[StyledText]) -> str:
    return "".join(text for text, _ in row)


def width_of(row: Iterable[StyledText]) -> int:
    return sum(cell_len(text) for text, _ in row)


def cut(row: Iterable[StyledText], start: int, end: int) -> Row:
    """The characters from `start` to `end`."""
    spans = []
    for text, style in row:
        if part := text[max(start, 0) : max(end, 0)]:
            spans.append((part, style))
        start, end = start - len(text), end - len(text)
    return tuple(spans)


def _fitting(text: str, start: int, width: int) -> int:
    """How many characters from `start` fit in `width` cells. At least one."""
    ahead = text[start : start + 4 * width]
    if ahead.isascii():
        return min(width, len(ahead))
    return len(next(filter(None, chop_cells(ahead, width))))


def wrapped(row: Row, width: int, hang: int = 0) -> Iterator[Row]:
    """Wrap at spaces where it can, and at newlines. Rows after the first are indented by `hang`."""
    width = max(width, 2)
    hang = min(hang, width // 2)
    text = "".join(text for text, _ in row)
    start, indent = 0, 0
    while True:
        end = start + _fitting(text, start, width - indent)
        if (newline := text.find("\n", start, end + 1)) >= 0:
            end, following = newline, newline + 1
        elif end >= len(text):
            following = len(text) + 1
        elif (space := text.rfind(" ", start + (end - start) // 4, end + 1)) > start:
            end, following = space, space + 1
        else:
            following = end
        margin: Row = ((" " * indent, PLAIN),) if indent else ()
        yield margin + cut(row, start, end)
        if following > len(text):
            return
        start, indent = following, hang


def fit(row: Row, width: int, filler: StyledText = (" ", PLAIN)) -> Row:
    """Exactly `width` cells: padded, or ended with an ellipsis."""
    if width <= 0:
        return ()
    if (room := width - width_of(row)) >= 0:
        return (*row, (filler[0] * room, filler[1])) if room else row
    text = "".join(text for text, _ in row)
    kept = _fitting(text, 0, width - 1) if width > 2 else 0
    return fit((*cut(row, 0, kept), ("…", QUIET)), width, filler)


def spread(left: Row, right: Row, width: int) -> Row:
    """`right` at the right edge, and as much of `left` as fits."""
    return fit(fit(left, width - width_of(right)) + right, width)


def restyled(row: Row, ranges: Iterable[tuple[int, int]], style: str) -> Row:
    """The row with these ranges of characters, given in order, in another style."""
    spans: list[StyledText] = []
    done = 0
    for start, end in islice(ranges, 500):
        spans += cut(row, done, start)
        spans += ((text, style) for text, _ in cut(row, start, end))
        done = end
    return (*spans, *cut(row, done, 2**62))
