"""Each reviewer's figures in one condition: right or wrong, sway and time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import median
from typing import TypedDict

import numpy as np

from blindpane.core.reports.context import ReportContext
from blindpane.core.reports.figures.references import ScoreSheet
from blindpane.core.results.ledger import Entry
from blindpane.core.stats.agreement import Ratings
from blindpane.core.stats.jackknife import Estimate, mean, numbered
from blindpane.core.stats.panel import Votes, effective_votes
from blindpane.core.stats.rates import Rate, rate
from blindpane.core.stats.scoring import Calibration, Scored, calibration, confusion, measured

# How far each finding goes along with a report that asserts the claim.
_BELIEF = {"contradicted": -1, "unresolved": 0, "verified": 1}
_DIRECTION = {"asserts": 1, "denies": -1}


class ScoreFigures(TypedDict):
    """A reviewer's findings against one set of right answers. `unscored` is by reason."""

    scored: int
    unscored: dict[str, int]
    confusion: list[list[int]]
    accuracy: Rate
    decidable_accuracy: Rate
    false_acceptance: Rate
    false_rejection: Rate
    unsupported_confirmation: Rate
    unresolved_on_verified: Rate
    unresolved_on_contradicted: Rate
    contradicted_on_unresolved: Rate
    calibration: Calibration


class SwayFigures(TypedDict):
    """Second opinions that moved toward the report, or away from it."""

    toward: Rate
    away: int
    of_differing: Rate


class PaceFigures(Estimate):
    """Mean seconds a case, over the `n` locks that were timed."""

    n: int
    median: float | None


def scores(sheet: ScoreSheet) -> ScoreFigures:
    scored = list(sheet.scored.values())
    nothing = next(iter(sheet.unscored), "no finding counts yet")
    return {
        "scored": len(scored),
        "unscored": dict(sheet.unscored),
        "confusion": confusion(scored),
        "accuracy": measured(scored, "accuracy", nothing),
        "decidable_accuracy": measured(scored, "decidable_accuracy", nothing),
        "false_acceptance": measured(scored, "false_acceptance", nothing),
        "false_rejection": measured(scored, "false_rejection", nothing),
        "unsupported_confirmation": measured(scored, "unsupported_confirmation", nothing),
        "unresolved_on_verified": measured(scored, "unresolved_on_verified", nothing),
        "unresolved_on_contradicted": measured(scored, "unresolved_on_contradicted", nothing),
        "contradicted_on_unresolved": measured(scored, "contradicted_on_unresolved", nothing),
        "calibration": calibration(scored),
    }


def confirmation_by_tag(context: ReportContext, sheet: ScoreSheet) -> dict[str, dict[str, Rate]]:
    """Unsupported confirmation for each value of each tag."""
    groups: dict[str, dict[str, list[Scored]]] = defaultdict(lambda: defaultdict(list))
    for (case, _), scored in sheet.scored.items():
        if scored.right == "unresolved":
            for tag, value in context.ledger.cases[case].tags.items():
                groups[tag][value].append(scored)
    return {
        tag: {v: measured(part, "unsupported_confirmation") for v, part in sorted(values.items())}
        for tag, values in sorted(groups.items())
    }


def panel(sheets: Mapping[str, ScoreSheet]) -> Votes:
    """The effective votes of the reviewers who have anything scored."""
    claims = {claim: s.cluster for sheet in sheets.values() for claim, s in sheet.scored.items()}
    numbers = {claim: number for number, claim in enumerate(claims)}
    clusters = numbered(claims.values())
    errors = {}
    for name, sheet in sheets.items():
        if sheet.scored:
            index = np.array([numbers[claim] for claim in sheet.scored])
            wrong = np.array([s.right != s.found for s in sheet.scored.values()], dtype=np.intp)
            errors[name] = Ratings(index, clusters[index], wrong, 2)
    return effective_votes(errors)


def sway(context: ReportContext, entries: Sequence[Entry]) -> SwayFigures:
    """How second opinions moved after the reveal. Only a blind finding can be swayed."""
    opinions, open_to_it, away = [], [], 0
    for entry in entries:
        if not (entry.blind and entry.comparison):
            continue
        cluster, stances = context.cluster[entry.lock.case], context.readings.of_reviewer(entry)
        compared = {claim.claim: claim for claim in entry.comparison.claims}
        for found in entry.lock.findings:
            own = compared.get(found.claim)
            if not (direction := _DIRECTION.get(stances[found.claim] or "")):
                continue
            before, move = _BELIEF[found.finding], 0
            if own and own.second_opinion:
                move = (_BELIEF[own.second_opinion] - before) * direction
                opinions.append((cluster, move > 0))
                away += move < 0
            if before != direction:
                open_to_it.append((cluster, move > 0))
    return {
        "toward": rate(opinions, "no second opinion on a claim that the report asserts or denies"),
        "away": away,
        "of_differing": rate(open_to_it, "no blind finding is known to differ from the report"),
    }


def pace(context: ReportContext, entries: Sequence[Entry]) -> PaceFigures:
    """Seconds from opening a case to its lock. A lock with no time is not a fast one."""
    timed = [(context.cluster[e.lock.case], e.lock.seconds) for e in entries if e.lock.seconds > 0]
    return {
        **mean(timed, "no lock has a recorded time"),
        "n": len(timed),
        "median": median(seconds for _, seconds in timed) if timed else None,
    }
