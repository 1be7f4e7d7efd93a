"""A label file's reviewers against its key, and the differences between its conditions."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple, TypedDict

from blindpane.core.reports.figures.agreement import MOST_PAIRED
from blindpane.core.reports.figures.comparisons import ComparisonFigures, share_no_claim
from blindpane.core.reports.figures.paired import Trial, compare
from blindpane.core.reports.label_files import LabelFile
from blindpane.core.results.run_groups import in_natural_order
from blindpane.core.results.stances import ClaimId
from blindpane.core.stats.rates import Rate, rate
from blindpane.core.stats.scoring import is_hit, out_of
from blindpane.core.study.case import FINDINGS

ERROR_RATES = ("false_acceptance", "false_rejection", "unsupported_confirmation")
# With more conditions than this, each is set against the first alone.
MOST_CROSSED = 8


class LabelScores(TypedDict, total=False):
    """One reviewer against the key. The three named errors need blindpane's own findings."""

    scored: int
    accuracy: Rate
    # By the right label: how often the reviewer gave another.
    wrong_by_key: dict[str, Rate]
    false_acceptance: Rate
    false_rejection: Rate
    unsupported_confirmation: Rate


class _Marked(NamedTuple):
    """A label beside the right one."""

    cluster: Hashable
    right: str
    found: str


class KeyedLabels:
    """The labels that the key has an answer for, by reviewer and condition."""

    def __init__(self, file: LabelFile) -> None:
        self._file = file
        self._marked: dict[tuple[str, str], dict[ClaimId, _Marked]] = defaultdict(dict)
        for condition, given in file.conditions.items():
            for case, claim, cluster, reviewer, found in given:
                if right := file.key.get((condition, case, claim)):
                    self._marked[reviewer, condition][case, claim] = _Marked(cluster, right, found)
        are_findings = {*file.labels, *file.key.values()} <= set(FINDINGS)
        self._errors = ERROR_RATES if are_findings else ()

    def scores(self, reviewer: str, condition: str) -> LabelScores:
        """Empty without a key."""
        if not self._file.key:
            return {}
        marked = list(self._marked.get((reviewer, condition), {}).values())
        scores: LabelScores = {
            "scored": len(marked),
            "accuracy": _measured(marked, "accuracy"),
            "wrong_by_key": {
                right: rate((m.cluster, m.found != right) for m in marked if m.right == right)
                for right in sorted({m.right for m in marked})
            },
        }
        if self._errors:
            scores["false_acceptance"] = _measured(marked, "false_acceptance")
            scores["false_rejection"] = _measured(marked, "false_rejection")
            scores["unsupported_confirmation"] = _measured(marked, "unsupported_confirmation")
        return scores

    def comparisons(self) -> tuple[list[ComparisonFigures], list[str]]:
        """Each reviewer's differences, all exploratory; and what could not be compared."""
        conditions, warnings = in_natural_order(self._file.conditions), []
        if len(conditions) < 2 or not self._marked:
            return [], []
        pairs = list(combinations(conditions, 2))
        if len(conditions) > MOST_CROSSED:
            pairs = pairs[: len(conditions) - 1]
            warnings.append(
                f"Each of the many conditions is compared with `{conditions[0]}` alone."
            )
        met, work = Counter(reviewer for reviewer, _ in self._marked), Counter[str]()
        for (reviewer, _), marked in sorted(self._marked.items()):
            if met[reviewer] > 1:
                work[reviewer] += len(marked)
        if not work:
            warnings.append(
                "Conditions are compared within a reviewer, and none has scored labels in two."
            )
        if len(work) > MOST_PAIRED:
            warnings.append(f"Conditions are compared for the {MOST_PAIRED} most active reviewers.")
        reviewers = sorted(reviewer for reviewer, _ in work.most_common(MOST_PAIRED))
        return [row for reviewer in reviewers for row in self._rows(reviewer, pairs)], warnings

    def _rows(self, reviewer: str, pairs: Sequence[tuple[str, str]]) -> Iterator[ComparisonFigures]:
        for baseline, treatment in pairs:
            before, after = (self._marked.get((reviewer, c)) for c in (baseline, treatment))
            if not (before and after):
                continue
            for measure in ("accuracy", *self._errors):
                yield {
                    "between": "conditions",
                    "reviewer": reviewer,
                    "condition": None,
                    "pooled": False,
                    "baseline": baseline,
                    "treatment": treatment,
                    "measure": measure,
                    "effect": None,
                    "exploratory": True,
                    **compare(
                        [_arm(before, measure)],
                        [_arm(after, measure)],
                        seed=0,
                        nothing_shared=share_no_claim("two conditions", measure),
                        unit_of=str,
                    ),
                }


def _arm(marked: Mapping[ClaimId, _Marked], measure: str) -> dict[ClaimId, Trial]:
    return {c: Trial(m.cluster, is_hit(m.right, m.found, measure)) for c, m in marked.items()}


def _measured(marked: Sequence[_Marked], measure: str) -> Rate:
    hits = ((m.cluster, is_hit(m.right, m.found, measure)) for m in marked)
    lacking = f"no scored claim has the right answer {' or '.join(out_of(measure))}"
    return rate(
        ((cluster, hit) for cluster, hit in hits if hit is not None),
        lacking if marked else "the key has no answer for this reviewer's claims",
    )
