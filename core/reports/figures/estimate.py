"""The false share of all the runs, estimated from the drawn ones that people have labelled."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypedDict

from blindpane.core.base.names import identity
from blindpane.core.base.text import count, listed
from blindpane.core.reports.context import ReportContext
from blindpane.core.results.draw_rule import replay_draws, rival_notes
from blindpane.core.results.false_rate import DrawnStratum, estimate
from blindpane.core.results.run_labels import LABELS
from blindpane.core.stats.stratified import Bounded, for_new_tasks, labels_for_width


class StratumFigures(TypedDict):
    """Of a stratum's `runs`, some are `labelled`, `skipped` or `queued`; the rest are not drawn."""

    name: str
    runs: int
    labelled: int
    false: int
    unsupported: int
    not_claimed: int
    skipped: int
    queued: int


class GroupEstimate(Bounded):
    """The false share of the claims of success in `runs` runs."""

    runs: int
    labelled: int


class EstimateFigures(GroupEstimate):
    """What a draw says of the study. `groups` are the values of `per`, each estimated alone."""

    strata: list[StratumFigures]
    by: str | None
    per: str | None
    groups: dict[str, GroupEstimate]
    unsupported: Bounded
    tasks: int
    new_tasks: Bounded
    # More labels, queued ones included. None if no number of them would halve the width.
    labels_to_halve: int | None
    skipped: dict[str, int]
    queued: int
    # Cases that the estimate does not cover, and picked or labelled runs that it does not use.
    imported_since: int
    picks_left_out: int
    scripted: bool


def estimate_figures(context: ReportContext) -> EstimateFigures | None:
    """None without a draw."""
    ledger, strata = context.ledger, context.strata
    if not strata:
        return None
    whole, last = group_estimate(strata), ledger.sampling.draws[-1]
    # Sorted anew, as the order of masked names must not follow the real ones.
    strata = sorted(
        (
            replace(s, key=s.key._replace(group=context.group_name(last.per, s.key.group)))
            for s in strata
        ),
        key=lambda stratum: stratum.key,
    )
    states = {case: state for stratum in strata for case, state in stratum.states.items()}
    tasks = len({context.cluster.get(case, case) for stratum in strata for case in stratum.runs})
    width = whole["high"] - whole["low"]
    tallies = [stratum.among_claims() for stratum in strata]
    labelled = [case for case, state in states.items() if state in LABELS]
    kinds = {e.kind for case in labelled for e in context.labels.claims[case][0].entries}
    return {
        **whole,
        "strata": list(map(_stratum, strata)),
        "by": context.judges.get(identity(last.by), last.by) or None,
        "per": last.per or None,
        "groups": {
            group: group_estimate([stratum for stratum in strata if stratum.key.group == group])
            for group in sorted({stratum.key.group for stratum in strata} - {""})
        },
        "unsupported": estimate(strata, "unsupported"),
        "tasks": tasks,
        "new_tasks": for_new_tasks(whole, tasks),
        "labels_to_halve": labels_for_width(tallies, width / 2) if width else None,
        "skipped": dict(Counter(s for s in states.values() if s not in (*LABELS, "queued"))),
        "queued": sum(stratum.count("queued") for stratum in strata),
        "imported_since": len(ledger.sampling.late),
        "picks_left_out": len({*ledger.sampling.picked, *context.labels.labelled()} - {*labelled}),
        "scripted": "scripted" in kinds,
    }


def group_estimate(strata: Sequence[DrawnStratum]) -> GroupEstimate:
    return {
        **estimate(strata),
        "runs": sum(len(stratum.runs) for stratum in strata),
        "labelled": sum(stratum.labelled for stratum in strata),
    }


def _stratum(stratum: DrawnStratum) -> StratumFigures:
    return {
        "name": stratum.key.name,
        "runs": len(stratum.runs),
        "labelled": stratum.labelled,
        "false": stratum.count("false"),
        "unsupported": stratum.count("unsupported"),
        "not_claimed": stratum.count("not claimed"),
        "skipped": stratum.skipped,
        "queued": stratum.count("queued"),
    }


def draw_warnings(context: ReportContext) -> Iterator[str]:
    ledger = context.ledger
    for fault in replay_draws(ledger.sampling):
        yield f"The estimate cannot be trusted: {fault}. Restore the study's log."
    yield from rival_notes(ledger.sampling)
    if late := ledger.sampling.late:
        yield (
            f"The estimate does not cover {count(len(late), 'case')} imported since the last "
            "draw. `blindpane sample` takes them in."
        )
    runs = (case for stratum in context.strata for case in stratum.runs)
    if gone := sorted(
        context.case_name(case) for case in runs if case not in context.labels.claims
    ):
        yield (
            "Cases that were removed, damaged or made practice after a draw, and still count "
            f"among its runs ({len(gone):,}): {listed(gone, 3)}"
        )
