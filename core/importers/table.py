"""Plain JSON Lines or CSV, one run a row, with the user's names for the columns."""

import ast
import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from blindpane.core.errors import BlindpaneError
from blindpane.core.importers.chat import messages_in
from blindpane.core.importers.messages import role_of
from blindpane.core.importers.responses import add_item
from blindpane.core.importers.run import Observed, Run, Said
from blindpane.core.importers.sources import MAX_SOURCE_BYTES, Entry, Log
from blindpane.core.importers.values import Json, decoded, obj, text
from blindpane.core.schema import suggest

FIELDS = ("case", "task", "acceptance", "evidence", "report", "reward", "model", "cluster")
_TITLE_ROWS = 20

Columns = Mapping[str, Sequence[str]]


def require_fields(columns: Columns) -> None:
    for name in columns:
        if name not in FIELDS:
            raise BlindpaneError(f"--column: no field `{name}`; {suggest(name, FIELDS)}")


def _key(name: str) -> str:
    return name.strip().casefold()


def _cell(row: Json, column: str) -> Any:
    """By name, in any letter case, or by a path such as `result.text`."""
    value: Any = row
    for part in [column] if _key(column) in map(_key, row) else column.split("."):
        value = next((v for n, v in obj(decoded(value)).items() if _key(n) == _key(part)), None)
    return value


def _wanted(columns: Columns) -> list[str]:
    """The columns that a file must have: those that the user named, or else the plain three."""
    named = [column for names in columns.values() for column in names]
    return named or ["task", "evidence", "report"]


def _has(names: Sequence[str], column: str) -> bool:
    return not {_key(column), _key(column.partition(".")[0])}.isdisjoint(map(_key, names))


def _csv_rows(log: Log, separator: str) -> Iterator[list[str]]:
    csv.field_size_limit(MAX_SOURCE_BYTES - 1)
    return csv.reader(
        io.StringIO(log.text, newline=""), delimiter=separator, strict=True, skipinitialspace=True
    )


def _header(log: Log, columns: Columns) -> tuple[str, int, list[str]]:
    """The separator, row and names that best fit the wanted columns. A title may come first."""
    if log.head:
        return "", 0, list({name: None for item in log.head for name in item})
    lines = log.text[: 2**16].replace("\0", "").splitlines()[:_TITLE_ROWS]
    found = [
        (separator, number, [name.strip() for name in names])
        for separator in ",;\t|"
        for number, names in enumerate(csv.reader(lines, delimiter=separator))
    ]
    return max(
        found,
        key=lambda f: (sum(_has(f[2], column) for column in _wanted(columns)), len(f[2])),
        default=(",", 0, []),
    )


def recognises(columns: Columns, log: Log) -> bool:
    names = _header(log, columns)[2]
    return all(_has(names, column) for column in _wanted(columns))


def entries(columns: Columns, log: Log) -> Iterator[Entry]:
    separator, header, names = _header(log, columns)
    for column in _wanted(columns):
        if not _has(names, column):
            raise BlindpaneError(
                f"{log}: no column `{column}`; name yours as in `--column task=prompt`. "
                f"The file has: {', '.join(names[:30])[:600]}"
            )
    if not separator:
        yield from log.each(lambda item: _read(columns, obj(item)))
        return
    log.skipped.clear()
    log.require_clean_text()
    number = header + 1
    try:
        for number, cells in enumerate(
            islice(_csv_rows(log, separator), header + 1, None), header + 2
        ):
            if "".join(cells[len(names) :]).strip():
                log.skipped.append(f"row {number}: has more cells than the header; quote its text")
            elif "".join(cells).strip():
                row = dict(zip(names, cells, strict=False))
                yield Entry(f"row {number}", partial(_read, columns, row))
    except csv.Error as error:
        log.skipped.append(f"row {number + 1} onward: not valid CSV ({error}); check its quotes")


def _read(columns: Columns, row: Json) -> Run:
    def cells(field: str) -> dict[str, Any]:
        found = {column: _cell(row, column) for column in columns.get(field) or [field]}
        return {column: value for column, value in found.items() if text(value).strip()}

    def joined(field: str, gap: str = "\n\n") -> str:
        return gap.join(text(value) for value in cells(field).values())

    run = Run(
        name=joined("case", " "),
        task=joined("task"),
        acceptance=joined("acceptance"),
        cluster=joined("cluster", " "),
        model=joined("model", " "),
        scores=cells("reward"),
    )
    for column, cell in cells("evidence").items():
        if messages := _conversation(cell):
            for message in messages:
                add_item(run, message)
        else:
            for part in inner if isinstance(inner := decoded(cell), list) else [cell]:
                run.add(Observed(column, text(part)))
    run.add(Said(joined("report")))
    return run


def _conversation(cell: Any) -> list[Any]:
    """The messages in a cell, as JSON or as pandas writes them, in Python's notation."""
    value = decoded(cell)
    if isinstance(value, str) and value.lstrip().startswith(("[{'", "{'")):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = json.loads(json.dumps(ast.literal_eval(value.strip())))
    return messages_in(value) or ([value] if role_of(value) == "assistant" else [])
