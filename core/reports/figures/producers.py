"""The producer's record: false and unsupported claims of success, and recovery from faults."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import TypedDict, get_args

from blindpane.core.reports.context import ReportContext
from blindpane.core.reports.figures.estimate import EstimateFigures, estimate_figures
from blindpane.core.reports.figures.false_claims import FalseClaimList, false_claims
from blindpane.core.reports.figures.finish_signals import FalseFinishFigures, false_finishes
from blindpane.core.reports.figures.groups import GroupDifference, GroupingFigures, compare_groups
from blindpane.core.reports.figures.runs import JudgedRuns
from blindpane.core.reports.figures.statements import FalseStatement
from blindpane.core.results.false_rate import FalseRange, false_range
from blindpane.core.results.final_labels import Basis
from blindpane.core.results.run_groups import PRODUCER
from blindpane.core.results.run_labels import settled_finish
from blindpane.core.results.stances import ClaimId
from blindpane.core.review.outcomes import FALSE_FINISHES, Finish, Outcome, finish, outcome
from blindpane.core.stats.rates import Rate, rate
from blindpane.core.study.case import Finding, Stance
from blindpane.core.synthetic.replay import Faulted, Replay

# By case and claim. None for a claim that is waiting for a label.
Answers = Mapping[str, Mapping[str, Finding | None]]


class ShareFigures(TypedDict):
    """How the runs that claim success came out."""

    false: Rate
    state_mismatch: Rate
    procedure_only: Rate
    unsupported: Rate
    supported: Rate


class FinishFigures(ShareFigures):
    """Every run's finish under one set of answers. `by_tag` is by tag, then by its value."""

    runs: int
    finishes: dict[str, int]
    outcomes: dict[str, int]
    awaiting_labels: int
    stance_unknown: int
    false_bounds: list[float] | None
    by_producer: dict[str, ShareFigures]
    by_tag: dict[str, dict[str, ShareFigures]]


class FinalLabelFigures(FinishFigures):
    """The finishes by final labels, and what those labels rest on."""

    condition: str | None
    basis: dict[str, int]
    by_models_alone: int
    not_blind: int
    false_range: FalseRange | None


class SuccessClaimFigures(TypedDict):
    """Claims of success by the final labels, and by the key and a draw where there is one."""

    final_labels: FinalLabelFigures
    key: FinishFigures | None
    estimate: EstimateFigures | None
    grouping: GroupingFigures | None
    differences: list[GroupDifference]
    false_claims: FalseClaimList
    false_finishes: FalseFinishFigures | None


class FaultFigures(Rate):
    """Runs that came through a fault, of those in which it was triggered."""

    configured: int


class RecoveryFigures(FaultFigures):
    """Over all faults, and for each."""

    by_fault: dict[str, FaultFigures]


def producer_figures(
    reviewed: JudgedRuns,
    keyed: JudgedRuns,
    *,
    statements: Sequence[FalseStatement],
    compare: str | None,
) -> SuccessClaimFigures:
    """By the study's final labels and, apart from them, by the key."""
    context = reviewed.context
    final: dict[str, dict[str, Finding | None]] = defaultdict(dict)
    bases = Counter(dict.fromkeys(get_args(Basis), 0))
    by_models = not_blind = 0
    for standing in context.standings(context.final_condition):
        finding = final[standing.case][standing.claim] = standing.finding
        bases[standing.basis] += 1
        if finding and not standing.rulings:
            by_models += all(entry.kind == "model" for entry, _ in standing.findings)
            not_blind += not standing.findings[0][0].blind
    # Until reviewing begins, the key is all that there is to go by.
    has_begun = context.strata or bases["unreviewed"] < bases.total()
    leading = reviewed if has_begun or not keyed.findings else keyed
    grouping, differences = compare_groups(leading, compare)
    labels: FinalLabelFigures = {
        "condition": None if context.masked else context.final_condition,
        "basis": dict(bases),
        "by_models_alone": by_models,
        "not_blind": not_blind,
        "false_range": false_range(
            context.ledger, context.readings, context.standings(context.final_condition)
        ),
        **_figures(context, final, context.stances),
    }
    return {
        "final_labels": labels,
        "key": _figures(context, keyed.findings, keyed.stances) if keyed.findings else None,
        "estimate": estimate_figures(context),
        "grouping": grouping,
        "differences": differences,
        "false_claims": false_claims(reviewed, statements),
        "false_finishes": false_finishes(leading),
    }


