"""A sitting of adjudication: the evidence, the sides without names, a ruling, then the report."""

from collections.abc import Sequence
from functools import partial
from typing import get_args

from blindpane.core.adjudication import Adjudication, Dispute, Side
from blindpane.core.base.errors import BlindpaneError, Refused, WriteError
from blindpane.core.base.text import count
from blindpane.core.results.dispute_causes import ANSWERS_DIFFER
from blindpane.core.results.judged_statements import JudgedStatement
from blindpane.core.storage.events import ClaimRuling, Reason, StatementFinding, Verdict
from blindpane.core.storage.image_store import StudyImages
from blindpane.core.study.case import FINDINGS, Finding
from blindpane.tui.evidence.blocks import Block
from blindpane.tui.screens import panels
from blindpane.tui.screens.answer_sheets import DisputeSheet
from blindpane.tui.screens.draft_page import DraftPage
from blindpane.tui.screens.question_page import ask, question_key
from blindpane.tui.screens.statement_list import Given, GivenByText
from blindpane.tui.screens.text_page import TextPage
from blindpane.tui.toolkit.controller import Controller
from blindpane.tui.toolkit.editor import Editor
from blindpane.tui.toolkit.frame import Panel
from blindpane.tui.toolkit.page import Binding
from blindpane.tui.toolkit.rows import BAD, CURSOR, KEY, PLAIN, QUIET, STRONG, Row

REASONS: dict[str, Reason] = dict(zip("mwasx", get_args(Reason), strict=True))
VERDICTS: dict[str, Verdict] = dict(zip("phe", get_args(Verdict), strict=True))
LATE_NOTE = "The ruling is locked. For a note on a statement, choose it first with S."


def _words(code: str) -> str:
    return code.replace("_", " ")


class AdjudicationController(Controller):
    """Brings up one dispute after another."""

    def __init__(self, adjudication: Adjudication) -> None:
        super().__init__()
        self.adjudication = adjudication
        self.guidelines = adjudication.study.settings.guidelines
        self.images = StudyImages(adjudication.study)
        self.holds = [adjudication.writer.hold]
        self.start_over()

    def start_over(self) -> None:
        self._cases = self.adjudication.cases()
        self.go_on()

    def go_on(self) -> None:
        dispute = next(self._cases, None)
        self.tell(self.adjudication.notices)
        self.turn_to(DisputePage(self, dispute) if dispute else EndPage(self))


class EndPage(TextPage):
    """Shown when no dispute is left."""

    controller: AdjudicationController

    def __init__(self, controller: AdjudicationController) -> None:
        ruled, queue = controller.adjudication.ruled, controller.adjudication.queue
        self._left = len(queue) - len(ruled)
        lines = [Block("Ruled on", f"{len(ruled):,} of {count(len(queue), 'case')}")]
        lines.append(Block("Next", "`blindpane report` gives the figures; `gate` says what stands"))
        super().__init__(controller, "The end of the queue", lines)

    def own_keys(self) -> list[Binding]:
        again = self.controller.start_over
        return [
            Binding(
                ("enter",), again, "try the cases left", hint="try the rest", active=self._left > 0
            )
        ]


