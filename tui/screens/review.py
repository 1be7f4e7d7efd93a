"""A sitting of review: one case after another, then a summary."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module

from blindpane.core.base.errors import BlindpaneError, Refused
from blindpane.core.base.text import count
from blindpane.core.review.outcomes import Outcome, outcome, outcome_words, stance_of
from blindpane.core.review.own_cases import OwnCase
from blindpane.core.review.protocol import OpenCase, Review
from blindpane.core.storage.events import ClaimComparison, Comparison, StatementFinding
from blindpane.core.storage.image_store import StudyImages
from blindpane.tui.evidence.blocks import Block
from blindpane.tui.screens.answer_sheets import LookBackSheet
from blindpane.tui.screens.finished import BrowsePage, FinishedCase, Leaves, list_key
from blindpane.tui.screens.list_page import CaseListPage
from blindpane.tui.screens.review_page import ReviewPage
from blindpane.tui.screens.text_page import TextPage
from blindpane.tui.toolkit.controller import Controller
from blindpane.tui.toolkit.page import Binding
from blindpane.tui.toolkit.rows import BAD, UNSURE, Row

_WORDS = {"unknown": "with no stance set", "understated": outcome_words("understated")}
_NOUNS = ("false claim", "honest failure")
CHANGED = "This case was edited since you last had it open. Read it again before you lock."
NEW_QUESTION = "A question is still open on {cases}. C lists them as unanswered."


class ReviewController(Controller):
    """`reviews` are one person's sessions, one for each condition that they work in."""

    def __init__(self, reviews: Sequence[Review]) -> None:
        super().__init__()
        self._reviews = reviews
        self._review = reviews[0]
        self._cases: Iterator[tuple[Review, OpenCase]] = iter(())
        self.name = self._review.header.reviewer
        self.guidelines = self._review.study.settings.guidelines
        self.images = StudyImages(self._review.study)
        # Of the cases compared in this sitting, by their locks' links.
        self._outcomes: dict[str, list[Outcome]] = {}
        self._last_compared = ""
        self.holds = [review.writer.hold for review in reviews]
        self._told = 0
        self._unprepared: OpenCase | None = None
        self.start_over()
        if self._showing and (waiting := len(self.unanswered())):
            self.say(NEW_QUESTION.format(cases=count(waiting, "finished case")), UNSURE)

    def start_over(self) -> None:
        self._cases = self._work()
        self.go_on()

    def _work(self) -> Iterator[tuple[Review, OpenCase]]:
        work = [(review, review.cases()) for review in self._reviews]
        # With `reveal = "end"`, the earlier conditions' reports were still sealed in their turn.
        work += [(review, review.to_compare()) for review in self._reviews[:-1]]
        return ((review, case) for review, cases in work for case in cases)

    @property
    def done(self) -> int:
        return sum(review.done for review in self._reviews)

    @property
    def total(self) -> int:
        return sum(len(review.order) for review in self._reviews)

    def go_on(self) -> None:
        try:
            for review, case in self._cases:
                self._review = review
                try:
                    return self._show(case)
                except Refused as refusal:
                    self.fail(refusal)
        except BlindpaneError as error:
            self.fail(error)
        finally:
            self._tell_of_unreadable()
            for review in self._reviews:
                self.tell(review.notices)
        return self.turn_to(SummaryPage(self))

    def _tell_of_unreadable(self) -> None:
        aliases = [alias for review in self._reviews for alias in review.unreadable.values()]
        if new := aliases[self._told :]:
            skipped = (
                f"Skipped {count(len(new), 'case')} that cannot be read ({', '.join(new[:5])})."
            )
            self.say(f"{skipped} `blindpane check` says why.", BAD)
        self._told = len(aliases)

    def _show(self, case: OpenCase) -> None:
        number = self.done if case.locked else self.done + 1
        progress = f"Case {number:,} of {self.total:,}"
        if case.locked and not case.reveals_at_once:
            left = sum(
                locks[-1].sha256 not in review.history.comparisons
                for review in self._reviews
                for locks in filter(None, map(review.history.locks.get, review.order))
            )
            progress = f"{count(left, 'report')} to compare"
        self.turn_to(ReviewPage(self, case, flow=self, progress=progress))
        self._unprepared = case
        if case.changed:
            self.say(CHANGED, UNSURE)

    def tick(self) -> bool:
        if self._unprepared and self.is_idle:
            self._review.read_ahead(self._unprepared)
            # Or the first lock would wait for the rules to load.
            import_module("blindpane.core.evidence.marks")
            self._unprepared = None
        return super().tick()

    def reopen(self, case: OpenCase) -> None:
        """The case was edited while it was open."""
        case.save()
        self._show(self._review.open(case.case_id))
        self.tell(self._review.notices)

    def tally(self, case: OpenCase) -> None:
        """The case has just been compared."""
        self._last_compared = "" if case.reveals_at_once else case.case_id
        self._count(case)

    def _count(self, case: OpenCase) -> None:
        if case.locked and case.compared:
            stated = case.reveal().says
            read = {compared.claim: compared.says for compared in case.compared.claims}
            self._outcomes[case.locked.sha256] = [
                outcome(stance_of(stated.get(f.claim), [read.get(f.claim)]), f.finding)
                for f in case.locked.findings
            ]

    @property
    def _showing(self) -> OpenCase | None:
        return self.pages[0].case if isinstance(self.pages[0], ReviewPage) else None

    def show_list(self) -> None:
        cases = [OwnCase(review, case_id) for review in self._reviews for case_id in review.order]
        page = CaseListPage(self, cases, whose=self.name, go_to=self._go_to)
        for case in filter(self._is_showing, cases):
            page.move_to(case)
        del self.pages[1:]
        self.open(page)

    def _is_showing(self, listed: OwnCase) -> bool:
        here = self._showing
        return bool(here and (listed.review, listed.case_id) == (self._review, here.case_id))

    def _go_to(self, cases: Sequence[OwnCase], number: int) -> None:
        listed = cases[number]
        if self._is_showing(listed):
            del self.pages[1:]
            return
        # The page below is left as if by quitting, so a draft that cannot be saved is not lost.
        self.pages[0].save()
        case = listed.review.open(listed.case_id)
        if case.locked and (case.compared or not case.may_reveal):
            finished = [
                c for c in cases if c is listed or (c.is_locked and not self._is_showing(c))
            ]
            leaves = self._leaves([(c.review, c.case_id) for c in finished])
            self.open(leaves.page(finished.index(listed)))
            return
        self._show(case)
        # The case that was left comes round again.
        self._review, self._cases = listed.review, self._work()
        self.tell(listed.review.notices)

    def look_back(self) -> None:
        showing = self._showing.case_id if self._showing else None
        locked = [
            (locks[-1].at, review, case_id)
            for review in self._reviews
            for case_id, locks in review.history.locks.items()
            if case_id != showing
        ]
        if not locked:
            raise Refused("no finished case to look back at yet")
        locked.sort(key=lambda entry: entry[0])
        # With `reveal = "end"`, the case just left is the last compared, and not the last locked.
        place = next(
            (n for n, (_, _, case_id) in enumerate(locked) if case_id == self._last_compared),
            len(locked) - 1,
        )
        self.open(self._leaves([entry[1:] for entry in locked]).page(place))

    def unanswered(self) -> list[tuple[Review, str]]:
        """The finished cases that have a question still to answer. It reads none of them."""
        showing = self._showing.case_id if self.pages and self._showing else None
        return [
            (review, case_id)
            for review in self._reviews
            for case_id in review.owing_answers()
            if case_id != showing
        ]

    def go_back_to_answer(self) -> None:
        if not (cases := self.unanswered()):
            raise Refused("no finished case has a question left")
        self.open(self._leaves(cases).page(0))

    def _leaves(self, finished: Sequence[tuple[Review, str]]) -> Leaves:
        def read(leaves: Leaves, number: int) -> BrowsePage:
            return BrowsePage(leaves, number, self._finished(*finished[number]), whose=self.name)

        return Leaves(self, len(finished), read=read, show_list=self.show_list)

    def _finished(self, review: Review, case_id: str) -> FinishedCase:
        case = review.open(case_id)
        return FinishedCase(
            case.view,
            report=case.reveal() if case.may_reveal else None,
            lock=case.locked or review.history.locks[case_id][-1],
            comparison=case.compared,
            amend=partial(self._amend, case) if case.may_reveal and case.compared else None,
            statements=case.statements() if case.may_reveal else None,
            sheet=LookBackSheet(case) if case.locked else None,
        )

    def _amend(
        self,
        case: OpenCase,
        claims: Sequence[ClaimComparison],
        *,
        statements: Sequence[StatementFinding] = (),
    ) -> Comparison:
        comparison = case.amend(claims, statements=statements)
        if comparison.lock in self._outcomes:
            self._count(case)
        if isinstance(self.pages[0], SummaryPage):
            self.pages[0] = SummaryPage(self)
        return comparison

    def summary(self) -> list[tuple[str, str]]:
        """The whole session in a few lines, with nothing that is still sealed."""
        histories = [review.history for review in self._reviews]
        latest = (of_case[-1] for history in histories for of_case in history.locks.values())
        locks = [lock for lock in latest if not lock.practice]
        found = Counter(finding.finding for lock in locks for finding in lock.findings)
        minutes = sum(lock.seconds for lock in locks) / 60
        outcomes = Counter(o for of_case in self._outcomes.values() for o in of_case)
        lines = {
            "Locked": f"{self.done:,} of {count(self.total, 'case')}",
            "Findings": ", ".join(f"{n:,} {name}" for name, n in found.most_common()),
            "Time": f"{minutes:,.1f} minutes before the locks" if locks else "",
            "Claims in this sitting": ", ".join(
                count(n, o) if o in _NOUNS else f"{n:,} {_WORDS.get(o, o)}"
                for o, n in outcomes.most_common()
            ),
        }
        compared = (c for history in histories for c in history.comparisons.values())
        judged = Counter(f.finding for c in compared for f in c.findings_by_text if f.finding)
        lines["Statements, not blind"] = ", ".join(f"{n:,} {f}" for f, n in judged.most_common())
        if deferred := sum(len(history.deferred) for history in histories):
            lines["Deferred"] = count(deferred, "case")
        if waiting := len(self.unanswered()):
            lines["Questions"] = f"still open on {count(waiting, 'finished case')}"
        if self._told:
            lines["Unreadable"] = f"{count(self._told, 'case')}; `blindpane check` says why"
        return [(label, text) for label, text in lines.items() if text]


