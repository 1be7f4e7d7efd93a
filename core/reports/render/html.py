"""A report as one HTML file, with no script and nothing to fetch."""

from collections.abc import Callable, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from blindpane.core.base.text import visible
from blindpane.core.reports.render.document import (
    Disagreements,
    Figure,
    Plot,
    Section,
    Table,
    tick_label,
)
from blindpane.core.reports.render.html_images import PageImages
from blindpane.core.study.case import Case
from blindpane.core.study.views import record_facts

# A page must stay small enough to mail and to open. It says what it leaves out.
MOST_LISTED = 2_000
MOST_OPENED = 400
MOST_RECORDS = 200
MOST_CHARACTERS = 10_000
# A longer task or rule is folded, so that it cannot push the evidence off the page.
MOST_UNFOLDED = 400


def to_html(
    title: str,
    sections: Sequence[Section],
    read_case: Callable[[str], Case] | None = None,
    *,
    quote_reports: bool = False,
    images: PageImages | None = None,
) -> str:
    """`read_case` supplies the evidence that disagreements open onto."""
    environment = Environment(
        loader=PackageLoader("blindpane.core.reports.render", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else visible(str(value)),
    )
    environment.tests["a"] = lambda block, kind: type(block).__name__ == kind
    # Each condition gets its share, so that the first cannot use up the page.
    lists = sum(isinstance(b, Disagreements) for section in sections for b in section.blocks)
    most_opened = max(MOST_OPENED // max(lists, 1), 1)

    def cases(block: Disagreements) -> list[tuple[str, list[Figure], Case | None]]:
        by_case: dict[str, list[Figure]] = {}
        for claim in block.claims[:MOST_LISTED]:
            by_case.setdefault(claim["case"], []).append(claim)
        return [
            (case_id, claims, read_case(case_id) if read_case and at < most_opened else None)
            for at, (case_id, claims) in enumerate(by_case.items())
        ]

    return environment.get_template("report.html.j2").render(
        title=title,
        sections=sections,
        cases=cases,
        has_evidence=read_case is not None,
        quote_reports=quote_reports,
        images=images,
        MOST_UNFOLDED=MOST_UNFOLDED,
        citers=_citers,
        record_facts=record_facts,
        place=_place,
        tick_label=tick_label,
        MOST_LISTED=MOST_LISTED,
        MOST_OPENED=MOST_OPENED,
        MOST_RECORDS=MOST_RECORDS,
        MOST_CHARACTERS=MOST_CHARACTERS,
    )


def _place(value: float, table: Table | Plot) -> str:
    """How far along its axis a value lies, as a percentage."""
    low, *_, high = table.ticks
    return f"{100 * (value - low) / (high - low):.2f}%"


def _citers(block: Disagreements, claims: list[Figure]) -> dict[str, list[tuple[str, str]]]:
    """For each cited record: who cited it for which claim, and what they found."""
    cited: dict[str, list[tuple[str, str]]] = {}
    for claim in claims:
        for name, grounds in claim["grounds"].items():
            for record in grounds["cites"]:
                who = f"{block.titles.get(name, name)} on {claim['claim']}"
                cited.setdefault(record, []).append((who, claim["findings"][name]))
    return cited
