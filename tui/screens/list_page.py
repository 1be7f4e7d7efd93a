"""Lists to choose from: cases, and the filters that narrow them."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Generic, TypeVar

from blindpane.core.base.text import count, one_line
from blindpane.core.review.listing import Filter, ListedCase, TaskOpenings, mentions, passes
from blindpane.tui.screens import panels
from blindpane.tui.toolkit import frame
from blindpane.tui.toolkit.controller import Controller
from blindpane.tui.toolkit.editor import Editor
from blindpane.tui.toolkit.frame import Panel
from blindpane.tui.toolkit.page import Binding, Page
from blindpane.tui.toolkit.rows import CURSOR, KEY, PLAIN, QUIET, STRONG, Row, fit, width_of

Choice = TypeVar("Choice")
Listed = TypeVar("Listed", bound=ListedCase)

STATUS_WIDTH = 14
FINDINGS_WIDTH = 4
# More of a task than any terminal shows on one row.
MOST_CHARACTERS = 600


class ListPage(Page, Generic[Choice]):
    """One row for each item, with a cursor and a search. Only the rows in sight are made."""

    def __init__(self, controller: Controller, items: Sequence[Choice]) -> None:
        self.controller = controller
        self.items = items
        self.shown = list(items)
        self.query = ""
        self.cursor = self._top = 0
        self._width = self._height = 1

    @abstractmethod
    def heading(self) -> str:
        """The words on the box's upper edge."""

    @abstractmethod
    def row(self, item: Choice) -> Row:
        """Its first span is the one that the cursor marks."""

    @abstractmethod
    def keeps(self, item: Choice) -> bool:
        """Whether the item belongs among those shown."""

    @abstractmethod
    def own_keys(self) -> list[Binding]:
        """The first of them is also what a second click does."""

    def narrow(self) -> None:
        """Work out anew what is shown. The cursor stays on its item if it can."""
        current = self.shown[self.cursor] if self.shown else None
        self.shown = list(filter(self.keeps, self.items))
        self.cursor = self.shown.index(current) if current in self.shown else 0

    def move_to(self, item: Choice) -> None:
        if item in self.shown:
            self.cursor = self.shown.index(item)

    def panels(self, width: int) -> list[Panel]:
        return []

    def resize(self, width: int, height: int) -> None:
        self._width, self._height = width, height

    def pane(self) -> list[Row]:
        height = self._height
        self._top = min(self._top, self.cursor, max(0, len(self.shown) - height))
        self._top = max(self._top, self.cursor - height + 1)
        rows: list[Row] = [] if self.shown else [((" Nothing matches.", QUIET),)]
        for number, item in enumerate(self.shown[self._top : self._top + height], self._top):
            (first, style), *rest = self.row(item)
            here = number == self.cursor
            rows.append((("▸ " if here else "  ", KEY), (first, CURSOR if here else style), *rest))
        body = [fit(row, self._width) for row in rows + [()] * (height - len(rows))]
        heading = self.heading() + (f" · /{one_line(self.query)}" if self.query else "")
        footer = f"{self.cursor + 1:,} of {len(self.shown):,}" if self.shown else ""
        return frame.boxed(heading, body, width=self._width, footer=footer)

    def scroll(self, rows: int) -> None:
        self.cursor = max(0, min(self.cursor + rows, len(self.shown) - 1))

    def click(self, row: int) -> None:
        if self._top + row == self.cursor and self.shown:
            self.own_keys()[0].action()
        elif self._top + row < len(self.shown):
            self.cursor = self._top + row

    def prompt(self) -> Row:
        return ((" /", KEY), *self.editor.row()) if self.editor else ()

    def keys(self) -> list[Binding]:
        controller, everything = self.controller, len(self.shown)
        is_overlay = self is not controller.pages[0]
        return [
            *self.own_keys(),
            Binding(("j", "down"), partial(self.scroll, 1), hint="move", shown_as="j k", rank=3),
            Binding(("k", "up"), partial(self.scroll, -1)),
            Binding(("pagedown", "ctrl+f"), partial(self.scroll, self._height)),
            Binding(("pageup", "ctrl+b"), partial(self.scroll, -self._height)),
            Binding(("g", "home"), partial(self.scroll, -everything)),
            Binding(("G", "end"), partial(self.scroll, everything)),
            Binding(("/",), self._ask_query, hint="search", rank=2),
            Binding(
                ("escape",),
                partial(self._search, ""),
                hint="end the search",
                active=bool(self.query),
                rank=4,
            ),
            Binding(
                ("escape", "q"),
                controller.pages.pop,
                hint="" if self.query else "back",
                active=is_overlay,
                rank=4,
            ),
            Binding(
                ("q",), controller.quit, hint="quit", active=not is_overlay, rank=5, final=True
            ),
        ]

    def _ask_query(self) -> None:
        self.editor = Editor("", lambda _: None, self._end_query)

    def _end_query(self, entered: bool) -> None:
        typed, self.editor = self.editor, None
        if typed and entered:
            self._search(typed.text.strip())

    def _search(self, query: str) -> None:
        self.query = query
        self.narrow()


