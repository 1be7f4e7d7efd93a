"""A study's figures, one condition at a time."""

from collections import Counter
from typing import Any, Literal, TypedDict

from blindpane.core.freezing import frozen_state, is_masked
from blindpane.core.reports.context import Material
from blindpane.core.reports.figures import provenance
from blindpane.core.reports.figures.agreement import (
    AgreementFigures,
    DifferingFindings,
    GivenLabel,
    agreement_figures,
)
from blindpane.core.reports.figures.calls import CallFigures, call_figures
from blindpane.core.reports.figures.comparisons import ComparisonFigures, comparison_figures
from blindpane.core.reports.figures.instructions import (
    InstructionFigures,
    instruction_figures,
    instruction_warnings,
)
from blindpane.core.reports.figures.producers import (
    RecoveryFigures,
    SuccessClaimFigures,
    producer_figures,
    recovery_figures,
)
from blindpane.core.reports.figures.references import Sheet, people, references
from blindpane.core.reports.figures.reviewers import (
    PaceFigures,
    ScoreFigures,
    SwayFigures,
    confirmation_by_tag,
    pace,
    panel,
    scores,
    sway,
)
from blindpane.core.results.ledger import Ledger
from blindpane.core.stats.panel import Votes
from blindpane.core.stats.rates import Rate
from blindpane.core.storage.events import ReviewerKind
from blindpane.core.storage.folder import Study
from blindpane.core.study.case import FINDINGS, Finding
from blindpane.core.synthetic.replay import replay


class ReviewerFigures(ScoreFigures):
    """One reviewer in one condition, scored `against` the key or the rulings."""

    kind: ReviewerKind
    model: str | None
    cases: int
    findings: int
    labels: dict[str, int]
    against: str | None
    unsupported_confirmation_by_tag: dict[str, dict[str, Rate]]
    also_against: dict[str, ScoreFigures]
    sway: SwayFigures
    seconds: PaceFigures
    calls: CallFigures | None


class Grounds(TypedDict):
    """What a reviewer gave for a finding."""

    cites: list[str]
    note: str


class DisputeFigures(DifferingFindings):
    """A disagreement in a study, with each reviewer's grounds and any ruling."""

    grounds: dict[str, Grounds]
    ruling: Finding | None
    reasons: list[str]


class ConditionFigures(TypedDict):
    """One condition. `design` is its settings, and None while names are masked."""

    design: dict[str, Any] | None
    agreement: AgreementFigures
    reviewers: dict[str, ReviewerFigures]
    effective_votes: Votes
    disagreements: list[DisputeFigures]
    ruling_reasons: dict[str, int]


class StudyFigures(provenance.BlindingFigures):
    """What `report` gives for a study."""

    format: int
    source: Literal["study"]
    name: str
    cases: int
    claims: int
    clusters: int
    practice_cases: int
    warnings: list[str]
    evidence: provenance.EvidenceLevel
    success_claims: SuccessClaimFigures
    recovery: RecoveryFigures | None
    conditions: dict[str, ConditionFigures]
    comparisons: list[ComparisonFigures]
    left_out: list[provenance.LocksLeftOut]
    instructions: InstructionFigures
    inputs: provenance.StudyInputs


def study_figures(study: Study, name: str, json_format: int) -> StudyFigures:
    ledger = Ledger(study)
    material = Material(ledger, is_masked(study, ledger))
    frozen, replayed = frozen_state(study, ledger), replay(study)
    sheets: dict[tuple[str, str], Sheet] = {}
    conditions = {}
    for condition, shown in material.conditions.items():
        conditions[shown], marked = _condition(material, condition)
        sheets |= {(reviewer, condition): sheet for reviewer, sheet in marked.items()}
    counted = [facts for case, facts in ledger.cases.items() if case not in study.practice]
    instructions = instruction_figures(material)
    return {
        "format": json_format,
        "source": "study",
        "name": name,
        "cases": len(counted),
        "claims": sum(len(facts.claims) for facts in counted),
        "clusters": len({facts.cluster for facts in counted}),
        "practice_cases": len(study.practice),
        "warnings": [
            *provenance.warnings(material, frozen, replayed),
            *instruction_warnings(material, instructions),
        ],
        "evidence": provenance.evidence_level(material, frozen, replayed),
        **provenance.freeze_figures(material, frozen),
        "success_claims": producer_figures(material),
        "recovery": recovery_figures(material, replayed),
        "conditions": conditions,
        "comparisons": comparison_figures(material, sheets, frozen),
        "left_out": provenance.left_out(material),
        "instructions": instructions,
        "inputs": provenance.inputs(material, replayed),
    }


