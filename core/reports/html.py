"""A report as one HTML file, with no script and nothing to fetch."""

from collections.abc import Callable, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from blindpane.core.case import Case
from blindpane.core.reports.document import (
    TICKS,
    Disagreements,
    Figure,
    Section,
    Unit,
    number,
)
from blindpane.core.text import visible
from blindpane.core.views import record_facts

# A page must stay small enough to mail and to open. It says what it leaves out.
MOST_LISTED = 2_000
MOST_OPENED = 200
MOST_RECORDS = 200
MOST_CHARACTERS = 10_000


def to_html(
    title: str, sections: Sequence[Section], read_case: Callable[[str], Case] | None = None
) -> str:
    """`read_case` supplies the evidence that disagreements open onto."""
    environment = Environment(
        loader=PackageLoader("blindpane.core.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else visible(str(value)),
    )
    environment.tests["a"] = lambda block, kind: type(block).__name__ == kind
    opened: set[tuple[str, str]] = set()

    def cases(block: Disagreements) -> list[tuple[str, list[Figure], Case | None]]:
        by_case: dict[str, list[Figure]] = {}
        for claim in block.claims[:MOST_LISTED]:
            by_case.setdefault(claim["case"], []).append(claim)
        listed = []
        for case_id, claims in by_case.items():
            case = None
            if read_case and len(opened) < MOST_OPENED:
                opened.add((block.condition, case_id))
                case = read_case(case_id)
            listed.append((case_id, claims, case))
        return listed

    return environment.get_template("report.html.j2").render(
        title=title,
        sections=sections,
        cases=cases,
        has_evidence=read_case is not None,
        citers=_citers,
        record_facts=record_facts,
        number=number,
        place=_place,
        TICKS=TICKS,
        MOST_LISTED=MOST_LISTED,
        MOST_OPENED=MOST_OPENED,
        MOST_RECORDS=MOST_RECORDS,
        MOST_CHARACTERS=MOST_CHARACTERS,
    )


def _place(value: float, unit: Unit) -> str:
    """How far along its axis a value lies, as a percentage."""
    low, *_, high = TICKS[unit]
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
