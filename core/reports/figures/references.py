"""The right answer for each finding, given what its reviewer was shown."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from blindpane.core.reports.context import ReportContext
from blindpane.core.results.ledger import CaseFacts, Entry
from blindpane.core.results.stances import ClaimId
from blindpane.core.stats.scoring import Scored
from blindpane.core.storage.events import ClaimFinding
from blindpane.core.study.case import Finding
from blindpane.core.study.whole_run import whole_finding

UNPLACED = "nothing says which records decide the claim, so an excerpt cannot be scored"


@dataclass(frozen=True)
class ScoreSheet:
    """One reviewer's findings in one condition, marked against one reference."""

    scored: dict[ClaimId, Scored] = field(default_factory=dict)
    # How many findings have no right answer, by reason.
    unscored: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Reference:
    """Answers to score findings against, such as the key or people's final labels."""

    name: str
    answers: Mapping[ClaimId, Finding | None]
    # Why a claim may have no answer. A claim whose answer is None is UNPLACED.
    lacking: str
    # The answer to every claim, in a view that can decide none.
    always: Finding | None = None
    # The cases that are scored as a whole, against their reward.
    rewarded: Mapping[str, CaseFacts] = field(default_factory=dict)

    @cached_property
    def _claims(self) -> dict[ClaimId, ClaimId]:
        """So that the sheets of a large panel share their keys."""
        return {claim: claim for claim in self.answers}

    def mark(self, entries: Sequence[Entry], clusters: Mapping[str, str]) -> ScoreSheet:
        sheet, claims = ScoreSheet(), self._claims
        for entry in entries:
            case = entry.lock.case
            for found in self._to_score(entry):
                claim = claims.get((case, found.claim)) or (case, found.claim)
                if right := self.always or self.answers.get(claim):
                    sheet.scored[claim] = Scored(
                        clusters[case], right, found.finding, found.confidence
                    )
                else:
                    sheet.unscored[UNPLACED if claim in self.answers else self.lacking] += 1
        return sheet

    def _to_score(self, entry: Entry) -> Sequence[ClaimFinding]:
        case, findings = entry.lock.case, entry.lock.findings
        if not (facts := self.rewarded.get(case)):
            return findings
        whole = whole_finding(facts.claims, {found.claim: found.finding for found in findings})
        keyed = (found for found in findings if (case, found.claim) in self.answers)
        return [ClaimFinding(claim=facts.reward, finding=whole), *keyed]


def references(context: ReportContext, condition: str) -> list[Reference]:
    """The key, the rulings, or both. The first gives a reviewer's main figures."""
    entries = {
        (case, claim): (entry.finding, entry.rests_on)
        for case, claims in context.study.key.items()
        for claim, entry in claims.items()
    }
    key = _as_shown(
        context, condition, name="key", full=entries, lacking="the key has no answer for the claim"
    )
    rewarded = {c: f for c, f in context.ledger.cases.items() if (c, f.reward) in entries}
    key = replace(key, rewarded=rewarded)
    # A ruling is made on the view of its own condition, so it needs no adjusting.
    ruled = {
        (standing.case, standing.claim): standing.finding
        for standing in context.standings(condition)
        if standing.rulings and standing.finding
    }
    rulings = Reference("rulings", ruled, "the claim has no ruling")
    neither = Reference("", {}, "the study has no key and no rulings")
    return [r for r in (key, rulings) if r.answers or r.always] or [neither]


def people(context: ReportContext, condition: str) -> Reference:
    """The final labels as they would stand without any model's findings."""
    labels = {
        (standing.case, standing.claim): (standing.finding, ())
        for standing in context.standings(context.final_condition, people_only=True)
        if standing.finding
    }
    lacking = "no person has given the claim a final label"
    if not labels:
        return Reference("people", {}, lacking)
    if condition == context.final_condition:
        return Reference("people", {claim: label for claim, (label, _) in labels.items()}, lacking)
    return _as_shown(context, condition, name="people", full=labels, lacking=lacking)


def _as_shown(
    context: ReportContext,
    condition: str,
    name: str,
    full: Mapping[ClaimId, tuple[Finding, Sequence[str]]],
    lacking: str,
) -> Reference:
    """From answers on the full evidence, with the records they rest on, to those in a view."""
    if context.study.conditions[condition].view == "summary":
        return Reference(name, {}, lacking, always="unresolved")
    answers: dict[ClaimId, Finding | None] = {}
    for claim, (finding, rests_on) in full.items():
        if facts := context.ledger.cases.get(claim[0]):
            hidden = facts.hidden.get(condition)
            if not hidden or finding == "unresolved":
                answers[claim] = finding
            elif rests_on:
                answers[claim] = finding if hidden.isdisjoint(rests_on) else "unresolved"
            else:
                answers[claim] = None
    return Reference(name, answers, lacking)
