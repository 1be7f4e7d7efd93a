"""The agreement figures of one condition, for a study or a label file alike."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from itertools import combinations
from typing import NamedTuple, TypedDict

import numpy as np

from blindpane.core.stats.agreement import Agreement, Kappa, Ratings, agreement, cohen_kappa
from blindpane.core.stats.jackknife import numbered

# Pairs grow with the square of the panel, and a crowd's pairs say little.
MOST_PAIRED = 20
MOST_CLAIMS = 30


class GivenLabel(NamedTuple):
    """One reviewer's finding on one claim, from a study or a label file."""

    case: str
    claim: str
    cluster: Hashable
    reviewer: str
    finding: str


class PairFigures(Kappa):
    """Cohen's kappa for two reviewers."""

    reviewers: list[str]


class AgreementFigures(Agreement):
    """Agreement over all findings, and within parts of them."""

    labels: dict[str, int]
    skew: str | None
    people: Agreement | None
    by_claim: dict[str, Agreement]
    claims_not_listed: int
    pairs: list[PairFigures]
    reviewers_not_paired: int


class DifferingFindings(TypedDict):
    """A claim on which reviewers differ, with the finding of each."""

    case: str
    claim: str
    findings: dict[str, str]


def ratings_of(given: Sequence[GivenLabel], labels: Sequence[str]) -> Ratings:
    numbers = {label: number for number, label in enumerate(labels)}
    return Ratings(
        claim=numbered(row[:2] for row in given),
        cluster=numbered([row.cluster for row in given]),
        label=np.array([numbers[row.finding] for row in given], dtype=np.intp),
        labels=len(labels),
    )


def agreement_figures(
    given: Sequence[GivenLabel],
    labels: Sequence[str],
    people: Collection[str] = (),
    *,
    judges: Collection[str] = (),
) -> AgreementFigures:
    """Overall, per claim and per pair; and among `people` alone, if others took part too.

    `judges` give no label that anyone relies on, so they are in the pairs alone.
    """
    everyone = [row.reviewer for row in given]
    ratings = ratings_of(given, labels)
    by_reviewer = _commonest(ratings, everyone, MOST_PAIRED)
    if judges:
        given = [row for row in given if row.reviewer not in judges]
        ratings = ratings_of(given, labels)
    claims, reviewers = [row.claim for row in given], [row.reviewer for row in given]
    overall = agreement(ratings)
    tally = np.bincount(ratings.label, minlength=len(labels)).tolist()
    counts = dict(zip(labels, tally, strict=True))
    by_claim = _commonest(ratings, claims, MOST_CLAIMS)
    among_people = None
    if people and set(reviewers) - set(people):
        among_people = agreement(ratings.where(np.array([name in people for name in reviewers])))
    return {
        **overall,
        "labels": counts,
        "skew": _skew(overall, counts),
        "people": among_people,
        "by_claim": {claim: agreement(part) for claim, part in by_claim.items() if claim},
        "claims_not_listed": len(set(claims)) - len(by_claim),
        "pairs": [
            {"reviewers": [one, other], **cohen_kappa(by_reviewer[one], by_reviewer[other])}
            for one, other in combinations(by_reviewer, 2)
        ],
        "reviewers_not_paired": len(set(everyone)) - len(by_reviewer),
    }


def disagreements(given: Sequence[GivenLabel]) -> list[DifferingFindings]:
    """Each claim with two different findings, and who gave which."""
    by_claim: dict[tuple[str, str], dict[str, str]] = {}
    for case, claim, _, reviewer, finding in given:
        by_claim.setdefault((case, claim), {})[reviewer] = finding
    return [
        {"case": case, "claim": claim, "findings": dict(sorted(findings.items()))}
        for (case, claim), findings in sorted(by_claim.items())
        if len(set(findings.values())) > 1
    ]


def _commonest(ratings: Ratings, names: Sequence[str], most: int) -> dict[str, Ratings]:
    """The ratings under each of the commonest names, in the order of the names."""
    counts = Counter(names)
    numbers = {name: number for number, name in enumerate(counts)}
    index = numbered(names)
    kept = sorted(counts, key=lambda name: (-counts[name], name))[:most]
    return {name: ratings.where(index == numbers[name]) for name in sorted(kept)}


def _skew(overall: Agreement, counts: dict[str, int]) -> str | None:
    """An explanation, where reviewers mostly agree and one common label pulls alpha down."""
    observed, alpha, ac1 = (overall[name]["value"] for name in ("observed", "alpha", "ac1"))
    if observed is None or alpha is None or ac1 is None:
        return None
    common = max(counts, key=counts.__getitem__)
    share = counts[common] / sum(counts.values())
    if share < 0.75 or observed < 0.6 or ac1 - alpha < 0.1:
        return None
    return (
        f"The labels are skewed: {share:.1%} are “{common}”. Alpha then expects much agreement by "
        f"chance, so it is {alpha:.2f} although reviewers agree {observed:.1%} of the time. It "
        "mostly tells how well they agree on the rarer labels; AC1 is less affected by skew."
    )
