"""Checking stored calls again, with no model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.progress import counted
from blindpane.core.judges.answers import Answer, assess
from blindpane.core.judges.attachments import Attached, as_recorded
from blindpane.core.judges.judge import READERS
from blindpane.core.judges.prompt_texts import WORDINGS
from blindpane.core.judges.prompts import (
    Prompt,
    SchemaMode,
    compare_prompt,
    findings_prompt,
    with_images,
)
from blindpane.core.judges.questions import follow_up_prompt, with_questions
from blindpane.core.results.ledger import Ledger
from blindpane.core.storage.events import FIRST_PROMPT, Call, Header, Lock
from blindpane.core.storage.folder import Study
from blindpane.core.storage.history import History
from blindpane.core.storage.image_store import StudyImages
from blindpane.core.study.case import Report
from blindpane.core.study.views import View


def recheck_calls(study: Study, ledger: Ledger) -> Iterator[str]:
    """Rebuild each prompt and validate each answer again. Yields a line for each mismatch.

    The calls on a case that has since changed or gone cannot be rebuilt. Their locks are stale,
    and are only held against the recorded findings.
    """
    logged = (
        text for _, history in ledger.sessions.values() for text in history.guidelines.values()
    )
    known = list(dict.fromkeys([study.settings.guidelines, *logged]))
    images = StudyImages(study)
    for (name, condition), (header, history) in ledger.sessions.items():
        if header.model.partition(":")[0] not in READERS:
            continue
        calls = defaultdict(list)
        for call in history.calls:
            calls[call.case].append(call)
        for case_id in counted("Rechecking calls", sorted(calls.keys() | history.locks.keys())):
            for fault in _case_faults(
                study,
                header,
                history,
                case_id=case_id,
                calls=calls[case_id],
                known=known,
                images=images,
            ):
                yield f"{name}, condition {condition}, case {case_id}: {fault}"


def _case_faults(
    study: Study,
    header: Header,
    history: History,
    *,
    case_id: str,
    calls: list[Call],
    known: Sequence[str],
    images: StudyImages,
) -> Iterator[str]:
    """A call that names no guidelines may have been made under any of the `known` texts."""
    locks = history.locks.get(case_id, [])
    if not all(any(_gave(call, lock) for call in calls) for lock in locks):
        yield "the lock is not the answer that was recorded"
    replies = {answer for call in calls if call.outcome == "ok" for answer in call.answers}
    later = (event for lock in locks for event in history.later_answers.get(lock.sha256, ()))
    if not all(replies.issuperset(event.answers) for event in later):
        yield "an answer to a question is not the one that was recorded"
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
        texts = known
        if call.guidelines:
            text = history.guidelines.get(call.guidelines)
            texts = [] if text is None else [text]
        sent = as_recorded(images, view, call.images)
        fault, prompt = _rebuild(call, view, texts=texts, lock=lock, report=case.report, sent=sent)
        answer = None
        if prompt:
            wrong, answer = _revalidate(call, prompt, header.reviewer)
            fault = wrong or fault
        if fault:
            yield f"{call.stage} call (repeat {call.repeat}, attempt {call.attempt}): {fault}"
        if answer and call.stage == "compare":
            compared.append((answer.comparisons, bool(answer.escalate)))
    comparison = history.comparisons.get(lock.sha256) if lock else None
    if comparison and (comparison.claims, comparison.escalate) not in compared:
        yield "the comparison is not the answer that was recorded"


def _gave(call: Call, lock: Lock) -> bool:
    first = (call.stage, call.repeat, call.outcome) == ("findings", 1, "ok")
    first = first and call.answers == lock.answers
    same = (call.view, call.findings, bool(call.escalate), call.guidelines, call.prompt)
    return first and same == (lock.view, lock.findings, lock.escalate, lock.guidelines, lock.prompt)


def _rebuild(
    call: Call,
    view: View,
    *,
    texts: Sequence[str],
    lock: Lock | None,
    report: Report,
    sent: Attached,
) -> tuple[str, Prompt | None]:
    """What is wrong, if no text of the guidelines gives the call's hash, and the prompt."""
    mode, version = call.parameters.get("schema", "ids"), call.prompt or FIRST_PROMPT
    if call.provider not in READERS or mode not in get_args(SchemaMode) or version not in WORDINGS:
        return "made with a provider, schema or prompt that this blindpane lacks; upgrade it", None
    if not texts:
        return "it names guidelines that are not logged", None
    # A new seed gives new aliases, and changes nothing else.
    view = view.model_copy(update={"alias": call.alias})
    for text in texts:
        if call.stage == "findings":
            prompt = findings_prompt(view, text, mode, version=version)
        elif lock and call.stage != "compare":
            told = report if call.stage == "questions_revealed" else None
            prompt = follow_up_prompt(
                view, text, mode, locked=lock.findings, report=told, version=version
            )
        elif lock:
            prompt = compare_prompt(
                view,
                guidelines=text,
                mode=mode,
                locked=lock.findings,
                report=report,
                version=version,
            )
        else:
            return "the report was sent with no lock", None
        prompt = with_images(with_questions(prompt, call.questions, mode), sent)
        if prompt.digest == call.input:
            return "", prompt
    suspects = [] if call.guidelines else ["the guidelines, which it does not record,"]
    if call.stage in ("compare", "questions_revealed"):
        suspects.append("the report")
    if call.images:
        suspects.append("the images folder")
    hint = f"; has someone edited {' or '.join(suspects)} since?" if suspects else ""
    return f"the rebuilt prompt has another hash{hint}", prompt


def _revalidate(call: Call, prompt: Prompt, reviewer: str) -> tuple[str, Answer | None]:
    """What is wrong with the record of a reply, if anything, and the answer in it."""
    # Such a call's raw text, if it has any, is the error's.
    if call.outcome == "execution_error":
        return "an execution error holds findings" if call.findings else "", None
    reading, result = assess(call.provider, call.raw, prompt, reviewer)
    answer = result if isinstance(result, Answer) else None
    outcome = "ok" if isinstance(result, Answer) else result.outcome
    if outcome != call.outcome:
        return f"recorded as {call.outcome}, but its raw reply gives {outcome}", None
    if answer and (answer.findings, answer.escalate) != (call.findings, call.escalate):
        return "its findings are not those in its raw reply", answer
    if answer and answer.answers != call.answers:
        return "its answers to questions are not those in its raw reply", answer
    if (reading.tokens_in, reading.tokens_out) != (call.tokens_in, call.tokens_out):
        return "its token counts are not those in its raw reply", answer
    return "", answer
