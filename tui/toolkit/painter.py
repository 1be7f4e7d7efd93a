"""Rows become the few bytes that change the screen, which is what a slow link needs."""

import re
from collections import Counter
from functools import cache

from rich.cells import cell_len
from rich.color import ColorSystem
from rich.style import Style

from blindpane.tui.toolkit.graphics import KITTY_ERASE, Picture
from blindpane.tui.toolkit.rows import PLAIN, Row

Cell = tuple[str, str]
# A row with wide or joined characters is one cell, as terminals disagree about their widths.
Cells = list[Cell]
BLANK: Cell = (" ", PLAIN)
# Rows that agree in these columns, past the box and the cursor, are taken to have moved.
_TELLING = slice(3, 40)
# Changed cells, with the short gaps between them that cost less to write than to skip.
_CHANGED = re.compile(rb"\x01(?:\x00{0,4}\x01)*")
_SPACES = re.compile(" {12,}")
_LAST_STEP = re.compile(r"\x1b\[\d+C\Z")


class Painter:
    """Remembers what is on the terminal. Text that has moved is scrolled, not sent again."""

    def __init__(self, *, colour: bool) -> None:
        self._colour = colour
        self._rows: list[Row] = []
        self._cells: list[Cells] = []
        self._picture: Picture | None = None

    def forget(self) -> None:
        """Something else has drawn on the terminal, or its size has changed."""
        self._rows, self._cells = [], []

    def paint(self, rows: list[Row], picture: Picture | None = None) -> str:
        if not (picture or self._picture):
            return self._paint_rows(rows)
        if (rows, picture) == (self._rows, self._picture):
            return ""
        # The cells under a picture are not known, so all are drawn anew.
        erase, self._picture = self.erase_picture(), picture
        self.forget()
        return erase + self._paint_rows(rows) + (picture.escapes() if picture else "")

    def erase_picture(self) -> str:
        """Kitty's images are no part of the text, and can outlast it."""
        return KITTY_ERASE if self._picture and self._picture.method == "kitty" else ""

    def _paint_rows(self, rows: list[Row]) -> str:
        before, known = self._cells, dict(zip(self._rows, self._cells, strict=True))
        after = [known.get(row) or _cells(row) for row in rows]
        self._rows, self._cells = rows, after
        if len(before) != len(after):
            return "\x1b[m\x1b[2J" + self._changes([[]] * len(after), after)
        ways = [self._changes(before, after)]
        if scroll := _scrolled(before, after):
            ways.append(scroll[0] + self._changes(scroll[1], after))
        return min(ways, key=lambda way: len(way.encode()))

    def _changes(self, before: list[Cells], after: list[Cells]) -> str:
        parts, style = [], PLAIN
        for y, (old, new) in enumerate(zip(before, after, strict=True), 1):
            if old == new:
                continue
            is_whole = not all(len(text) == 1 for text, _ in (*old[:1], *new[:1]))
            if old and (is_whole or len(old) != len(new)):
                parts.append(f"\x1b[{y}H\x1b[m\x1b[K")
                old, style = [], PLAIN
            differs = bytes(a != b for a, b in zip(old or [BLANK] * len(new), new, strict=True))
            for number, run in enumerate(_CHANGED.finditer(differs)):
                x = run.start() + 1
                parts.append(
                    f"\x1b[{x}G" if number else f"\x1b[{y};{x}H" if x > 1 else f"\x1b[{y}H"
                )
                for text, wanted in _spans(new[run.start() : run.end()]):
                    is_blank = not (text.strip(" ") or _marks_spaces(wanted))
                    if wanted != style and not (is_blank and not _marks_spaces(style)):
                        parts.append(_switch(style, wanted, self._colour))
                        style = wanted
                    parts.append(text if _marks_spaces(style) else _SPACES.sub(_erased, text))
                # Nothing follows on from here, so the cursor need not pass what is erased.
                parts[-1] = _LAST_STEP.sub("", parts[-1])
        return "".join(parts) + ("\x1b[m" if style else "")


def _erased(spaces: re.Match[str]) -> str:
    return f"\x1b[{len(spaces[0])}X\x1b[{len(spaces[0])}C"


@cache
def _marks_spaces(name: str) -> bool:
    """Whether a space in this style looks other than a plain one."""
    style = Style.parse(name or "none")
    return bool(style.reverse or style.underline or style.strike or style.bgcolor)


def _cells(row: Row) -> Cells:
    # A no-break space holds words together while wrapping, but should copy as a space.
    spans = [(text.replace("\xa0", " "), style) for text, style in row if text]
    if any(cell_len(char) != 1 for text, _ in spans if not text.isascii() for char in set(text)):
        # The empty first cell marks a row that is only ever sent whole.
        return [("", PLAIN), *_spans(spans)]
    return [(char, style) for text, style in spans for char in text]


def _spans(cells: Cells) -> list[Cell]:
    spans: list[Cell] = []
    for text, style in cells:
        if spans and spans[-1][1] == style:
            spans[-1] = (spans[-1][0] + text, style)
        else:
            spans.append((text, style))
    return spans


@cache
def _switch(old: str, new: str, colour: bool) -> str:
    style = Style.parse(new or "none")
    style = style if colour else style.without_color
    codes = style.render("|", color_system=ColorSystem.STANDARD).partition("|")[0][2:-1]
    return f"\x1b[{'0;' if old and codes else ''}{codes}m"


def _scrolled(before: list[Cells], after: list[Cells]) -> tuple[str, list[Cells]] | None:
    """The likeliest scroll, and the screen as it would leave it."""

    def keys(screen: list[Cells]) -> list[str]:
        return ["".join(text for text, _ in cells[_TELLING]).strip() for cells in screen]

    old, new = keys(before), keys(after)
    moved = [y for y in range(len(new)) if old[y] != new[y]]
    pairs = [(y, was) for y in moved for was in moved if new[y] and new[y] == old[was]]
    if not pairs:
        return None
    shift = Counter(was - y for y, was in pairs).most_common(1)[0][0]
    ends = [end for y, was in pairs if was - y == shift for end in (y, was)]
    top, bottom = min(ends), max(ends) + 1
    region, fresh = before[top:bottom], list[Cells]([[]] * abs(shift))
    region = region[shift:] + fresh if shift > 0 else fresh + region[:shift]
    # Lines are deleted or inserted within margins, which every terminal since the VT102 can do.
    command = f"\x1b[{top + 1};{bottom}r\x1b[{top + 1}H\x1b[{abs(shift)}{'M' if shift > 0 else 'L'}"
    return f"{command}\x1b[r", before[:top] + region + before[bottom:]
