"""A case, side by side with what is found on it."""

from collections.abc import Sequence
from functools import partial

from blindpane.core.base.errors import Refused
from blindpane.core.base.text import count, one_line
from blindpane.core.evidence.statements import Statement
from blindpane.core.review.outcomes import stance_of
from blindpane.core.storage.events import Comparison, Lock
from blindpane.core.study.case import Report
from blindpane.core.study.views import ReportView, View
from blindpane.tui.evidence.blocks import Block, MarkdownBlock, brief, with_narration
from blindpane.tui.evidence.source import SourcePane
from blindpane.tui.screens import panels
from blindpane.tui.screens.image_page import show_images
from blindpane.tui.screens.source_page import SourcePage
from blindpane.tui.screens.statement_list import Given, GivenByText, StatementList
from blindpane.tui.screens.text_page import TextPage
from blindpane.tui.toolkit.controller import LEAST_STACKED, Controller
from blindpane.tui.toolkit.frame import SIDE_BY_SIDE, Panel
from blindpane.tui.toolkit.page import Binding
from blindpane.tui.toolkit.rows import CURSOR, KEY, PLAIN, QUIET, STRONG, Row, fit, safe, width_of


class CasePage(SourcePage):
    """The evidence, with the claims on its right or below it."""

    has_panels = True

    def __init__(
        self,
        controller: Controller,
        view: View,
        report: Report | None = None,
        *,
        statements: Sequence[Statement] | None = None,
    ) -> None:
        super().__init__(controller, SourcePane(view))
        self.view = view
        self.answers = view.answers
        self.report: Report | None = None
        # Like the report, None while that is sealed.
        self.listed: StatementList | None = None
        self.claim = 0
        self.gutter = min(len(view.claims), 9) + 2
        if report:
            self.show_report(report, statements)

    def show_report(self, report: Report, statements: Sequence[Statement] | None) -> None:
        self.report, self.listed = report, StatementList(report, statements)
        if report.narration:
            self.reader.widen(with_narration(self.reader.blocks, report))

    @property
    def may_stack(self) -> bool:
        """A report is read beside the evidence."""
        return self.report is None and not isinstance(self.view, ReportView)

    def status(self) -> str:
        is_cramped = self.reader.width < self.controller.width - 2 < SIDE_BY_SIDE - 2
        hint = "| widens" if is_cramped and self._can_widen else ""
        return " · ".join(filter(None, [super().status(), hint]))

    @property
    def _can_widen(self) -> bool:
        return self.controller.height - 2 >= LEAST_STACKED

    def _widen(self) -> None:
        if not self._can_widen:
            raise Refused("the terminal has too few rows to put the findings below the pane")
        self.controller.is_pane_wide = not self.controller.is_pane_wide

    def headline(self, progress: str, who: str, state: str) -> tuple[Row, Row]:
        left = [(f" {progress}", STRONG), (f" · {self.view.alias}", PLAIN)]
        if records := len(self.view.evidence):
            here = self.reader.block.record_ids
            place = f"record {self.source.place_of[here[0]] + 1:,} of {records:,}" if here else ""
            left.append((f" · {place or count(records, 'record')}", QUIET))
        name: Row = ((f" {one_line(who)} ", PLAIN),)
        # A long name gives way to the position.
        room = self.controller.width - width_of(left) - len(state) - 2
        name = fit(name, min(width_of(name), max(room, self.controller.width // 5)))
        return tuple(left), (*name, (f" {state} ", CURSOR))

    @property
    def claims(self) -> int:
        return len(self.view.claims)

    def cites(self) -> Sequence[Sequence[str]]:
        """The records cited for each claim."""
        return ()

    def marks(self, record_id: str) -> Row:
        """The numbers of the claims that cite a record."""
        citing = [n for n, cited in enumerate(self.cites()) if record_id in cited]
        marks = [(str(n + 1) if n < 9 else "+", CURSOR if n == self.claim else KEY) for n in citing]
        if statement := self.statement:
            cited = (found.cites for found in self.given().get(statement.text, ()))
            if any(record_id in cites for cites in cited):
                marks.insert(0, ("S", CURSOR))
        return (*marks[: self.gutter - 2], (" ", PLAIN))

    @property
    def statement(self) -> Statement | None:
        """The chosen one. While there is one, keys for findings act on it and not on the claim."""
        return self.listed.current if self.listed else None

    def given(self) -> GivenByText:
        """The findings on statements."""
        return {}

    def comes_first(self, text: str) -> bool:
        """Whether a statement goes before even the flagged ones."""
        return False

    def leave_statement(self) -> None:
        if self.listed:
            self.listed.chosen = None

    def choose(self, owner: int | None) -> None:
        if owner is not None and owner < 0 and self.listed:
            self.listed.chosen = ~owner % len(self.listed.statements)
            self._follow_statement()
        elif owner is not None and owner < self.claims:
            self.claim = owner
            self.leave_statement()

    def turn_statement(self, step: int) -> None:
        if not (self.listed and self.listed.statements):
            raise Refused("the report has no statement")
        self.listed.turn(step, self.comes_first)
        self._follow_statement()

    def _follow_statement(self) -> None:
        """Go to the record that a person cited, or else to the one that the mark rests on."""
        assert self.statement
        given = self.given().get(self.statement.text, ())
        cites = [*(cite for found in given for cite in found.cites), *self.statement.cites]
        if record_id := next((cite for cite in cites if cite in self.source.place_of), None):
            self.go_to_record(record_id)

    def grounds_in_sight(self) -> list[str]:
        """The record under the cursor, if the chosen statement's mark rests on it."""
        record, statement = self.reader.block.record, self.statement
        return [record.id] if record and statement and record.id in statement.cites else []

    def report_panel(self, width: int, *, sealed: str) -> Panel:
        if not self.listed or self.listed.is_plain(given := self.given()):
            return panels.report_panel(width, self.view, self.report, sealed=sealed)
        return self.listed.panel(width, given)

    def own_keys(self) -> list[Binding]:
        return [
            Binding(("tab",), partial(self._turn, 1), "next claim; 1 to 9 too", hint="claim"),
            Binding(("shift+tab",), partial(self._turn, -1)),
            *(Binding((str(n + 1),), partial(self.choose, n)) for n in range(9)),
            Binding(
                ("S",),
                partial(self.turn_statement, 1),
                "next statement; W back",
                hint="statement",
                active=self.listed is not None,
                rank=0 if self.listed and (self.listed.flagged or self.statement) else 2,
            ),
            Binding(("W",), partial(self.turn_statement, -1), active=self.listed is not None),
            *self.source_keys(),
            Binding(("i",), lambda: show_images(self, self.view, self.report), "show an image"),
            Binding(("t",), self._read_brief, "task and rule in full", hint="task", rank=3),
            Binding(("r",), self._read_panels, "findings, report in full"),
            Binding(("|",), self._widen, "a wide pane, and back"),
        ]

    def _turn(self, step: int) -> None:
        self.choose(self.claim if self.statement else (self.claim + step) % self.claims)

    def _read_brief(self) -> None:
        self.controller.open(
            TextPage(self.controller, "Task and rule", brief(self.view, folding=False))
        )

    def _read_panels(self) -> None:
        shown = self.panels(self.controller.width)
        blocks: list[Block] = []
        for panel in shown:
            if panel.markdown:
                blocks.append(MarkdownBlock(panel.title, panel.markdown))
            if panel.lines:
                title = "" if panel.markdown else panel.title
                blocks.append(Block(title, "\n".join(panel.lines) + "\n\n"))
        self.controller.open(TextPage(self.controller, "In full", blocks))

    def claims_panel(self, title: str, width: int) -> Panel:
        panel = Panel(title, width)
        panel.focus = self.claims if self.statement else self.claim
        return panel

    def add_claim(self, panel: Panel, number: int) -> None:
        claim = self.view.claims[number]
        panels.add_claim(panel, number, ((safe(claim.text), PLAIN),), kind=claim.kind)


class FinishedPage(CasePage):
    """A case with what was recorded on it. Nothing here can change that."""

    def __init__(
        self,
        controller: Controller,
        view: View,
        *,
        report: Report | None,
        lock: Lock | None,
        comparison: Comparison | None,
        statements: Sequence[Statement] | None = None,
    ) -> None:
        super().__init__(controller, view, report, statements=statements)
        if self.listed and comparison:
            for found in comparison.findings_by_text:
                self.listed.add_further(found.text)
        self.lock = lock
        self.comparison = comparison
        self._found = {found.claim: found for found in lock.findings} if lock else {}

    def cites(self) -> Sequence[Sequence[str]]:
        found = (self._found.get(claim.id) for claim in self.view.claims)
        return [finding.cites if finding else () for finding in found]

    def given(self) -> GivenByText:
        found = self.comparison.findings_by_text if self.comparison else ()
        return {f.text: [Given("found ", f.finding, f.cites, f.note)] for f in found}

    def panels(self, width: int) -> list[Panel]:
        panel = self.claims_panel("Findings · locked" if self.lock else "Findings", width)
        comparison = self.comparison
        compared = {claim.claim: claim for claim in comparison.claims} if comparison else {}
        for number, claim in enumerate(self.view.claims):
            self.add_claim(panel, number)
            if not (found := self._found.get(claim.id)):
                panels.add_finding(panel, None)
                continue
            panels.add_finding(panel, found.finding, found.cites, confidence=found.confidence)
            panels.add_note(panel, found.note)
            later = compared.get(claim.id)
            if self.report:
                stance = stance_of(self.report.says.get(claim.id), [later.says if later else None])
                panels.add_outcome(panel, stance, found.finding, hint=False)
            if later and later.second_opinion not in (None, found.finding):
                panels.add_finding(panel, later.second_opinion, lead="now ")
            panels.add_note(panel, later.note if later else "", "later")
        events = [event for event in (self.lock, comparison) if event]
        panels.add_flags(panel, any(e.escalate for e in events), any(e.leak for e in events))
        return [panel, self.report_panel(width, sealed="Sealed")]
