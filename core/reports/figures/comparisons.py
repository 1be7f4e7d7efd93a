"""Differences between conditions, for each reviewer apart."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import permutations
from typing import Literal

from blindpane.core.base.hashing import keyed
from blindpane.core.freezing import Frozen
from blindpane.core.reports.context import ReportContext
from blindpane.core.reports.figures.references import ScoreSheet
from blindpane.core.stats.differences import (
    difference,
    permutation_test,
    q_values,
    sign_test,
    signs,
)
from blindpane.core.stats.jackknife import Estimate, undefined
from blindpane.core.stats.rates import Rate, rate
from blindpane.core.stats.scoring import out_of, trials
from blindpane.core.study.conditions import Condition, Contrast

# Baseline, treatment and measure.
Question = tuple[str, str, str]
PRICE = "price of the third answer"


class DifferenceFigures(Estimate):
    """The treatment's rate minus the baseline's. `rose` and `fell` count clusters, if paired."""

    paired: bool
    baseline_rate: Rate
    treatment_rate: Rate
    test: Literal["sign", "permutation"] | None
    rose: int | None
    fell: int | None
    p: float | None
    q: float | None


class ComparisonFigures(DifferenceFigures):
    """One reviewer's difference in one measure between two conditions."""

    reviewer: str
    baseline: str
    treatment: str
    measure: str
    effect: str | None
    exploratory: bool


def comparison_figures(
    context: ReportContext, sheets: Mapping[tuple[str, str], ScoreSheet], frozen: Frozen | None
) -> list[ComparisonFigures]:
    """Declared comparisons, then exploratory ones. After a freeze, only its own are declared."""
    listed = context.study.settings.comparisons
    declared = _questions(frozen.comparisons if frozen else listed)
    usual = dict(_usual(context.study.conditions))
    questions = list(declared | _questions(listed) | usual)
    # A frozen comparison may name a condition that has since been removed.
    names = defaultdict(lambda: "(removed)", context.conditions)
    if context.masked:
        # Exploratory pairs, or the order of the declared ones, would tell which condition is which.
        questions = sorted(declared, key=lambda q: (sorted(names[c] for c in q[:2]), q[2]))
    rows: list[ComparisonFigures] = []
    for reviewer, shown in context.reviewers.items():
        for question in questions:
            baseline, treatment, measure = question
            arms = sheets.get((reviewer, baseline)), sheets.get((reviewer, treatment))
            if question in declared or all(arms):
                before, after = (arm or ScoreSheet() for arm in arms)
                row: ComparisonFigures = {
                    "reviewer": shown,
                    "baseline": names[baseline],
                    "treatment": names[treatment],
                    "measure": measure,
                    "effect": None if context.masked else usual.get(question),
                    "exploratory": question not in declared,
                    **_compare(context, before, after, measure),
                }
                turned = context.masked and row["baseline"] > row["treatment"]
                rows.append(_reversed(row) if turned else row)
    family = [(row, row["p"]) for row in rows if not row["exploratory"] and row["p"] is not None]
    for (row, _), q in zip(family, q_values([p for _, p in family]), strict=True):
        row["q"] = q
    return rows


def _reversed(row: ComparisonFigures) -> ComparisonFigures:
    """The same difference, taken the other way round. Whoever declared it knows its baseline."""
    return {
        **row,
        "baseline": row["treatment"],
        "treatment": row["baseline"],
        "baseline_rate": row["treatment_rate"],
        "treatment_rate": row["baseline_rate"],
        "rose": row["fell"],
        "fell": row["rose"],
        "value": row["value"] and -row["value"],
        "low": row["high"] and -row["high"],
        "high": row["low"] and -row["low"],
    }


def _questions(contrasts: Iterable[Contrast]) -> dict[Question, str]:
    return {(c.baseline, c.treatment, c.measure): "" for c in contrasts}


def _usual(conditions: Mapping[str, Condition]) -> Iterator[tuple[Question, str]]:
    """For each two conditions that differ in one factor alone, what to measure and its name."""
    for (baseline, before), (treatment, after) in permutations(conditions.items(), 2):
        changes = {(field, old, getattr(after, field)) for field, old in before}
        measures = {}
        match [change for change in changes if change[1] != change[2]]:
            case [("view", "source", "joint")]:
                shown = ("unsupported_confirmation", "false_acceptance", "accuracy")
                measures = dict.fromkeys(shown, "showing the report")
            case [("norm", False, True)]:
                measures = {"unsupported_confirmation": "the norm"}
            case [("unresolved", False, True)]:
                measures = {"unsupported_confirmation": "the third answer"}
                if before.evidence == "full" and before.view != "summary":
                    # Plain accuracy must rise: two answers cannot get an undecidable claim right.
                    measures["decidable_accuracy"] = PRICE
        for measure, effect in measures.items():
            yield (baseline, treatment, measure), effect


def _compare(
    context: ReportContext, before: ScoreSheet, after: ScoreSheet, measure: str
) -> DifferenceFigures:
    among = out_of(measure)
    arms = [
        {c: s for c, s in sheet.scored.items() if s.right in among} for sheet in (before, after)
    ]
    # A person meets each case in one condition only, so their arms hold different claims.
    met_twice = len(before.scored.keys() & after.scored.keys())
    paired = 2 * met_twice >= min(len(before.scored), len(after.scored))
    if paired:
        arms = [{c: s for c, s in arm.items() if c in arms[0] and c in arms[1]} for arm in arms]
    baseline, treatment = (trials(list(arm.values()), measure) for arm in arms)
    figures: DifferenceFigures = {
        "paired": paired,
        "baseline_rate": rate(baseline),
        "treatment_rate": rate(treatment),
        "test": None,
        "rose": None,
        "fell": None,
        "p": None,
        "q": None,
        **undefined("the reviewer has no scored findings in one of the two conditions"),
    }
    if not (baseline and treatment):
        if before.scored and after.scored:
            reason = f"the two conditions share no claim whose right answer is {' or '.join(among)}"
            figures["undefined"] = reason
        return figures
    seed = int.from_bytes(keyed("resample", context.study.settings.seed))
    figures = {**figures, **difference(baseline, treatment, seed)}
    if paired:
        rose, fell = signs(baseline, treatment)
        return figures | {"test": "sign", "rose": rose, "fell": fell, "p": sign_test(rose, fell)}
    cases = context.ledger.cases
    units = [
        [(cases[case].twin or (case,), hit) for (case, _), (_, hit) in zip(arm, hits, strict=True)]
        for arm, hits in zip(arms, (baseline, treatment), strict=True)
    ]
    return figures | {"test": "permutation", "p": permutation_test(units[0], units[1], seed)}
