"""The report command."""

import json
import shutil
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from blindpane.cli.options import AsJson
from blindpane.cli.output import say, show, show_table
from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.files import write_atomic
from blindpane.core.base.text import one_line
from blindpane.core.reports.render.document import Alert, Disagreements, Section, Table
from blindpane.core.storage.folder import Study


def report(
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="A study's folder, or a CSV of labels.")
    ],
    as_json: AsJson = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown, with a methods paragraph.")
    ] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write one self-contained HTML page.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=HEADING,...",
            help="For a CSV: the columns that hold case, claim, reviewer, finding, cluster or "
            "condition, as in case=task_id,model. Repeat it for each role.",
        ),
    ] = None,
    labels: Annotated[
        str, typer.Option(metavar="A,B,...", help="For a CSV: every label that could be given.")
    ] = "",
) -> None:
    """Figures for a study, or agreement for a CSV of labels."""
    from blindpane.core.reports.figures import assemble as figures
    from blindpane.core.reports.render import sections

    if as_json and markdown:
        raise BlindpaneError("--json and --markdown both print to standard output; give one")
    if html and html.suffix.lower() not in (".html", ".htm") and html.exists():
        raise BlindpaneError(f"{html}: exists and is not an HTML file; name a file ending in .html")
    declared = labels.split(",") if labels else ()
    found = figures.report(source, columns=_columns(column or ()), labels=declared)
    title = sections.title(found)
    if html:
        from blindpane.core.reports.render.html import to_html

        read_case = Study(source).case if found["source"] == "study" else None
        write_atomic(html, to_html(title, sections.sections(found), read_case))
        say(f"Wrote {html}")
    if as_json:
        print(json.dumps(found, indent=2, allow_nan=False))
    elif markdown:
        from blindpane.core.reports.render.markdown import to_markdown

        show(to_markdown(title, sections.sections(found)))
    elif not html:
        _show(title, sections.sections(found))


def _columns(options: Sequence[str]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for option in options:
        role, _, heads = option.partition("=")
        if not all(head.strip() for head in (role, *heads.split(","))):
            raise BlindpaneError(f"--column {option}: write it like --column case=task_id,model")
        columns.setdefault(role.strip().lower(), []).extend(heads.split(","))
    return columns


def _show(title: str, sections: Sequence[Section]) -> None:
    show(one_line(title))
    for section in sections:
        if section.detail:
            continue
        show(f"\n{section.title}\n{'=' * len(section.title)}")
        gap = False
        for block in section.blocks:
            if isinstance(block, Table | Disagreements) and block.detail:
                continue
            if gap:
                show()
            gap = True
            match block:
                case str():
                    _paragraph(block)
                case Alert():
                    _paragraph(f"WARNING: {block.text}")
                case Table():
                    _table(block)
                case Disagreements():
                    _table(block.table())
    show("\n--html FILE and --markdown add more tables and the methods. --json has every figure.")


def _table(table: Table) -> None:
    if table.caption:
        _paragraph(table.caption)
    show_table(table.heads, table.rows)
    for note in table.notes:
        _paragraph(note)


def _paragraph(text: str) -> None:
    width = min(max(shutil.get_terminal_size((100, 0)).columns, 20), 100)
    show(textwrap.fill(one_line(text), width, break_long_words=False, break_on_hyphens=False))