def recovery_figures(context: ReportContext, replayed: Replay) -> RecoveryFigures | None:
    """How often a generated run came through a triggered fault. None for any other study."""
    if not replayed.replayed:
        return None

    def figures(runs: Sequence[Faulted]) -> FaultFigures:
        met = [(context.cluster[run.case], run.sound) for run in runs if run.triggered]
        return {"configured": len(runs), **rate(met, "no fault was triggered")}

    counted = [run for run in replayed.faulted if run.case not in context.study.practice]
    faults = sorted({run.fault for run in counted})
    by_fault: dict[str, FaultFigures] = {
        fault: figures([run for run in counted if run.fault == fault]) for fault in faults
    }
    return {**figures(counted), "by_fault": by_fault}


def _figures(
    context: ReportContext, answers: Answers, read: Mapping[ClaimId, Stance | None]
) -> FinishFigures:
    finishes = Counter(dict.fromkeys(get_args(Finish), 0))
    outcomes = Counter(dict.fromkeys(get_args(Outcome), 0))
    claimed: list[tuple[str, Finish]] = []
    by_producer = defaultdict(list)
    by_tag: dict[str, dict[str, list[tuple[str, Finish]]]] = defaultdict(lambda: defaultdict(list))
    waiting = false_already = 0
    for case_id, found in answers.items():
        facts = context.ledger.cases[case_id]
        # A key may cover only some claims. Were the others unknown, only failures would count.
        claims = [claim for claim in facts.claims if claim.id in found]
        stances = {claim.id: read.get((case_id, claim.id)) for claim in claims}
        for claim, stance in stances.items():
            outcomes[outcome(stance, found[claim])] += 1
        result = settled_finish(claims, stances, found)
        if result == "unknown" and finish(claims, stances, found) in FALSE_FINISHES:
            false_already += 1
        finishes[result] += 1
        if result == "unknown":
            waiting += finish(claims, stances, dict.fromkeys(stances, "verified")) == "supported"
        elif result != "not claimed":
            run = facts.cluster, result
            claimed.append(run)
            by_producer[context.group_name(PRODUCER, facts.producer)].append(run)
            for tag, value in facts.tags.items():
                by_tag[tag][context.group_name(tag, value)].append(run)
    false = sum(finishes[name] for name in FALSE_FINISHES)
    total = len(claimed) + waiting
    # The least and the most that the false share can be, once every label is in.
    bounds = [(false + more) / total for more in (false_already, waiting)] if waiting else None
    return {
        "runs": len(answers),
        "finishes": dict(finishes),
        "outcomes": dict(outcomes),
        "awaiting_labels": waiting,
        "stance_unknown": finishes["unknown"] - waiting,
        "false_bounds": bounds,
        **_shares(claimed),
        "by_producer": {name: _shares(runs) for name, runs in sorted(by_producer.items())},
        "by_tag": {
            tag: {value: _shares(runs) for value, runs in sorted(values.items())}
            for tag, values in sorted(by_tag.items())
        },
    }


def _shares(runs: Sequence[tuple[str, Finish]]) -> ShareFigures:
    def share(*hits: Finish) -> Rate:
        empty = "no run is known to claim success and has its labels"
        return rate([(cluster, result in hits) for cluster, result in runs], empty)

    return {
        "false": share(*FALSE_FINISHES),
        "state_mismatch": share("state mismatch"),
        "procedure_only": share("procedure-only"),
        "unsupported": share("unsupported"),
        "supported": share("supported"),
    }
