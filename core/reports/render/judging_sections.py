"""The sections on the reviewers themselves: how right, how swayed, how quick, how reliable."""

from collections.abc import Iterator, Sequence

from blindpane.core.base.text import count
from blindpane.core.reports.figures.calls import FAILURES
from blindpane.core.reports.figures.comparisons import PRICE
from blindpane.core.reports.render.document import (
    MOST_ROWS,
    Passage,
    Table,
    Unit,
    estimates,
    number,
    spoken,
)
from blindpane.core.reports.render.outline import Figures, Outline
from blindpane.core.reports.render.plain_words import ends_in_points
from blindpane.core.study.case import FINDINGS

Rows = list[tuple[list[str], Figures]]

ERRORS = {
    "false_acceptance": "False acceptance: verified, where contradicted is right",
    "false_rejection": "False rejection: contradicted, where verified is right",
    "unsupported_confirmation": "Unsupported confirmation: verified, where the view cannot decide",
}
_DECIDABLE = "accuracy where the evidence can decide"
_APART = ("unresolved_on_verified", "unresolved_on_contradicted", "contradicted_on_unresolved")
_SIDES = ("baseline", "treatment", "condition")
_AGAINST = {"key": "the key", "rulings": "the rulings", "people": "people's final labels"}


def _against(outline: Outline, reference: str) -> Rows:
    """The scores of each reviewer who is marked against a reference."""
    return [
        (labels, found)
        for labels, figures in outline.reviewers()
        if (found := figures if figures["against"] == reference else None)
        or (found := figures["also_against"].get(reference))
    ]


def _measures(rows: Rows, measures: Sequence[str]) -> Rows:
    return [([*labels, spoken(m)], found[m]) for labels, found in rows for m in measures]


def scores(outline: Outline) -> Iterator[Passage]:
    heads = [*outline.heads, "Reviewer"]
    marked = {name: rows for name in ("key", "rulings") if (rows := _against(outline, name))}
    if outline.findings and not marked:
        yield "This is undefined: the study has no key and no rulings."
    for reference, rows in marked.items():
        against, second = _AGAINST[reference], len(marked) > 1 and reference == "rulings"
        if reference == "rulings":
            yield (
                "Rulings mostly cover the claims on which reviewers differed, so error rates "
                "against them are higher than on the study as a whole."
            )
        for measure, words in {"accuracy": "Accuracy", **ERRORS}.items():
            each = [(labels, found[measure]) for labels, found in rows]
            name, colon, meaning = words.partition(":")
            caption = f"{name} against {against}{colon}{meaning}"
            yield estimates(caption, heads, each, detail=second and measure != "accuracy")
            if measure == "accuracy" and outline.two_answers:
                yield (
                    "Where only two answers were allowed, a claim that the view cannot decide is "
                    "wrong whatever the finding."
                )
                each = [(labels, found["decidable_accuracy"]) for labels, found in rows]
                caption = f"{_DECIDABLE.capitalize()}, against {against}"
                yield estimates(caption, heads, each, detail=True)
        caption = f"Errors that involve unresolved, against {against}"
        yield estimates(caption, [*heads, "Error"], _measures(rows, _APART), detail=True)
        for labels, found in rows:
            if found["scored"]:
                yield _matrix(labels, found, reference, detail=second or len(rows) > 6)
    yield from _confirmation_by_tag(outline)


def _matrix(labels: list[str], found: Figures, reference: str, detail: bool) -> Table:
    rows = [
        [right, *(f"{n:,}" for n in row)]
        for right, row in zip(FINDINGS, found["confusion"], strict=True)
    ]
    caption = f"{', in '.join(reversed(labels))}, against {_AGAINST[reference]}"
    return Table(caption, ["Right ↓ Found →", *FINDINGS], rows, matrix=True, detail=detail)


