"""The review protocol: draft, lock, reveal, compare. People and models both go through it.

with Review(study, "ana") as review:
    for case in review.cases():
        if not case.locked:
            case.lock(findings_for(case.view))
        if case.may_reveal:
            case.compare(comparisons_for(case.reveal()))
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from blindpane.core.base.errors import BlindpaneError, Refused
from blindpane.core.base.hashing import label_of
from blindpane.core.base.text import listed
from blindpane.core.review.answering import owes_answer
from blindpane.core.review.joining import voting_notice
from blindpane.core.review.open_case import OpenCase as OpenCase
from blindpane.core.review.past_work import PastWork
from blindpane.core.review.sealed_case import CaseGone, Sealed
from blindpane.core.review.workload import Workload
from blindpane.core.storage.drafts import Drafts
from blindpane.core.storage.events import (
    Guidelines,
    ReviewerKind,
    Seen,
    guidelines_version,
)
from blindpane.core.storage.folder import StrPath, Study
from blindpane.core.storage.history import History
from blindpane.core.storage.session_files import open_log, unlisted
from blindpane.core.storage.writer import Closing, E
from blindpane.core.study.assignment import in_order
from blindpane.core.study.views import ReportView


class Review(Closing):
    """One reviewer's session in one condition. Use it from one thread."""

    def __init__(
        self,
        study: StrPath,
        name: str,
        *,
        condition: str | None = None,
        kind: ReviewerKind = "human",
        model: str = "",
        takeover: bool = False,
        only: Collection[str] | None = None,
        limit: int | None = None,
    ) -> None:
        if limit is not None and limit < 1:
            raise BlindpaneError("--limit: give 1 or more")
        self._limit = limit
        self.study = study = Study(study)
        self.condition = study.condition_name(condition)
        name = name if kind == "model" else study.settings.person(name)
        workload = Workload(study)
        workload.require_member(name, kind)
        mine = workload.cases_for(name, kind, self.condition)
        self.writer = open_log(
            study,
            name,
            role="reviewer",
            condition=self.condition,
            kind=kind,
            model=model,
            takeover=takeover,
        )
        try:
            self.header = self.writer.header
            self.drafts = Drafts(self.writer, study.case_ids)
            self._past = PastWork(study, name, self.writer)
        except BaseException:
            self.close()
            raise
        # In this very chain: a copy of the log that holds them may be deleted.
        logged = (event.text for event in self.writer.events if isinstance(event, Guidelines))
        self._guidelines_logged = study.settings.guidelines.strip() in logged
        self.notices = self.writer.notices
        if kind == "human" and not self.history.locks and (strangers := unlisted(study)):
            self.notices.append(
                f"study.toml does not list {listed(strangers, 3)}. "
                "If that is you, quit and see `blindpane status`."
            )
        if kind == "model" and not self.history.locks:
            self.notices += voting_notice(study, name, workload.sampling, self.condition)
        # The aliases of cases that cannot be read. The cause could leak, so `check` gives it.
        self.unreadable: dict[str, str] = {}
        # The person's sessions in every condition. With `reveal = "end"`, reports wait for all.
        self.blocks = [self]
        self._all_locked = False
        self._ahead: Sealed | None = None

        started = (case_id for case_id in study.case_ids if self.drafts.get(case_id))
        wanted = {*mine, *started}.difference(study.practice)
        if workload.sampling.queue is not None:
            # What was locked before the draw may still need its comparison.
            wanted |= (self.history.locks.keys() & study.case_ids).difference(study.practice)
        order = [*study.practice, *in_order(study.settings.seed, name, wanted)]
        chosen = None if only is None else set(only)
        self.order = [case_id for case_id in order if chosen is None or case_id in chosen]
        self._in_order = set(self.order)
        # A stale lock is in here until its case is read.
        self._done = self._in_order.intersection(self.history.locks)

    @property
    def history(self) -> History:
        return self._past.history

    def close(self) -> None:
        self.writer.close()

    def record(self, event: E) -> E:
        """Append an event. It is on disk when this returns."""
        event = self.writer.append(event)
        self.history.add(event)
        self._past.exposure.add(event)
        return event

    def log_guidelines(self) -> str:
        """Log the text of this session's guidelines if it is new, and give its version."""
        text = self.study.settings.guidelines.strip()
        version = guidelines_version(text)
        if text and not self._guidelines_logged:
            self.record(Guidelines(text=text))
            self._guidelines_logged = True
        return version

    @property
    def done(self) -> int:
        """How many of `order` are locked."""
        return len(self._done)

    def cases(self) -> Iterator[OpenCase]:
        """Each case with work left, one at a time, beginning where the reviewer stopped.

        With a `limit`, each call offers no more cases to lock once that many are locked.
        """
        at_once = self.study.settings.reveal == "each"
        yield from self.to_compare(self.order if at_once else self.study.practice)
        before = self._deferred()

        def unlocked() -> Iterator[OpenCase]:
            yield from self.to_lock()
            yield from self._unlocked([c for c in self._deferred() if c not in before])

        taken = 0
        for case in unlocked():
            yield case
            taken += case.case_id in self._done and not case.practice
            if taken == self._limit:
                break
        if not at_once:
            yield from self.to_compare()

    def to_lock(self) -> Iterator[OpenCase]:
        """Cases with no lock, then those with a stale one, which takes reading them all."""
        locked, deferred = self.history.locks, self._deferred()
        fresh = [c for c in self.order if c not in locked and c not in deferred]
        old = [c for c in self.order if c in locked and c not in deferred]
        # A case that was begun comes first, even if a newer one now sorts before it.
        begun = dict.fromkeys(c for c in fresh + old if self.drafts.get(c))
        rest = [c for c in fresh + old if c not in begun]
        yield from self._unlocked([*begun, *rest, *deferred])

    def _deferred(self) -> dict[str, None]:
        waiting = self.history.deferred
        ids = {label_of(case_id): case_id for case_id in self.order} if waiting else {}
        return {ids[label]: None for label in waiting if label in ids}

    def _unlocked(self, case_ids: Sequence[str]) -> Iterator[OpenCase]:
        for case in self._readable(case_ids):
            if not case.locked:
                yield self._shown(case)

    def to_compare(self, case_ids: Iterable[str] | None = None) -> Iterator[OpenCase]:
        """Locked cases whose report can be revealed, and has no comparison yet."""
        candidates = self.order if case_ids is None else case_ids
        for case in self._readable(filter(self.history.awaits_comparison, candidates)):
            if case.may_reveal and not case.compared:
                yield case

    def to_answer(self) -> Iterator[OpenCase]:
        """Locked cases with a question that came later, or a required one that has no answer."""
        return (case for case in self._readable(self.owing_answers()) if case.unanswered)

    def owing_answers(self) -> list[str]:
        """The ids of those cases, as far as the log alone can tell."""
        if not self.study.settings.questions:
            return []
        return [case_id for case_id in self.order if self.owes_answer(case_id)]

    def owes_answer(self, case_id: str) -> bool:
        locks, questions = self.history.locks.get(case_id), self.study.settings.questions
        if not (questions and locks) or case_id in self.study.practice:
            return False
        return owes_answer(questions, locks[-1], self.history)

    def _readable(self, case_ids: Iterable[str]) -> Iterator[OpenCase]:
        for case_id in filter(self._in_order.__contains__, case_ids):
            try:
                case = self._read(case_id)
            except Refused:
                continue
            yield case

    def open(self, case_id: str) -> OpenCase:
        """One of the reviewer's cases, as it is on disk now."""
        if case_id not in self._in_order and case_id not in self.history.locks:
            raise Refused(f"case {self.study.alias(case_id)} is not among this reviewer's")
        return self._shown(self._read(case_id))

    def read_ahead(self, current: OpenCase) -> None:
        """Do in a pause what would hold up a later key: hashing, and reading the next case."""
        _ = current.view.digest
        waiting = (c for c in self.order if c not in self.history.locks and c != current.case_id)
        deferred = self._deferred()
        if following := next((c for c in waiting if c not in deferred), None):
            with suppress(CaseGone):
                self._ahead = Sealed(self.study, following, self.condition)
                _ = self._ahead.is_given_away

    def _read(self, case_id: str) -> OpenCase:
        sealed, self._ahead = self._ahead, None
        try:
            if not (sealed and sealed.case_id == case_id and sealed.is_untouched):
                sealed = Sealed(self.study, case_id, self.condition)
        except CaseGone:
            self.unreadable[case_id] = self.study.alias(case_id)
            raise
        if self._past.recognises(sealed.view):
            self._done |= self._in_order.intersection(self.history.locks)
        case = OpenCase(self, sealed)
        if not case.locked:
            self._done.discard(case_id)
        return case

    def _shown(self, case: OpenCase) -> OpenCase:
        given_away = case._sealed.is_given_away
        if given_away or isinstance(case.view, ReportView):
            self._mark_seen(case.case_id)
        if given_away and not case.locked:
            notice = f"Case {case.view.alias} shows its report, so it does not count as blind."
            if notice not in self.notices:
                self.notices.append(notice)
        return case

    def _mark_seen(self, case_id: str) -> None:
        if self.header.kind == "human" and case_id not in self._past.exposure.here:
            self.record(Seen(case=case_id, what="report"))

    def _is_all_locked(self) -> bool:
        if self._all_locked:
            return True
        excused = self.history.given_up.union(self.unreadable)
        if self.done + len(excused) >= len(self.order):
            due = (case_id for case_id in self.order if case_id not in self.history.given_up)
            self._all_locked = all(case.locked for case in self._readable(due))
        return self._all_locked


def open_reviews(
    study: Study,
    name: str,
    kind: ReviewerKind,
    condition: str | None,
    only: Collection[str] | None,
    takeover: bool,
    limit: int | None = None,
) -> Iterator[Review]:
    """A person's sessions: the one asked for, or one for each condition in their share."""
    shares: dict[str | None, Collection[str] | None] = {condition: only}
    if condition is None and only is None and len(study.conditions) > 1:
        name = study.settings.person(name)
        workload = Workload(study)
        workload.require_member(name, kind)
        # A script at the keyboard stands in for a person, so it gets a person's share.
        mine = [(c, cases) for c, cases in workload.shares(name, "human").items() if cases]
        # Practice comes once, with the first condition.
        shares = {
            condition: [*study.practice, *cases] if place == 0 else [*cases]
            for place, (condition, cases) in enumerate(mine)
        }
    blocks: list[Review] = []
    for chosen, cases in (shares or {None: None}).items():
        review = Review(
            study, name, condition=chosen, kind=kind, takeover=takeover, only=cases, limit=limit
        )
        review.blocks = blocks
        blocks.append(review)
        yield review
