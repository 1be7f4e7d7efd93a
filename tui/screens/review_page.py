"""One case under review: draft, lock, reveal, compare."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

from blindpane.core.base.errors import Refused, WriteError
from blindpane.core.review.answering import Unanswered
from blindpane.core.review.open_case import statements_in
from blindpane.core.review.outcomes import finish, stance_of
from blindpane.core.review.protocol import OpenCase
from blindpane.core.review.sealed_case import CaseChanged
from blindpane.core.storage.drafts import ClaimDraft
from blindpane.core.study.case import STANCES, Finding, Stance
from blindpane.core.study.key import KeyEntry
from blindpane.core.study.views import ReportView
from blindpane.tui.screens import panels
from blindpane.tui.screens.answer_sheets import ReviewSheet
from blindpane.tui.screens.draft_page import DraftPage
from blindpane.tui.screens.finished import list_key
from blindpane.tui.screens.question_page import ask, question_key
from blindpane.tui.screens.statement_list import Given, GivenByText
from blindpane.tui.toolkit.controller import Controller
from blindpane.tui.toolkit.frame import Panel
from blindpane.tui.toolkit.page import Binding
from blindpane.tui.toolkit.rows import BAD, GOOD, PLAIN, UNSURE, Row, safe

NO_STANCE = (
    "Case {alias} lacks a stance, so the rate of false claims leaves it out. "
    "To set one, look back with b, then press a, d or s."
)
_MOST_CLAIMS_ABOVE_QUESTIONS = 3


class ReviewFlow(Protocol):
    """What a case's page needs from the sitting that it is part of."""

    name: str

    def go_on(self) -> None: ...

    def reopen(self, case: OpenCase) -> None: ...

    def look_back(self) -> None: ...

    def show_list(self) -> None: ...

    def tally(self, case: OpenCase) -> None: ...


