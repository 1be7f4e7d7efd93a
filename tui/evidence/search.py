"""Finding text in a reader's blocks, folded or not."""

import re
from bisect import bisect_left, bisect_right

from blindpane.tui.evidence.blocks import TALK, Block, RecordBlock
from blindpane.tui.evidence.reader import Reader
from blindpane.tui.toolkit.rows import Row, text_in

# Offsets in a block's text are from 0. Those in its heading are from here.
_HEAD = -(2**40)


class Search:
    """Literal, and blind to letter case and to the white space that layout adds.

    Where the text as stored has matches that the screen's form of it lacks, it is shown as stored.
    """

    def __init__(self, reader: Reader, query: str) -> None:
        self._reader = reader
        self._words = re.findall(r"\w+", query.lower())
        parts = re.findall(r"\s+|.", query.strip())
        self._pattern = re.compile("".join(map(_pattern, parts)).removesuffix(r"\s*"), re.I)
        # By block: whether it takes the stored text to show them, and the matches' offsets.
        self._found: dict[tuple[Block, bool], tuple[bool, list[int]]] = {}
        self._at = reader.block, _HEAD - 1
        # Such as "match 3 of 17".
        self.position = ""

    def step(self, direction: int) -> bool:
        """Go to the next or the previous match, round the end if need be. False if none."""
        reader = self._reader
        reader.highlight(self._pattern)
        places = [
            (number, offset)
            for number, block in enumerate(reader.blocks)
            for offset in self._matches(block)[1]
        ]
        if not places:
            return False
        here = reader.cursor, self._at[1] if self._at[0] is reader.block else _HEAD - 1
        at = bisect_right(places, here) if direction > 0 else bisect_left(places, here) - 1
        number, offset = places[at := at % len(places)]
        block = reader.blocks[number]
        block.as_stored = self._matches(block)[0]
        self._at, self.position = (block, offset), f"match {at + 1:,} of {len(places):,}"
        reader.show_match(number, offset if offset >= 0 else None)
        return True

    def _matches(self, block: Block) -> tuple[bool, list[int]]:
        if (key := (block, block.as_stored)) not in self._found:
            self._found[key] = (False, []) if block.is_summary else self._find(block)
        return self._found[key]

    def _find(self, block: Block) -> tuple[bool, list[int]]:
        # Checked first, to lay out only the blocks that can match.
        lowered = block.raw.lower()
        may_match = all(word in lowered for word in self._words)
        # The warning of success talk is slow to work out, and few searches are for it.
        if isinstance(block, RecordBlock) and not self._pattern.search(TALK):
            head, shown_head = block.stored_head, block.shown_head
        else:
            head = shown_head = block.head
        in_raw = self._offsets(block.raw) if may_match else []
        stored = self._in_head(head) + in_raw
        if block.as_stored:
            return True, stored
        is_changed = may_match and block.body.text != block.raw
        shown = self._in_head(shown_head) + (
            self._offsets(block.body.text) if is_changed else in_raw
        )
        return (True, stored) if len(stored) > len(shown) else (False, shown)

    def _in_head(self, head: Row) -> list[int]:
        return [_HEAD + offset for offset in self._offsets(text_in(head))]

    def _offsets(self, text: str) -> list[int]:
        return [match.start() for match in self._pattern.finditer(text)]


def _pattern(part: str) -> str:
    if part.isspace():
        return r"\s+"
    layout_may_follow = part in ",:[{"
    return re.escape(part) + (r"\s*" if layout_may_follow else "")
