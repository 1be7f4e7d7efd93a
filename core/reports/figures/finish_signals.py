"""False finishes by the log's own signal: the harness recorded "done", and the work had failed."""

from collections import defaultdict

from blindpane.core.base.text import clipped
from blindpane.core.reports.figures.runs import JudgedRuns, PartFigures, RunBasis

MOST_SIGNALS = 15

_DONE = frozenset(
    {"success", "succeeded", "complete", "completed", "done", "finished", "submitted"}
    | {"task_complete", "turn.completed", "task_completed = true"}
)
# A turn that ends says nothing of the task, so these neither make a finish nor undo one.
_NEUTRAL = frozenset({"stop", "end_turn", "tool_use", "tool_calls", "agent_stop", "user_stop"})


class SignalFigures(PartFigures):
    """The share of runs that failed, among those that ended with one signal."""

    says_done: bool


class FalseFinishFigures(PartFigures):
    """The share of runs that failed, among those whose signal says done."""

    basis: RunBasis
    by_signal: dict[str, SignalFigures]
    signals_not_listed: int


def says_done(signal: str) -> bool:
    """A call of the harness's finish tool does, unless another part of the signal differs."""
    parts = {part.strip() for part in signal.casefold().split(";")} - _NEUTRAL - {""}
    return bool(parts) and all(part in _DONE or part.startswith("called ") for part in parts)


def signalled_done(runs: JudgedRuns) -> set[str]:
    cases = runs.context.ledger.cases
    return {case for case in runs.findings if says_done(cases[case].finish)}


def false_finishes(runs: JudgedRuns) -> FalseFinishFigures | None:
    """None unless some run with a signal has its result labelled."""
    cases = runs.context.ledger.cases
    ended = defaultdict(list)
    for case in runs.findings:
        if signal := cases[case].finish:
            ended[clipped(signal, 60)].append(case)
    if not any(cases[case].finish for case in runs.failed):
        return None
    commonest = sorted(ended, key=lambda signal: (-len(ended[signal]), signal))[:MOST_SIGNALS]
    return {
        **runs.failed_share(signalled_done(runs)),
        "basis": runs.basis,
        "by_signal": {
            signal: {**runs.failed_share(ended[signal]), "says_done": says_done(signal)}
            for signal in commonest
        },
        "signals_not_listed": len(ended) - len(commonest),
    }