class ReviewPage(DraftPage):
    """A case that is drafted on, locked, and then compared with its report."""

    def __init__(
        self, controller: Controller, case: OpenCase, *, flow: ReviewFlow, progress: str
    ) -> None:
        super().__init__(controller, case)
        self._flow = flow
        self.case = case
        self._progress = progress
        self._sheet = ReviewSheet(case)
        # The key of a practice case, once it is compared.
        self._answers: dict[str, KeyEntry] | None = None
        if case.locked:
            self._reveal()

    def _reveal(self) -> None:
        # The pane has read the steps in the pauses, and the lock should not wait to do it again.
        self.show_report(self.case.reveal(), statements_in(self.case, self.source.outline.steps))
        assert self.listed
        draft = self.draft
        # If the report was edited meanwhile, what was entered on its old words is kept.
        draft.further += [d for d in draft.statements if d.text not in self.listed]
        draft.statements = [d for d in draft.statements if d.text in self.listed]
        if draft.statement:
            self.listed.choose_text(draft.statement)
            if draft.typing and self.statement:
                self.type_in(draft.typing)
            else:
                draft.typing = ""

    @property
    def is_open(self) -> bool:
        return self._answers is None

    def title(self) -> tuple[Row, Row]:
        state = "BLIND"
        if self.case.locked:
            state = "LOCKED"
        elif isinstance(self.view, ReportView):
            state = "REPORT SHOWN"
        elif self.case.seen_before:
            state = "NOT BLIND"
        if self.case.practice:
            state = f"PRACTICE · {state}"
        return self.headline(self._progress, self._flow.name, state)

    def own_keys(self) -> list[Binding]:
        before = not self.case.locked
        after = not before and self.is_open
        judging = after and self.statement is not None
        return [
            *self.draft_keys(self.is_open, citing=before),
            Binding(
                ("L",),
                self._lock,
                "lock, and reveal; then:",
                hint="lock",
                active=before,
                rank=0,
                final=True,
            ),
            *(
                Binding(
                    (stance[0],),
                    partial(self._set_stance, stance),
                    hint="" if self.statement else stance,
                    active=after,
                    rank=0,
                )
                for stance in STANCES
            ),
            Binding.caption("a d s", "asserts, denies, silent"),
            Binding.caption(
                "v c u",
                "a second opinion",
                hint="" if self.statement else "second opinion",
                rank=2,
                active=after,
            ),
            Binding.caption("v c u", "", hint="finding, not blind", rank=0, active=judging),
            Binding.caption("space", "", hint="cite", rank=1, active=judging),
            Binding(("A",), self._add_claim, "add a claim of the report", active=after),
            Binding(
                ("enter",),
                self._go_on,
                "save, and go on",
                hint="next",
                active=not before,
                rank=0,
                final=True,
            ),
            Binding(
                ("enter", "l"), partial(self.controller.say, "Lock with capital L."), active=before
            ),
            *question_key(self, self._sheet, active=self.is_open, rank=self._question_rank),
            list_key(self._flow.show_list, rank=2),
            *super().own_keys(),
            *self.confidence_keys(before),
            Binding(("D",), self._defer, "defer the case", active=before, final=True),
            Binding(("e",), partial(self._flag, "escalate"), "recommend escalation"),
            Binding(("!",), partial(self._flag, "leak"), "flag a leak in evidence"),
            Binding(("b",), self._flow.look_back, "look back, and amend"),
        ]

    @property
    def _question_rank(self) -> int:
        """The key bar makes room for `Q` where a question's own line may be out of sight."""
        if self.case.locked:
            return 0 if any(q.when == "revealed" for q in self._sheet.questions()) else 2
        return 1 if self.claims > _MOST_CLAIMS_ABOVE_QUESTIONS else 2

    def cites(self) -> Sequence[Sequence[str]]:
        if not (lock := self.case.locked):
            return super().cites()
        return [found.cites for found in lock.findings] + [d.cites for d in self.draft.further]

    def cite(self) -> None:
        if self.case.locked and self.claim < len(self.view.claims) and not self.statement:
            raise Refused("the citations are locked; n adds a later note")
        super().cite()

    def set_finding(self, finding: Finding | None) -> None:
        if not self.statement:
            return super().set_finding(finding)
        draft = self.current
        draft.finding = finding
        draft.cites = (draft.cites or self.grounds_in_sight()) if finding else []
        return None

    def given(self) -> GivenByText:
        typed = self.being_typed(None, "note")
        chosen = self.statement.text if self.statement else None
        return {
            d.text: [Given("you: ", d.finding, d.cites, (d.text == chosen and typed) or d.note)]
            for d in self.draft.statements
        }

    def _flag(self, name: str) -> None:
        if self.is_open:
            setattr(self.draft, name, not getattr(self.draft, name))

    def _set_stance(self, stance: Stance) -> None:
        self.leave_statement()
        if self.claim < len(self.view.claims):
            self.current.says = stance

    def same_for_all(self) -> None:
        if not self.case.locked:
            return super().same_for_all()
        self.leave_statement()
        claims = self.view.claims
        if self.claim >= len(claims) or not (stance := self._stance(claims[self.claim].id)):
            raise Refused("give this claim a stance first: a, d or s")
        for claim in claims:
            self.draft.of(claim.id).says = stance
        return self.controller.say("Every claim now has this stance. ctrl+z undoes it.")

    @property
    def _lacks_stance(self) -> bool:
        """Whether the stances so far leave it open if the run claimed success."""
        if not (lock := self.case.locked) or self.case.practice:
            return False
        stances = {claim.id: self._stance(claim.id) for claim in self.view.claims}
        found = {finding.claim: finding.finding for finding in lock.findings}
        return finish(self.view.claims, stances, found) == "unknown"

    def _add_claim(self) -> None:
        self.leave_statement()
        self.draft.further.append(ClaimDraft())
        self.claim = self.claims - 1
        self.type_in("text")

    def _lock(self) -> None:
        draft = self.draft
        try:
            self.case.lock(
                draft.findings(self.view),
                seconds=self.seconds(),
                escalate=draft.escalate,
                leak=draft.leak,
            )
        except CaseChanged:
            self._flow.reopen(self.case)
            return
        except Unanswered as missing:
            ask(self, self._sheet, missing.question.id)
            return
        except (Refused, WriteError) as error:
            self.controller.say(f"Not locked: {error}.", BAD)
            return
        self.claim = 0
        self._reveal_or_go_on()

    def _reveal_or_go_on(self) -> None:
        if self.case.reveals_at_once:
            try:
                return self._reveal()
            except Refused as refusal:
                self.controller.say(f"Locked, but {refusal}.", UNSURE)
        else:
            self.controller.say(f"Locked {self.view.alias}.")
        return self._flow.go_on()

    def _defer(self) -> None:
        self.case.defer()
        self._flow.go_on()
        self.controller.say(f"Deferred {self.view.alias}. It comes back at the end.")

    def _stance(self, claim: str) -> Stance | None:
        stated = self.report.says.get(claim) if self.report else None
        return stance_of(stated, [self.draft.of(claim).says])

    def _go_on(self) -> None:
        if self.is_open and self.case.locked:
            draft = self.draft
            # The first press may have ended a note, and a comparison cannot be made again.
            if self.controller.repeated and not any(self._stance(c.id) for c in self.view.claims):
                raise Refused("no stance is set (a, d or s); press enter again to go on without")
            for question in self._sheet.questions():
                is_due = question.when == "revealed" or question.id in draft.answers
                if is_due and question.required and not self._sheet.value(question):
                    ask(self, self._sheet, question.id)
                    return
            self.case.compare(
                draft.comparisons(self.view),
                statements=draft.statement_findings(),
                further=draft.further_claims(),
                escalate=draft.escalate,
                leak=draft.leak,
            )
            if self.case.practice:
                # The draft is closed first, in case the key cannot be read.
                self._answers = {}
                self._answers = self.case.answers()
                if self._answers:
                    self.controller.turn_to(self)
                    return
            else:
                self._flow.tally(self.case)
        if self._lacks_stance:
            self.controller.say(NO_STANCE.format(alias=self.view.alias), UNSURE)
        self._flow.go_on()

    def panels(self, width: int) -> list[Panel]:
        lock, draft = self.case.locked, self.draft
        panel = self.claims_panel("Findings · locked" if lock else "Findings", width)
        for number in range(len(self.view.claims)):
            self.add_claim(panel, number)
            if lock:
                self._add_locked(panel, number)
            else:
                self.add_draft(panel, number)
        for number, further in enumerate(draft.further, len(self.view.claims)):
            text = self.being_typed(number, "text") or ((safe(further.text), PLAIN),)
            panels.add_claim(panel, number, text, kind="not blind")
            self.add_draft(panel, number)
        self._sheet.add_to(panel)
        if self._lacks_stance:
            panel.owner = None
            panel.add(("With no stance, the rate leaves this run out.", UNSURE), indent=2)
        locked = lock or draft
        panels.add_flags(panel, draft.escalate or locked.escalate, draft.leak or locked.leak)
        sealed = "Sealed until you lock" + ("" if self.case.reveals_at_once else " every case")
        return [panel, self.report_panel(width, sealed=sealed)]

    def _add_locked(self, panel: Panel, number: int) -> None:
        assert self.case.locked
        found, later = self.case.locked.findings[number], self.drafts()[number]
        panels.add_finding(panel, found.finding, found.cites, confidence=found.confidence)
        if entry := (self._answers or {}).get(found.claim):
            same = entry.finding == found.finding
            verdict = ("The key agrees", GOOD) if same else (f"The key says {entry.finding}", BAD)
            panel.add(verdict, indent=panels.INDENT)
            panel.add_sign(("key agrees" if same else "key differs", verdict[1]))
            panels.add_note(panel, entry.grounds, "grounds")
            return
        panels.add_note(panel, found.note)
        panels.add_outcome(panel, self._stance(found.claim), found.finding, hint=self.is_open)
        if later.finding:
            panels.add_finding(panel, later.finding, lead="now ")
        panels.add_note(panel, self.being_typed(number, "note") or later.note, "later")
