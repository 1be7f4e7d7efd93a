"""Putting one request to a judge: its attempts, the waits between them, and when to stop."""

import asyncio
import random
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from blindpane.core.base.text import encodable
from blindpane.core.judges.answers import Answer, assess
from blindpane.core.judges.judge import Judge
from blindpane.core.judges.options import RunOptions
from blindpane.core.judges.prompts import Prompt
from blindpane.core.judges.providers.endpoints import without_keys
from blindpane.core.judges.replies import ExecutionError, Failure, Reading, Send
from blindpane.core.storage.events import Call

FIRST_WAIT = 0.5
# In seconds. Past this, it is better to stop and say so than to seem to hang.
LONGEST_WAIT = 300
# The run stops once this many more requests than there are jobs fail in a row, with no reply.
PATIENCE = 4
_CHECK_REQUEST = (
    "check --param, --temperature, --max-tokens and --schema, or run again to try the other cases"
)
_DETAIL_LENGTH = 600
_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Request:
    """One prompt to send for a case, which may take several attempts."""

    case: str
    reviewer: str
    prompt: Prompt
    # The version of those in the prompt.
    guidelines: str
    repeat: int
    # The attempts that earlier runs recorded.
    earlier: list[Call]
    record: Callable[[Call], object]
    # Told of a failure that will be tried again.
    on_retry: Callable[[str], object]