class DisputePage(DraftPage):
    """One dispute: the adjudicator's own findings if needed, then the sides and a ruling."""

    controller: AdjudicationController

    def __init__(self, controller: AdjudicationController, dispute: Dispute) -> None:
        super().__init__(controller, dispute)
        self.dispute = dispute
        self._sheet = DisputeSheet(dispute)
        self._sides: list[Side] = []
        # These two stay empty until the reveal.
        self._judged: list[JudgedStatement] = []
        self._ruled_now: dict[str, StatementFinding] = {}
        # Notes on statements, by their text, until a ruling holds them.
        self._notes = {draft.text: draft.note for draft in self.draft.statements}
        if not dispute.needs_own_findings:
            self._show_sides(to_dispute=not self.draft.view)

    def _show_sides(self, to_dispute: bool) -> None:
        self._sides = self.dispute.sides()
        self.gutter = min(len(self._sides), 8) + 3
        if to_dispute and self.dispute.required:
            self.claim = [claim.id for claim in self.view.claims].index(self.dispute.required[0])

    @property
    def is_open(self) -> bool:
        return not (self.dispute.ruled or self.report)

    def title(self) -> tuple[Row, Row]:
        queue, dispute = self.controller.adjudication, self.dispute
        place = f"Dispute {queue.queue.index(dispute.case_id) + 1:,} of {len(queue.queue):,}"
        state = "RULED" if dispute.ruled else "NOT BLIND" if dispute.seen_before else "BLIND"
        if self.report and not dispute.ruled:
            state = "NOT BLIND"
        who = queue.header.reviewer
        if dispute.also_reviewed:
            who += " (also a reviewer)"
        return self.headline(place, who, state)

    def marks(self, record_id: str) -> Row:
        """The sides that cite a record for the current claim, and a star for the ruling."""
        if self.dispute.needs_own_findings or self.statement:
            return super().marks(record_id)
        claim = self.view.claims[self.claim].id
        sides = "".join(s.label for s in self._sides if record_id in s.findings[claim].cites)
        own = "*" if record_id in self.current.cites else ""
        return (sides[: self.gutter - 3], KEY), (own, CURSOR), (" ", PLAIN)

    def own_keys(self) -> list[Binding]:
        first, ruled = self.dispute.needs_own_findings, not self.is_open
        ruling = not first and not ruled
        on_claims = first or self.dispute.causes != [ANSWERS_DIFFER]
        reasons = (
            Binding(
                (key,), partial(self._give_reason, why), f"reason: {_words(why)}", active=ruling
            )
            for key, why in REASONS.items()
        )
        # At 80 columns, the longer form would push the lock off the key bar.
        is_roomy = self.controller.width >= 88
        keys, hint = (" ".join(REASONS), "reason") if is_roomy else ("".join(REASONS), "why")
        verdicts = (
            Binding(
                (key,),
                partial(self._decide, v),
                f"as owner: {v}",
                hint=v,
                active=ruled,
                rank=2,
                final=True,
            )
            for key, v in VERDICTS.items()
        )
        judging = self.statement is not None
        return [
            *self.draft_keys(not ruled, citing=on_claims),
            *question_key(self, self._sheet, rank=1 if on_claims else 0),
            *(
                Binding((f[0],), partial(self._rule_statement, f), active=judging, final=True)
                for f in FINDINGS
            ),
            Binding.caption("v c u", "rule on a statement", hint="rule", active=judging, rank=0),
            Binding(("n",), self._type_note, hint="note", active=judging),
            Binding(("n",), partial(self.controller.say, LATE_NOTE, BAD), active=ruled),
            *reasons,
            Binding.caption(keys, "", hint=hint, active=ruling and on_claims, rank=0),
            Binding(
                ("L",),
                self._lock,
                "lock, and reveal; then:",
                hint="lock",
                active=not ruled,
                rank=0,
                final=True,
            ),
            Binding(
                ("enter",),
                self.controller.go_on,
                "go on",
                hint="next",
                active=ruled or self._is_settled,
                rank=0,
                final=True,
            ),
            *verdicts,
            Binding(
                ("D",), self.controller.go_on, "leave it for later", active=not ruled, final=True
            ),
            *super().own_keys(),
            *self.confidence_keys(first),
        ]

    @property
    def _is_settled(self) -> bool:
        """Rulings on answers alone can settle a case with its report still sealed."""
        return self.dispute.case_id in self.controller.adjudication.ruled

    def same_for_all(self) -> None:
        """A ruling is not spread to claims on which the reviewers agree."""
        if self.dispute.needs_own_findings or not self.dispute.required:
            return super().same_for_all()
        self.copy_finding([self.draft.of(claim) for claim in self.dispute.required])
        return self.controller.say("Every disputed claim now has this ruling. ctrl+z undoes it.")

    def _give_reason(self, reason: Reason) -> None:
        self.current.reason = reason

    def _decide(self, verdict: Verdict) -> None:
        if self.controller.burst.stands_alone(may_follow="L"):
            self.dispute.decide(verdict)

    def _lock(self) -> None:
        try:
            if self.dispute.needs_own_findings:
                self.dispute.lock_own(self.draft.findings(self.view), self.seconds())
            elif self.dispute.needs_no_ruling and not self._rulings():
                return self._reveal()
            else:
                self.dispute.rule(self._rulings(), self.seconds())
        except (Refused, WriteError) as error:
            self.controller.say(f"Not locked: {error}.", BAD)
            return None
        if not self.dispute.ruled:
            return self._show_sides(to_dispute=True)
        try:
            self._reveal()
        except BlindpaneError as error:
            self.controller.fail(error, "The rulings are locked, but the report stays sealed.")
        return None

    def _reveal(self) -> None:
        self._judged = self.dispute.judged()
        self.show_report(self.dispute.reveal(), self.dispute.statements())
        assert self.listed
        for judged in self._judged:
            self.listed.add_further(judged.text)
        if waiting := sum(judged.awaits_ruling for judged in self._judged):
            self.turn_statement(1)
            self.controller.say(f"{count(waiting, 'statement')} found false: rule with v, c or u.")
        elif any(not self._sheet.value(question) for question in self._sheet.questions()):
            ask(self, self._sheet)

    def comes_first(self, text: str) -> bool:
        return any(judged.text == text and judged.awaits_ruling for judged in self._judged)

    def given(self) -> GivenByText:
        """Without names, as the sides are."""
        given = {
            judged.text: [
                Given(lead, found.finding, found.cites, found.note)
                for lead, opinions in (
                    ("reviewer ", judged.findings),
                    ("was ruled ", judged.rulings),
                )
                for found in sorted((opinion.found for opinion in opinions), key=repr)
            ]
            for judged in self._judged
        }
        for text, ruled in self._ruled_now.items():
            note = "" if text in self._notes else ruled.note
            given.setdefault(text, []).append(Given("ruling: ", ruled.finding, ruled.cites, note))
        chosen = self.statement.text if self.statement else None
        typed = self.editor.row() if self.editor and self.editor is not self._query else ()
        for text, note in self._notes.items():
            given.setdefault(text, []).append(
                Given("", None, (), (text == chosen and typed) or note)
            )
        return given

    def _note_on(self, text: str) -> str:
        return self._notes.get(text, self._ruled_now[text].note if text in self._ruled_now else "")

    def _type_note(self) -> None:
        assert self.statement
        text = self.statement.text

        def change(note: str) -> None:
            self._notes[text] = note
            self.dispute.keep_notes(self._notes)

        def end(_entered: bool) -> None:
            self.editor = None
            ruled = self._ruled_now.get(text)
            if ruled and ruled.note != self._notes[text]:
                self._save_ruling(ruled.model_copy(update={"note": self._notes[text]}))
            elif ruled or not self._notes[text]:
                self._drop_note(text)
            else:
                self.controller.say("The note goes with your ruling: v, c or u.")

        self._notes[text] = self._note_on(text)
        self.editor = Editor(self._notes[text], change, end)

    def _drop_note(self, text: str) -> None:
        if self._notes.pop(text, None) is not None:
            self.dispute.keep_notes(self._notes)

    def _rule_statement(self, finding: Finding) -> None:
        assert self.statement
        text, record = self.statement.text, self.reader.block.record
        cited = {cite for found in self.given().get(text, ()) for cite in found.cites}
        cites = [record.id] if record and record.id in cited else self.grounds_in_sight()
        note = self._note_on(text)
        self._save_ruling(StatementFinding(text=text, finding=finding, cites=cites, note=note))

    def _save_ruling(self, ruling: StatementFinding) -> None:
        self.dispute.rule_statements([ruling])
        self._ruled_now[ruling.text] = ruling
        self._drop_note(ruling.text)
        self.controller.say(f"Ruled and saved: the statement is {ruling.finding}.")

    def _rulings(self) -> Sequence[ClaimRuling]:
        """Something begun on a claim is never dropped for want of its other half."""
        for number, draft in enumerate(self.drafts(), 1):
            if draft.finding and not draft.reason:
                raise Refused(f"claim {number} needs a reason: one of {' '.join(REASONS)}")
            if draft.note and not draft.finding:
                raise Refused(f"claim {number} has a note, but needs a finding")
        return self.draft.rulings(self.view)

    def panels(self, width: int) -> list[Panel]:
        dispute = self.dispute
        first = dispute.needs_own_findings
        title = "Your own findings first" if first else self._causes()
        panel = self.claims_panel(title, width)
        # Where only answers differ, they come first, and the claims may fall out of sight.
        answers_first = dispute.causes == [ANSWERS_DIFFER] and not first
        if answers_first:
            self._add_questions(panel)
            panel.focus = panel.focus or None
        for number in range(self.claims):
            self.add_claim(panel, number)
            if first:
                self.add_draft(panel, number)
            else:
                self._add_sides(panel, number)
                self._add_ruling(panel, number)
        panel.owner = None
        if not (answers_first or first):
            self._add_questions(panel)
        if dispute.withheld and not first:
            panel.add((f"{dispute.withheld} not blind, so not shown", QUIET), indent=2)
        if dispute.decision:
            panel.add((f"Owner's decision: {dispute.decision.verdict}", STRONG), indent=2)
        is_optional = dispute.needs_no_ruling and not first
        words = "No claim needs a ruling; L reveals it" if is_optional else "Sealed until you rule"
        sealed = self.report_panel(width, sealed=words)
        return [panel, *self._reason_panel(width), sealed]

    def _add_questions(self, panel: Panel) -> None:
        self._sheet.add_to(panel)
        if sealed := self.dispute.sealed_questions:
            waiting = f"{count(sealed, 'question')} to rule on after the reveal"
            panel.add((waiting, QUIET), indent=2, hang=2)

    def _causes(self) -> str:
        causes = self.dispute.causes
        # A direct conflict is a disagreement, so saying both tells no more.
        said = (c for c in causes if c != "disagreement" or "direct conflict" not in causes)
        return ", ".join(said).capitalize()

    def _add_sides(self, panel: Panel, number: int) -> None:
        claim = self.view.claims[number].id
        for side in self._sides:
            found = side.findings[claim]
            lead = f"{side.label} (model) " if side.is_model else f"{side.label} "
            panels.add_finding(
                panel, found.finding, found.cites, confidence=found.confidence, lead=lead
            )
            if number == self.claim or self.controller.height > 30:
                panels.add_note(panel, found.note)
        for own in self.dispute.own.findings if self.dispute.own else ():
            if own.claim == claim:
                panels.add_finding(panel, own.finding, own.cites, lead="you ")
        for earlier in self.dispute.earlier(claim):
            panels.add_finding(panel, earlier.finding, earlier.cites, lead="was ruled ")
            panels.add_note(panel, earlier.note)

    def _add_ruling(self, panel: Panel, number: int) -> None:
        claim, draft = self.view.claims[number].id, self.drafts()[number]
        begun = draft.finding or draft.cites or draft.note or self.being_typed(number, "note")
        if begun or draft.reason or claim in self.dispute.required:
            self.add_draft(panel, number, lead="ruling: ")
        if draft.reason:
            panels.add_note(panel, _words(draft.reason), "reason")
        if self.report and (stance := self.dispute.stance(claim)):
            agreed = {side.findings[claim].finding for side in self._sides}
            if finding := draft.finding or (agreed.pop() if len(agreed) == 1 else None):
                panels.add_outcome(panel, stance, finding, hint=False)

    def _reason_panel(self, width: int) -> list[Panel]:
        """Offered only while it is needed, as room is short."""
        draft = self.drafts()[self.claim]
        if self.dispute.needs_own_findings or draft.reason or not draft.finding:
            return []
        panel = Panel("Why did they differ?", width)
        words = {key: "\xa0" + _words(why).replace(" ", "\xa0") for key, why in REASONS.items()}
        panel.add(*(span for k in words for span in ((k, KEY), (f"{words[k]}  ", PLAIN))))
        return [panel]
