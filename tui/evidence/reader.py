"""A scrolling view of blocks with a cursor. Only the rows on screen are ever wrapped."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from blindpane.tui.evidence.blocks import PIECE, Block, NarrationBlock
from blindpane.tui.evidence.folds import fold
from blindpane.tui.evidence.markdown import hang_of
from blindpane.tui.toolkit.rows import (
    CURSOR,
    KEY,
    MATCH,
    PLAIN,
    QUIET,
    Row,
    cut,
    fit,
    restyled,
    spread,
    text_in,
    width_of,
    wrapped,
)

MARGIN = 2
MOST_CACHED_PARTS = 2000
# Text that runs on from a heading starts in this column, like the overview's.
RUN_ON_COLUMN = 8
_CODE_INDENT = re.compile(r"[ +-] *")
INDENT: Row = (("  ", PLAIN),)


def _indent_of(row: Row) -> int:
    return len(text := text_in(row)) - len(text.lstrip(" "))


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
        # Folds are sized by this, which holds still while a pane below grows.
        self._scale = self.height
        self._opened: set[Block] = set()
        self._rows: dict[tuple[int, int], list[Row]] = {}

    @property
    def block(self) -> Block:
        return self.blocks[self.cursor]

    @property
    def first_record(self) -> int:
        """Or, where there is none, the first block that the cursor can stand on."""
        records = (number for number, block in enumerate(self.blocks) if block.record)
        stops = (number for number, block in enumerate(self.blocks) if block.is_stop)
        return next(chain(records, stops), 0)

    def resize(self, width: int, height: int, gutter: int, *, scale: int = 0) -> None:
        """`gutter` is the room for marks, at the right of each heading."""
        size = max(width, 8), max(height, 1), gutter, scale or height
        if size != (self.width, self.height, self.gutter, self._scale):
            self.width, self.height, self.gutter, self._scale = size
            self.relayout()
            # A case opens on its task, even if that leaves no room for the first record.
            at_start = self.top == RowPlace(0) and self.cursor == self.first_record
            if not at_start and all(place.block != self.cursor for place in self._visible()):
                self.go_to(self.cursor)

    def highlight(self, pattern: re.Pattern[str] | None) -> None:
        self.pattern = pattern
        self._rows.clear()

    def relayout(self) -> None:
        self._uncover(self.cursor)
        self._rows.clear()
        block, part, row = self.top
        part = min(part, self._parts(block) - 1)
        self.top = RowPlace(block, part, max(0, min(row, len(self._part(block, part)) - 1)))
        if not self.block.is_shown:
            self.cursor = self._next_stop(self.cursor, -1)
        self._fill()

    # Layout

    def _is_hidden(self, number: int) -> bool:
        block = self.blocks[number]
        under = block.folded_under
        return not block.is_shown or (under is not None and under not in self._opened)

    def _is_open(self, number: int) -> bool:
        block = self.blocks[number]
        is_unfolded = block in self._opened or not block.share
        return is_unfolded and not self._is_hidden(number) and not self._inline(block)

    def _parts(self, number: int) -> int:
        return 1 + len(self.blocks[number].body.starts) if self._is_open(number) else 1

    def _inline(self, block: Block) -> bool:
        """Whether the text fits beside the heading."""
        room, body = self.width - MARGIN - self.gutter - 2, block.body
        if len(body.text) > room or len(body.starts) > 1:
            return False
        return not body.text or width_of(block.head + body.piece(0)) <= room

    def _marked(self, row: Row) -> Row:
        if not self.pattern:
            return row
        return restyled(row, (m.span() for m in self.pattern.finditer(text_in(row))), MATCH)

    def _text_rows(self, piece: Row) -> list[Row]:
        # Code hangs past its indent and its diff's sign, and a list's item under its first word.
        hang = hang_of(piece)
        if (indent := _CODE_INDENT.match(text_in(piece))) and hang <= indent.end():
            hang = indent.end() + 2
        rows = wrapped(self._marked(piece), self.width - 2 * MARGIN - 1, hang)
        return [INDENT + row for row in rows]

    def _part(self, number: int, part: int) -> list[Row]:
        if (number, part) not in self._rows:
            if len(self._rows) > MOST_CACHED_PARTS:
                self._rows.clear()
            if part:
                rows = self._text_rows(self.blocks[number].body.piece(part - 1))
            else:
                rows = [] if self._is_hidden(number) else self._first_part(number)
            self._rows[number, part] = rows
        return self._rows[number, part]

    def _first_part(self, number: int) -> list[Row]:
        block, width = self.blocks[number], self.width - MARGIN - self.gutter
        if block.is_summary:
            width += 0 if block.record_ids else self.gutter
            return [fit(block.summary(width), width)]
        inline, is_open, body = self._inline(block), self._is_open(number), block.body
        if block.run_on and body.text and not is_open:
            return self._run_on(block, width)
        head = block.head + INDENT + body.piece(0) if inline and body.text else block.head
        rows = list(wrapped(self._marked(head), width, hang=2 * MARGIN))
        if inline or is_open:
            return rows
        limit = min(max(3, int(self._scale * block.share)), block.most_folded)
        return rows + fold(body, limit, self._text_rows)

    def _run_on(self, block: Block, width: int) -> list[Row]:
        """The start of the text beside the heading, with its lines run together."""
        spans = [*block.head, (" " * max(2, RUN_ON_COLUMN - width_of(block.head)), PLAIN)]
        for piece in range(len(block.body.starts)):
            if width_of(spans) > (block.run_on + 1) * width:
                break
            if text_in(line := block.body.piece(piece)).strip():
                spans += [*cut(line, _indent_of(line), PIECE), (" ", PLAIN)]
        line = self._marked(tuple(spans[:-1]))
        rows = list(islice(wrapped(line, width, hang=RUN_ON_COLUMN), block.run_on + 1))
        if len(rows) > block.run_on:
            last: Row = (*rows[-2], (" ⋯", QUIET))
            key = " o" if block.record or isinstance(block, NarrationBlock) else " t"
            rows[-2:] = [(*fit(last, min(width_of(last), width - len(key))), (key, KEY))]
        return rows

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
                # A folded stretch bears the marks of the records in it.
                ids = () if block.is_summary and block in self._opened else block.record_ids
                right = next((row for row in map(marks, ids) if text_in(row).strip()), ())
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

    def _next_stop(self, number: int, direction: int) -> int:
        """The nearest block that the cursor can stand on, or the cursor's own if none is left."""
        onward = range(number + direction, len(self.blocks) if direction > 0 else -1, direction)
        stops = (n for n in onward if self.blocks[n].is_stop and not self._is_hidden(n))
        return next(stops, self.cursor)

    def _uncover(self, number: int) -> None:
        if (under := self.blocks[number].folded_under) and under not in self._opened:
            self._opened.add(under)
            self._rows.clear()

    def _room_above(self, number: int) -> int:
        """The most rows that can stand above a block with as much of it as possible in sight."""
        ahead = islice(self._onward(RowPlace(number)), self.height)
        return self.height - sum(place.block == number for place in ahead)

    def _step_to(self, number: int) -> None:
        """Scroll no further than it takes, as the terminal must be sent every new row."""
        self.cursor, head = number, RowPlace(number)
        if head < self.top:
            self.top = head if number != self._next_stop(-1, 1) else RowPlace(0)
        elif self._runs_off(number):
            self.top = self._back(head, self._room_above(number))
        self._fill()

    def go_to(self, number: int) -> None:
        """Jump to a block, unfolding its stretch. What leads up to it stays in sight."""
        self.cursor = number = max(0, min(number, len(self.blocks) - 1))
        self._uncover(number)
        head = RowPlace(number)
        if head < self.top or self._runs_off(number):
            self.top = self._back(head, min(self._room_above(number), self.height // 4))
            self._fill()

    def go_to_record(self, record_id: str) -> bool:
        """Put the cursor on a record, and bring it in sight. False if there is no such record."""
        for number, block in enumerate(self.blocks):
            if block.record and block.record.id == record_id:
                if number != self.cursor:
                    self.go_to(number)
                return True
        return False

    def down(self) -> None:
        """The next block, once an open one has been read to its end."""
        if self._is_open(self.cursor) and self._runs_off(self.cursor):
            self.scroll(3)
        else:
            self._step_to(self._next_stop(self.cursor, 1))

    def up(self) -> None:
        if self._is_open(self.cursor) and RowPlace(self.cursor) < self.top:
            self.scroll(-3)
        else:
            self._step_to(self._next_stop(self.cursor, -1))

    def scroll(self, rows: int) -> None:
        """Move the text. The cursor stays on screen."""
        if rows < 0:
            self.top = self._back(self.top, -rows)
        else:
            *_, self.top = islice(self._onward(self.top), rows + 1)
            self._fill()
        visible = self._visible()
        stops = (place for place in visible if self.blocks[place.block].is_stop)
        heads = [place.block for place in stops if place.is_heading] or [self.top.block]
        if not (self.cursor == self.top.block and self._is_open(self.cursor)):
            self.cursor = max(heads[0], min(self.cursor, heads[-1]))

    def page(self, direction: int) -> None:
        before = self.top
        self.scroll(direction * max(1, self.height - 2))
        if self.top == before:
            self.cursor = (
                self._next_stop(len(self.blocks), -1) if direction > 0 else self._next_stop(-1, 1)
            )

    def to_start(self) -> None:
        self.top = RowPlace(0)
        self.cursor = self.first_record

    def to_end(self) -> None:
        self.cursor = last = self._next_stop(len(self.blocks), -1)
        self.top = RowPlace(last, self._parts(last) - 1)
        *_, self.top = self._onward(self.top)
        self._fill()

    def show_match(self, number: int, offset: int | None) -> None:
        """Bring a block's heading, or an offset in its text, on screen."""
        block, body = self.blocks[number], self.blocks[number].body
        self._uncover(number)
        self.cursor = number
        if offset is not None:
            self._opened.add(block)
        self.relayout()
        place = RowPlace(number)
        if offset is not None and self._is_open(number):
            piece = body.piece_at(offset)
            rows = self._part(number, piece + 1)
            lit = [n for n, row in enumerate(rows) if any(style == MATCH for _, style in row)]
            before = offset - body.starts[piece]
            estimate = before * len(rows) // max(1, len(text_in(body.piece(piece))))
            row = min(lit or [0], key=lambda n: abs(n - estimate))
            place = RowPlace(number, piece + 1, row)
        if place not in self._visible():
            self.top = self._back(place, self.height // 3)
            self._fill()

    def toggle(self) -> None:
        self._opened ^= {self.block}
        self._refold()
        if self.block in self._opened:
            self._show_opened()

    def _show_opened(self) -> None:
        """Scroll so that what has just opened is in view."""
        last = self.cursor
        while last + 1 < len(self.blocks) and self.block.is_summary and self.block.record_ids:
            last += 1
            if self.blocks[last].record_ids[-1:] == self.block.record_ids[-1:]:
                break
        if self._runs_off(last):
            ahead = islice(self._onward(RowPlace(self.cursor)), self.height)
            room = self.height - sum(place.block <= last for place in ahead)
            self.top = self._back(RowPlace(self.cursor), room)

    def toggle_all(self) -> None:
        everything = set(self.blocks)
        self._opened = set() if self._opened == everything else everything
        if self._is_hidden(self.cursor):
            self.cursor = self.blocks.index(self.block.folded_under or self.block)
        self._refold()

    def toggle_stored(self) -> None:
        """Show the cursor's block in full and exactly as stored, or as it was."""
        block = self.block
        block.as_stored = not block.as_stored
        (self._opened.add if block.as_stored else self._opened.discard)(block)
        self._refold()
        self._show_opened()

    def toggle_all_stored(self) -> None:
        as_stored = not all(block.as_stored for block in self.blocks)
        for block in self.blocks:
            block.as_stored = as_stored
        self._refold()

    def _refold(self) -> None:
        self.relayout()
        if RowPlace(self.cursor) not in self._visible():
            self.go_to(self.cursor)

    def block_at(self, y: int) -> int | None:
        visible = self._visible()
        return visible[y].block if 0 <= y < len(visible) else None

    def widen(self, blocks: list[Block]) -> None:
        """Show more blocks among the present ones, keeping the reader's place."""
        numbers = {block: number for number, block in enumerate(blocks)}
        was_in_sight = any(place.block == self.cursor for place in self._visible())
        # A block that has gone leaves its place to what comes instead.
        self.cursor = numbers.get(self.block, self.cursor)
        self.top = self.top._replace(block=numbers.get(self.blocks[self.top.block], self.top.block))
        self.blocks = blocks
        self.relayout()
        if was_in_sight and all(place.block != self.cursor for place in self._visible()):
            self.go_to(self.cursor)