class CaseListPage(ListPage[Listed]):
    """Cases, each with where it stands. `go_to` gets those shown, and the chosen one's place."""

    def __init__(
        self,
        controller: Controller,
        cases: Sequence[Listed],
        *,
        whose: str,
        go_to: Callable[[Sequence[Listed], int], object],
        chosen: Iterable[Filter] = (),
    ) -> None:
        super().__init__(controller, cases)
        self.chosen = set(chosen)
        self._whose = whose
        self._go_to = go_to
        self._name_width = max((len(case.name) for case in cases), default=0)
        self.narrow()

    @cached_property
    def _openings(self) -> TaskOpenings:
        return TaskOpenings(self.items)

    def title(self) -> tuple[Row, Row]:
        cases = count(len(self.items), "case")
        shown = cases if len(self.shown) == len(self.items) else f"{len(self.shown):,} of {cases}"
        return ((f" {shown}", STRONG),), ((f" {one_line(self._whose)} ", PLAIN),)

    def heading(self) -> str:
        return one_line(" · ".join(["Cases", *map(str, sorted(self.chosen))]))

    def keeps(self, item: Listed) -> bool:
        return passes(item, self.chosen) and mentions(item, self.query)

    def row(self, item: Listed) -> Row:
        name = fit(((one_line(item.name), STRONG),), min(self._name_width, self._width // 3))
        status = ((item.status, panels.outcome_style(item.status, PLAIN)),)
        signs = tuple(map(panels.finding_sign, item.findings))
        gap = ("  ", PLAIN)
        return (
            *name,
            gap,
            *fit(status, STATUS_WIDTH),
            (" ", PLAIN),
            *fit(signs, max(FINDINGS_WIDTH, min(width_of(signs), 3 * FINDINGS_WIDTH))),
            (" " + one_line(self._openings.telling_part(item.task)[:MOST_CHARACTERS]), PLAIN),
        )

    def own_keys(self) -> list[Binding]:
        go = partial(self._go_to, self.shown, self.cursor)
        return [
            Binding(("enter",), go, hint="open", active=bool(self.shown), rank=0, final=True),
            Binding(("f",), self._choose_filters, hint="filter"),
            Binding(("F",), self._show_all, hint="show all", active=bool(self.chosen)),
        ]

    def _choose_filters(self) -> None:
        self.controller.open(FilterPage(self))

    def _show_all(self) -> None:
        self.chosen.clear()
        self.narrow()


class FilterPage(ListPage[Filter]):
    """Every filter that some case passes, with how many do."""

    def __init__(self, cases: CaseListPage[Listed]) -> None:
        self._counts = Counter(passed for case in cases.items for passed in set(case.filters))
        super().__init__(cases.controller, sorted({*self._counts, *cases.chosen}))
        self._cases: Page = cases
        self._chosen = cases.chosen
        self._apply = cases.narrow

    def title(self) -> tuple[Row, Row]:
        return self._cases.title()

    def heading(self) -> str:
        return "Filters"

    def keeps(self, item: Filter) -> bool:
        return self.query.casefold() in str(item).casefold()

    def row(self, item: Filter) -> Row:
        box = "[x]" if item in self._chosen else "[ ]"
        return (box, KEY), (f" {one_line(str(item))}", PLAIN), (f"  {self._counts[item]:,}", QUIET)

    def own_keys(self) -> list[Binding]:
        active = bool(self.shown)
        return [
            Binding((" ",), self._toggle, hint="tick or untick", active=active),
            Binding(("enter",), self._use, hint="use it", active=active, rank=0),
        ]

    def _toggle(self) -> None:
        self._chosen ^= {self.shown[self.cursor]}
        self._apply()

    def _use(self) -> None:
        self._chosen.add(self.shown[self.cursor])
        self._apply()
        self.controller.pages.pop()
