"""A study's figures, one condition at a time."""

from collections import Counter
from typing import Any, Literal, TypedDict

from blindpane.core.base.progress import step
from blindpane.core.freezing import frozen_state, is_masked
from blindpane.core.reports.context import ReportContext
from blindpane.core.reports.figures import provenance
from blindpane.core.reports.figures.agreement import (
    AgreementFigures,
    DifferingFindings,
    GivenLabel,
    agreement_figures,
)
from blindpane.core.reports.figures.calls import CallFigures, call_figures
from blindpane.core.reports.figures.comparisons import ComparisonFigures, comparison_figures
from blindpane.core.reports.figures.estimate import draw_warnings
from blindpane.core.reports.figures.faults_passed import FaultsPassed
from blindpane.core.reports.figures.instructions import (
    InstructionFigures,
    instruction_figures,
    instruction_warnings,
)
from blindpane.core.reports.figures.judges import JudgeFigures, judge_figures, judge_warnings
from blindpane.core.reports.figures.producers import (
    RecoveryFigures,
    SuccessClaimFigures,
    producer_figures,
    recovery_figures,
)
from blindpane.core.reports.figures.questions import QuestionFigures, question_figures
from blindpane.core.reports.figures.references import ScoreSheet, people, references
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
from blindpane.core.reports.figures.runs import by_key, by_reviewers
from blindpane.core.reports.figures.scope import ScopeFigures, scope_figures
from blindpane.core.reports.figures.statements import StatementFigures, statement_figures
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
    # The cases whose claims `blindpane claims` wrote, by who wrote them.
    written_claims: dict[str, int]
    warnings: list[str]
    evidence: provenance.EvidenceLevel
    scope: ScopeFigures
    success_claims: SuccessClaimFigures
    statements: StatementFigures
    questions: dict[str, QuestionFigures]
    judges: dict[str, JudgeFigures]
    recovery: RecoveryFigures | None
    conditions: dict[str, ConditionFigures]
    comparisons: list[ComparisonFigures]
    faults_passed: FaultsPassed | None
    left_out: list[provenance.LocksLeftOut]
    instructions: InstructionFigures
    inputs: provenance.StudyInputs


@step("Working out the figures")
def study_figures(
    study: Study, name: str, json_format: int, *, compare: str | None = None
) -> StudyFigures:
    ledger = Ledger(study, with_cases=True)
    frozen, replayed = frozen_state(study, ledger), replay(study)
    context = ReportContext(ledger, is_masked(study, ledger), frozen)
    # First, as hashing them takes memory that the figures can use afterwards.
    inputs = provenance.inputs(context, replayed)
    reviewed, keyed, statements = by_reviewers(context), by_key(context), statement_figures(context)
    claims = producer_figures(reviewed, keyed, statements=statements["listed"], compare=compare)
    sheets: dict[tuple[str, str], ScoreSheet] = {}
    conditions = {}
    for condition, shown in context.conditions.items():
        conditions[shown], marked = _condition(context, condition)
        sheets |= {(reviewer, condition): sheet for reviewer, sheet in marked.items()}
    counted = [facts for case, facts in ledger.cases.items() if case not in study.practice]
    instructions, judges = instruction_figures(context), judge_figures(context)
    return {
        "format": json_format,
        "source": "study",
        "name": name,
        "cases": len(counted),
        "claims": sum(len(facts.claims) for facts in counted),
        "clusters": len({facts.cluster for facts in counted}),
        "practice_cases": len(study.practice),
        "written_claims": dict(
            Counter([f.claims_source.written_by for f in counted if f.claims_source])
        ),
        "warnings": [
            *provenance.warnings(context, frozen, replayed),
            *instruction_warnings(context, instructions),
            *draw_warnings(context),
            *judge_warnings(context, judges),
        ],
        "evidence": provenance.evidence_level(context, frozen, replayed),
        **provenance.freeze_figures(context, frozen),
        "scope": scope_figures(reviewed, keyed),
        "success_claims": claims,
        "statements": statements,
        "questions": question_figures(context),
        "judges": judges,
        "recovery": recovery_figures(context, replayed),
        "conditions": conditions,
        "comparisons": comparison_figures(context, sheets, frozen),
        "faults_passed": None,
        "left_out": provenance.left_out(context),
        "instructions": instructions,
        "inputs": inputs,
    }


