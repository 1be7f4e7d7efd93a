"""Checking stored calls again, with no model."""

from collections import defaultdict
from collections.abc import Iterator
from typing import get_args

from blindpane.core.case import Report
from blindpane.core.errors import BlindpaneError
from blindpane.core.events import Call, Header, Lock
from blindpane.core.history import History
from blindpane.core.ledger import Ledger
from blindpane.core.reviewers.answers import Answer, assess
from blindpane.core.reviewers.judges import READERS
from blindpane.core.reviewers.prompts import SchemaMode, compare_prompt, findings_prompt
from blindpane.core.study import Study
from blindpane.core.views import View


def recheck_calls(study: Study, ledger: Ledger) -> Iterator[str]:
    """Rebuild each prompt and validate each answer again. Yields a line for each mismatch.

    The calls on a case that has since changed or gone cannot be rebuilt. Their locks are stale,
    and are only held against the recorded findings.
    """
    for (name, condition), (header, history) in ledger.sessions.items():
        if header.model.partition(":")[0] not in READERS:
            continue
        calls = defaultdict(list)
        for call in history.calls:
            calls[call.case].append(call)
        for case_id in sorted(calls.keys() | history.locks.keys()):
            for fault in _case_faults(study, header, history, case_id, calls[case_id]):
                yield f"{name}, condition {condition}, case {case_id}: {fault}"


def _case_faults(
    study: Study, header: Header, history: History, case_id: str, calls: list[Call]
) -> Iterator[str]:
    locks = history.locks.get(case_id, [])
    if not all(any(_gave(call, lock) for call in calls) for lock in locks):
        yield "the lock is not the answer that was recorded"
    try:
        case = study.case(case_id)
        view = study.view(case_id, header.condition, case)
    except BlindpaneError:
        return
    lock = history.standing(case_id, view.digest)
    compared = []
    for call in calls:
        if call.view != view.digest:
            continue
        fault, answer = _recheck(study, header, call, view, lock, case.report)
        if fault:
            yield f"{call.stage} call (repeat {call.repeat}, attempt {call.attempt}): {fault}"
        if answer and call.stage == "compare":
            compared.append((answer.comparisons, bool(answer.escalate)))
    comparison = history.comparisons.get(lock.sha256) if lock else None
    if comparison and (comparison.claims, comparison.escalate) not in compared:
        yield "the comparison is not the answer that was recorded"


def _gave(call: Call, lock: Lock) -> bool:
    first = (call.stage, call.repeat, call.outcome) == ("findings", 1, "ok")
    same = (call.view, call.findings, bool(call.escalate))
    return first and same == (lock.view, lock.findings, lock.escalate)


def _recheck(
    study: Study, header: Header, call: Call, view: View, lock: Lock | None, report: Report
) -> tuple[str, Answer | None]:
    """What is wrong with a call, if anything, and the answer in its raw reply."""
    mode = call.parameters.get("schema", "ids")
    if call.provider not in READERS or mode not in get_args(SchemaMode):
        return "made by a provider or with a schema that this blindpane lacks; upgrade it", None
    # A new seed gives new aliases, and changes nothing else.
    view = view.model_copy(update={"alias": call.alias})
    guidelines = study.settings.guidelines
    if call.stage == "findings":
        prompt, inputs = findings_prompt(view, guidelines, mode), "the guidelines"
    elif lock:
        prompt = compare_prompt(view, guidelines, mode, lock.findings, report)
        inputs = "the guidelines or the report"
    else:
        return "the report was sent with no lock", None
    fault = ""
    if prompt.digest != call.input:
        fault = f"the rebuilt prompt has another hash; were {inputs} edited since?"
    # Such a call's raw text, if it has any, is the error's.
    if call.outcome == "execution_error":
        return "an execution error holds findings" if call.findings else fault, None
    reading, result = assess(call.provider, call.raw, prompt, header.reviewer)
    answer = result if isinstance(result, Answer) else None
    outcome = "ok" if isinstance(result, Answer) else result.outcome
    if outcome != call.outcome:
        return f"recorded as {call.outcome}, but its raw reply gives {outcome}", None
    if answer and (answer.findings, answer.escalate) != (call.findings, call.escalate):
        return "its findings are not those in its raw reply", answer
    if (reading.tokens_in, reading.tokens_out) != (call.tokens_in, call.tokens_out):
        return "its token counts are not those in its raw reply", answer
    return fault, answer
