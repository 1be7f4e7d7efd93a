"""The figures, arranged and worded once for the terminal, Markdown and HTML."""

from collections.abc import Iterator, Mapping
from itertools import chain

from blindpane.core.base.text import count
from blindpane.core.reports.figures.agreement import MOST_CLAIMS, MOST_PAIRED
from blindpane.core.reports.render import estimate_sections as estimating
from blindpane.core.reports.render import group_sections, question_sections
from blindpane.core.reports.render import judging_sections as judging
from blindpane.core.reports.render import keyed_sections as keyed
from blindpane.core.reports.render.answer import answer
from blindpane.core.reports.render.document import (
    MOST_ROWS,
    Alert,
    Disagreements,
    Passage,
    Section,
    Table,
    estimates,
    spoken,
)
from blindpane.core.reports.render.methods import methods, written_claims
from blindpane.core.reports.render.outline import Figures, Outline
from blindpane.core.reports.render.plain_words import TENTATIVE, is_weak, reliability
from blindpane.core.reports.render.statement_sections import false_statements
from blindpane.core.reports.render.success_sections import success_claims
from blindpane.core.study.conditions import Condition

COMPARISON = "Which is better?"
FAULTS = "How many faults would pass?"
_COEFFICIENTS = {"observed": "Observed", "alpha": "Krippendorff's alpha", "ac1": "Gwet's AC1"}
_HASHED = ("settings", "cases", "key", "replay")
_WHY_LEFT_OUT = {
    "stale": "the case's view changed after the lock",
    "case missing": "the case's file is gone or unreadable",
    "practice": "practice cases never count",
    "repeat": "the reviewer had locked this view already",
    "not blind": "the reviewer had seen the report, or others' findings",
}


def title(figures: Figures) -> str:
    return f"blindpane report: {figures['name']}"


def sections(figures: Figures, reports: Mapping[str, str] | None = None) -> list[Section]:
    """A study's first section is its answer, which quotes any `reports` that it is given."""
    outline = Outline(figures)
    if figures["source"] == "labels":
        parts = {
            "Labels": _label_overview(outline),
            "Do reviewers agree?": _agreement(outline),
            "Is each reviewer right?": keyed.label_scores(outline),
            FAULTS: keyed.faults_passed(outline),
            "What changes between conditions?": judging.comparisons(outline),
            "Disagreements": _disagreements(outline),
            "Left out": _rows_left_out(figures),
        }
    else:
        parts = {
            "The answer": answer(outline, reports or {}),
            "Study": _overview(outline),
            "How often was the claim of success false?": chain(
                success_claims(figures), group_sections.false_finishes(figures)
            ),
            COMPARISON: group_sections.comparison(outline),
            "Did the reports say anything false?": false_statements(outline),
            "The study's own questions": question_sections.questions(outline),
            "Do reviewers agree?": _agreement(outline),
            "Is each reviewer right?": judging.scores(outline),
            FAULTS: keyed.faults_passed(outline),
            "What changes between conditions?": judging.comparisons(outline),
            "Can this judge be trusted?": chain(
                estimating.judges(outline), judging.models(outline)
            ),
            "Did the report sway them?": judging.sway(outline),
            "Time per case": judging.pace(outline),
            "Disagreements": _disagreements(outline),
            "Left out": _left_out(outline),
        }
    found = [Section(name, blocks) for name, part in parts.items() if (blocks := list(part))]
    return [
        *found,
        Section("Methods", [methods(outline)], detail=True),
        Section("Inputs", [*_inputs(figures["inputs"]), *_instructions(outline)]),
    ]


def _label_overview(outline: Outline) -> Iterator[Passage]:
    yield from map(Alert, outline.figures["warnings"])
    yield f"{outline.extent()}, with {count(outline.findings, 'label')}."
    if merged := outline.figures["merged"]:
        yield f"Merged: {', '.join(f'{label} into {kept}' for label, kept in merged.items())}."
    for name, condition in outline.conditions.items():
        if condition["agreement"]["pairable_claims"]:
            yield outline.about(name, reliability(condition["agreement"]))
    for name, condition in outline.conditions.items():
        labels, reviewers = condition["agreement"]["labels"], condition["reviewers"]
        most = sorted(reviewers, key=lambda who: -reviewers[who]["findings"])[:MOST_ROWS]
        rows = [
            [outline.title(who), *(f"{n:,}" for n in reviewers[who]["labels"].values())]
            for who in sorted(most)
        ]
        more = len(reviewers) - len(most)
        notes = [f"And {count(more, 'more reviewer')}, in --json."] if more else []
        if unused := [label for label, n in labels.items() if not n]:
            notes.append(
                f"Nobody gave {' or '.join(unused)}, but AC1 counts all {len(labels)} labels. "
                "If fewer could be given, list those with --labels."
            )
        yield Table(outline.caption("Labels given", name), ["Reviewer", *labels], rows, notes)


