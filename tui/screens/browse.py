"""Leafing through finished cases, read-only."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from blindpane.core.base.errors import Refused
from blindpane.core.browsing import Viewer
from blindpane.core.results.ledger import Entry
from blindpane.core.storage.events import Comparison, Lock
from blindpane.core.study.case import Report
from blindpane.core.study.views import View
from blindpane.tui.screens.case_page import FinishedPage
from blindpane.tui.toolkit.controller import Controller
from blindpane.tui.toolkit.page import Binding
from blindpane.tui.toolkit.rows import Row


class FinishedCase(NamedTuple):
    """A case with what one reviewer recorded on it. A report that is still sealed is None."""

    view: View
    report: Report | None
    lock: Lock
    comparison: Comparison | None


class FinishedCases:
    """Finished cases, each read only when it is turned to."""

    def __init__(
        self, controller: Controller, whose: str, cases: Sequence[Callable[[], FinishedCase]]
    ) -> None:
        self.controller = controller
        self.whose = whose
        self.cases = cases

    def page(self, number: int) -> "BrowsePage":
        return BrowsePage(self, number, self.cases[number]())

    def turn(self, number: int, step: int) -> None:
        """Go to the nearest case that can still be read."""
        while 0 <= (number := number + step) < len(self.cases):
            try:
                self.controller.pages[-1] = self.page(number)
            except Refused as refusal:
                self.controller.fail(refusal)
            else:
                return
        self.controller.say(f"This is the {'last' if step > 0 else 'first'} one.")


class BrowsePage(FinishedPage):
    """A finished case, with keys to turn to its neighbours."""

    def __init__(self, finished: FinishedCases, number: int, case: FinishedCase) -> None:
        super().__init__(
            finished.controller,
            case.view,
            report=case.report,
            lock=case.lock,
            comparison=case.comparison,
        )
        self._finished = finished
        self._number = number
        self._stale = case.lock.view != self.view.digest

    def title(self) -> tuple[Row, Row]:
        place = f"Finished {self._number + 1:,} of {len(self._finished.cases):,}"
        return self.headline(place, self._finished.whose, "STALE" if self._stale else "READ-ONLY")

    def own_keys(self) -> list[Binding]:
        turn = partial(self._finished.turn, self._number)
        return [
            Binding(
                ("[", "left", "b"), partial(turn, -1), "the case before", hint="earlier", rank=0
            ),
            Binding(
                ("]", "right", "enter"), partial(turn, 1), "the case after", hint="later", rank=0
            ),
            *super().own_keys(),
        ]


class BrowseController(Controller):
    """Someone's session, case by case."""

    def __init__(self, viewer: Viewer, entries: Sequence[Entry]) -> None:
        super().__init__()
        self.guidelines = viewer.study.settings.guidelines

        def read(entry: Entry) -> FinishedCase:
            view, report = viewer.open(entry)
            return FinishedCase(view, report, lock=entry.lock, comparison=entry.comparison)

        whose = f"{entries[0].reviewer} ({entries[0].kind})"
        self.turn_to(
            FinishedCases(self, whose, [partial(read, entry) for entry in entries]).page(0)
        )