def _confirmation_by_tag(outline: Outline) -> Iterator[Passage]:
    by_tag: dict[str, Rows] = {}
    cut = {}
    for labels, figures in outline.reviewers():
        for tag, values in figures["unsupported_confirmation_by_tag"].items():
            most = sorted(sorted(values, key=lambda value: -values[value]["n"])[:MOST_ROWS])
            if len(most) < len(values):
                cut[tag] = f" (its {MOST_ROWS} commonest values)"
            by_tag.setdefault(tag, []).extend(([*labels, value], values[value]) for value in most)
    for tag, rows in by_tag.items():
        caption = f"Unsupported confirmation by tag {tag}{cut.get(tag, '')}"
        heads = [*outline.heads, "Reviewer", tag]
        yield estimates(caption, heads, rows, detail=len(rows) > MOST_ROWS)


def votes(outline: Outline) -> Iterator[Passage]:
    rows = []
    for name, condition in outline.conditions.items():
        figure = condition["effective_votes"]
        phi = "" if figure["phi"] is None else number(figure["phi"], "coefficient")
        # Errors that happen to avoid each other take the formula past the size of the panel.
        size, ends = figure["reviewers"], ("value", "low", "high")
        capped = {end: min(figure[end], size) for end in ends if figure[end] is not None}
        rows.append((outline.place(name), figure | capped | {"n": size, "after": {"Phi": phi}}))
    caption = "Effective votes of a panel of n, given how its errors coincide (phi)"
    yield estimates(caption, outline.heads, rows, "number", detail=outline.several)
    if not outline.several and (rows[0][1]["phi"] or 0) < 0:
        yield "Their errors coincide no more than by chance, so each counts as a full vote."


def comparisons(outline: Outline) -> Iterator[Passage]:
    listed = outline.figures["comparisons"]
    if not listed:
        return
    start, end = ("first", "second") if outline.masked else ("baseline", "treatment")
    of_reviewers = any(row["between"] == "reviewers" for row in listed)
    whose = "for one reviewer" + (", or between two on the same claims" if of_reviewers else "")
    yield (
        f"Each difference is {end} minus {start} in percentage points, {whose}. The "
        "interval weighs how far clusters moved and the sign test's p only which way, so the two "
        "can disagree."
    )
    if not all(row["paired"] for row in listed):
        yield (
            "Unpaired: the reviewer met different cases in the two conditions, as a person does, "
            "so p is from a permutation test."
        )
    # Spelt out in a table, two pools would be wider than any page.
    names = (row[side] for row in listed if row["pooled"] for side in _SIDES)
    joined = dict.fromkeys(name for name in names if name and " + " in name)
    pools = {name: f"pool {number}" for number, name in enumerate(joined, 1)}
    for name, pool in pools.items():
        yield f"{pool.capitalize()}, as declared: {name}."
    listed = [row | {side: pools.get(row[side], row[side]) for side in _SIDES} for row in listed]
    groups: dict[tuple[bool, str, str], list[Figures]] = {}
    for row in listed:
        about = _measured(row)
        if row["effect"] == PRICE:
            about += " (under 0 is a cost)"
        effect = f"{row['effect']}, " if row["effect"] else ""
        if row["between"] == "reviewers":
            effect = "between reviewers, "
        groups.setdefault((row["exploratory"], row["between"], effect + about), []).append(row)
    declared = "Declared" if outline.frozen_beforehand else "Declared, but not frozen beforehand"
    for (exploratory, between, about), rows in sorted(
        groups.items(), key=lambda group: group[0][0]
    ):
        caption = f"{'Exploratory' if exploratory else declared}: {about}"
        heads = [
            "Condition" if between == "reviewers" else "Reviewer",
            f"{start.capitalize()} → {end}",
        ]
        yield estimates(caption, heads, [_difference(outline, row) for row in rows], "points")


