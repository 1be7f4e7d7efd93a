"""The one widget. It holds the rows for Textual's pilot; `painter` draws them on a terminal."""

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.widget import Widget

from blindpane.tui.toolkit.rows import Row


class Canvas(Widget):
    """Draws the rows that it is given."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []

    def render_line(self, y: int) -> Strip:
        row = self.rows[y] if y < len(self.rows) else ()
        segments = [Segment(text.replace("\xa0", " "), Style.parse(style)) for text, style in row]
        return Strip(segments).adjust_cell_length(self.size.width)
