"""Leafing through finished cases. Findings are read-only; one's own stances can be amended."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from blindpane.core.base.errors import Refused
from blindpane.core.evidence.statements import Statement
from blindpane.core.review.outcomes import stance_of
from blindpane.core.storage.events import ClaimComparison, Comparison, Lock, StatementFinding
from blindpane.core.study.case import FINDINGS, STANCES, Finding, Report, Stance
from blindpane.core.study.views import View
from blindpane.tui.screens.answer_sheets import AnswerSheet
from blindpane.tui.screens.case_page import CasePage, FinishedPage
from blindpane.tui.screens.question_page import question_key
from blindpane.tui.toolkit.controller import Controller
from blindpane.tui.toolkit.frame import Panel
from blindpane.tui.toolkit.page import Binding
from blindpane.tui.toolkit.rows import Row


class Amend(Protocol):
    """Saves a correction, and gives the comparison as it then stands."""

    def __call__(
        self, claims: Sequence[ClaimComparison], *, statements: Sequence[StatementFinding] = ()
    ) -> Comparison: ...


class FinishedCase(NamedTuple):
    """A case with what one reviewer recorded on it. A report that is still sealed is None."""

    view: View
    report: Report | None
    lock: Lock
    comparison: Comparison | None
    # Given only to the reviewer whose comparison it is.
    amend: Amend | None = None
    statements: Sequence[Statement] | None = None
    # As `amend`, for their answers to the study's questions.
    sheet: AnswerSheet | None = None


class Leaves:
    """Cases to turn through. `read` makes the page for a place, only when it is turned to."""

    def __init__(
        self,
        controller: Controller,
        total: int,
        *,
        read: Callable[["Leaves", int], CasePage],
        show_list: Callable[[], object],
    ) -> None:
        self.controller = controller
        self.total = total
        self.page = partial(read, self)
        self._show_list = show_list

    def turn(self, number: int, step: int) -> None:
        """Go to the nearest case that can still be read."""
        while 0 <= (number := number + step) < self.total:
            try:
                self.controller.pages[-1] = self.page(number)
            except Refused as refusal:
                self.controller.fail(refusal)
            else:
                return
        self.controller.say(f"This is the {'last' if step > 0 else 'first'} one.")

    def keys(self, number: int) -> list[Binding]:
        earlier, later = partial(self.turn, number, -1), partial(self.turn, number, 1)
        return [
            Binding(("[", "left", "b"), earlier, "the case before", hint="earlier", rank=0),
            Binding(("]", "right", "enter"), later, "the case after", hint="later", rank=0),
            list_key(self._show_list, rank=1),
        ]


def list_key(show_list: Callable[[], object], *, rank: int) -> Binding:
    return Binding(("C",), show_list, "the list of cases", hint="cases", rank=rank)


class BrowsePage(FinishedPage):
    """One reviewer's finished case, with keys to turn to its neighbours."""

    def __init__(self, leaves: Leaves, number: int, case: FinishedCase, *, whose: str) -> None:
        super().__init__(
            leaves.controller,
            case.view,
            report=case.report,
            lock=case.lock,
            comparison=case.comparison,
            statements=case.statements,
        )
        self._leaves = leaves
        self._number = number
        self._whose = whose
        self._save = case.amend
        self._sheet = case.sheet
        self._stale = case.lock.view != self.view.digest

    def title(self) -> tuple[Row, Row]:
        place = f"Finished {self._number + 1:,} of {self._leaves.total:,}"
        state = "STALE" if self._stale else "LOCKED" if self._save else "READ-ONLY"
        return self.headline(place, self._whose, state)

    def own_keys(self) -> list[Binding]:
        judging = self.statement is not None
        amending = [
            *(Binding((s[0],), partial(self._amend_one, s), final=True) for s in STANCES),
            Binding.caption("a d s", "amend the stance", hint="amend", rank=0, active=not judging),
            *(
                Binding((f[0],), partial(self._amend_statement, f), active=judging, final=True)
                for f in FINDINGS
            ),
            Binding(
                ("backspace",), partial(self._amend_statement, None), active=judging, final=True
            ),
            Binding((" ",), self._amend_cites, active=judging, final=True),
            Binding.caption("v c u", "amend a statement", hint="amend", rank=0, active=judging),
            Binding(("*",), self._amend_all, "the same for every claim", final=True),
        ]
        return [
            *self._leaves.keys(self._number),
            *(question_key(self, self._sheet) if self._sheet else ()),
            *(amending if self._save else ()),
            *super().own_keys(),
        ]

    def panels(self, width: int) -> list[Panel]:
        panels = super().panels(width)
        if self._sheet:
            self._sheet.add_to(panels[0])
        return panels

    def _statement_cites(self) -> list[str]:
        given = self.given().get(self.statement.text, ()) if self.statement else ()
        return [cite for found in given for cite in found.cites]

    def _amend_statement(self, finding: Finding | None) -> None:
        assert self.statement
        cites = (self._statement_cites() or self.grounds_in_sight()) if finding else []
        found = StatementFinding(text=self.statement.text, finding=finding, cites=cites)
        self._save_statement(found, f"is {finding}" if finding else "has no finding")

    def _amend_cites(self) -> None:
        assert self.statement
        if not (record := self.reader.block.record):
            raise Refused("only a record can be cited; move to one with j")
        before = self._statement_cites()
        cites = (
            [c for c in before if c != record.id] if record.id in before else [*before, record.id]
        )
        found = StatementFinding(text=self.statement.text, cites=cites)
        self._save_statement(found, f"cites {' '.join(cites) or 'nothing'}")

    def _save_statement(self, found: StatementFinding, state: str) -> None:
        assert self._save
        before, self.comparison = self.comparison, self._save([], statements=[found])
        lead = "As before," if self.comparison == before else "Amended and saved:"
        self.controller.say(f"{lead} the statement {state}.")

    def _amend_one(self, stance: Stance) -> None:
        self._amend([self.view.claims[self.claim].id], stance, f"claim {self.claim + 1}")

    def _amend_all(self) -> None:
        assert self.report and self.comparison
        claim = self.view.claims[self.claim].id
        read = [compared.says for compared in self.comparison.claims if compared.claim == claim]
        if not (stance := stance_of(self.report.says.get(claim), read)):
            raise Refused("give this claim a stance first: a, d or s")
        self._amend([claim.id for claim in self.view.claims], stance, "every claim")

    def _amend(self, claims: list[str], stance: Stance, which: str) -> None:
        assert self._save
        self.leave_statement()
        before = self.comparison
        self.comparison = self._save([ClaimComparison(claim=c, says=stance) for c in claims])
        said = "is silent on" if stance == "silent" else stance
        lead = "As before," if self.comparison == before else "Amended and saved:"
        self.controller.say(f"{lead} the report {said} {which}.")
