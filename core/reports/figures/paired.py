"""One rate on two sides, such as two conditions or two reviewers, and its difference."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Literal, NamedTuple

from blindpane.core.results.stances import ClaimId
from blindpane.core.stats.differences import difference, permutation_test, sign_test, signs
from blindpane.core.stats.jackknife import Estimate, undefined
from blindpane.core.stats.rates import Rate, rate


class Trial(NamedTuple):
    """A scored finding under one measure. `hit` is None outside the measure's denominator."""

    cluster: Hashable
    hit: bool | None


# One reviewer's findings in one condition. A side has one arm, or those that it pools.
Arm = Mapping[ClaimId, Trial]
Arms = Sequence[Arm]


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


def compare(
    before: Arms,
    after: Arms,
    *,
    seed: int,
    nothing_shared: str,
    unit_of: Callable[[str], Hashable] | None,
) -> DifferenceFigures:
    """`unit_of` gives what a case was dealt to its condition with. Without it, all is paired."""
    met = [{claim for arm in side for claim in arm} for side in (before, after)]
    # A person meets each case in one condition only, so their sides hold different claims.
    paired = unit_of is None or 2 * len(met[0] & met[1]) >= min(map(len, met))
    is_whole = all([*before, *after])
    kept = _balanced(before, after) if paired else met[0] | met[1] if is_whole else set()
    sides = [
        [
            (claim[0], trial.cluster, trial.hit)
            for arm in side
            for claim, trial in arm.items()
            if claim in kept and trial.hit is not None
        ]
        for side in (before, after)
    ]
    baseline, treatment = ([(cluster, hit) for _, cluster, hit in side] for side in sides)
    figures: DifferenceFigures = {
        "paired": paired,
        "baseline_rate": rate(baseline),
        "treatment_rate": rate(treatment),
        "test": None,
        "rose": None,
        "fell": None,
        "p": None,
        "q": None,
        **undefined(nothing_shared if is_whole else _nothing_scored(before, after, unit_of)),
    }
    if not (baseline and treatment):
        return figures
    figures = {**figures, **difference(baseline, treatment, seed)}
    if paired or unit_of is None:
        rose, fell = signs(baseline, treatment)
        return figures | {"test": "sign", "rose": rose, "fell": fell, "p": sign_test(rose, fell)}
    units = [[(unit_of(case), hit) for case, _, hit in side] for side in sides]
    return figures | {"test": "permutation", "p": permutation_test(units[0], units[1], seed)}


def _balanced(before: Arms, after: Arms) -> set[ClaimId]:
    """The claims that every arm has scored, and that weigh the same on both sides.

    Else a condition that is half done would shift the pool, and pass for an effect.
    """
    everywhere = set.intersection(*map(set, [*before, *after]))
    first, second = (
        Counter([claim for arm in side for claim, trial in arm.items() if trial.hit is not None])
        for side in (before, after)
    )
    return {c for c in everywhere if first[c] * len(after) == second[c] * len(before)}


def _nothing_scored(before: Arms, after: Arms, unit_of: object) -> str:
    if unit_of is None:
        return "one of the two reviewers has no scored findings here"
    pooled = len(before) + len(after) > 2
    conditions = "pooled" if pooled else "two"
    return f"the reviewer has no scored findings in one of the {conditions} conditions"
