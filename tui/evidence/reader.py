"""A scrolling view of blocks with a cursor. Only the rows on screen are ever wrapped."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from blindpane.tui.evidence.blocks import Block
from blindpane.tui.toolkit.rows import (
    CURSOR,
    KEY,
    MATCH,
    PLAIN,
    QUIET,
    Row,
    fit,
    restyled,
    spread,
    width_of,
    wrapped,
)

MARGIN = 2
MOST_CACHED_PARTS = 2000
# Hiding fewer rows than this saves too little to be worth a key.
LEAST_FOLDED = 5
INDENT: Row = (("  ", PLAIN),)


class RowPlace(NamedTuple):
    """One row of the laid-out text."""

    block: int
    # 0 is the heading, or all of a block that is short or folded. The text's pieces follow.
    part: int = 0
    row: int = 0

    @property
    def is_heading(self) -> bool:
        return self.part == self.row == 0


class Reader:
    """Keeps the cursor, the top row and what is folded, and lays out the rows in sight."""

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks
        self.cursor = self.first_record
        self.top = RowPlace(0)
        self.width, self.height, self.gutter = 40, 20, 0
        self.pattern: re.Pattern[str] | None = None
        self._opened: set[int] = set()
        self._rows: dict[tuple[int, int], list[Row]] = {}

    @property
    def block(self) -> Block:
        return self.blocks[self.cursor]

    @property
    def first_record(self) -> int:
        return next((number for number, block in enumerate(self.blocks) if block.record), 0)

    def resize(self, width: int, height: int, gutter: int) -> None:
        """`gutter` is the room for marks, at the right of each heading."""
        size = max(width, 8), max(height, 1), gutter
        if size != (self.width, self.height, self.gutter):
            self.width, self.height, self.gutter = size
            self._relayout()
            # A case opens on its task, even if that leaves no room for the first record.
            at_start = self.top == RowPlace(0) and self.cursor == self.first_record
            if not at_start and all(place.block != self.cursor for place in self._visible()):
                self.go_to(self.cursor)

    def highlight(self, pattern: re.Pattern[str] | None) -> None:
        self.pattern = pattern
        self._rows.clear()

    def _relayout(self) -> None:
        self._rows.clear()
        block, part, row = self.top
        part = min(part, self._parts(block) - 1)
        self.top = RowPlace(block, part, min(row, len(self._part(block, part)) - 1))
        self._fill()

    # Layout

    def _is_open(self, number: int) -> bool:
        block = self.blocks[number]
        return (number in self._opened or not block.share) and not self._inline(block)

    def _parts(self, number: int) -> int:
        return 1 + len(self.blocks[number].starts) if self._is_open(number) else 1

    def _inline(self, block: Block) -> bool:
        """Whether the text fits beside the heading."""
        room = self.width - MARGIN - self.gutter - 2
        if len(block.raw) > room or len(block.starts) > 1:
            return False
        return not block.raw or width_of(block.head + block.piece(0)) <= room

    def _marked(self, row: Row) -> Row:
        if not self.pattern:
            return row
        matches = self.pattern.finditer("".join(text for text, _ in row))
        return restyled(row, (match.span() for match in matches), MATCH)

    def _piece_rows(self, block: Block, number: int) -> Iterator[Row]:
        piece = block.piece(number)
        text = piece[0][0] if piece else ""
        hang = len(text) - len(text.lstrip(" "))
        rows = wrapped(self._marked(piece), self.width - 2 * MARGIN - 1, hang + 2 if hang else 0)
        return (INDENT + row for row in rows)

    def _part(self, number: int, part: int) -> list[Row]:
        if (number, part) not in self._rows:
            if len(self._rows) > MOST_CACHED_PARTS:
                self._rows.clear()
            block = self.blocks[number]
            rows = self._piece_rows(block, part - 1) if part else self._first_part(number)
            self._rows[number, part] = list(rows)
        return self._rows[number, part]

    def _first_part(self, number: int) -> Iterator[Row]:
        block = self.blocks[number]
        inline = self._inline(block)
        head = block.head + INDENT + block.piece(0) if inline and block.raw else block.head
        yield from wrapped(self._marked(head), self.width - MARGIN - self.gutter, hang=MARGIN)
        if inline or self._is_open(number):
            return
        limit = max(2, int(self.height * block.share))
        pieces = (self._piece_rows(block, piece) for piece in range(len(block.starts)))
        body = list(islice(chain.from_iterable(pieces), limit + LEAST_FOLDED))
        if len(body) < limit + LEAST_FOLDED:
            yield from body
            return
        yield from body[:limit]
        lines = block.text.rstrip("\n").count("\n") + 1
        size = f"{lines:,} lines" if lines > limit else f"{len(block.text):,} characters"
        yield (*INDENT, (f"⋯ {size} in all; ", QUIET), ("o", KEY), (" opens", QUIET))

    def _onward(self, start: RowPlace) -> Iterator[RowPlace]:
        for number in range(start.block, len(self.blocks)):
            for part in range(start.part if number == start.block else 0, self._parts(number)):
                first = start.row if (number, part) == start[:2] else 0
                for row in range(first, len(self._part(number, part))):
                    yield RowPlace(number, part, row)

    def _back(self, start: RowPlace, rows: int) -> RowPlace:
        number, part, row = start
        row -= rows
        while row < 0 and (number or part):
            number, part = (number, part - 1) if part else (number - 1, self._parts(number - 1) - 1)
            row += len(self._part(number, part))
        return RowPlace(number, part, max(row, 0))

    def _visible(self, extra: int = 0) -> list[RowPlace]:
        return list(islice(self._onward(self.top), self.height + extra))

    def _fill(self) -> None:
        """Leave no empty rows below while there is text above."""
        self.top = self._back(self.top, self.height - len(self._visible()))

    @property
    def is_past_cursor_heading(self) -> bool:
        return self.top.block == self.cursor and not self.top.is_heading

    @property
    def has_more(self) -> bool:
        return len(self._visible(extra=1)) > self.height

    def render(self, marks: Callable[[str], Row], show_cursor: bool = True) -> list[Row]:
        rows = []
        for place in self._visible():
            row = self._part(place.block, place.part)[place.row]
            margin: Row = INDENT
            right: Row = ()
            if place.is_heading:
                block = self.blocks[place.block]
                right = marks(block.record.id) if block.record else ()
                if place.block == self.cursor and show_cursor:
                    margin = (("▸ ", KEY),)
                    row = restyled(row, [(0, len(block.head[0][0]))], CURSOR)
            rows.append(spread(margin + row, right, self.width))
        return rows + [fit((), self.width)] * (self.height - len(rows))

    # Moving

    def _runs_off(self, number: int) -> bool:
        """Whether the block goes on below the last row."""
        below = self._visible(extra=1)[self.height :]
        return bool(below) and below[0].block <= number

    def go_to(self, number: int) -> None:
        """Move the cursor. Scrolling goes by half pages, as each scroll repaints the pane."""
        self.cursor = number = max(0, min(number, len(self.blocks) - 1))
        head = RowPlace(number)
        if head < self.top or self._runs_off(number):
            ahead = islice(self._onward(head), self.height)
            room = self.height - sum(place.block == number for place in ahead)
            context = self.height * 2 // 3 if head < self.top else self.height // 5
            self.top = self._back(head, min(room, context))
            self._fill()

    def down(self) -> None:
        """The next block, once an open one has been read to its end."""
        if self._is_open(self.cursor) and self._runs_off(self.cursor):
            self.scroll(3)
        else:
            self.go_to(self.cursor + 1)

    def up(self) -> None:
        if self._is_open(self.cursor) and RowPlace(self.cursor) < self.top:
            self.scroll(-3)
        else:
            self.go_to(self.cursor - 1)

    def scroll(self, rows: int) -> None:
        """Move the text. The cursor stays on screen."""
        if rows < 0:
            self.top = self._back(self.top, -rows)
        else:
            *_, self.top = islice(self._onward(self.top), rows + 1)
            self._fill()
        visible = self._visible()
        heads = [place.block for place in visible if place.is_heading] or [self.top.block]
        if not (self.cursor == self.top.block and self._is_open(self.cursor)):
            self.cursor = max(heads[0], min(self.cursor, heads[-1]))

    def page(self, direction: int) -> None:
        before = self.top
        self.scroll(direction * max(1, self.height - 2))
        if self.top == before:
            self.cursor = len(self.blocks) - 1 if direction > 0 else 0

    def to_start(self) -> None:
        self.top = RowPlace(0)
        self.cursor = self.first_record

    def to_end(self) -> None:
        self.cursor = last = len(self.blocks) - 1
        self.top = RowPlace(last, self._parts(last) - 1)
        *_, self.top = self._onward(self.top)
        self._fill()

    def show_match(self, number: int, offset: int | None) -> None:
        """Bring a block's heading, or an offset in its text, on screen."""
        block = self.blocks[number]
        self.cursor = number
        if offset is not None and not self._is_open(number):
            self._opened.add(number)
            self._relayout()
        place = RowPlace(number)
        if offset is not None and self._is_open(number):
            piece = block.piece_at(offset)
            rows = self._part(number, piece + 1)
            lit = [n for n, row in enumerate(rows) if any(style == MATCH for _, style in row)]
            before = block.text[block.starts[piece] : offset]
            estimate = (
                len(before) * len(rows) // max(1, len("".join(t for t, _ in block.piece(piece))))
            )
            row = min(lit or [0], key=lambda n: abs(n - estimate))
            place = RowPlace(number, piece + 1, row)
        if place not in self._visible():
            self.top = self._back(place, self.height // 3)
            self._fill()

    def toggle(self) -> None:
        self._opened ^= {self.cursor}
        self._refold()

    def toggle_all(self) -> None:
        everything = set(range(len(self.blocks)))
        self._opened = set() if self._opened == everything else everything
        self._refold()

    def _refold(self) -> None:
        self._relayout()
        if RowPlace(self.cursor) not in self._visible():
            self.go_to(self.cursor)

    def block_at(self, y: int) -> int | None:
        visible = self._visible()
        return visible[y].block if 0 <= y < len(visible) else None

    def widen(self, blocks: list[Block]) -> None:
        """Show more blocks among the present ones, keeping the reader's place."""
        numbers = {block: number for number, block in enumerate(blocks)}
        moved = [numbers[block] for block in self.blocks]
        self.blocks = blocks
        self._opened = {moved[number] for number in self._opened}
        self.cursor = moved[self.cursor]
        self.top = self.top._replace(block=moved[self.top.block])
        self._refold()
