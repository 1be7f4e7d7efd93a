"""A long text in a few rows: its start, its end, and the lines that tell most."""

from collections.abc import Callable
from functools import cache
from itertools import islice, pairwise, zip_longest

from blindpane.tui.evidence.blocks import Body
from blindpane.tui.toolkit.rows import KEY, QUIET, Row, text_in

# Hiding fewer rows than this saves too little to be worth a key.
LEAST_FOLDED = 4
# A piece, and one of the rows that it wraps to.
_Place = tuple[int, int]


def fold(body: Body, limit: int, wrap: Callable[[Row], list[Row]]) -> list[Row]:
    """About `limit` rows, and a mark for each gap."""
    shown = body.folded
    rows = cache(lambda piece: wrap(shown.piece(piece)))
    pieces = range(len(shown.starts))
    onward = ((piece, row) for piece in pieces for row in range(len(rows(piece))))
    start = list(islice(onward, limit + LEAST_FOLDED))
    if len(start) < limit + LEAST_FOLDED:
        return [rows(piece)[row] for piece, row in start]

    def has_text(place: _Place) -> bool:
        return bool(text_in(rows(place[0])[place[1]]).strip())

    back = ((piece, row) for piece in pieces[::-1] for row in range(len(rows(piece)))[::-1])
    end = list(islice(filter(has_text, islice(back, 100)), limit))
    start = list(filter(has_text, start))
    kept = {*start[:1], *end[:2]}
    # The first error is often the cause, and the last the verdict.
    for pair in islice(zip(shown.telling, shown.telling[::-1], strict=True), limit):
        for piece in pair:
            if len(kept) < limit + 1:
                kept.update((piece, row) for row in range(len(rows(piece)))[:2])
    # The end gets two rows for each one of the start.
    for place in (place for trio in zip_longest(end[::2], end[1::2], start) for place in trio):
        if place and len(kept) < limit:
            kept.add(place)

    def is_gap(last: _Place, place: _Place) -> bool:
        if place[0] == last[0]:
            return place[1] > last[1] + 1
        between = shown.text[shown.starts[last[0] + 1] : shown.starts[place[0]]]
        return bool(place[1] or last[1] + 1 < len(rows(last[0])) or between.strip())

    # A mark in place of one row hides it and saves nothing.
    for above, place in pairwise(sorted(kept)):
        piece, row = above
        after = (piece, row + 1) if row + 1 < len(rows(piece)) else (piece + 1, 0)
        is_end = after[1] + 1 >= len(rows(after[0]))
        if after != place and place == ((after[0] + 1, 0) if is_end else (after[0], after[1] + 1)):
            kept.update([after] if has_text(after) else ())

    left_out = len(set(shown.telling) - {piece for piece, _ in kept})
    marks = [_size_mark(body, limit, left_out)]
    folded, places = [], sorted(kept)
    for last, place in zip([None, *places], places, strict=False):
        if last and is_gap(last, place):
            folded += wrap(marks.pop() if marks else (("⋯", QUIET),))
        folded.append(rows(place[0])[place[1]])
    return folded + [row for mark in marks for row in wrap(mark)]


def _size_mark(body: Body, limit: int, left_out: int) -> Row:
    lines = body.text.rstrip("\n").count("\n") + 1
    size = f"{lines:,} lines" if lines > limit else f"{len(body.text):,} characters"
    more = f", {left_out:,} more {body.telling_name}" if left_out else ""
    return (f"⋯ {size} in all{more}; ", QUIET), ("o", KEY), (" opens", QUIET)
