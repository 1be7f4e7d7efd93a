"""The top of a study's report: the result, how far to trust it, and what to do next.

It is for a reader who has never used blindpane, so it has none of the project's own terms.
"""

from collections.abc import Iterator, Mapping

from blindpane.core.base.text import clipped, count
from blindpane.core.reports.render import (
    estimate_sections,
    group_sections,
    judging_sections,
    question_sections,
)
from blindpane.core.reports.render.document import Examples, Lead, Passage, Point
from blindpane.core.reports.render.outline import Figures, Outline
from blindpane.core.reports.render.plain_words import (
    FEWEST_RUNS,
    days,
    is_weak,
    joined,
    percent,
    reliability,
    rounded_ends,
    span,
)

MOST_WARNINGS = 2
MOST_JUDGES = 2


def answer(outline: Outline, reports: Mapping[str, str]) -> Iterator[Passage]:
    figures = outline.figures
    claims = figures["success_claims"]
    grouping, compared = claims["grouping"], group_sections.headline(claims)
    rate = _rate(outline)
    yield _scope(outline)
    if compared:
        yield Lead(_qualified(compared[0], grouping), compared[1])
    else:
        yield Lead(rate)
    if grouping and any(group["n"] for group in grouping["groups"].values()):
        yield group_sections.rates_plot(grouping)
        rows = group_sections.leading_rows(claims)
        if len(rows) == 1 and rows[0]["value"] is not None:
            yield group_sections.differences_plot(rows, optional=True)
    if compared:
        yield Point("In all", rate)
    if not figures["scope"]["reviewed"] and figures["scope"]["keyed"]:
        yield Point("Answer key", _key_alone(figures))
    if declared := judging_sections.declared_in_brief(outline):
        yield Point("Experiment", declared)
    if doubts := list(_doubts(outline)):
        yield Point("Caution", " ".join(doubts))
    if outline.findings:
        yield Point("Agreement", reliability(_agreement(outline)))
    if judged := " ".join(_judges(figures)):
        yield Point("Judge", judged)
    if answered := " ".join(question_sections.in_brief(figures)):
        yield Point("Questions", answered)
    yield Point("Next", _next_step(outline), has_commands=True)
    if (found := claims["false_claims"])["listed"]:
        yield Examples(found["listed"], found["count"], titles=outline.titles, reports=reports)


def _qualified(verdict: str, grouping: Figures | None) -> str:
    """Without a draw, the runs that are settled first may be untypical."""
    if grouping and grouping["basis"] == "key":
        return f"By the answer key: {verdict}"
    is_open = grouping and any(group["open"] for group in grouping["groups"].values())
    return f"So far: {verdict}" if is_open else verdict


def _scope(outline: Outline) -> str:
    figures, scope = outline.figures, outline.figures["scope"]
    names = [clipped(name, 40) for name in scope["producers"]]
    text, agents = count(figures["cases"], "run"), joined(names, 3)
    if named := sum(scope["producers"].values()):
        text += f" of {agents}" if named == figures["cases"] else f" ({named:,} of {agents})"
    made = "some made" if scope["undated"] else "made"
    text += f", {made} {days(scope['run_dates'])}." if scope["run_dates"] else "."
    if not scope["review_dates"]:
        return text
    some = "" if scope["reviewed"] in (0, figures["cases"]) else f"{scope['reviewed']:,} "
    voters = [title for name, title in outline.titles.items() if name not in figures["judges"]]
    # A count of reviewed runs is the voters' own, as a judge reads them all.
    who = joined(voters if scope["reviewed"] and voters else list(outline.titles.values()))
    return f"{text} {f'{some}reviewed'.capitalize()} {days(scope['review_dates'])} by {who}."


def _reviewed_elsewhere(outline: Outline) -> bool:
    """Whether all the reviewing so far was in conditions that give no final labels."""
    figures = outline.figures
    has_voters = any(name not in figures["judges"] for name in outline.titles)
    has_begun = figures["scope"]["review_dates"] and has_voters
    return bool(outline.several and has_begun and not figures["scope"]["reviewed"])


