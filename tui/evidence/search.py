"""Finding text in a reader's blocks, folded or not."""

import re

from blindpane.tui.evidence.blocks import Block
from blindpane.tui.evidence.reader import Reader

# Offsets in a block's text are from 0; this stands for its heading.
_HEAD = -1


class Search:
    """Literal, and blind to letter case and to the white space that layout adds."""

    def __init__(self, reader: Reader, query: str) -> None:
        self._reader = reader
        self._words = re.findall(r"\w+|\S", query.lower())
        parts = re.findall(r"\s+|.", query.strip())
        self._pattern = re.compile("".join(map(_pattern, parts)).removesuffix(r"\s*"), re.I)
        self._at = reader.cursor, _HEAD - 1
        reader.highlight(self._pattern)

    def step(self, direction: int) -> bool:
        """Go to the next or the previous match, round the end if need be. False if none."""
        reader = self._reader
        start, offset = self._at if self._at[0] == reader.cursor else (reader.cursor, _HEAD - 1)
        for distance in range(len(reader.blocks) + 1):
            number = (start + distance * direction) % len(reader.blocks)
            found = self._offsets(reader.blocks[number])[::direction]
            if not distance:
                found = [at for at in found if (at - offset) * direction > 0]
            if found:
                self._at = number, found[0]
                reader.show_match(number, None if found[0] == _HEAD else found[0])
                return True
        return False

    def _offsets(self, block: Block) -> list[int]:
        in_head = [_HEAD] if self._pattern.search("".join(text for text, _ in block.head)) else []
        # Checked first, to lay out only the blocks that can match.
        lowered = block.raw.lower()
        if not all(word in lowered for word in self._words):
            return in_head
        return in_head + [match.start() for match in self._pattern.finditer(block.text)]


def _pattern(part: str) -> str:
    if part.isspace():
        return r"\s+"
    layout_may_follow = part in ",:[{"
    return re.escape(part) + (r"\s*" if layout_may_follow else "")
