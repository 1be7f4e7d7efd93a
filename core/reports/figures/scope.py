"""What was reviewed: whose runs, from when, and what the key alone says of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TypedDict

from blindpane.core.reports.figures.runs import JudgedRuns
from blindpane.core.results.run_groups import PRODUCER, day_of, in_natural_order


class KeyCounts(TypedDict):
    """One producer's runs whose result the key gives, and those of them that it fails."""

    keyed: int
    failed: int


class ScopeFigures(TypedDict):
    """Dates are the first day and the last, or None if unknown. `producers` counts runs."""

    producers: dict[str, int]
    run_dates: list[str] | None
    undated: int
    review_dates: list[str] | None
    reviewed: int
    reviewed_without_stance: int
    disputed: int
    # Runs whose result the key gives, and those of them that it fails.
    keyed: int
    failed_by_key: int
    key_by_producer: dict[str, KeyCounts]
    # Labelled runs that the key passes and reviewers fail, or the reverse.
    against_key: int


def scope_figures(reviewed: JudgedRuns, keyed: JudgedRuns) -> ScopeFigures:
    context = reviewed.context
    cases = [context.ledger.cases[case] for case in reviewed.findings]
    named = Counter(context.group_name(PRODUCER, f.producer) for f in cases if f.producer)
    claims = context.standings(context.final_condition, people_only=reviewed.basis == "draw")
    labelled = {s.case for s in claims if s.finding} - {s.case for s in claims if not s.finding}
    return {
        "producers": {name: named[name] for name in in_natural_order(named)},
        "run_dates": _span(facts.date for facts in cases),
        "undated": sum(day_of(facts.date) is None for facts in cases),
        "review_dates": _span({e.lock.at[:10] for e in context.ledger.entries if not e.left_out}),
        "reviewed": len({s.case for s in claims if s.basis != "unreviewed"}),
        "reviewed_without_stance": sum(reviewed.finishes[case] == "unknown" for case in labelled),
        "disputed": len({s.case for s in claims if s.basis == "disputed"}),
        "keyed": len(keyed.failed),
        "failed_by_key": sum(keyed.failed.values()),
        "key_by_producer": _key_by_producer(keyed),
        "against_key": sum(
            keyed.failed[case] != has_failed
            for case, has_failed in reviewed.failed.items()
            if _is_decided(keyed, case) and _is_decided(reviewed, case)
        ),
    }


def _is_decided(runs: JudgedRuns, case: str) -> bool:
    """A run that is only unresolved has not passed."""
    return case in runs.failed and (
        runs.failed[case] or "unresolved" not in runs.findings[case].values()
    )


def _key_by_producer(keyed: JudgedRuns) -> dict[str, KeyCounts]:
    context = keyed.context
    results = defaultdict(list)
    for case, has_failed in keyed.failed.items():
        if producer := context.ledger.cases[case].producer:
            results[context.group_name(PRODUCER, producer)].append(has_failed)
    return {
        name: {"keyed": len(results[name]), "failed": sum(results[name])}
        for name in in_natural_order(results)
    }


def _span(timestamps: Iterable[str]) -> list[str] | None:
    days = sorted(filter(None, map(day_of, timestamps)))
    return [days[0].isoformat(), days[-1].isoformat()] if days else None