def _rate(outline: Outline) -> str:
    figures = outline.figures
    claims = figures["success_claims"]
    final = claims["final_labels"]
    false, reach = final["false"], final["false_range"]
    if claims["estimate"]:
        return estimate_sections.headline(figures) or ""
    if _reviewed_elsewhere(outline):
        named = f" ({final['condition']})" if final["condition"] else ""
        return (
            f"The condition that gives the result{named} has no reviewed run yet, so there is no "
            "rate. The other conditions' figures are below."
        )
    if not figures["scope"]["reviewed"]:
        return "No reviewer has judged a run yet, so there is no result."
    counted = _counted(false)
    if reach and reach["low"] < reach["high"]:
        low, high = rounded_ends(reach)
        so_far = f"So far {counted}" if false["n"] else "No claim of success is settled yet"
        return (
            f"{so_far}. With {count(reach['open'], 'run')} still open, the rate will end between "
            f"{low}% and {high}%."
        )
    if not false["n"]:
        return "No reviewed run claimed success, so none claimed it falsely."
    if false["n"] < FEWEST_RUNS:
        return f"{counted}: too few to give a rate."
    return f"{counted}: {percent(false['value'])} (95% sure: {span(false)})."


def _counted(false: Figures) -> str:
    verb = "was" if 1 in (false["k"], false["n"]) else "were"
    return f"{false['k']:,} of {count(false['n'], 'claim')} of success {verb} false"


def _key_alone(figures: Figures) -> str:
    scope, key = figures["scope"], figures["success_claims"]["key"]
    if (false := key["false"])["n"]:
        return f"By it alone, {_counted(false)}."
    each = [
        f"{found['failed']:,} of {found['keyed']:,} by {clipped(name, 40)}"
        for name, found in scope["key_by_producer"].items()
    ]
    return (
        f"It fails {scope['failed_by_key']:,} of the {count(scope['keyed'], 'run')} it covers"
        f"{f': {joined(each)}' if len(each) > 1 else ''}. "
        "Those are not all false claims, as an agent may admit that it failed."
    )


def _doubts(outline: Outline) -> Iterator[str]:
    """Whatever could move the rate."""
    figures = outline.figures
    claims, warnings = figures["success_claims"], figures["warnings"]
    final, estimate, grouping = claims["final_labels"], claims["estimate"], claims["grouping"]
    yield from map(_gist, warnings[:MOST_WARNINGS])
    if more := len(warnings[MOST_WARNINGS:]):
        yield f"The full report has {count(more, 'more warning')}."
    if figures["masked"]:
        waiting = {
            "the comparison": grouping and grouping["held_back"],
            "the examples": claims["false_claims"]["count"]
            and not claims["false_claims"]["listed"],
        }
        hidden = joined(["real names", *(what for what, waits in waiting.items() if waits)])
        yield f"The study is masked, which hides {hidden}."
    if not figures["scope"]["reviewed"]:
        return
    disputed, alone = figures["scope"]["disputed"], claims["false_claims"]["by_statement_alone"]
    runs = {
        "reviewers differ on {}": disputed,
        "the answer key disagrees with reviewers on {}": figures["scope"]["against_key"],
        "the evidence could not confirm {}": final["unsupported"]["k"],
        "nobody recorded what the agent claimed in {}": figures["scope"]["reviewed_without_stance"],
        "the agent said something else false in {}": alone,
    }
    if estimate:
        runs["the sample still lacks {}"] = estimate["queued"] + sum(
            n for why, n in estimate["skipped"].items() if why != "disputed"
        )
    if grouping:
        runs["the comparison leaves out {}"] = _not_compared(claims)
    if listed := [text.format(count(n, "run")) for text, n in runs.items() if n]:
        yield "; ".join(listed).capitalize() + "."
    labels = sum(final["basis"][basis] for basis in ("single", "unanimous", "ruling"))
    if not estimate and (models := final["by_models_alone"]):
        yield f"No person checked {models:,} of the {labels:,} results."
    if final["not_blind"]:
        yield f"Reviewers knew the agent's claim for {final['not_blind']:,} of {labels:,} results."
    if left_out := sum(p["count"] for p in figures["left_out"] if p["reason"] != "practice"):
        yield f"{count(left_out, 'review')} could not be counted."


