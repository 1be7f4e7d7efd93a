"""The boxes: the reader, and panels on its right or, on a narrow screen, below it."""

from blindpane.tui.toolkit.rows import (
    CURSOR,
    KEY,
    PLAIN,
    QUIET,
    STRONG,
    Row,
    StyledText,
    fit,
    spread,
    width_of,
    wrapped,
)

# More than any screen shows of a panel that does not scroll.
MOST_ROWS = 400
# From this many columns, the panels always stand beside the pane.
SIDE_BY_SIDE = 100
_SIDE: StyledText = ("│", QUIET)
_GAP: StyledText = (" ", PLAIN)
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
        # Markdown that the first rows were made from. It is not among the lines.
        self.markdown = ""
        # A panel with only this to say becomes the lower edge when it stands below the pane.
        self.caption = ""
        # What the last row still says when the rows do not all fit.
        self.reminder: Row = ()
        # For each owner that may fold to one row: its start, its text, and signs of the rest.
        self.folds: dict[int, tuple[Row, Row, list[StyledText]]] = {}

    def add(self, *spans: StyledText, indent: int = 0, hang: int = 0) -> None:
        self.lines.append(" " * indent + "".join(text for text, _ in spans))
        for row in wrapped(spans, self.width - indent - 2, hang):
            self.rows.append(((" " * (indent + 1), PLAIN), *row))
            self.owners.append(self.owner)
            if len(self.rows) > MOST_ROWS and self.focus is None:
                break

    def add_styled(self, line: Row, hang: int = 0) -> None:
        """A line of `markdown`."""
        if len(self.rows) <= MOST_ROWS:
            self.add(*line, hang=hang)
            self.lines.pop()

    def add_beside(self, *spans: StyledText, indent: int = 0, hang: int = 0) -> None:
        """At the right end of the last row, if both fit there. Otherwise on a new row."""
        self.add(*spans, indent=indent, hang=hang)
        if self.width < SIDE_BY_SIDE * 3 // 4 or self.owners[-2:] != [self.owner] * 2:
            return
        column = self.width - width_of(spans) - 1
        if column >= width_of(self.rows[-2]) + 2:
            self.rows[-2:] = [fit(self.rows[-2], column) + spans]
            self.owners.pop()

    def add_sign(self, sign: StyledText) -> None:
        """What stands for the owner's latest rows when it is folded."""
        if self.owner in self.folds:
            self.folds[self.owner][2].append(sign)

    def fold(self) -> None:
        """Of three owners or more, all but the one in focus take one row each."""
        if len(self.folds) < 3:
            return
        rows, owners = self.rows, self.owners
        self.rows, self.owners = [], []
        for row, owner in zip(rows, owners, strict=True):
            if owner is None or owner == self.focus or owner not in self.folds:
                self.rows.append(row)
            elif owner in self.owners[-1:]:
                continue
            else:
                start, text, signs = self.folds[owner]
                end = (*(part for sign in signs for part in (_GAP, sign)), _GAP)
                self.rows.append(spread((_GAP, *start, *text), end, self.width))
            self.owners.append(owner)

    def window(self, height: int) -> list[tuple[Row, int | None]]:
        rows = list(zip(self.rows, self.owners, strict=True))
        if len(rows) <= height:
            return rows + [((), None)] * (height - len(rows))
        focused = self._focused_rows() or [0]
        carets = [number for number in focused if _has_caret(self.rows[number])]
        start = min(max(0, focused[-1] + 2 - height), focused[0])
        start = max(start, *(caret + 2 - height for caret in carets), 0)
        reminder: Row = (*self.reminder, (" · ", QUIET)) if self.reminder else ()
        more: Row = ((" ⋯ ", QUIET), *reminder, ("r", KEY), (" reads it all", QUIET))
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


def edge(corners: str, title: str, width: int, style: str = STRONG) -> Row:
    label: Row = ((f" {title} ", style),) if title else ()
    return (corners[0], QUIET), *fit(label, width, _RULE), (corners[1], QUIET)


def with_status(line: Row, status: str) -> Row:
    """An edge, with a few words at its right end if there is room."""
    words: Row = ((f" {status} ", STRONG), _RULE)
    *start, rule, corner = line
    room = width_of([rule]) - width_of(words)
    return (*start, ("─" * room, QUIET), *words, corner) if status and room > 0 else line


def boxed(title: str, rows: list[Row], *, width: int, footer: str) -> list[Row]:
    """`rows` are `width` cells wide already."""
    body = [(_SIDE, *row, _SIDE) for row in rows]
    return [edge("┌┐", title, width), *body, edge("└┘", footer, width)]


def below(panels: list[Panel], most: int) -> list[tuple[Row, int | None]]:
    """The panels as the foot of the pane's box: as tall as they need, up to `most` rows."""
    caption = panels[-1].caption if len(panels) > 1 else ""
    shown, width = panels[:-1] if caption else panels, panels[0].width
    for panel in shown:
        # Here each row is taken from the evidence.
        if len(panel.folds) > 3:
            panel.fold()
    need = sum(len(panel.rows) + 1 for panel in shown) + 1
    rows = stacked(shown, min(need, max(most, 2 * len(shown) + 1)), gap=0)
    rows[0] = edge("├┤", shown[0].title, width), None
    rows[-1] = edge("└┘", caption, width, QUIET), None
    return rows


def stacked(panels: list[Panel], height: int, gap: int = 1) -> list[tuple[Row, int | None]]:
    """The panels in one box of `height` rows, each row with its owner."""
    width = panels[0].width
    room = max(0, height - 1 - len(panels))
    rows: list[tuple[Row, int | None]] = []
    # An earlier panel leaves the later ones what they need, up to this many fifths of the room.
    fifths = 2 if panels[-1].focus is None else 4
    for number, panel in enumerate(panels):
        later = sum(len(other.rows) for other in panels[number + 1 :])
        most = room - min(later, room * fifths // 5)
        if len(panel.rows) > most:
            panel.fold()
            # Two rows more are well spent if every owner is then in sight.
            if len(panel.folds) > 3 and len(panel.rows) <= min(most + 2, room - 3):
                most = max(most, len(panel.rows))
        share = min(len(panel.rows) + gap, most)
        share = room if panel is panels[-1] else share
        room -= share
        rows.append((edge("├┤" if number else "┌┐", panel.title, width), None))
        rows += [((_SIDE, *fit(row, width), _SIDE), owner) for row, owner in panel.window(share)]
    return [*rows, (edge("└┘", "", width), None)]