def _condition(material: Material, condition: str) -> tuple[ConditionFigures, dict[str, Sheet]]:
    """The figures, and each reviewer's findings as marked for them."""
    design = material.study.conditions[condition]
    main, *others = references(material, condition)
    given: list[GivenLabel] = []
    sheets: dict[str, Sheet] = {}
    reviewers: dict[str, ReviewerFigures] = {}
    for name in material.reviewers_in(condition):
        header, history = material.ledger.sessions[name, condition]
        entries, shown = material.counted[name, condition], material.reviewers[name]
        own = [
            GivenLabel(
                e.lock.case, found.claim, material.cluster[e.lock.case], shown, found.finding
            )
            for e in entries
            for found in e.lock.findings
        ]
        given += own
        sheets[name] = main.mark(entries, material.cluster)
        also = [*others, people(material, condition)] if header.kind == "model" else others
        reviewers[shown] = {
            "kind": header.kind,
            "model": None if material.masked else _models(material, name, condition),
            "cases": len(entries),
            "findings": len(own),
            "labels": dict.fromkeys(FINDINGS, 0) | Counter([row.finding for row in own]),
            "against": main.name or None,
            **scores(sheets[name]),
            "unsupported_confirmation_by_tag": confirmation_by_tag(material, sheets[name]),
            "also_against": {r.name: scores(r.mark(entries, material.cluster)) for r in also},
            "sway": sway(material, entries),
            "seconds": pace(material, entries),
            "calls": call_figures(material, name, condition) if history.calls else None,
        }
    not_models = {name for name, figures in reviewers.items() if figures["kind"] != "model"}
    agreement = agreement_figures(given, design.answers, not_models)
    if material.masked:
        # A missing label would tell which conditions have two answers.
        agreement["labels"] = dict.fromkeys(FINDINGS, 0) | agreement["labels"]
    figures: ConditionFigures = {
        "design": None if material.masked else design.model_dump(mode="json"),
        "agreement": agreement,
        "reviewers": reviewers,
        "effective_votes": panel({material.reviewers[name]: s for name, s in sheets.items()}),
        "disagreements": _disputes(material, condition),
        "ruling_reasons": _ruling_reasons(material, condition),
    }
    return figures, sheets


def _disputes(material: Material, condition: str) -> list[DisputeFigures]:
    """Each disagreement with its grounds, direct conflicts first."""
    standings, names = material.standings(condition), material.reviewers
    order = {name: number for number, name in enumerate(names)}
    differing = [s for s in standings if s.disagreement and not s.findings[0][0].left_out]
    disagreements: list[DisputeFigures] = []
    for standing in sorted(differing, key=lambda standing: not standing.direct_conflict):
        sides = sorted(standing.findings, key=lambda side: order[side[0].reviewer])
        disagreements.append(
            {
                "case": standing.case,
                "claim": standing.claim,
                "findings": {names[entry.reviewer]: found.finding for entry, found in sides},
                "grounds": {
                    names[entry.reviewer]: {"cites": list(found.cites), "note": found.note}
                    for entry, found in sides
                },
                "ruling": standing.finding,
                "reasons": sorted({ruled.ruling.reason for ruled in standing.rulings}),
            }
        )
    return disagreements


def _ruling_reasons(material: Material, condition: str) -> dict[str, int]:
    rulings = [ruled for standing in material.standings(condition) for ruled in standing.rulings]
    return dict(Counter(ruled.ruling.reason for ruled in rulings).most_common())


def _models(material: Material, name: str, condition: str) -> str | None:
    header, history = material.ledger.sessions[name, condition]
    return "; ".join(history.models) or header.model or None
