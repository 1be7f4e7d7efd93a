"""The boxes: the reader on the left, and panels stacked on the right."""

from blindpane.tui.toolkit.rows import (
    CURSOR,
    KEY,
    PLAIN,
    QUIET,
    STRONG,
    Row,
    StyledText,
    fit,
    wrapped,
)

# More than any screen shows of a panel that does not scroll.
MOST_ROWS = 400
_SIDE: StyledText = ("│", QUIET)
_RULE: StyledText = ("─", QUIET)


class Panel:
    """Wrapped rows under a title. If they do not all fit, those of `focus` are kept in sight."""

    def __init__(self, title: str, width: int) -> None:
        self.title = title
        self.width = width
        self.rows: list[Row] = []
        # What each row belongs to, such as a claim's number.
        self.owners: list[int | None] = []
        self.owner: int | None = None
        self.focus: int | None = None
        # The same lines unwrapped, for reading the panel in full.
        self.lines: list[str] = []

    def add(self, *spans: StyledText, indent: int = 0, hang: int = 0) -> None:
        self.lines.append(" " * indent + "".join(text for text, _ in spans))
        for row in wrapped(spans, self.width - indent - 2, hang):
            self.rows.append(((" " * (indent + 1), PLAIN), *row))
            self.owners.append(self.owner)
            if len(self.rows) > MOST_ROWS and self.focus is None:
                break

    def window(self, height: int) -> list[tuple[Row, int | None]]:
        rows = list(zip(self.rows, self.owners, strict=True))
        if len(rows) <= height:
            return rows + [((), None)] * (height - len(rows))
        focused = self._focused_rows() or [0]
        carets = [number for number in focused if _has_caret(self.rows[number])]
        start = min(max(0, focused[-1] + 2 - height), focused[0])
        start = max(start, *(caret + 2 - height for caret in carets), 0)
        more: Row = ((" ⋯ ", QUIET), ("r", KEY), (" reads it all", QUIET))
        shown = [*rows[start : start + height - 1], (more, None)][:height]
        return shown + [((), None)] * (height - len(shown))

    def _focused_rows(self) -> list[int]:
        if self.focus is None:
            return []
        return [number for number, owner in enumerate(self.owners) if owner == self.focus]


def _has_caret(row: Row) -> bool:
    return any(style == CURSOR and len(text) == 1 for text, style in row)


def right_width(width: int) -> int:
    """The panels' share of the screen, borders included."""
    return min(width // 2, max(36, min(72, width * 2 // 5)))


def edge(corners: str, title: str, width: int) -> Row:
    label: Row = ((f" {title} ", STRONG),) if title else ()
    return (corners[0], QUIET), *fit(label, width, _RULE), (corners[1], QUIET)


def boxed(title: str, rows: list[Row], *, width: int, footer: str) -> list[Row]:
    """`rows` are `width` cells wide already."""
    body = [(_SIDE, *row, _SIDE) for row in rows]
    return [edge("┌┐", title, width), *body, edge("└┘", footer, width)]


def stacked(panels: list[Panel], height: int) -> list[tuple[Row, int | None]]:
    """The panels in one box of `height` rows, each row with its owner."""
    width = panels[0].width
    room = max(0, height - 1 - len(panels))
    rows: list[tuple[Row, int | None]] = []
    for number, panel in enumerate(panels):
        # An earlier panel leaves the later ones what they need, up to two fifths of the room.
        later = sum(len(other.rows) for other in panels[number + 1 :])
        share = min(len(panel.rows) + 1, room - min(later, room * 2 // 5))
        share = room if panel is panels[-1] else share
        room -= share
        rows.append((edge("├┤" if number else "┌┐", panel.title, width), None))
        rows += [((_SIDE, *fit(row, width), _SIDE), owner) for row, owner in panel.window(share)]
    return [*rows, (edge("└┘", "", width), None)]
