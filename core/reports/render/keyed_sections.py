"""The passages on a label file's key, and on the faults that a reviewer would pass."""

from collections.abc import Iterator

from blindpane.core.reports.figures.faults_passed import CHECKS
from blindpane.core.reports.render.document import MOST_ROWS, Passage, estimates
from blindpane.core.reports.render.judging_sections import ERRORS
from blindpane.core.reports.render.outline import Outline


def label_scores(outline: Outline) -> Iterator[Passage]:
    rows = [(labels, figures) for labels, figures in outline.reviewers() if "scored" in figures]
    if not rows:
        return
    heads, is_long = [*outline.heads, "Reviewer"], len(rows) > MOST_ROWS
    yield estimates("Accuracy against the key", heads, [(at, f["accuracy"]) for at, f in rows])
    if named := [measure for measure in ERRORS if measure in rows[0][1]]:
        for measure in named:
            each = [(labels, figures[measure]) for labels, figures in rows]
            yield estimates(ERRORS[measure], heads, each, detail=is_long)
    wrong = [([*at, key], part) for at, f in rows for key, part in f["wrong_by_key"].items()]
    caption = "Wrong labels, by what the key says"
    yield estimates(caption, [*heads, "Key"], wrong, detail=is_long or bool(named))
    if not named:
        yield (
            "For false acceptance and false rejection, say which label is which, as with "
            "--merge verified=yes --merge contradicted=no."
        )
    if unscored := sum(figures["findings"] - figures["scored"] for _, figures in rows):
        yield f"Not scored, as the key has no answer: {unscored:,} of {outline.findings:,} labels."


def faults_passed(outline: Outline) -> Iterator[Passage]:
    if not (passed := outline.figures["faults_passed"]):
        return
    if not passed["reviewers"]:
        yield (
            "This is undefined: it needs findings that are scored as verified, contradicted or "
            "unresolved."
        )
        return
    yield (
        f"If {passed['base_rate'] * 100:g}% of the work is broken, {CHECKS:,} checks meet "
        f"{passed['base_rate'] * CHECKS:g} faults. Where the view cannot decide, a reviewer passes "
        "them at their rate of unsupported confirmation. This takes every check to be such a one, "
        "and the base rate to be exact."
    )
    rows = [
        ([*outline.place(row["condition"]), outline.title(row["reviewer"])], row)
        for row in passed["reviewers"]
    ]
    caption = f"Faults passed in {CHECKS:,} checks (the count is of unsupported confirmations)"
    yield estimates(caption, [*outline.heads, "Reviewer"], rows, "number")
