"""One run of a judge through the review protocol, several cases at a time on one thread."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

from blindpane.core.base.errors import Refused
from blindpane.core.judges.answers import Answer, assess
from blindpane.core.judges.attachments import attach, left_out_notice
from blindpane.core.judges.backlog import Backlog, Errand
from blindpane.core.judges.judge import Judge
from blindpane.core.judges.options import RunOptions
from blindpane.core.judges.pacing import RequestCounts, side_by_side, until_stopped
from blindpane.core.judges.progress import Progress
from blindpane.core.judges.prompts import Prompt, compare_prompt, findings_prompt, with_images
from blindpane.core.judges.questions import (
    after_lock,
    follow_up_prompt,
    for_first_request,
    with_questions,
)
from blindpane.core.judges.replies import ExecutionError, Failure
from blindpane.core.judges.retries import Asker, Request, describe
from blindpane.core.review.protocol import OpenCase, Review
from blindpane.core.storage.image_store import StudyImages

Job = tuple[Backlog, str]


@dataclass(frozen=True, kw_only=True)
class RunResult(RequestCounts):
    """What one run of a judge did. The session holds the answers."""

    locked: int
    compared: int
    # Answers to the study's questions. One that was passed by is not counted.
    answers: int = 0


class Scheduler:
    """Takes a judge through its cases, with several requests under way at once."""

    def __init__(
        self,
        reviews: list[Review],
        judge: Judge,
        asker: Asker,
        options: RunOptions,
        *,
        prompt_version: int,
        on_progress: Callable[[Progress], object],
    ) -> None:
        self._backlogs = [Backlog(review, judge, options) for review in reviews]
        self._prompt_version = prompt_version
        self._settings = reviews[0].study.settings
        self._images = StudyImages(reviews[0].study)
        self._images_left_out: dict[str, None] = {}
        self._judge = judge
        self._asker = asker
        self._options = options
        self._on_progress = on_progress
        self._done = self._total = self._locked = self._compared = self._answers = 0
        self._execution_errors = self._invalid_results = 0
        self._unfinished: set[Job] = set()
        self._skipped: dict[str, None] = {}

    async def run(self, stop: threading.Event) -> RunResult:
        await until_stopped(self._passes(), self._asker, stop)
        return RunResult(
            locked=self._locked,
            compared=self._compared,
            answers=self._answers,
            calls=self._asker.calls,
            execution_errors=self._execution_errors,
            invalid_results=self._invalid_results,
            permanent_errors=sum(len(backlog.permanent) for backlog in self._backlogs),
            earlier_invalid=sum(len(backlog.standing) for backlog in self._backlogs),
            remaining=len(self._unfinished),
            tokens_in=self._asker.tokens_in,
            tokens_out=self._asker.tokens_out,
            replies_without_usage=self._asker.replies_without_usage,
            stopped=self._asker.stopped,
            skipped=tuple(self._skipped),
            notices=(
                *(text for backlog in self._backlogs for text in backlog.review.notices),
                *self._images_left_out,
            ),
        )

    async def _passes(self) -> None:
        await self._pass(self._has_work)
        if self._settings.reveal == "end" and not self._asker.stopped:
            await self._pass(self._awaits_comparison)

    def _has_work(self, backlog: Backlog, case_id: str) -> bool:
        return backlog.is_untouched(case_id) or bool(self._due(backlog, case_id))

    def _awaits_comparison(self, backlog: Backlog, case_id: str) -> bool:
        return self._due(backlog, case_id) == [("compare", 1)]

    def _due(self, backlog: Backlog, case_id: str) -> list[Errand]:
        try:
            return list(backlog.due(backlog.review.open(case_id)))
        except Refused as refusal:
            self._skipped[str(refusal)] = None
            return []

    async def _pass(self, is_due: Callable[[Backlog, str], bool]) -> None:
        shares = [
            [(backlog, case_id) for case_id in backlog.in_turn() if is_due(backlog, case_id)]
            for backlog in self._backlogs
        ]
        self._unfinished.update(*shares)
        # The conditions take turns, so a run that stops early leaves matched sets.
        turns = zip_longest(*(share[: self._options.limit] for share in shares))
        jobs = [job for turn in turns for job in turn if job]
        self._total += len(jobs)
        queue = iter(jobs)
        await side_by_side(lambda: self._work(queue), self._options.jobs)

    async def _work(self, queue: Iterator[Job]) -> None:
        while not self._asker.stopped and (job := next(queue, None)):
            backlog, case_id = job
            try:
                if await self._review(backlog, backlog.review.open(case_id)):
                    self._unfinished.discard(job)
            except Refused as refusal:
                self._skipped[str(refusal)] = None
                self._total -= 1

    async def _review(self, backlog: Backlog, case: OpenCase) -> bool:
        """Take the steps that are due. False if the same run again would have more to ask."""
        finished, failure = True, ""
        for step in backlog.due(case):
            # What the last step did is told here, or at the end if it was the last.
            self._tell(backlog, case, failure)
            result = await self._take(backlog, case, step)
            if result is None:
                return False
            failure = describe(result) if isinstance(result, Failure) else ""
            if isinstance(result, ExecutionError):
                self._execution_errors += 1
                if not result.permanent:
                    finished = False
                    break
            elif failure:
                self._invalid_results += 1
        self._done += 1
        self._tell(backlog, case, failure)
        return finished

    async def _take(
        self, backlog: Backlog, case: OpenCase, step: Errand
    ) -> Answer | Failure | None:
        stage, repeat = step
        reviewer = backlog.review.header.reviewer
        if stage == "findings":
            questions = for_first_request(self._settings.questions)
        else:
            questions = after_lock(case, stage)
        prompt = with_questions(self._prompt(backlog, case, step), questions, self._judge.schema)
        if self._judge.sees_images:
            prompt = with_images(prompt, attached := attach(self._images, case.view))
            if attached.left_out:
                self._images_left_out[left_out_notice(case.view, attached)] = None
        earlier = backlog.calls(case, step)
        # An answer can be on disk without its lock, if the run was killed between the two.
        paid = (call for call in earlier if call.outcome == "ok")
        recorded = next((c for c in paid if stage == "findings" or c.input == prompt.digest), None)
        result: Answer | Failure | None
        if recorded:
            as_asked = replace(prompt, questions=recorded.questions)
            _, result = assess(recorded.provider, recorded.raw, as_asked, reviewer)
        else:
            request = Request(
                case=case.case_id,
                reviewer=reviewer,
                prompt=prompt,
                guidelines=backlog.review.log_guidelines(),
                repeat=repeat,
                earlier=earlier,
                record=backlog.record,
                on_retry=lambda failure: self._tell(backlog, case, failure),
            )
            result = await self._asker.ask(request)
        if not isinstance(result, Answer):
            return result
        call = recorded or backlog.calls(case, step)[-1]
        if stage != "findings":
            case.take_answers(call)
        if stage == "compare":
            case.compare(result.comparisons, escalate=bool(result.escalate))
            self._compared += 1
        elif step == ("findings", 1):
            case.lock(
                result.findings, seconds=call.seconds, escalate=bool(result.escalate), call=call
            )
            self._locked += 1
        # A repeat's answers stay in its call.
        if repeat == 1:
            self._answers += sum(bool(answer.value) for answer in call.answers)
        return result

    def _prompt(self, backlog: Backlog, case: OpenCase, step: Errand) -> Prompt:
        guidelines, mode = backlog.review.study.settings.guidelines, self._judge.schema
        version = self._prompt_version
        if step[0] == "compare" and case.locked:
            locked, report = case.locked.findings, case.reveal()
            return compare_prompt(
                case.view,
                guidelines=guidelines,
                mode=mode,
                locked=locked,
                report=report,
                version=version,
            )
        if step[0] != "findings" and case.locked:
            return follow_up_prompt(
                case.view,
                guidelines,
                mode,
                locked=case.locked.findings,
                report=case.reveal() if step[0] == "questions_revealed" else None,
                version=version,
            )
        return findings_prompt(case.view, guidelines, mode, version=version)

    def _tell(self, backlog: Backlog, case: OpenCase, failure: str) -> None:
        self._on_progress(
            Progress(
                done=self._done,
                total=self._total,
                tokens_in=self._asker.tokens_in,
                tokens_out=self._asker.tokens_out,
                execution_errors=self._execution_errors,
                invalid_results=self._invalid_results,
                condition=backlog.review.condition,
                view=case.view,
                lock=case.locked,
                report=case.reveal() if self._options.compare and case.may_reveal else None,
                comparison=case.compared,
                failure=failure,
            )
        )
