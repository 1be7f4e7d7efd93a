"""Each reviewer's progress. It holds no findings, so reviewers may see it."""

from collections import Counter
from dataclasses import dataclass
from statistics import median

from blindpane.core.base.names import identity
from blindpane.core.results.ledger import Ledger
from blindpane.core.review.workload import Workload
from blindpane.core.storage.folder import StrPath, Study
from blindpane.core.storage.history import History


@dataclass(frozen=True)
class ReviewerStatus:
    """How far one reviewer has got in one condition."""

    reviewer: str
    # None for a named reviewer who has not begun.
    kind: str | None
    condition: str
    assigned: int
    locked: int
    awaiting_comparison: int
    deferred: int
    stale: int
    median_seconds: float | None
    execution_error: int
    invalid_result: int


def status(study: StrPath) -> list[ReviewerStatus]:
    """A row for each reviewer and condition. Practice cases are not counted."""
    return status_of(Ledger(Study(study)))


def status_of(ledger: Ledger) -> list[ReviewerStatus]:
    study = ledger.study
    workload = Workload(study, ledger.logs)
    kinds = {name: header.kind for (name, _), (header, _) in ledger.sessions.items()}
    named = [ledger.names.get(who, name) for who, name in workload.active.items()]
    absent = set(map(identity, study.settings.reassign))
    rows = []
    for name in dict.fromkeys([*named, *kinds]):
        gone = identity(name) in absent or (named and name not in named and kinds[name] == "human")
        gone = gone and not ledger.sampling.is_judge(name)
        shares = {} if gone else workload.shares(name, kinds.get(name, "human"))
        begun = [condition for who, condition in ledger.sessions if who == name]
        for condition in dict.fromkeys([*filter(shares.get, study.conditions), *begun]):
            _, history = ledger.sessions.get((name, condition), (None, History(())))
            share = shares.get(condition, [])
            rows.append(
                _row(
                    ledger,
                    name,
                    kind=kinds.get(name),
                    condition=condition,
                    history=history,
                    share=share,
                )
            )
    return rows


def _row(
    ledger: Ledger, name: str, kind: str | None, condition: str, history: History, share: list[str]
) -> ReviewerStatus:
    cases = history.locks.keys() - ledger.study.practice
    current = {
        case: lock
        for case in cases & ledger.cases.keys()
        if (lock := history.standing(case, ledger.cases[case].views.get(condition, "")))
    }
    failures = Counter(
        call.outcome
        for call in history.failures()
        if ledger.is_current(call.case, condition, call.view)
    )
    return ReviewerStatus(
        reviewer=name,
        kind=kind,
        condition=condition,
        assigned=len({*share, *current}),
        locked=len(current),
        awaiting_comparison=sum(k.sha256 not in history.comparisons for k in current.values()),
        deferred=len(history.deferred),
        stale=len(cases) - len(current),
        median_seconds=median(lock.seconds for lock in current.values()) if current else None,
        execution_error=failures["execution_error"],
        invalid_result=failures["invalid_result"],
    )