class Asker:
    """Shared by all jobs, so that one server's "wait" or "stop" holds for them all."""

    def __init__(
        self, judge: Judge, send: Send, options: RunOptions, *, earlier: Iterable[Call]
    ) -> None:
        self._judge = judge
        self._send = send
        self._options = options
        self._halted = asyncio.Event()
        self._not_before = 0.0
        self._unanswered = 0
        self._spent = 0
        # The stages at which the server has taken a request with these parameters.
        self._accepted = {
            call.stage for call in earlier if call.outcome != "execution_error" and judge.made(call)
        }
        # Why no more requests are sent.
        self.stopped = ""
        self.calls = 0
        self.tokens_in: int | None = None
        self.tokens_out: int | None = None
        self.replies_without_usage = 0

    def halt(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        self._halted.set()

    async def ask(self, request: Request) -> Answer | Failure | None:
        """Every attempt is on disk when this returns. None if the run stopped before the first."""
        result: Answer | Failure | None = None
        start_at = 0.0
        for retry in range(self._options.retries + 1):
            if not await self._may_send(start_at):
                return result
            result = await self._attempt(request, len(request.earlier) + retry + 1)
            if not isinstance(result, ExecutionError):
                self._unanswered = 0
                self._accepted.add(request.prompt.stage)
                return result
            if result.remedy:
                self.halt(f"{result.cause}: {result.detail}; {result.remedy}")
            if not result.passing:
                break
            wait = self._wait_after(result, retry)
            start_at = time.monotonic() + wait
            if retry < self._options.retries and not self.stopped:
                request.on_retry(f"{describe(result)}; trying again in {wait:.1f} s")
        if isinstance(result, ExecutionError) and _may_hit_every_case(result):
            self._unanswered += 1
            if self._unanswered >= self._options.jobs + PATIENCE:
                self.halt(f"{self._unanswered} requests in a row got no answer: {result.detail}")
        return result

    def _wait_after(self, error: ExecutionError, retry: int) -> float:
        if error.retry_after is None:
            return min(FIRST_WAIT * 2.0 ** min(retry, 10), 60) * random.uniform(0.75, 1)
        if error.retry_after > LONGEST_WAIT:
            self.halt(f"the server asks for a wait of {error.retry_after:,.0f} s; come back then")
        self._not_before = max(self._not_before, time.monotonic() + error.retry_after)
        return error.retry_after

    async def _may_send(self, start_at: float) -> bool:
        while not self.stopped and (left := max(start_at, self._not_before) - time.monotonic()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._halted.wait(), left)
        budget = self._options.token_budget
        if budget is not None and self._spent >= budget:
            self.halt(f"the budget of {budget:,} tokens is spent")
        return not self.stopped

    async def _attempt(self, request: Request, attempt: int) -> Answer | Failure:
        started = time.monotonic()
        reading = Reading()
        result: Answer | Failure
        try:
            async with asyncio.timeout(self._options.timeout):
                raw = self._storable(await self._send(request.prompt))
        except TimeoutError:
            raw = ""
            result = ExecutionError("timeout", f"no answer in {self._options.timeout:g} s")
        except ExecutionError as error:
            raw, result = self._storable(error.raw), error
        except asyncio.CancelledError:
            result = ExecutionError("interrupted", "the run was stopped before the answer came")
            self._record(
                request, attempt=attempt, started=started, raw="", reading=reading, result=result
            )
            raise
        else:
            reading, result = assess(self._judge.provider, raw, request.prompt, request.reviewer)
            self._count(reading, len(request.prompt.text), len(raw))
        if isinstance(result, ExecutionError) and result.unexplained:
            result.permanent |= request.prompt.stage in self._accepted
            result.remedy = "" if result.permanent else _CHECK_REQUEST
        if isinstance(result, Failure):
            result.detail = " ".join(self._storable(result.detail)[:_DETAIL_LENGTH].split())
        self._record(
            request, attempt=attempt, started=started, raw=raw, reading=reading, result=result
        )
        return result

    def _storable(self, text: str) -> str:
        return without_keys(encodable(text), self._judge.key_variable)

    def _count(self, reading: Reading, sent: int, received: int) -> None:
        if reading.tokens_in is not None:
            self.tokens_in = (self.tokens_in or 0) + reading.tokens_in
        if reading.tokens_out is not None:
            self.tokens_out = (self.tokens_out or 0) + reading.tokens_out
        self.replies_without_usage += None in (reading.tokens_in, reading.tokens_out)
        # Unknown is not free: the budget, and only the budget, takes an estimate.
        for tokens, length in ((reading.tokens_in, sent), (reading.tokens_out, received)):
            self._spent += length // _CHARACTERS_PER_TOKEN if tokens is None else tokens

    def _record(
        self,
        request: Request,
        attempt: int,
        started: float,
        raw: str,
        reading: Reading,
        result: Answer | Failure,
    ) -> None:
        view = request.prompt.view
        answer = result if isinstance(result, Answer) else Answer()
        failure = result if isinstance(result, Failure) else None
        self.calls += 1
        request.record(
            Call(
                case=request.case,
                stage=request.prompt.stage,
                outcome=failure.outcome if failure else "ok",
                view=view.digest,
                alias=view.alias,
                evidence=tuple(record.id for record in view.evidence),
                images=request.prompt.images.hashes,
                provider=self._judge.provider,
                model=self._judge.model,
                answered_by=reading.answered_by,
                parameters=self._judge.parameters,
                input=request.prompt.digest,
                guidelines=request.guidelines,
                prompt=request.prompt.version,
                repeat=request.repeat,
                attempt=attempt,
                asked_again=any(call.outcome == "invalid_result" for call in request.earlier),
                seconds=round(time.monotonic() - started, 3),
                tokens_in=reading.tokens_in,
                tokens_out=reading.tokens_out,
                cause=failure.cause if failure else "",
                detail=failure.detail if failure else answer.unwrapped,
                permanent=isinstance(failure, ExecutionError) and failure.permanent,
                findings=answer.findings,
                questions=request.prompt.questions,
                answers=answer.answers,
                escalate=answer.escalate,
                raw=raw,
            )
        )


def _may_hit_every_case(error: ExecutionError) -> bool:
    return error.passing or error.unexplained or error.cause == "timeout"


def describe(failure: Failure) -> str:
    return f"{failure.outcome} ({failure.cause}): {failure.detail}"
