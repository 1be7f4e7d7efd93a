"""The one widget. It repaints only the cells that changed, which is what a slow link needs."""

from functools import cache

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from blindpane.tui.toolkit.rows import Row, width_of

_style = cache(Style.parse)


class Canvas(Widget):
    """Draws the rows that it is given."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []

    def show(self, rows: list[Row]) -> None:
        before, self.rows = self.rows, rows
        if len(before) != len(rows):
            self.refresh()
            return
        pairs = enumerate(zip(before, rows, strict=True))
        if changed := [_changed(y, old, new) for y, (old, new) in pairs if old != new]:
            self.refresh(*changed)

    def render_line(self, y: int) -> Strip:
        row = self.rows[y] if y < len(self.rows) else ()
        # A no-break space holds words together while wrapping, but should copy as a space.
        segments = [
            Segment(text.replace("\xa0", " "), _style(style)) for text, style in row if text
        ]
        return Strip(segments).simplify().adjust_cell_length(self.size.width)


def _changed(y: int, old: Row, new: Row) -> Region:
    """The part of a row between the spans that both versions begin and end with."""

    def shared(first: Row, second: Row) -> int:
        pairs = enumerate(zip(first, second, strict=False))
        return width_of(first[: next((n for n, (a, b) in pairs if a != b), 0)])

    start = shared(new, old)
    end = width_of(new)
    if width_of(old) == end:
        end -= shared(new[::-1], old[::-1])
    return Region(start, y, max(1, end - start), 1)
