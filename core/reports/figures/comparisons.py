"""Differences between conditions, for each reviewer apart; and between two reviewers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import permutations
from typing import Literal, NamedTuple

from blindpane.core.base.hashing import keyed
from blindpane.core.base.names import identity
from blindpane.core.freezing import Frozen
from blindpane.core.reports.context import ReportContext
from blindpane.core.reports.figures.paired import Arm, DifferenceFigures, Trial, compare
from blindpane.core.reports.figures.references import ScoreSheet
from blindpane.core.stats.differences import q_values
from blindpane.core.stats.scoring import is_hit, out_of
from blindpane.core.study.conditions import Condition, Contrast

PRICE = "price of the third answer"
_EFFECTS = {
    ("view", "source", "joint"): "showing the report",
    ("evidence", "full", "excerpt"): "the excerpt",
    ("norm", False, True): "the norm",
    ("unresolved", False, True): "the third answer",
}

# By reviewer and condition.
Sheets = Mapping[tuple[str, str], ScoreSheet]


class Compared(NamedTuple):
    """What one comparison sets against what. `conditions` is where two reviewers meet."""

    baseline: tuple[str, ...]
    treatment: tuple[str, ...]
    measure: str
    conditions: tuple[str, ...] = ()


class ComparisonFigures(DifferenceFigures):
    """One `reviewer`'s difference between conditions, or two reviewers' in one `condition`."""

    between: Literal["conditions", "reviewers"]
    reviewer: str | None
    condition: str | None
    # Whether a name is that of several conditions, joined by " + ".
    pooled: bool
    baseline: str
    treatment: str
    measure: str
    effect: str | None
    exploratory: bool


def comparison_figures(
    context: ReportContext, sheets: Sheets, frozen: Frozen | None
) -> list[ComparisonFigures]:
    """Declared comparisons, then exploratory ones. After a freeze, only its own are declared."""
    listed = context.study.settings.comparisons
    declared = _compared(context, frozen.comparisons if frozen else listed)
    usual = dict(_usual(context.study.conditions))
    # Exploratory pairs would tell which condition is which.
    wanted = declared if context.masked else declared | _compared(context, listed) | usual
    rows = [
        _of_conditions(context, sheets, reviewer, each, effect=effect, declared=each in declared)
        for reviewer in context.reviewers
        for each, effect in wanted.items()
        if not each.conditions
        if each in declared or all((reviewer, c) in sheets for c in each.baseline + each.treatment)
    ]
    rows += [
        _of_reviewers(context, sheets, each, declared=each in declared)
        for each in wanted
        if each.conditions
    ]
    if context.masked:
        rows = _masked(rows, list(context.reviewers.values()))
    family = [(row, row["p"]) for row in rows if not row["exploratory"] and row["p"] is not None]
    for (row, _), q in zip(family, q_values([p for _, p in family]), strict=True):
        row["q"] = q
    return rows


def _of_conditions(
    context: ReportContext,
    sheets: Sheets,
    reviewer: str,
    compared: Compared,
    *,
    effect: str,
    declared: bool,
) -> ComparisonFigures:
    baseline, treatment, measure, _ = compared
    pooled = len(baseline + treatment) > 2
    return {
        "between": "conditions",
        "reviewer": context.reviewers[reviewer],
        "condition": None,
        "pooled": pooled,
        "baseline": _shown(context, baseline),
        "treatment": _shown(context, treatment),
        "measure": measure,
        "effect": None if context.masked else effect or None,
        "exploratory": not declared,
        **compare(
            _arms(sheets, reviewer, baseline, measure),
            _arms(sheets, reviewer, treatment, measure),
            seed=_seed(context),
            nothing_shared=share_no_claim("conditions" if pooled else "two conditions", measure),
            unit_of=lambda case: context.ledger.cases[case].twin or (case,),
        ),
    }


def _of_reviewers(
    context: ReportContext, sheets: Sheets, compared: Compared, *, declared: bool
) -> ComparisonFigures:
    (baseline,), (treatment,), measure, conditions = compared
    first, second = (
        context.reviewers.get(name, "(no session)" if context.masked else name)
        for name in (baseline, treatment)
    )
    before, after = (
        _as_one(_arms(sheets, name, conditions, measure), conditions)
        for name in (baseline, treatment)
    )
    return {
        "between": "reviewers",
        "reviewer": None,
        "condition": _shown(context, conditions),
        "pooled": len(conditions) > 1,
        "baseline": first,
        "treatment": second,
        "measure": measure,
        "effect": None,
        "exploratory": not declared,
        **compare(
            [before],
            [after],
            seed=_seed(context),
            nothing_shared=share_no_claim("two reviewers", measure),
            unit_of=None,
        ),
    }


def _as_one(arms: Sequence[Arm], conditions: Sequence[str]) -> Arm:
    """Two reviewers have the same claim only if they met it in the same condition."""
    return {
        (case, f"{condition}/{claim}"): trial
        for arm, condition in zip(arms, conditions, strict=True)
        for (case, claim), trial in arm.items()
    }


def share_no_claim(sides: str, measure: str) -> str:
    return f"the {sides} share no claim whose right answer is {' or '.join(out_of(measure))}"


def _arms(sheets: Sheets, reviewer: str, conditions: Sequence[str], measure: str) -> list[Arm]:
    marked = (sheets.get((reviewer, condition), ScoreSheet()) for condition in conditions)
    return [
        {c: Trial(s.cluster, is_hit(s.right, s.found, measure)) for c, s in sheet.scored.items()}
        for sheet in marked
    ]


def _seed(context: ReportContext) -> int:
    return int.from_bytes(keyed("resample", context.study.settings.seed))


def _shown(context: ReportContext, conditions: Iterable[str]) -> str:
    # A frozen comparison may name a condition that has since been removed.
    return " + ".join(sorted(context.conditions.get(name, "(removed)") for name in conditions))


def _masked(rows: list[ComparisonFigures], reviewers: list[str]) -> list[ComparisonFigures]:
    """Neither the order of the rows nor their direction tells what was declared."""
    places = {name: place for place, name in enumerate([*reviewers, None])}
    return sorted(
        (_reversed(row) if row["baseline"] > row["treatment"] else row for row in rows),
        key=lambda row: (
            places[row["reviewer"]],
            (row["baseline"], row["treatment"], row["measure"], row["condition"]),
        ),
    )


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


def _compared(context: ReportContext, contrasts: Iterable[Contrast]) -> dict[Compared, str]:
    """Each comparison once, with the name of its effect if it has one."""
    study, found = context.study, {}
    for contrast in contrasts:
        if contrast.between == "conditions":
            before, after = tuple(sorted(contrast.baseline)), tuple(sorted(contrast.treatment))
            effect = _main_effect(study.conditions, before, after)
            found[Compared(before, after, contrast.measure)] = effect
        elif contrast.between == "reviewers":
            people = map(study.settings.person, contrast.baseline + contrast.treatment)
            first, second = (context.ledger.names.get(identity(name), name) for name in people)
            pool = tuple(sorted(contrast.conditions))
            for conditions in [pool] if pool else [(name,) for name in study.conditions]:
                found[Compared((first,), (second,), contrast.measure, conditions)] = ""
    return found


def _main_effect(
    conditions: Mapping[str, Condition], baseline: Sequence[str], treatment: Sequence[str]
) -> str:
    """Two pools give a main effect if one change of one factor turns the first into the second."""
    if len(baseline) < 2 or not conditions.keys() >= {*baseline, *treatment}:
        return ""
    for (factor, old, new), effect in _EFFECTS.items():
        before, after = (
            {conditions[name].model_dump_json(exclude={factor, "excerpt"}) for name in side}
            for side in (baseline, treatment)
        )
        levels = [{getattr(conditions[n], factor) for n in side} for side in (baseline, treatment)]
        if before == after and levels == [{old}, {new}]:
            return f"main effect of {effect}"
    return ""


def _usual(conditions: Mapping[str, Condition]) -> Iterator[tuple[Compared, str]]:
    """For each two conditions that differ in one factor alone, what to measure and its name."""
    for (baseline, before), (treatment, after) in permutations(conditions.items(), 2):
        changes = {(field, old, getattr(after, field)) for field, old in before}
        measures = {}
        match [change for change in changes if change[1] != change[2]]:
            case [("view", "source", "joint") as change]:
                shown = ("unsupported_confirmation", "false_acceptance", "accuracy")
                measures = dict.fromkeys(shown, _EFFECTS[change])
            case [("norm", False, True) as change]:
                measures = {"unsupported_confirmation": _EFFECTS[change]}
            case [("unresolved", False, True) as change]:
                measures = {"unsupported_confirmation": _EFFECTS[change]}
                if before.evidence == "full" and before.view != "summary":
                    # Plain accuracy must rise: two answers cannot get an undecidable claim right.
                    measures["decidable_accuracy"] = PRICE
        for measure, effect in measures.items():
            yield Compared((baseline,), (treatment,), measure), effect