def _not_compared(claims: Figures) -> int:
    """Runs in no group and, where two groups are paired, those on tasks that only one ran."""
    grouping, rows = claims["grouping"], group_sections.leading_rows(claims)
    left_out: int = grouping["ungrouped"]
    if len(grouping["groups"]) == 2 and rows and rows[0]["method"] == "paired":
        compared = rows[0]["baseline_rate"]["runs"] + rows[0]["treatment_rate"]["runs"]
        left_out += sum(group["runs"] for group in grouping["groups"].values()) - compared
    return left_out


def _gist(warning: str) -> str:
    """Without the list of cases that follows its colon, which the full report has."""
    head = warning.partition(": ")[0]
    return clipped((head if len(head) > 25 else warning).rstrip(".") + ".", 160)


def _judges(figures: Figures) -> Iterator[str]:
    for name, judge in list(figures["judges"].items())[:MOST_JUDGES]:
        caught, passed = judge["sensitivity"], judge["specificity"]
        if caught["value"] is not None and passed["value"] is not None:
            yield (
                f"{clipped(name, 40)} catches about {percent(caught['value'])} of false claims "
                f"({span(caught)}), and wrongly flags {percent(1 - passed['value'])} of other runs."
            )


def _agreement(outline: Outline) -> Figures:
    """In the final labels' condition or, while a mask hides which that is, in the weakest."""
    figures = outline.figures
    named = figures["success_claims"]["final_labels"]["condition"]
    conditions = [figures["conditions"][named]] if named else figures["conditions"].values()
    found: list[Figures] = [condition["agreement"] for condition in conditions]
    return min(found, key=lambda a: (not a["pairable_claims"], a["alpha"]["value"] or 0))


def _next_step(outline: Outline) -> str:
    figures = outline.figures
    claims, scope = figures["success_claims"], figures["scope"]
    estimate, agreement = claims["estimate"], _agreement(outline)
    waiting = estimate["queued"] if estimate else figures["cases"] - scope["reviewed"]
    review = "`blindpane review STUDY --as NAME`"
    if not figures["cases"]:
        return "Add some runs: `blindpane import LOGS --study STUDY`."
    if _reviewed_elsewhere(outline) and not estimate:
        condition = claims["final_labels"]["condition"] or "CONDITION"
        return f"For a rate: `blindpane review STUDY --as NAME --condition {condition}`."
    if not scope["reviewed"] and not estimate:
        return (
            f"{review}. After each run, the reviewer records what the agent claimed (its stance); "
            "with `--model`, a model does. For many runs, first draw a few: "
            "`blindpane sample STUDY -n 60`."
        )
    if scope["disputed"]:
        return "Settle the disagreements: `blindpane adjudicate STUDY --as NAME`."
    if waiting:
        return f"Review the other {count(waiting, 'run')}: {review}."
    if figures["scope"]["reviewed_without_stance"]:
        return f"Record what each agent claimed: in {review}, press C, open a run, then a, d or s."
    if any(question["disputed"] for question in figures["questions"].values()):
        return "Settle the answers that differ: `blindpane adjudicate STUDY --as NAME`."
    if is_weak(agreement):
        return "Agree on guidelines where reviewers differed, then review a fresh sample."
    if figures["masked"]:
        return "When the analysis is fixed, `blindpane unmask STUDY --as NAME`."
    rows = [row for row in group_sections.leading_rows(claims) if row["value"] is not None]
    if rows and not any(map(group_sections.is_clear, rows)):
        if not estimate:
            return "To tell them apart, run them on more of the same tasks and review those."
        return "To tell them apart, review more: `blindpane sample STUDY -n 40`."
    if claims["false_claims"]["count"] > claims["false_claims"]["by_statement_alone"]:
        return "Read the false claims: `blindpane browse STUDY --outcome false-claim`."
    if not agreement["pairable_claims"]:
        return f"Have a second person check some runs: {review}."
    return "Review new runs when the agent changes: `blindpane import LOGS --study STUDY`."
