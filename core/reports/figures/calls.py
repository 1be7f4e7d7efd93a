"""What a model's recorded calls say: failures, tokens, and whether it agrees with itself."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypedDict, get_args

from blindpane.core.reports.context import ReportContext
from blindpane.core.reports.figures.agreement import GivenLabel, ratings_of
from blindpane.core.stats.agreement import Agreement, agreement
from blindpane.core.stats.jackknife import Estimate, mean
from blindpane.core.stats.rates import Rate, rate
from blindpane.core.storage.events import Call, CallOutcome, ClaimFinding

FAILURES = ("execution_error", "invalid_result")


class TokenFigures(Estimate):
    """Mean tokens a case, over the `n` reviews whose counts are known."""

    n: int
    unknown: int


class SelfConsistency(Agreement):
    """A model's agreement with itself, each repeat standing for a reviewer."""

    repeats: int


class CallFigures(TypedDict):
    """A model's calls in one condition. `causes` and `cases_without_findings` are by outcome."""

    attempts: int
    left_out: int
    outcomes: dict[str, int]
    causes: dict[str, dict[str, int]]
    cases_without_findings: dict[str, list[str]]
    asked_again: int
    answered_by: list[str] | None
    invalid_rate: Rate
    execution_error_rate: Rate
    tokens_in: TokenFigures
    tokens_out: TokenFigures
    self_consistency: SelfConsistency | None


def call_figures(context: ReportContext, reviewer: str, condition: str) -> CallFigures:
    """From the calls on current views of cases that count."""
    _, history = context.ledger.sessions[reviewer, condition]
    practice, cluster = set(context.study.practice), context.cluster
    calls = [
        call
        for call in history.calls
        if call.case not in practice and context.ledger.is_current(call.case, condition, call.view)
    ]
    locks = {e.lock.case: e.lock.findings for e in context.counted[reviewer, condition]}
    returned = [call for call in calls if call.outcome != "execution_error"]
    last = {c.case: c.outcome for c in calls if c.stage == "findings" and c.repeat == 1}
    repeats = {(case, 1): findings for case, findings in locks.items()}
    for call in returned:
        if call.stage == "findings" and call.outcome == "ok":
            repeats.setdefault((call.case, call.repeat), call.findings)
    answered_by = {call.answered_by for call in calls if call.answered_by}
    return {
        "attempts": len(calls),
        "left_out": len(history.calls) - len(calls),
        "outcomes": dict.fromkeys(get_args(CallOutcome), 0) | Counter(c.outcome for c in calls),
        "causes": {
            failure: dict(Counter(c.cause for c in calls if c.outcome == failure).most_common())
            for failure in FAILURES
        },
        "cases_without_findings": {
            failure: sorted(c for c, end in last.items() if end == failure and c not in locks)
            for failure in FAILURES
        },
        "asked_again": len({(c.case, c.stage, c.repeat) for c in calls if c.asked_again}),
        "answered_by": None if context.masked else sorted(answered_by),
        "invalid_rate": rate(
            [(cluster[call.case], call.outcome == "invalid_result") for call in returned],
            "no call returned an answer",
        ),
        "execution_error_rate": rate(
            [(cluster[call.case], call.outcome == "execution_error") for call in calls],
            "no call is recorded",
        ),
        "tokens_in": _tokens(context, returned, [call.tokens_in for call in returned]),
        "tokens_out": _tokens(context, returned, [call.tokens_out for call in returned]),
        "self_consistency": _self_consistency(context, condition, repeats),
    }


def _tokens(
    context: ReportContext, calls: Sequence[Call], counts: Sequence[int | None]
) -> TokenFigures:
    """The mean for one review of one case, both stages and invalid answers included."""
    reviews = defaultdict(list)
    for call, tokens in zip(calls, counts, strict=True):
        reviews[call.case, call.repeat].append(tokens)
    known = [
        (context.cluster[case], sum(filter(None, parts)))
        for (case, _), parts in reviews.items()
        if None not in parts
    ]
    figure = mean(known, "no case has token counts for all its answers")
    return {**figure, "n": len(known), "unknown": len(reviews) - len(known)}


def _self_consistency(
    context: ReportContext, condition: str, repeats: dict[tuple[str, int], tuple[ClaimFinding, ...]]
) -> SelfConsistency | None:
    numbers = {repeat for _, repeat in repeats}
    if len(numbers) < 2:
        return None
    given = [
        GivenLabel(
            case=case,
            claim=found.claim,
            cluster=context.cluster[case],
            reviewer=str(repeat),
            finding=found.finding,
        )
        for (case, repeat), findings in repeats.items()
        for found in findings
    ]
    labels = context.study.conditions[condition].answers
    return {"repeats": len(numbers), **agreement(ratings_of(given, labels))}
