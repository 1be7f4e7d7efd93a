"""Giving each task claims of its own: from a model or a program, or from the task's own list."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from blindpane.core.base.progress import counted
from blindpane.core.base.text import count
from blindpane.core.jobs.claim_targets import ClaimTargets, Task
from blindpane.core.judges.answers import Answer, assess
from blindpane.core.judges.claim_prompts import claims_prompt
from blindpane.core.judges.judge import Judge
from blindpane.core.judges.options import RunOptions
from blindpane.core.judges.pacing import RequestCounts, on_own_thread, side_by_side, until_stopped
from blindpane.core.judges.prompts import Prompt
from blindpane.core.judges.replies import ExecutionError, Failure
from blindpane.core.judges.retries import Asker, Request, describe
from blindpane.core.judges.secrets_warning import warning_of
from blindpane.core.storage.events import FORMAT, Call, Event, Header, now
from blindpane.core.storage.log_format import read_log
from blindpane.core.storage.writer import Writer
from blindpane.core.study.case import Claim
from blindpane.core.study.conditions import DEFAULT
from blindpane.core.study.secrets import secrets_in
from blindpane.core.study.task_lists import MOST_ITEMS, listed_claims

# Not among the sessions: a call there would make its case begun, and its model a reviewer.
LOG = "claims.log"
# What a program's request gives as its `reviewer`.
_NAME = "claims"


def from_lists(targets: ClaimTargets) -> Iterator[tuple[Task, tuple[Claim, ...]]]:
    """The tasks that have a list, each with its claims. The others are passed over."""
    for task in counted("Looking for lists", targets.tasks):
        claims = listed_claims(task.view.task, task.view.acceptance)
        if not claims:
            targets.pass_over("the task has no numbered or ticked list", task.cases)
        elif len(claims) > MOST_ITEMS:
            targets.pass_over(f"the task lists more than {MOST_ITEMS} items", task.cases)
        else:
            yield task, claims


@dataclass(frozen=True)
class _Plan:
    """What is to be done for each waiting task, given the calls on record."""

    answered: list[tuple[Task, tuple[Claim, ...]]]
    to_ask: list[Task]
    invalid: int
    permanent: int


class ClaimWriter:
    """Asks once for each task. An answer on record is never paid for again."""

    def __init__(
        self,
        targets: ClaimTargets,
        judge: Judge,
        options: RunOptions,
        tell: Callable[[str], object],
    ) -> None:
        self._targets, self._judge, self._options, self._tell = targets, judge, options, tell
        self._path = targets.study.root / LOG
        self._done = self._total = self._settled = 0
        self._execution_errors = self._invalid_results = self._permanent = 0
        # This model's calls, by task.
        self._calls: dict[str, list[Call]] = defaultdict(list)

    def prompts(self) -> list[tuple[Task, Prompt]]:
        """The requests that `run` would make. Nothing is sent or written."""
        log = read_log(self._path) if self._path.exists() else None
        tasks = self._plan(log.events if log else []).to_ask[: self._options.limit]
        return [(task, claims_prompt(task.view, self._judge.schema)) for task in tasks]

    def secrets_warning(self) -> str:
        views = (task.view for task, _ in self.prompts())
        found = {view.alias: secrets_in([view.task, view.acceptance]) for view in views}
        return warning_of(found, kept_in=f"the claims and {LOG}")

    def run(self, stop: threading.Event) -> RequestCounts:
        self._judge.check()
        header = Header(
            format=FORMAT,
            reviewer=_NAME,
            kind="model",
            role="study",
            condition=DEFAULT,
            created=now(),
        )
        with Writer(self._path, header, self._options.takeover) as log:
            plan = self._plan(log.events)
            self._targets.write_settled()
            for task, claims in counted("Writing claims", plan.answered):
                self._targets.write(task, claims)
            asker = on_own_thread(self._ask_all(plan.to_ask, log, stop), stop)
        return RequestCounts(
            calls=asker.calls,
            execution_errors=self._execution_errors,
            invalid_results=self._invalid_results,
            permanent_errors=plan.permanent + self._permanent,
            earlier_invalid=plan.invalid,
            remaining=len(plan.to_ask) - self._settled,
            tokens_in=asker.tokens_in,
            tokens_out=asker.tokens_out,
            replies_without_usage=asker.replies_without_usage,
            stopped=asker.stopped,
            skipped=tuple(self._targets.unreadable),
            notices=(*log.notices, *self._targets.notices()),
        )

    def _plan(self, events: Sequence[Event]) -> _Plan:
        self._calls.clear()
        for call in events:
            if isinstance(call, Call) and f"{call.provider}:{call.model}" == self._judge.name:
                self._calls[call.view].append(call)
        answered, to_ask, invalid, permanent = [], [], 0, 0
        for task in self._targets.tasks:
            calls = self._calls[task.view.digest]
            if claims := self._on_record(task, calls):
                answered.append((task, claims))
            elif self._options.ask_again:
                to_ask.append(task)
            elif any(call.outcome == "invalid_result" for call in calls):
                invalid += 1
            elif calls and calls[-1].permanent and self._judge.made(calls[-1]):
                permanent += 1
            else:
                to_ask.append(task)
        # A task that stopped the last run does not stop this one before the others are asked.
        to_ask.sort(key=lambda task: max((c.at for c in self._calls[task.view.digest]), default=""))
        return _Plan(answered, to_ask, invalid=invalid, permanent=permanent)

    def _on_record(self, task: Task, calls: list[Call]) -> tuple[Claim, ...]:
        for call in calls:
            if call.outcome == "ok":
                view = task.view.model_copy(update={"alias": call.alias})
                _, answer = assess(call.provider, call.raw, claims_prompt(view, "off"), _NAME)
                if isinstance(answer, Answer):
                    return answer.claims
        return ()

    async def _ask_all(self, tasks: list[Task], log: Writer, stop: threading.Event) -> Asker:
        chosen = tasks[: self._options.limit]
        self._total, queue = len(chosen), iter(chosen)
        async with self._judge.connect(_NAME) as send:
            earlier = (call for calls in self._calls.values() for call in calls)
            asker = Asker(self._judge, send, self._options, earlier=earlier)

            async def work() -> None:
                while not asker.stopped and (task := next(queue, None)):
                    if result := await asker.ask(self._request(task, log)):
                        self._take(task, result)

            await until_stopped(side_by_side(work, self._options.jobs), asker, stop)
        return asker

    def _request(self, task: Task, log: Writer) -> Request:
        return Request(
            case=task.cases[0],
            reviewer=_NAME,
            prompt=claims_prompt(task.view, self._judge.schema),
            guidelines="",
            repeat=1,
            earlier=self._calls[task.view.digest],
            record=log.append,
            on_retry=lambda failure: self._say(task, failure),
        )

    def _take(self, task: Task, result: Answer | Failure) -> None:
        self._done += 1
        if isinstance(result, Answer):
            self._targets.write(task, result.claims)
            self._settled += 1
            self._say(task, f"{len(result.claims)} claims for {count(len(task.cases), 'run')}")
            return
        if isinstance(result, ExecutionError):
            self._execution_errors += 1
            self._permanent += result.permanent
            self._settled += result.permanent
        else:
            self._invalid_results += 1
            self._settled += 1
        self._say(task, describe(result))

    def _say(self, task: Task, words: str) -> None:
        self._tell(f"[{self._done}/{self._total}] {task.view.alias}: {words}")
