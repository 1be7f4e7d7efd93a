"""Markdown as styled rows. It stays text: addresses and HTML are shown, and nothing is followed."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import zip_longest
from typing import TYPE_CHECKING

from blindpane.tui.toolkit.rows import CODE, PLAIN, QUIET, STRONG, Row, StyledText, safe, width_of

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# Past this, parsing would hold up the screen, and the text is shown as it is.
MOST_MARKDOWN = 30_000
# The parser drops what is nested much deeper.
DEEPEST = 15
_SIGNS = re.compile(r"[`*|#]|\]\(|^ {0,3}(?:[-+>]|\d{1,9}[.)]) ", re.M)
_LEAD = re.compile(r"[ │]*(?:(?:•|\d{1,9}[.)]) )?")
_STYLES = {"strong": STRONG, "em": "italic", "link": "underline"}


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class AsWritten(MarkdownIt):
        """Leaves addresses as they are."""

        def normalizeLink(self, url: str) -> str:
            return url

    # Each of these rules takes away characters that may matter in a path, a pattern or a trace.
    lossy = ["escape", "entity", "reference", "image", "autolink", "newline"]
    return AsWritten("commonmark", {"html": False}).enable("table").disable(lossy)


@lru_cache(maxsize=16)
def markdown_lines(text: str) -> tuple[Row, ...]:
    """One row for each line, not yet wrapped."""
    text = safe(text).strip("\n")
    source = text.split("\n")
    if len(text) <= MOST_MARKDOWN and _SIGNS.search(text):
        tokens = _parser().parse(text)
        if all(token.level < DEEPEST for token in tokens):
            return tuple(_lines(tokens, source))
    return tuple(((line, PLAIN),) for line in source)


def inline_markdown(text: str) -> Row:
    """One sentence or cell, with its emphasis, code and links."""
    return _inline(_parser().parseInline(safe(text))[0], PLAIN)


def hang_of(line: Row) -> int:
    """How far to indent the rest of a line that wraps, so that it stays under its bullet."""
    lead = _LEAD.match("".join(text for text, _ in line[:DEEPEST]))
    return lead.end() if lead else 0


def _lines(tokens: Sequence["Token"], source: list[str]) -> Iterator[Row]:
    # What each open quote or list item puts before a line.
    margins: list[str] = []
    done, style, in_table = 0, PLAIN, False
    for token in tokens:
        rows: list[Row] = []
        start, end = token.map or (done, done)
        if in_table:
            in_table = token.type != "table_close"
        elif token.type == "blockquote_open":
            margins.append("│ ")
        elif token.type == "list_item_open":
            margins.append(f"{token.info}{token.markup} " if token.info else "• ")
        elif token.type in ("blockquote_close", "list_item_close"):
            if (margin := margins.pop()).strip(" │"):
                yield ((margin, QUIET),)
        elif token.type in ("heading_open", "paragraph_open"):
            style = "bold underline" if token.type == "heading_open" else PLAIN
        elif token.type == "inline":
            rows = _split(_inline(token, style))
        elif token.type in ("fence", "code_block"):
            words = [token.info] if " " in token.info.strip() else []
            code = words + token.content.removesuffix("\n").split("\n")
            rows = [((f"  {line}", CODE),) for line in code]
        elif token.type == "hr":
            rows = [(("───", QUIET),)]
        elif token.type == "table_open":
            rows, in_table = _table([source[start], *source[start + 2 : end]]), True
        if rows and 0 < done < start and not source[start - 1].strip():
            yield ()
        for row in rows:
            yield (("".join(margins), QUIET), *row) if margins else row
            margins = [margin if margin == "│ " else " " * len(margin) for margin in margins]
            done = end


def _inline(token: "Token", style: str) -> Row:
    spans: list[StyledText] = []
    # For each open emphasis or link: its style, and what to write when it closes.
    opened: list[tuple[str, str]] = []
    for child in token.children or ():
        name = child.type.rpartition("_")[0]
        if child.nesting > 0 and name == "link":
            address = " ".join(map(str, child.attrs.values()))
            opened.append((_STYLES[name], f" ({address})"))
        elif child.nesting > 0:
            # `__init__` and `2*3*4` are not emphasis.
            before = "".join(text for text, _ in spans[-1:])[-1:]
            is_literal = child.markup == "__" or before.isalnum() or before in ("/", ".")
            spans.append((child.markup if is_literal else "", style))
            opened.append((PLAIN, child.markup) if is_literal else (_STYLES[name], ""))
        elif child.nesting < 0:
            spans.append((opened.pop()[1], style))
        else:
            own = CODE if child.type == "code_inline" else PLAIN
            styles = [style, *(inner for inner, _ in opened), own]
            spans.append((child.content, " ".join(filter(None, styles))))
    return tuple(span for span in spans if span[0])


def _split(row: Row) -> list[Row]:
    lines: list[list[StyledText]] = [[]]
    for text, style in row:
        first, *rest = text.split("\n")
        lines[-1].append((first, style))
        lines += [[(part, style)] for part in rest]
    return [tuple(line) for line in lines]


def _table(lines: list[str]) -> list[Row]:
    """From the source, as the parser drops the cells that its heading does not have."""
    table = [
        [inline_markdown(cell.strip()) for cell in line.strip().strip("|").split("|")]
        for line in lines
    ]
    table[0] = [tuple((text, STRONG) for text, _ in cell) for cell in table[0]]
    widths = [min(30, max(map(width_of, cells))) for cells in zip_longest(*table, fillvalue=())]
    rows = []
    for cells in table:
        spans: list[StyledText] = []
        for cell, width in zip(cells, widths, strict=False):
            spans += [*cell, (" " * (width - width_of(cell)), PLAIN), (" │ ", QUIET)]
        rows.append(tuple(spans[:-2]))
    return rows