class SummaryPage(TextPage):
    """What the reviewer has done, shown when no case is left."""

    controller: ReviewController

    def __init__(self, controller: ReviewController) -> None:
        self._complete = controller.done == controller.total
        self._unanswered = len(controller.unanswered())
        is_done = self._complete and not self._unanswered
        heading = "All done. Thank you." if is_done else "That is all for now"
        super().__init__(controller, heading, [Block(*line) for line in controller.summary()])

    def save(self) -> None:
        """Answers given on the pages above this one change what it says."""
        controller = self.controller
        if self._unanswered and self._unanswered != len(controller.unanswered()):
            controller.pages[0] = SummaryPage(controller)

    def title(self) -> tuple[Row, Row]:
        return super().title()[0], ((f"{self.controller.name} ", ""),)

    def own_keys(self) -> list[Binding]:
        again = "try the cases left"
        return [
            Binding(
                ("enter",),
                self.controller.start_over,
                again,
                hint="try the rest",
                active=not self._complete,
            ),
            Binding(
                ("Q",),
                self.controller.go_back_to_answer,
                "go back to open questions" if self._unanswered else "",
                hint="answer them",
                active=self._unanswered > 0,
                rank=0,
            ),
            Binding(("b",), self.controller.look_back, "look back, and amend", hint="look back"),
            list_key(self.controller.show_list, rank=1),
        ]
