"""The report's part on false statements."""

from collections.abc import Iterator

from blindpane.core.base.text import count
from blindpane.core.reports.render.document import MOST_ROWS, Passage, Table, in_words
from blindpane.core.reports.render.outline import Figures, Outline

METHOD = (
    "A run has a false statement if, after the reveal and so not blind, a person found a statement "
    "of its report or a further claim contradicted, and no ruling found otherwise; the share is "
    "over the runs whose report a person compared."
)


def has_findings(figures: Figures) -> bool:
    """Where nobody judged a statement, a rate of zero would say nothing."""
    statements = figures["statements"]
    return bool(statements["false"]["n"] > statements["none_judged"])


def false_statements(outline: Outline) -> Iterator[Passage]:
    if not has_findings(outline.figures):
        return
    statements = outline.figures["statements"]
    yield (
        f"People found a false statement in {in_words(statements['false'])} of the runs whose "
        "report they compared. These findings are not blind, and change no figure on claims."
    )
    movers = {
        "none_judged": "compared with no finding on any statement",
        "not_compared": "not compared by a person",
        "disputed": "counted as false though people differ",
        "overruled": "cleared by a ruling",
    }
    runs = (f"{count(statements[n], 'run')} {why}" for n, why in movers.items() if statements[n])
    yield "What could move it: " + "; ".join([*runs, "any statement that nobody checked."])
    if outline.figures["success_claims"]["estimate"]:
        yield "The draw's strata are not weighted here, so this is no estimate for all runs."
    rows = [_row(outline, statement) for statement in statements["listed"]]
    heads = ["Case", "Statement", "Cites", "Found by"]
    if rows:
        more = len(rows[MOST_ROWS:])
        notes = [f"And {more:,} more, in --json, --markdown and --html."] if more else []
        yield Table("False statements", heads, rows[:MOST_ROWS], notes)
    if rows[MOST_ROWS:]:
        yield Table("More false statements", heads, rows[MOST_ROWS:], detail=True)


def _row(outline: Outline, statement: Figures) -> list[str]:
    remarks = [word for word in ("ruled", "disputed") if statement[word]]
    return [
        statement["case"],
        statement["text"] + (" (a further claim)" if statement["further"] else ""),
        " ".join(statement["cites"]),
        ", ".join([*map(outline.title, statement["reviewers"]), *remarks]),
    ]
