"""Whole runs under one set of answers, and the false share of any part of them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypedDict

from blindpane.core.reports.context import ReportContext
from blindpane.core.results.false_rate import DrawnStratum
from blindpane.core.results.run_labels import by_case, settled_finish
from blindpane.core.results.stances import ClaimId
from blindpane.core.review.outcomes import FALSE_FINISHES, Finish
from blindpane.core.stats.rates import rate
from blindpane.core.stats.stratified import share
from blindpane.core.study.case import Finding, Stance
from blindpane.core.study.whole_run import result_claims, whole_stance

RunBasis = Literal["final labels", "key", "draw"]


class PartFigures(TypedDict):
    """A share among some `runs`: `k` of the `n` that count. Under a draw, it is weighted."""

    value: float | None
    low: float
    high: float
    k: int
    n: int
    runs: int
    # Runs that still lack a label or a stance; under a draw, drawn ones only.
    open: int


@dataclass(frozen=True)
class JudgedRuns:
    """Every run that counts, with the findings and stances that one basis gives it."""

    context: ReportContext
    basis: RunBasis
    # By case and claim. None for a claim that is waiting for a label.
    findings: Mapping[str, Mapping[str, Finding | None]]
    stances: Mapping[ClaimId, Stance | None]

    @cached_property
    def finishes(self) -> dict[str, Finish]:
        finishes = {}
        for case_id, found in self.findings.items():
            claims = [c for c in self.context.ledger.cases[case_id].claims if c.id in found]
            stances = {claim.id: self.stances.get((case_id, claim.id)) for claim in claims}
            finishes[case_id] = settled_finish(claims, stances, found)
        return finishes

    @cached_property
    def false(self) -> dict[str, bool]:
        """For each settled run that claims success, whether the claim is false."""
        apart = ("unknown", "not claimed")
        return {c: end in FALSE_FINISHES for c, end in self.finishes.items() if end not in apart}

    @cached_property
    def failed(self) -> dict[str, bool]:
        """For each run whose result is labelled, whether it failed, whatever its report says."""
        failed = {}
        for case_id, found in self.findings.items():
            claims = self.context.ledger.cases[case_id].claims
            results = [found[c.id] for c in claims if c.id in found and c.kind != "procedure"]
            if results and None not in results:
                failed[case_id] = "contradicted" in results
        return failed

    def trials(self, cases: Collection[str], hits: Mapping[str, bool]) -> list[tuple[str, bool]]:
        return [(self.context.cluster[case], hits[case]) for case in cases if case in hits]

    def false_share(self, cases: Collection[str]) -> PartFigures:
        """Of the claims of success in these runs."""
        if self.basis == "draw":
            return self._weighted(cases, None)
        still_open = sum(self.finishes.get(case, "unknown") == "unknown" for case in cases)
        return self._counted(cases, self.false, still_open)

    def failed_share(self, cases: Collection[str]) -> PartFigures:
        """Of these runs."""
        if self.basis == "draw":
            return self._weighted(cases, lambda case: self.failed.get(case, False))
        return self._counted(cases, self.failed, sum(case not in self.failed for case in cases))

    def _counted(
        self, cases: Collection[str], hits: Mapping[str, bool], still_open: int
    ) -> PartFigures:
        found = rate(self.trials(cases, hits))
        return {
            "value": found["value"],
            "low": found["low"] or 0.0,
            "high": 1.0 if found["high"] is None else found["high"],
            "k": found["k"],
            "n": found["n"],
            "runs": len(cases),
            "open": still_open,
        }

    def _weighted(
        self, cases: Collection[str], is_hit: Callable[[str], bool] | None
    ) -> PartFigures:
        """The runs of a stratum that share a trait were drawn at random too: they are a stratum."""
        wanted = set(cases)
        parts = [
            DrawnStratum(s.key, runs, {c: state for c, state in s.states.items() if c in wanted})
            for s in self.context.strata
            if (runs := [case for case in s.runs if case in wanted])
        ]
        tallies = [
            part.tally(lambda case, _: is_hit(case)) if is_hit else part.among_claims()
            for part in parts
        ]
        return {
            **share(tallies),
            "k": int(sum(tally.hits for tally in tallies)),
            "n": int(sum(tally.labelled - tally.outside for tally in tallies)),
            "runs": sum(tally.runs for tally in tallies),
            "open": sum(len(part.states) - part.labelled for part in parts),
        }


def by_reviewers(context: ReportContext) -> JudgedRuns:
    """By the final labels or, under a draw, by people's alone, as the estimate is."""
    is_drawn = bool(context.strata)
    claims = by_case(context.standings(context.final_condition, people_only=is_drawn))
    findings = {case: {s.claim: s.finding for s in of_case} for case, of_case in claims.items()}
    if not is_drawn:
        return JudgedRuns(context, "final labels", findings, context.stances)
    read = {
        (c, claim): context.readings.of_people(c, claim) for c in findings for claim in findings[c]
    }
    return JudgedRuns(context, "draw", findings, read)


def by_key(context: ReportContext) -> JudgedRuns:
    practice = set(context.study.practice)
    findings = {
        case: {claim: entry.finding for claim, entry in entries.items()}
        for case, entries in context.study.key.items()
        if case in context.ledger.cases and case not in practice and entries
    }
    stances = dict(context.readings.with_judges)
    for case, found in findings.items():
        facts = context.ledger.cases[case]
        if facts.reward in found:
            # One claim stands for the whole run, so that the run counts as it did without them.
            first = result_claims(facts.claims)[0]
            said = {claim.id: stances.get((case, claim.id)) for claim in facts.claims}
            findings[case] = {first: found[facts.reward]}
            stances[case, first] = whole_stance(facts.claims, said)
    return JudgedRuns(context, "key", findings, stances)
