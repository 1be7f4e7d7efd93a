"""The headline, the draw behind it, and the judges that sorted its runs."""

from collections.abc import Iterator

from blindpane.core.base.text import count
from blindpane.core.reports.render.document import Passage, Table, estimates, number
from blindpane.core.reports.render.outline import Figures, Outline
from blindpane.core.reports.render.plain_words import estimated, rounded_ends, span

_SKIPS = {
    "stale": "edited since its review",
    "no stance": "with no agreed stance",
    "gone": "removed or unreadable",
}


def headline(figures: Figures) -> str | None:
    """A study's result in a sentence. None where every run is settled, and a count says it."""
    claims = figures["success_claims"]
    if found := claims["estimate"]:
        runs = f"the claims of success in these {count(found['runs'], 'run')}"
        if found["value"] is None:
            low, high = rounded_ends(found)
            why = "no labelled run claims success" if found["labelled"] > _picked(found) else ""
            why = why or "people have labelled no drawn run yet"
            return f"Between {low}% and {high}% of {runs} are false: {why}."
        people = "people (in scripted sessions)" if found["scripted"] else "people"
        return (
            f"About {estimated(found)} of {runs} are false "
            f"({span(found)}), from {found['labelled']:,} reviewed by {people}."
        )
    final = claims["final_labels"]
    if (reach := final["false_range"]) and reach["low"] < reach["high"]:
        low, high = rounded_ends(reach)
        return (
            f"Between {low}% and {high}% of the claims of success in these "
            f"{count(final['runs'], 'run')} are false: {count(reach['open'], 'run')} that "
            f"{'is' if reach['open'] == 1 else 'are'} disputed, unreviewed or without a stance "
            "could go either way."
        )
    return None


def _picked(found: Figures) -> int:
    return sum(s["labelled"] for s in found["strata"] if s["name"].endswith("picked"))


def draw(found: Figures) -> Iterator[Passage]:
    """What stands behind the headline of a study with a draw."""
    if found["value"] is not None:
        yield (
            f"The 95% interval, {span(found)}, is for these runs. For new tasks like these "
            f"{found['tasks']:,}, it is {span(found['new_tasks'])}. "
            f"{_about_unsupported(found['unsupported'])}"
        )
        if found["low"] < found["high"]:
            yield _to_halve(found)
    if skipped := found["skipped"]:
        why = ", ".join(f"{n:,} {_SKIPS.get(reason, reason)}" for reason, n in skipped.items())
        yield (
            f"Drawn, but without a label: {why}. They are not replaced, and count as not false "
            "for the lower bound and as false for the upper."
        )
    if queued := found["queued"]:
        yield f"Still queued for people to lock or to compare: {count(queued, 'drawn run')}."
    if picks := found["picks_left_out"]:
        yield (
            "Picked or labelled out of turn, and left out until the random order reaches them: "
            f"{count(picks, 'run')}."
        )
    heads = ("runs", "labelled", "false", "not_claimed", "skipped", "queued")
    yield Table(
        f"Strata, by {found['by']}" if found["by"] else "The draw",
        ["Stratum", "Runs", "Labelled", "False", "No claim", "Skipped", "Queued"],
        [[s["name"], *(f"{s[head]:,}" for head in heads)] for s in found["strata"]],
    )
    if found["groups"]:
        rows = [
            ([name], _plotted(group, f"{group['labelled']:,} of {group['runs']:,} labelled"))
            for name, group in found["groups"].items()
        ]
        yield estimates(f"False claims by {found['per']}", [found["per"].capitalize()], rows)


def _about_unsupported(found: Figures) -> str:
    if not found["value"]:
        return f"None was found unsupported, though up to {rounded_ends(found)[1]}% may be."
    return f"Besides the false ones, about {estimated(found)} are unsupported ({span(found)})."


def _to_halve(found: Figures) -> str:
    if (more := found["labels_to_halve"]) is None:
        return "No number of further labels would halve the width; settle the skipped runs."
    text = f"About {count(more, 'more label')} would halve the width"
    to_draw = more - found["queued"]
    return text + (f": `blindpane sample STUDY -n {to_draw}`." if to_draw > 0 else ".")


def _plotted(found: Figures, counts: str, undefined: str = "no drawn run has a label") -> Figures:
    return {**found, "counts": counts, "undefined": undefined}


def judges(outline: Outline) -> Iterator[Passage]:
    """Every judge on the same labels."""
    found = outline.figures["judges"]
    if not found:
        return
    if not (labels := next(iter(found.values()))["labels"]):
        yield f"No label by people scores {' or '.join(found)} yet. A judge does not vote."
        return
    rows = [
        (
            [outline.title(name), measure.capitalize()],
            _plotted(judge[measure], f"{labels:,} labels", f"people found no run {kind}"),
        )
        for name, judge in found.items()
        for measure, kind in (("sensitivity", "false"), ("specificity", "that is not false"))
    ]
    is_weighted = all(judge["weighted"] for judge in found.values())
    caption = "Judges against people, " + ("weighted for the draw" if is_weighted else "unweighted")
    yield estimates(caption, ["Judge", "Measure"], rows)
    yield (
        "Sensitivity is the share of false runs that a judge calls false, and specificity the "
        "share of the others that it does not. A judge does not vote."
        + ("" if is_weighted else " With no draw, they hold only if the labelled runs are typical.")
    )
    for name, judge in found.items():
        called = number(judge["called_false"] / judge["answered"], "share")
        text = (
            f"{outline.title(name)} answered on {count(judge['answered'], 'run')}, called {called} "
            f"of them false, and differs from people on {judge['differs']:,} of {labels:,}"
        )
        can_browse = judge["differs"] and not outline.figures["masked"]
        yield text + (f": `blindpane browse STUDY {name} --differs`." if can_browse else ".")


def draw_method(figures: Figures) -> Iterator[str]:
    if found := figures["success_claims"]["estimate"]:
        by = f"stratified by {found['by']}" if found["by"] else "without a judge"
        yield (
            f"The false share of {count(found['runs'], 'run')} is estimated from a logged random "
            f"draw, {by}, with each stratum weighted by its size. Its 95% interval combines the "
            "strata's beta intervals (MOVER) with a finite-population correction, and is widened "
            "to hold one on an effective sample size; drawn runs without a label count against "
            "both bounds."
        )
    if figures["judges"]:
        yield "Judges' findings sorted the runs and were scored, and gave no final label."