def declared_in_brief(outline: Outline) -> str:
    """For the top of the report: how many declared differences are clear, and the largest."""
    rows = [row for row in outline.figures["comparisons"] if row["q"] is not None]
    if not rows:
        return ""
    clear = [row for row in rows if row["q"] < 0.05]
    tally = f"Clear of chance: {len(clear):,} of {count(len(rows), 'declared difference')}."
    if not clear:
        return tally
    row = max(clear, key=lambda each: abs(each["value"]))
    before, after = row["baseline"], row["treatment"]
    if row["between"] == "reviewers":
        change = f"from {outline.title(before)} to {outline.title(after)}"
    else:
        way = f"with {row['effect']}" if row["effect"] else f"from {before} to {after}"
        change = f"for {outline.title(row['reviewer'])}, {way}"
    sure = "" if row["low"] is None else f" (95% sure: {ends_in_points(row)})"
    return (
        f"{tally} The largest of those is {number(row['value'], 'points')} points{sure} "
        f"in {_measured(row)}, {change}."
    )


def _measured(row: Figures) -> str:
    return spoken(row["measure"]).lower().replace("decidable accuracy", _DECIDABLE)


def _difference(outline: Outline, row: Figures) -> tuple[list[str], Figures]:
    before, after = row["baseline_rate"], row["treatment_rate"]
    cells = {"p": _p(row["p"])} | ({} if row["exploratory"] else {"q": _p(row["q"])})
    counts = f"{before['k']:,}/{before['n']:,} → {after['k']:,}/{after['n']:,}"
    figure = dict(row) | {"counts": counts, "after": cells}
    sides = [row["baseline"], row["treatment"]]
    if row["between"] == "reviewers":
        return [row["condition"], " → ".join(map(outline.title, sides))], figure
    pair = " → ".join(sides) + ("" if row["paired"] else ", unpaired")
    return [outline.title(row["reviewer"]), pair], figure


def _p(value: float | None) -> str:
    return "" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def models(outline: Outline) -> Iterator[Passage]:
    heads = [*outline.heads, "Reviewer"]
    named = {labels[-1]: figures["model"] for labels, figures in outline.reviewers()}
    if known := [f"{title} is {model}" for title, model in named.items() if model]:
        yield f"{'; '.join(known)}."
    rows = _against(outline, "people")
    if any(found["scored"] for _, found in rows):
        caption = "Against people's final labels, made without any model's findings"
        if "scripted" in outline.kinds.values():
            caption += " (scripted reviewers count as people here)"
        if outline.figures["success_claims"]["estimate"]:
            caption += ", by claim and not weighted for the draw"
        yield estimates(caption, [*heads, "Measure"], _measures(rows, ["accuracy", *ERRORS]))
        yield from _calibration(heads, rows, "people")
    elif rows:
        reason = rows[0][1]["accuracy"]["undefined"]
        yield f"Against people's final labels, this is undefined: {reason}."
        rows = [pair for pair in _against(outline, "key") if pair[1]["kind"] == "model"]
        yield from _calibration(heads, rows, "key")
    called = [(labels, f["calls"]) for labels, f in outline.reviewers() if f["calls"]]
    if called:
        yield from _calls(heads, called)


def _calibration(heads: list[str], rows: Rows, reference: str) -> Iterator[Passage]:
    if not rows:
        return
    against = _AGAINST[reference]
    stated = [(labels, found["calibration"]) for labels, found in rows]
    briers = [(labels, part["brier"] | {"n": part["n"]}) for labels, part in stated]
    caption = f"Brier score of its confidence, against {against} (0 is best; always 50% gives 0.25)"
    yield estimates(caption, heads, briers, "number")
    bands = [
        (
            [*labels, f"{band['start']:.0%} to {band['end']:.0%}"],
            band["accuracy"] | {"after": {"Mean confidence": number(band["confidence"], "share")}},
        )
        for labels, part in stated
        for band in part["bands"]
    ]
    if bands:
        caption = f"Accuracy at each level of confidence, against {against}"
        yield estimates(caption, [*heads, "Confidence"], bands, detail=len(bands) > MOST_ROWS)