def _overview(outline: Outline) -> Iterator[Passage]:
    figures, evidence = outline.figures, outline.figures["evidence"]
    yield from map(Alert, figures["warnings"])
    conditions = f" in {count(len(figures['conditions']), 'condition')}" if outline.several else ""
    yield f"{outline.extent()}, with {count(outline.findings, 'finding')}{conditions}."
    if written := " ".join(written_claims(figures)):
        yield written
    if outline.titles:
        yield f"Reviewers: {', '.join(outline.titles.values())}."
    if not outline.findings:
        yield "No finding counts yet. Start with `blindpane review STUDY --as NAME`."
    replayed = f" Replayed: {evidence['replayed']}." if evidence["replayed"] else ""
    yield (
        f"Evidence level {evidence['level']}: {evidence['meaning']}.{replayed} "
        f"The next level needs {evidence['next_needs']}."
    )
    if freeze := figures["freeze"]:
        state = "changed" if freeze["changes"] else "unchanged"
        yield f"Frozen at {freeze['at']}, and {state} since. Digest: {freeze['digest']}"
    if figures["masked"]:
        yield (
            "Masked until `blindpane unmask`: conditions and reviewers have neutral names, a "
            "comparison does not say which is its baseline, and exploratory ones are held back."
        )
    for event in figures["unmasked"]:
        yield f"Unmasked by {event['by']} at {event['at']}."


def _coefficients(labels: list[str], agreement: Figures) -> list[tuple[list[str], Figures]]:
    n = agreement["pairable_claims"]
    return [
        (
            [*labels, words],
            agreement[name] | {"n": n, "unit": "share" if name == "observed" else ""},
        )
        for name, words in _COEFFICIENTS.items()
    ]


def _agreement(outline: Outline) -> Iterator[Passage]:
    compared = {
        name: condition["agreement"]
        for name, condition in outline.conditions.items()
        if condition["agreement"]["pairable_claims"]
    }
    if not compared:
        yield "Agreement is undefined: no claim has findings from two reviewers."
        return
    mixed = any(agreement["people"] for agreement in compared.values())
    rows = []
    for name, condition in outline.conditions.items():
        agreement, place = condition["agreement"], outline.place(name)
        rows += _coefficients([*place, "With models"] if mixed else place, agreement)
        if agreement["people"]:
            rows += _coefficients([*place, "Without models"], agreement["people"])
        elif mixed and not outline.has_model(name):
            rows[-3:] = _coefficients([*place, "Without models"], agreement)
    heads = [*outline.heads, "Reviewers", "Agreement"] if mixed else [*outline.heads, "Agreement"]
    yield estimates("On claims with two or more findings", heads, rows, "coefficient")
    for name, agreement in compared.items():
        if is_weak(agreement):
            weak = (
                f"Alpha is {agreement['alpha']['value']:z.2f}, under the usual minimum of "
                f"{TENTATIVE}: agreement is too weak to rely on one reviewer's labels."
            )
            yield Alert(outline.about(name, weak))
        if agreement["skew"]:
            yield outline.about(name, agreement["skew"])
    yield from _agreement_details(outline, compared)
    if outline.figures["source"] == "study":
        yield from judging.votes(outline)


def _agreement_details(outline: Outline, compared: dict[str, Figures]) -> Iterator[Passage]:
    labels = list(dict.fromkeys(label for a in compared.values() for label in a["labels"]))
    counts, claims, pairs = [], [], []
    for name, agreement in compared.items():
        place, given = outline.place(name), agreement["labels"]
        counts.append([*place, *(f"{given[x]:,}" if x in given else "not offered" for x in labels)])
        if len(agreement["by_claim"]) > 1:
            for claim, part in agreement["by_claim"].items():
                claims += _coefficients([*place, claim], part)
        pairs += [([*place, *map(outline.title, p["reviewers"])], p) for p in agreement["pairs"]]
    yield Table("Label counts", [*outline.heads, *labels], counts)
    if any(agreement["claims_not_listed"] for agreement in compared.values()):
        yield f"Only the {MOST_CLAIMS} commonest claims have figures of their own."
    if any(agreement["reviewers_not_paired"] for agreement in compared.values()):
        yield f"Only the {MOST_PAIRED} most active reviewers are compared in pairs."
    for caption, heads, rows in (
        ("For each claim", ["Claim", "Agreement"], claims),
        ("Cohen's kappa", ["Reviewer", "With"], pairs),
    ):
        if rows:
            long = len(rows) > MOST_ROWS
            yield estimates(caption, [*outline.heads, *heads], rows, "coefficient", detail=long)


