"""`browse`: the list of a study's cases, and each with what everyone found. All is read-only."""

from collections.abc import Iterable, Sequence
from functools import partial

from blindpane.core.base.text import count, one_line
from blindpane.core.browsing import Viewer
from blindpane.core.evidence.statements import Statement
from blindpane.core.results.study_cases import StudyCase
from blindpane.core.review.listing import Filter
from blindpane.core.review.statement_findings import shows_marks, statements_of
from blindpane.core.storage.image_store import StudyImages
from blindpane.core.study.case import Report
from blindpane.core.study.views import View
from blindpane.tui.screens import panels
from blindpane.tui.screens.case_page import CasePage
from blindpane.tui.screens.finished import BrowsePage, FinishedCase, Leaves
from blindpane.tui.screens.list_page import CaseListPage
from blindpane.tui.screens.statement_list import Given, GivenByText
from blindpane.tui.toolkit.controller import Controller
from blindpane.tui.toolkit.frame import Panel
from blindpane.tui.toolkit.page import Binding
from blindpane.tui.toolkit.rows import BAD, PLAIN, QUIET, UNSURE, Row


class BrowseController(Controller):
    """Begins on `first` if there is one, and else on the list."""

    def __init__(
        self,
        viewer: Viewer,
        cases: Sequence[StudyCase],
        *,
        chosen: Iterable[Filter] = (),
        first: StudyCase | None = None,
    ) -> None:
        super().__init__()
        self.guidelines = viewer.study.settings.guidelines
        self.images = StudyImages(viewer.study)
        self._viewer = viewer
        entry = cases[0].entry
        self._whose = f"{entry.reviewer} ({entry.kind})" if entry else "the whole study"
        self._list = CaseListPage(self, cases, whose=self._whose, go_to=self._go_to, chosen=chosen)
        if first:
            among = self._list.shown if first in self._list.shown else cases
            self.turn_to(self._leaves(among).page(among.index(first)))
        else:
            self.turn_to(self._list)
            if sealed := sum(case.is_sealed for case in cases):
                unseen = f"You have not seen {count(sealed, 'case')}, which filters pass over."
                self.say(f"{unseen} Opening one ends your blindness to it.", UNSURE)
        if unreadable := len(cases[0].among.ledger.unreadable):
            self.say(f"{count(unreadable, 'case')} cannot be read; see `blindpane check`.", BAD)

    def _leaves(self, cases: Sequence[StudyCase]) -> Leaves:
        read = partial(self._read, cases)
        return Leaves(self, len(cases), read=read, show_list=self._show_list)

    def _read(self, cases: Sequence[StudyCase], leaves: Leaves, number: int) -> CasePage:
        case = cases[number]
        view, report = self._viewer.open(case)
        self._list.move_to(case)
        marked = shows_marks(self._viewer.study, case.condition)
        statements = statements_of(view, report, marked=marked)
        if entry := case.entry:
            finished = FinishedCase(
                view, report, lock=entry.lock, comparison=entry.comparison, statements=statements
            )
            return BrowsePage(leaves, number, finished, whose=self._whose)
        return StudyCasePage(leaves, number, case, view=view, report=report, statements=statements)

    def _go_to(self, cases: Sequence[StudyCase], number: int) -> None:
        self.open(self._leaves(cases).page(number))

    def _show_list(self) -> None:
        self.turn_to(self._list)


class StudyCasePage(CasePage):
    """A case with every reviewer's findings, the rulings, and what they come to."""

    def __init__(
        self,
        leaves: Leaves,
        number: int,
        case: StudyCase,
        *,
        view: View,
        report: Report,
        statements: Sequence[Statement],
    ) -> None:
        super().__init__(leaves.controller, view, report, statements=statements)
        assert self.listed
        for judged in case.judged:
            self.listed.add_further(judged.text)
        self._leaves = leaves
        self._number = number
        self._case = case

    def title(self) -> tuple[Row, Row]:
        place = f"Case {self._number + 1:,} of {self._leaves.total:,}"
        return self.headline(place, self._case.case_id, "READ-ONLY")

    def own_keys(self) -> list[Binding]:
        return [*self._leaves.keys(self._number), *super().own_keys()]

    def cites(self) -> Sequence[Sequence[str]]:
        case = self._case
        found = [found for entry in case.entries for found in entry.lock.findings]
        ruled = [ruled.ruling for standing in case.standings for ruled in standing.rulings]
        cited = [(f.claim, f.cites) for f in found] + [(r.claim, r.cites) for r in ruled]
        return [
            [c for of, ids in cited if of == claim.id for c in ids] for claim in self.view.claims
        ]

    def given(self) -> GivenByText:
        return {
            judged.text: [
                Given(f"{one_line(name)}{verb} ", found.finding, found.cites, found.note)
                for verb, opinions in (("", judged.findings), (" ruled", judged.rulings))
                for name, found, *_ in opinions
            ]
            for judged in self._case.judged
        }

    def comes_first(self, text: str) -> bool:
        return any(judged.text == text and judged.is_false for judged in self._case.judged)

    def panels(self, width: int) -> list[Panel]:
        panel, entries = self.claims_panel("Findings", width), self._case.entries
        for number, claim in enumerate(self.view.claims):
            self.add_claim(panel, number)
            self._add_findings(panel, claim.id)
        panels.add_flags(panel, any(e.escalate for e in entries), any(e.leak for e in entries))
        for answer in self._case.answers:
            said = f"{answer.entry.reviewer}, on {answer.question}: {'; '.join(answer.chosen)}"
            remark = " (after the reveal)" if answer.answered.after_reveal else ""
            panel.add((one_line(said), PLAIN), (remark, QUIET), indent=2, hang=2)
        for judge, verdict in self._case.among.differing.get(self._case.case_id, {}).items():
            panel.add((one_line(f"The judge {judge} differs: {verdict}"), UNSURE), indent=2, hang=2)
        for name, value in self._case.facts.tags.items():
            panel.add((one_line(f"{name}: {value}"), QUIET), indent=2, hang=2)
        return [panel, self.report_panel(width, sealed="")]

    def _add_findings(self, panel: Panel, claim: str) -> None:
        case = self._case
        for entry in case.entries:
            is_judge = case.among.ledger.sampling.is_judge(entry.reviewer)
            remark = entry.left_out or ("judge" if is_judge else "")
            who = one_line(entry.reviewer) + (f" ({remark}) " if remark else " ")
            for found in (found for found in entry.lock.findings if found.claim == claim):
                panels.add_finding(
                    panel, found.finding, found.cites, confidence=found.confidence, lead=who
                )
                panels.add_note(panel, found.note)
        for standing in (standing for standing in case.standings if standing.claim == claim):
            for ruled in standing.rulings:
                lead = f"{one_line(ruled.adjudicator)} ruled "
                panels.add_finding(panel, ruled.ruling.finding, ruled.ruling.cites, lead=lead)
                panels.add_note(panel, ruled.ruling.note)
            if standing.finding:
                panels.add_outcome(panel, case.stances[claim], standing.finding, hint=False)
            else:
                panel.add((standing.basis, UNSURE), indent=panels.INDENT)
