"""What is left to ask in one session, given the calls that it holds."""

from collections import defaultdict
from collections.abc import Iterator

from blindpane.core.judges.judge import Judge
from blindpane.core.judges.options import RunOptions
from blindpane.core.judges.questions import FOLLOW_UPS, after_lock
from blindpane.core.review.protocol import OpenCase, Review
from blindpane.core.storage.events import Call, CallStage, guidelines_version

# A stage and a repeat.
Errand = tuple[CallStage, int]


class Backlog:
    """Decides which requests each case of one session still needs."""

    def __init__(self, review: Review, judge: Judge, options: RunOptions) -> None:
        self.review = review
        self._judge = judge
        self._guidelines = guidelines_version(review.study.settings.guidelines)
        self._options = options
        # The attempts by case, then by view and step.
        self._calls: dict[str, dict[tuple[str, Errand], list[Call]]] = defaultdict(dict)
        # The latest attempt by case, view and stage.
        self._last: dict[tuple[str, str, CallStage], Call] = {}
        for call in review.history.calls:
            self._file(call)
        # Invalid results that stand, because asking again takes a flag.
        self.standing: set[tuple[str, Errand]] = set()
        # Permanent errors that stand, of this run or an earlier one. One holds for every repeat.
        self.permanent: set[tuple[str, CallStage]] = set()
        self._tried: set[tuple[str, Errand]] = set()

    def _file(self, call: Call) -> None:
        self._calls[call.case].setdefault((call.view, (call.stage, call.repeat)), []).append(call)
        self._last[call.case, call.view, call.stage] = call

    def record(self, call: Call) -> None:
        self._file(self.review.record(call))
        self._tried.add((call.case, (call.stage, call.repeat)))
        if call.permanent:
            self.permanent.add((call.case, call.stage))

    def in_turn(self) -> list[str]:
        """The session's cases. Those that met an HTTP error go last, the longest waiting first.

        So a case that stops one run does not stop the next before the others are asked.
        """
        failed = {call.case: call.at for call in self._last.values() if call.cause == "http_error"}
        return sorted(self.review.order, key=lambda case_id: failed.get(case_id, ""))

    def calls(self, case: OpenCase, step: Errand) -> list[Call]:
        """The attempts at a step, on the case as it is now."""
        return list(self._calls.get(case.case_id, {}).get((case.view.digest, step), ()))

    def is_untouched(self, case_id: str) -> bool:
        """Such a case has work due, and need not be read to know it."""
        return case_id not in self._calls and case_id not in self.review.history.locks

    def due(self, case: OpenCase) -> Iterator[Errand]:
        """Each step is decided only after the one before it has been taken."""
        if not case.locked and self._may_take(case, ("findings", 1)):
            yield "findings", 1
        for repeat in range(2, self._options.repeats + 1):
            step: Errand = "findings", repeat
            answered = any(call.outcome == "ok" for call in self.calls(case, step))
            if not answered and self._may_take(case, step):
                yield step
        yield from self._follow_up(case, "questions")
        wanted = self._options.compare and case.may_reveal and not case.compared
        if wanted and self._may_take(case, ("compare", 1)):
            yield "compare", 1
        if self._options.compare and case.compared:
            yield from self._follow_up(case, "questions_revealed")

    def _follow_up(self, case: OpenCase, stage: CallStage) -> Iterator[Errand]:
        if after_lock(case, stage) and self._may_take(case, (stage, 1)):
            yield stage, 1

    def _may_take(self, case: OpenCase, step: Errand) -> bool:
        if (case.case_id, step) in self._tried or self._would_fail_again(case, step[0]):
            return False
        calls = self.calls(case, step)
        if step[0] in FOLLOW_UPS.values():
            # Each new question brings this step round again, so earlier rounds say nothing of it.
            asked = [question.id for question in after_lock(case, step[0])]
            calls = [call for call in calls if [q.id for q in call.questions] == asked]
        outcomes = {call.outcome for call in calls}
        if "ok" in outcomes or "invalid_result" not in outcomes or self._options.ask_again:
            return True
        self.standing.add((case.case_id, step))
        return False

    def _would_fail_again(self, case: OpenCase, stage: CallStage) -> bool:
        last = self._last.get((case.case_id, case.view.digest, stage))
        if last and last.permanent and not self._options.ask_again:
            same_request = self._judge.made(last) and last.guidelines == self._guidelines
            if same_request:
                self.permanent.add((case.case_id, stage))
        return (case.case_id, stage) in self.permanent