def _condition(
    context: ReportContext, condition: str
) -> tuple[ConditionFigures, dict[str, ScoreSheet]]:
    """The figures, and each reviewer's findings as marked for them."""
    design = context.study.conditions[condition]
    main, *others = references(context, condition)
    given: list[GivenLabel] = []
    sheets: dict[str, ScoreSheet] = {}
    reviewers: dict[str, ReviewerFigures] = {}
    for name in context.reviewers_in(condition):
        header, history = context.ledger.sessions[name, condition]
        entries, shown = context.counted[name, condition], context.reviewers[name]
        own = [
            GivenLabel(
                case=e.lock.case,
                claim=found.claim,
                cluster=context.cluster[e.lock.case],
                reviewer=shown,
                finding=found.finding,
            )
            for e in entries
            for found in e.lock.findings
        ]
        given += own
        sheets[name] = main.mark(entries, context.cluster)
        is_judging = header.kind == "model" or context.ledger.sampling.is_judge(name)
        also = [*others, people(context, condition)] if is_judging else others
        reviewers[shown] = {
            "kind": header.kind,
            "model": None if context.masked else _models(context, name, condition),
            "cases": len(entries),
            "findings": len(own),
            "labels": dict.fromkeys(FINDINGS, 0) | Counter([row.finding for row in own]),
            "against": main.name or None,
            **scores(sheets[name]),
            "unsupported_confirmation_by_tag": confirmation_by_tag(context, sheets[name]),
            "also_against": {r.name: scores(r.mark(entries, context.cluster)) for r in also},
            "sway": sway(context, entries),
            "seconds": pace(context, entries),
            "calls": call_figures(context, name, condition) if history.calls else None,
        }
    not_models = {name for name, figures in reviewers.items() if figures["kind"] != "model"}
    judges = set(context.judges.values())
    agreement = agreement_figures(given, design.answers, not_models - judges, judges=judges)
    # The disputes can then use its memory.
    given.clear()
    if context.masked:
        # A missing label would tell which conditions have two answers.
        agreement["labels"] = dict.fromkeys(FINDINGS, 0) | agreement["labels"]
    figures: ConditionFigures = {
        "design": None if context.masked else design.model_dump(mode="json"),
        "agreement": agreement,
        "reviewers": reviewers,
        "effective_votes": panel({context.reviewers[name]: s for name, s in sheets.items()}),
        "disagreements": _disputes(context, condition),
        "ruling_reasons": _ruling_reasons(context, condition),
    }
    return figures, sheets


def _disputes(context: ReportContext, condition: str) -> list[DisputeFigures]:
    """Each disagreement with its grounds, direct conflicts first."""
    standings, names = context.standings(condition), context.reviewers
    order = {name: number for number, name in enumerate(names)}
    differing = [s for s in standings if s.disagreement and not s.findings[0][0].left_out]
    disagreements: list[DisputeFigures] = []
    if context.masks_groups:
        # In the order of their ids, each producer's cases would stand together.
        differing.sort(key=lambda standing: context.case_name(standing.case))
    for standing in sorted(differing, key=lambda standing: not standing.direct_conflict):
        sides = sorted(standing.findings, key=lambda side: order[side[0].reviewer])
        disagreements.append(
            {
                "case": context.case_name(standing.case),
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


def _ruling_reasons(context: ReportContext, condition: str) -> dict[str, int]:
    rulings = [ruled for standing in context.standings(condition) for ruled in standing.rulings]
    return dict(Counter(ruled.ruling.reason for ruled in rulings).most_common())


def _models(context: ReportContext, name: str, condition: str) -> str | None:
    header, history = context.ledger.sessions[name, condition]
    return "; ".join(history.models) or header.model or None
