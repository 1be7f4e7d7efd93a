"""Tables as people save them: text into rows of cells, and the header among such rows.

`find_table` takes rows from anywhere, so a workbook's sheets can stand in for `readings`.
"""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.names import identity

SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 50
# The default of 128 KiB would refuse files that carry a transcript in a column.
_LARGEST_CELL = 2**31 - 1
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n?|\n")


class CellRow(NamedTuple):
    """Cells as written, with the row's number in a spreadsheet and its first line in an editor."""

    number: int
    line: int
    cells: list[str]


class BrokenQuotes(BlindpaneError):
    """From this row on, nothing says where a cell ends."""

    def __init__(self, number: int, line: int) -> None:
        super().__init__("opens a quote that is not closed at the end of its cell")
        self.number = number
        self.line = line


def decode(data: bytes) -> str:
    """UTF-8, or the UTF-16 that Excel saves as "Unicode text"."""
    return data.decode(json.detect_encoding(data))


def readings(text: str) -> list[Iterator[CellRow]]:
    """The text's rows under each separator. Nothing is parsed until it is asked for."""
    return [_rows(text, separator) for separator in SEPARATORS]


def _rows(text: str, separator: str) -> Iterator[CellRow]:
    csv.field_size_limit(_LARGEST_CELL)
    start = end = 0
    number = line = 1

    def lines() -> Iterator[str]:
        nonlocal end
        for match in _LINE.finditer(text, start):
            end = match.end()
            yield match[0]

    while start < len(text):
        reader = csv.reader(lines(), delimiter=separator, strict=True, skipinitialspace=True)
        first_line = line
        with suppress(csv.Error):
            for cells in reader:
                yield CellRow(number, line, cells)
                start, number, line = end, number + 1, first_line + reader.line_num
            return
        if not (typed := _typed_row(text, start, separator)):
            raise BrokenQuotes(number, line)
        cells, end = typed
        yield CellRow(number, line, cells)
        start, number, line = end, number + 1, line + len(_LINE_END.findall(text, start, end))


def _typed_row(text: str, start: int, separator: str) -> tuple[list[str], int] | None:
    """The cells and end of a row with quotes as people type them: `"a" ,b` or `"Done" it said`.

    The csv module either refuses these, or drops quotes and lets a stray one swallow later rows.
    """
    gap = re.escape(separator)
    cell = re.compile(rf' *(?:"((?:[^"]++|"")*+)" *|([^{gap}\r\n]*+))({gap}|\r\n?|\n|\Z)')
    cells = []
    while match := cell.match(text, start):
        quoted, bare, ending = match.groups()
        if bare and bare.startswith('"') and bare.count('"') % 2:
            return None
        cells.append(bare if quoted is None else quoted.replace('""', '"'))
        start = match.end()
        if ending != separator:
            break
    return cells, start


@dataclass(frozen=True)
class Sheet:
    """A header, and the rows below it. They can be read once."""

    header: CellRow
    _below: Iterator[CellRow]

    @property
    def headings(self) -> list[str]:
        return [cell.strip() for cell in self.header.cells]

    def twice(self, wanted: Iterable[str]) -> str | None:
        """The first of these headings that stands over two columns."""
        headings = list(map(identity, self.headings))
        return next((name for name in wanted if headings.count(identity(name)) > 1), None)

    def overflows(self, row: CellRow) -> bool:
        """Whether a cell stands under no heading, as when text with a separator has no quotes."""
        return any(map(str.strip, row.cells[len(self.header.cells) :]))

    def rows(self) -> Iterator[CellRow]:
        """Without empty rows, or the header again where files were joined. None is too short."""
        headings = list(map(identity, self.headings))
        sizes = list(map(len, self.headings))
        for row in self._below:
            cells = row.cells
            if not any(map(str.strip, cells)):
                continue
            cells += [""] * (len(headings) - len(cells))
            # A later file's byte order mark lands in its first cell.
            first = cells[0].lstrip("\ufeff").strip().strip('"')
            if len(first) != sizes[0] or headings != list(
                map(identity, [first, *cells[1 : len(headings)]])
            ):
                yield row


def find_table(
    candidates: Iterable[Iterable[CellRow]], lacking: Callable[[Sequence[str]], int]
) -> Sheet:
    """The first row that has every wanted heading, or else the nearest. Titles may come first.

    `lacking` counts the wanted headings that are not among a row's cells.
    """
    found: list[tuple[tuple[int, int], Sheet]] = []
    for rows in map(iter, candidates):
        top: list[CellRow | BrokenQuotes] = []
        try:
            for row in islice(rows, MOST_TITLE_ROWS):
                top.append(row)
                if not (filled := [cell for cell in row.cells if cell.strip()]):
                    continue
                # A lone cell may be a title, or a whole line under the wrong separator.
                if len(filled) > 1 and not lacking(filled):
                    return Sheet(row, rows)
                below = _replayed(chain(islice(top, len(top), None), rows))
                found.append(((lacking(filled), -len(filled)), Sheet(row, below)))
        except BrokenQuotes as error:
            # Under the wrong separator, quotes may not pair up. Only a reader of these rows cares.
            top.append(error)
    return min(found, key=itemgetter(0))[1] if found else Sheet(CellRow(0, 0, []), iter(()))


def _replayed(rows: Iterable[CellRow | BrokenQuotes]) -> Iterator[CellRow]:
    for row in rows:
        if isinstance(row, BrokenQuotes):
            raise row
        yield row
