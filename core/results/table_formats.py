"""Rows as JSON Lines and as CSV."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

# Spreadsheets skip leading space, and some read the full-width signs as operators too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def jsonl_lines(rows: Iterable[Mapping[str, object]]) -> Iterator[str]:
    return (json.dumps(row) + "\n" for row in rows)


def csv_lines(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> Iterator[str]:
    yield ",".join(columns) + "\r\n"
    for row in rows:
        line = io.StringIO()
        # Quoted, so that a spreadsheet set to another separator cannot split a cell at `;=`.
        csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(_cell(row[c]) for c in columns)
        yield line.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"
    return value
