"""Leafing through finished cases, read-only."""

from collections.abc import Callable, Sequence
from functools import partial

from blindpane.core.case import Report
from blindpane.core.errors import Refused
from blindpane.core.events import Comparison, Lock
from blindpane.core.ledger import Entry
from blindpane.core.viewing import Viewer
from blindpane.core.views import View
from blindpane.tui.case_page import FinishedPage
from blindpane.tui.desk import Desk
from blindpane.tui.page import Key
from blindpane.tui.rows import Row

Finished = tuple[View, Report | None, Lock, Comparison | None]


class Shelf:
    """Finished cases, each read only when it is turned to."""

    def __init__(self, desk: Desk, whose: str, cases: Sequence[Callable[[], Finished]]) -> None:
        self.desk = desk
        self.whose = whose
        self.cases = cases

    def page(self, number: int) -> "ShelfPage":
        return ShelfPage(self, number, self.cases[number]())

    def turn(self, number: int, step: int) -> None:
        """Go to the nearest case that can still be read."""
        while 0 <= (number := number + step) < len(self.cases):
            try:
                self.desk.pages[-1] = self.page(number)
            except Refused as refusal:
                self.desk.fail(refusal)
            else:
                return
        self.desk.say(f"This is the {'last' if step > 0 else 'first'} one.")


class ShelfPage(FinishedPage):
    def __init__(self, shelf: Shelf, number: int, case: Finished) -> None:
        super().__init__(shelf.desk, *case)
        self._shelf = shelf
        self._number = number
        self._stale = case[2].view != self.view.digest

    def title(self) -> tuple[Row, Row]:
        place = f"Finished {self._number + 1:,} of {len(self._shelf.cases):,}"
        return self.headline(place, self._shelf.whose, "STALE" if self._stale else "READ-ONLY")

    def own_keys(self) -> list[Key]:
        turn = partial(self._shelf.turn, self._number)
        return [
            Key(("[", "left", "b"), partial(turn, -1), "the case before", "earlier", rank=0),
            Key(("]", "right", "enter"), partial(turn, 1), "the case after", "later", rank=0),
            *super().own_keys(),
        ]


class BrowseDesk(Desk):
    """Someone's session, case by case."""

    def __init__(self, viewer: Viewer, entries: Sequence[Entry]) -> None:
        super().__init__()
        self.guidelines = viewer.study.settings.guidelines

        def read(entry: Entry) -> Finished:
            return *viewer.open(entry), entry.lock, entry.comparison

        whose = f"{entries[0].reviewer} ({entries[0].kind})"
        self.turn_to(Shelf(self, whose, [partial(read, entry) for entry in entries]).page(0))
