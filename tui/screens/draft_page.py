"""A case on which the person is writing. The draft is saved after every key."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Protocol

from blindpane.core.base.errors import BlindpaneError, Refused
from blindpane.core.storage.drafts import ClaimDraft, Draft
from blindpane.core.study.case import FINDINGS, Finding
from blindpane.core.study.views import View
from blindpane.tui.screens import panels
from blindpane.tui.screens.case_page import CasePage
from blindpane.tui.screens.undo import UndoHistory
from blindpane.tui.toolkit.controller import Controller
from blindpane.tui.toolkit.editor import Editor
from blindpane.tui.toolkit.frame import Panel
from blindpane.tui.toolkit.page import Binding
from blindpane.tui.toolkit.rows import BAD, Row

# A longer pause between keys is a break, and only this much of it counts as time on the case.
MOST_PAUSE_SECONDS = 300
CONFIDENCES = (None, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class Drafted(Protocol):
    """A case under review or adjudication."""

    view: View
    draft: Draft

    def save(self) -> None: ...


class DraftPage(CasePage):
    """A case with a draft: findings, citations and notes that can still be changed."""

    has_draft = True

    def __init__(self, controller: Controller, case: Drafted) -> None:
        super().__init__(controller, case.view)
        self._case = case
        self._clock = time.monotonic()
        self._typing: Editor | None = None
        self._warned = False
        self.claim = min(self.draft.claim, self.claims - 1)
        self.reader.cursor = self._block_of(self.draft.record)
        if self.draft.typing and not self.draft.statement:
            self.type_in(self.draft.typing)
        self._saved = self._state()
        self._history = UndoHistory(self.draft)

    @property
    def draft(self) -> Draft:
        return self._case.draft

    @property
    def is_open(self) -> bool:
        """Whether there is still a draft to keep."""
        return True

    @property
    def claims(self) -> int:
        return len(self.view.claims) + len(self.draft.further)

    def drafts(self) -> list[ClaimDraft]:
        return [self.draft.of(claim.id) for claim in self.view.claims] + self.draft.further

    @property
    def current(self) -> ClaimDraft:
        if self.statement:
            return self.draft.of_statement(self.statement.text)
        return self.drafts()[self.claim]

    def cites(self) -> Sequence[Sequence[str]]:
        return [draft.cites for draft in self.drafts()]

    def _state(self) -> str:
        self.drafts()
        self.draft.claim = self.claim
        if self.listed:
            self.draft.statement = self.statement.text if self.statement else ""
        if record := self.reader.block.record:
            self.draft.record = record.id
        return self.draft.model_dump_json(exclude={"seconds", "view"})

    def seconds(self) -> float:
        """The time spent on this stage of the case, over all sittings."""
        now = time.monotonic()
        self.draft.seconds += min(now - self._clock, MOST_PAUSE_SECONDS)
        self._clock = now
        return self.draft.seconds

    def save(self) -> None:
        self.seconds()
        if not self.is_open:
            return
        state = self._state()
        if self._history.draft is not self.draft:
            # A lock begins a new draft, and undo does not reach behind it.
            self._history = UndoHistory(self.draft)
        self._history.record(
            self.controller.burst, bool(self._typing and self._typing.continues_word)
        )
        if state != self._saved:
            self._case.save()
            self._saved, self._warned = state, False

    def undo(self, redo: bool) -> None:
        history, verb = self._history, "redo" if redo else "undo"
        source, target = (history.undone, history.past) if redo else (history.past, history.undone)
        if not source or not self.is_open:
            raise Refused(f"nothing to {verb}")
        if not source[-1].pasted and not self._is_in_sight(source[-1].draft):
            raise Refused(f"nothing to {verb} here")
        step = history.move(source, target)
        # A paste may have opened anything, so all goes back to how it was.
        del self.controller.pages[1:]
        self.close_search()
        field = step.draft.typing if step.pasted else self.draft.typing
        self.editor = self._typing = None
        self.draft.typing = ""
        self.claim = min(step.draft.claim, self.claims - 1)
        if self.listed:
            self.listed.choose_text(step.draft.statement)
        self._go_to_record(step.draft.record)
        if field:
            self.type_in(field)
        self.controller.say("Redone." if redo else "Undone. ctrl+r redoes it.")

    def _is_in_sight(self, earlier: Draft) -> bool:
        """While a field is open, undo keeps to it: the next letters must not run as commands."""
        if self._typing:
            place = self.claim, self.draft.statement, self.draft.typing
            return (earlier.claim, earlier.statement, earlier.typing) == place
        return self.controller.page is self and not self.editor

    def _go_to_record(self, record_id: str) -> None:
        number = self._block_of(record_id)
        if number != self.reader.cursor:
            self.reader.go_to(number)

    def _block_of(self, record_id: str) -> int:
        """The place of a record among the reader's blocks, or the cursor's if it has none."""
        for number, block in enumerate(self.reader.blocks if record_id else ()):
            if block.record and block.record.id == record_id:
                return number
        return self.reader.cursor

    def may_quit(self) -> bool:
        try:
            self.save()
            if self.is_open and self.draft.view:
                # The time spent reading since the last change.
                self._case.save()
        except BlindpaneError as error:
            self.controller.fail(error, "The draft is not saved.")
            self.controller.say("Quit again to leave without it.", BAD)
            self._warned = not self._warned
            return self.controller.finished or not self._warned
        return True

    def draft_keys(self, active: bool = True, citing: bool = True) -> list[Binding]:
        # Once a claim has a finding, the words for the three keys make room for what comes next.
        is_found = citing and bool(self.drafts()[self.claim].finding)
        letters = " ".join(finding[0] for finding in self.answers)
        return [
            Binding.caption(letters, "", hint="change", rank=0, active=active and is_found),
            *(
                Binding(
                    (finding[0],),
                    partial(self.set_finding, finding),
                    finding if finding in self.answers else "",
                    hint=finding if finding in self.answers and citing and not is_found else "",
                    active=active,
                    rank=0,
                )
                for finding in FINDINGS
            ),
            Binding(
                ("backspace",), partial(self.set_finding, None), "clear the finding", active=active
            ),
            Binding(
                (" ",),
                self.cite,
                "cite or uncite the record",
                hint="cite" if citing else "",
                active=active,
                rank=0,
            ),
            Binding(
                ("n",),
                partial(self.type_in, "note"),
                "write a note",
                hint="note",
                active=active,
                rank=2,
            ),
            Binding(
                ("*",),
                self.same_for_all,
                "the same for every claim",
                hint="" if self.statement else "for all",
                active=active and self.claims > 1,
                rank=2 if citing else 1,
            ),
            # The controller handles these two, as they work in a field and over other pages too.
            Binding.caption("ctrl+z", "undo; ctrl+r redoes"),
        ]

    def confidence_keys(self, active: bool) -> list[Binding]:
        help_ = "confidence (optional)"
        return [
            Binding(("+", "="), partial(self._be_surer, 1), help_, active=active, shown_as="+ -"),
            Binding(("-",), partial(self._be_surer, -1), active=active),
        ]

    def set_finding(self, finding: Finding | None) -> None:
        if finding and finding not in self.view.answers:
            raise Refused("here the answer must be verified or contradicted")
        self.current.finding = finding

    def same_for_all(self) -> None:
        self.copy_finding(self.drafts())
        self.controller.say("Every claim now has this finding and its citations. ctrl+z undoes it.")

    def copy_finding(self, targets: Sequence[ClaimDraft]) -> None:
        """Give them the current claim's finding and its grounds. A note of their own stays."""
        source = self.current
        if not source.finding:
            raise Refused("give this claim a finding first; * then copies it to the others")
        for target in targets:
            target.finding, target.cites = source.finding, list(source.cites)
            target.confidence, target.reason = source.confidence, source.reason
            target.note = target.note or source.note

    def cite(self) -> None:
        if not (record := self.reader.block.record):
            raise Refused("only a record can be cited; move to one with j")
        cites = self.current.cites
        if record.id in cites:
            cites.remove(record.id)
        else:
            cites.append(record.id)

    def _be_surer(self, step: int) -> None:
        now = self.current.confidence
        place = (CONFIDENCES.index(now) if now in CONFIDENCES else 0) + step
        self.current.confidence = CONFIDENCES[max(0, min(place, len(CONFIDENCES) - 1))]

    def type_in(self, field: str) -> None:
        """Begin typing the current claim's `note`, or a further claim's `text`."""
        target = self.current
        self.draft.typing = field = "text" if field == "text" else "note"
        change = partial(setattr, target, field)
        self.editor = self._typing = Editor(getattr(target, field), change, self._stop_typing)

    def _stop_typing(self, _entered: bool) -> None:
        self.editor = self._typing = None
        self.draft.typing = ""
        if self.claim >= len(self.view.claims) and self.drafts()[self.claim] == ClaimDraft():
            del self.draft.further[self.claim - len(self.view.claims)]
            self.claim = 0

    def being_typed(self, number: int | None, field: str) -> Row:
        """`number` is a claim's, or None for the chosen statement."""
        typing = (None if self.statement else self.claim, self.draft.typing) == (number, field)
        return self._typing.row() if self._typing and typing else ()

    def add_draft(self, panel: Panel, number: int, lead: str = "") -> None:
        draft = self.drafts()[number]
        panels.add_finding(
            panel, draft.finding, draft.cites, confidence=draft.confidence, lead=lead
        )
        panels.add_note(panel, self.being_typed(number, "note") or draft.note)
