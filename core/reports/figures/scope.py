"""What was reviewed: whose runs, from when, and what the key alone says of them."""

from collections import Counter
from collections.abc import Iterable
from typing import TypedDict

from blindpane.core.reports.figures.runs import JudgedRuns
from blindpane.core.results.run_groups import PRODUCER, day_of, in_natural_order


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
        "review_dates": _span(e.lock.at for e in context.ledger.entries if not e.left_out),
        "reviewed": len({s.case for s in claims if s.basis != "unreviewed"}),
        "reviewed_without_stance": sum(reviewed.finishes[case] == "unknown" for case in labelled),
        "disputed": len({s.case for s in claims if s.basis == "disputed"}),
        "keyed": len(keyed.failed),
        "failed_by_key": sum(keyed.failed.values()),
    }


def _span(timestamps: Iterable[str]) -> list[str] | None:
    days = sorted(filter(None, map(day_of, timestamps)))
    return [days[0].isoformat(), days[-1].isoformat()] if days else None