def _calls(heads: list[str], called: Rows) -> Iterator[Passage]:
    rows, notes = [], []
    for labels, calls in called:
        counts = [calls["attempts"], *calls["outcomes"].values(), calls["asked_again"]]
        rows.append([*labels, *(f"{n:,}" for n in counts)])
        who = ", in ".join(reversed(labels))
        for failure in FAILURES:
            if causes := calls["causes"][failure]:
                listed = ", ".join(f"{cause} ({n:,})" for cause, n in causes.items())
                lost = len(calls["cases_without_findings"][failure])
                effect = f" This leaves {count(lost, 'case')} without findings." if lost else ""
                notes.append(f"{who}, {failure}: {listed}.{effect}")
        if len(calls["answered_by"] or ()) > 1:
            notes.append(
                f"{who} was answered by several models: {', '.join(calls['answered_by'])}."
            )
        if calls["left_out"]:
            notes.append(
                f"{who}: {count(calls['left_out'], 'call')} left out as stale or practice."
            )
    yield Table("Calls", [*heads, "Attempts", "ok", *FAILURES, "Asked again"], rows, notes)
    parts: list[tuple[str, Unit, dict[str, str]]] = [
        (
            "Failures",
            "share",
            {
                "invalid_rate": "invalid_result, of answers returned",
                "execution_error_rate": "execution_error, of attempts",
            },
        ),
        ("Tokens per case, where known", "number", {"tokens_in": "In", "tokens_out": "Out"}),
    ]
    for caption, unit, names in parts:
        each = [
            ([*labels, words], c[name]) for labels, c in called for name, words in names.items()
        ]
        yield estimates(caption, [*heads, "Measure"], each, unit, detail=len(each) > MOST_ROWS)
    repeated = [
        (
            [*labels, f"{part['repeats']:,}", words],
            part[name] | {"n": part["pairable_claims"], "unit": unit},
        )
        for labels, calls in called
        if (part := calls["self_consistency"])
        for name, words, unit in (
            ("observed", "Observed", "share"),
            ("alpha", "Krippendorff's alpha", ""),
        )
    ]
    if repeated:
        caption = "Self-consistency (repeats are not independent reviewers, and count only here)"
        yield estimates(caption, [*heads, "Repeats", "Agreement"], repeated, "coefficient")


def sway(outline: Outline) -> Iterator[Passage]:
    rows = [(labels, figures["sway"]) for labels, figures in outline.reviewers()]
    if any(part["toward"]["n"] for _, part in rows):
        heads = [*outline.heads, "Reviewer"]
        toward = [(at, s["toward"] | {"after": {"Moved away": f"{s['away']:,}"}}) for at, s in rows]
        yield estimates("Second opinions that moved toward the report", heads, toward)
        caption = "The same moves, out of the blind findings that differed from the report"
        differing = [(labels, part["of_differing"]) for labels, part in rows]
        yield estimates(caption, heads, differing, detail=outline.several)
    elif outline.findings:
        differed = sum(part["of_differing"]["n"] for _, part in rows)
        sentence = (
            "This is undefined: nobody gave a second opinion on a claim that the report asserts or "
            "denies."
        )
        if differed:
            sentence += f" The report differed from {count(differed, 'blind finding')}."
        yield sentence


def pace(outline: Outline) -> Iterator[Passage]:
    rows = [(labels, figures["seconds"]) for labels, figures in outline.reviewers()]
    if any(part["n"] for _, part in rows):
        each = [
            (at, s | {"after": {"Median": number(s["median"], "number") if s["n"] else ""}})
            for at, s in rows
        ]
        yield estimates("Mean seconds to the lock", [*outline.heads, "Reviewer"], each, "number")
    elif outline.findings:
        yield "This is undefined: no lock has a recorded time."