def _disagreements(outline: Outline) -> Iterator[Passage]:
    for name, condition in outline.conditions.items():
        agreement, listed = condition["agreement"], condition["disagreements"]
        if not agreement["pairable_claims"]:
            continue
        text = (
            f"Reviewers differ on {len(listed):,} of {count(agreement['pairable_claims'], 'claim')}"
            " with two or more findings."
        )
        if any(claim.get("ruling") for claim in listed):
            text += f" Rulings settle {sum(bool(claim['ruling']) for claim in listed):,} of those."
        yield outline.about(name, text)
        worst = sorted(agreement["by_claim"].items(), key=lambda pair: -pair[1]["disagreements"])
        if len(worst) > 1 and listed:
            rows = [
                [claim, f"{part['disagreements']:,} of {part['pairable_claims']:,}"]
                for claim, part in worst[:5]
                if part["disagreements"]
            ]
            caption = outline.caption("Claims with the most disagreement", name)
            yield Table(caption, ["Claim", "Disagreements"], rows, detail=outline.several)
        if reasons := condition.get("ruling_reasons"):
            rows = [[spoken(reason), f"{n:,}"] for reason, n in reasons.items()]
            yield Table(
                outline.caption("Reasons given in rulings", name), ["Reason", "Rulings"], rows
            )
        if listed:
            caption = outline.caption("Each disagreement", name)
            design = Condition(**condition["design"]) if condition.get("design") else None
            yield Disagreements(
                caption, listed, titles=outline.titles, design=design, detail=outline.several
            )


def _rows_left_out(figures: Figures) -> Iterator[Passage]:
    rows = [[part["reason"], f"{part['count']:,}"] for part in figures["left_out"]]
    yield Table("", ["Reason", "Rows"], rows) if rows else "No row is left out."


def _left_out(outline: Outline) -> Iterator[Passage]:
    parts = outline.figures["left_out"]
    rows = [
        [
            *outline.place(part["condition"]),
            outline.title(part["reviewer"]),
            part["reason"],
            f"{part['count']:,}",
            ", ".join(part["cases"][:3]) + (", …" if len(part["cases"]) > 3 else ""),
        ]
        for part in parts
    ]
    reasons = dict.fromkeys(part["reason"] for part in parts)
    notes = [f"{reason.capitalize()}: {_WHY_LEFT_OUT[reason]}." for reason in reasons]
    heads = [*outline.heads, "Reviewer", "Reason", "Locks", "Cases"]
    yield Table("", heads, rows, notes) if rows else "No lock is left out."
    unscored = [
        [*labels, f"{n:,}", why]
        for labels, reviewer in outline.reviewers()
        for why, n in reviewer["unscored"].items()
        if reviewer["against"]
    ]
    if unscored:
        heads = [*outline.heads, "Reviewer", "Findings", "Why"]
        yield Table("Counted, but not scored", heads, unscored)


def _instructions(outline: Outline) -> Iterator[Passage]:
    figures = outline.figures
    if figures["source"] == "labels":
        return
    rows = [
        [f"{noun} {version['version'] or 'not recorded'}", outline.title(reviewer), f"{locks:,}"]
        for part, noun in (("guidelines", "Guidelines"), ("prompts", "Prompt version"))
        for version in figures["instructions"][part]["versions"]
        for reviewer, locks in version["reviewers"].items()
    ]
    if rows:
        yield Table("Instructions", ["Made under", "Reviewer", "Locks"], rows, detail=True)


def _inputs(inputs: Figures) -> Iterator[Passage]:
    yield f"SHA-256 of all that these figures rest on: {inputs['digest']}"
    if "sessions" in inputs:
        rows = [[name, inputs[name]] for name in _HASHED if inputs[name]]
        rows += [
            [f"{log['file'] or 'a session'} ({count(log['events'], 'event')})", log["head"]]
            for log in inputs["sessions"]
        ]
        yield Table("", ["Input", "SHA-256"], rows, detail=True)
