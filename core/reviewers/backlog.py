"""What is left to ask in one session, given the calls that it holds."""

from collections import defaultdict
from collections.abc import Iterator

from blindpane.core.events import Call, CallStage
from blindpane.core.protocol import OpenCase, Review
from blindpane.core.reviewers.options import RunOptions

# A stage and a repeat.
Step = tuple[CallStage, int]


class Backlog:
    def __init__(self, review: Review, options: RunOptions) -> None:
        self.review = review
        self._options = options
        # The attempts by case, then by view and step.
        self._calls: dict[str, dict[tuple[str, Step], list[Call]]] = defaultdict(dict)
        for call in review.history.calls:
            self._file(call)
        # Invalid results that stand, because asking again takes a flag.
        self.standing: set[tuple[str, Step]] = set()
        self._tried: set[tuple[str, Step]] = set()

    def _file(self, call: Call) -> None:
        self._calls[call.case].setdefault((call.view, (call.stage, call.repeat)), []).append(call)

    def record(self, call: Call) -> None:
        self._file(self.review.record(call))
        self._tried.add((call.case, (call.stage, call.repeat)))

    def calls(self, case: OpenCase, step: Step) -> list[Call]:
        """The attempts at a step, on the case as it is now."""
        return list(self._calls.get(case.case_id, {}).get((case.view.digest, step), ()))

    def is_untouched(self, case_id: str) -> bool:
        """Such a case has work due, and need not be read to know it."""
        return case_id not in self._calls and case_id not in self.review.history.locks

    def due(self, case: OpenCase) -> Iterator[Step]:
        """Each step is decided only after the one before it has been taken."""
        if not case.locked and self._may_take(case, ("findings", 1)):
            yield "findings", 1
        for repeat in range(2, self._options.repeats + 1):
            step: Step = "findings", repeat
            answered = any(call.outcome == "ok" for call in self.calls(case, step))
            if not answered and self._may_take(case, step):
                yield step
        wanted = self._options.compare and case.may_reveal and not case.compared
        if wanted and self._may_take(case, ("compare", 1)):
            yield "compare", 1

    def _may_take(self, case: OpenCase, step: Step) -> bool:
        if (case.case_id, step) in self._tried:
            return False
        outcomes = {call.outcome for call in self.calls(case, step)}
        if "ok" in outcomes or "invalid_result" not in outcomes or self._options.ask_again:
            return True
        self.standing.add((case.case_id, step))
        return False
