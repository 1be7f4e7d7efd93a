"""A report as Markdown."""

import re
from collections.abc import Iterator, Sequence

from blindpane.core.base.text import one_line
from blindpane.core.reports.render.document import (
    MOST_ROWS,
    Alert,
    Disagreements,
    Examples,
    Lead,
    Plot,
    Point,
    Section,
    Table,
)
from blindpane.core.reports.render.terminal import plot_lines

# An underscore inside a word is never emphasis. `://`, `www.` and `@` would start a link.
_SYNTAX = re.compile(
    r"[\\`*\[\]<>|~$&@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[#+-](?![\d.])|#$",
    re.IGNORECASE,
)
_NUMBERING = re.compile(r"^(\d+)(?=[.)](?: |$))")


def to_markdown(title: str, sections: Sequence[Section]) -> str:
    parts = [f"# {_text(title)}"]
    for section in sections:
        parts.append(f"## {_text(section.title)}")
        for block in section.blocks:
            match block:
                case str():
                    parts.append(_text(block))
                case Alert():
                    parts.append(f"> **Warning:** {_text(block.text)}")
                case Table():
                    parts += _table(block)
                case Disagreements():
                    parts += _table(block.table())
                case Lead():
                    parts.append(f"**{_text(block.text)}** {_text(block.more)}".strip())
                case Point():
                    parts.append(f"**{block.label}:** {_with_commands(block)}")
                case Plot():
                    parts.append("\n".join(f"    {line}" for line in plot_lines(block, 90)))
                case Examples():
                    parts += _examples(block)
    return "\n\n".join(parts)


def _with_commands(point: Point) -> str:
    return "".join(f"`{part}`" if is_command else _spaced(part) for part, is_command in point.parts)


def _spaced(text: str) -> str:
    return " " * text.startswith(" ") + _text(text) + " " * text.endswith(" ")


def _examples(block: Examples) -> Iterator[str]:
    for at, example in enumerate(block.listed[:MOST_ROWS]):
        yield f"### {_text(block.heading(at))}"
        yield "\n".join(f"- **{label}:** {_text(text)}" for label, text in block.brief(example))
    if (more := block.total - MOST_ROWS) > 0:
        yield f"And {more:,} more: see --html, or `blindpane export STUDY runs`."


def _table(table: Table) -> Iterator[str]:
    if table.caption:
        yield f"**{_text(table.caption)}**"
    rows = [[_text(cell) for cell in row] for row in (table.heads, *table.rows)]
    rows.insert(1, ["---"] * len(table.heads))
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    yield from map(_text, table.notes)


def _text(text: str) -> str:
    """Any text, as one line that Markdown shows as it is."""
    return _NUMBERING.sub(r"\1\\", _SYNTAX.sub(r"\\\g<0>", one_line(text)))
