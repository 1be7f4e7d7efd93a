"""Plain JSON Lines or CSV, one run a row, with the user's names for the columns."""

import ast
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from blindpane.core.base.delimited import BrokenQuotes, Sheet, find_table, readings
from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.names import identity
from blindpane.core.base.schema import suggest
from blindpane.core.importers.formats.chat import messages_in
from blindpane.core.importers.formats.responses import add_item
from blindpane.core.importers.messages import role_of
from blindpane.core.importers.run import Observed, Run, Said
from blindpane.core.importers.sources import FoundRun, SourceLog
from blindpane.core.importers.values import Json, decoded, obj, text

FIELDS = ("case", "task", "acceptance", "evidence", "report", "reward", "model", "cluster")
# Enough of a file to hold its header.
_START = 2**16

Columns = Mapping[str, Sequence[str]]


def require_fields(columns: Columns) -> None:
    for name in columns:
        if name not in FIELDS:
            raise BlindpaneError(f"--column: no field `{name}`; {suggest(name, FIELDS)}")


def _cell(row: Json, column: str) -> Any:
    """By name, in any letter case, or by a path such as `result.text`."""
    value: Any = row
    for part in [column] if identity(column) in map(identity, row) else column.split("."):
        named = obj(decoded(value)).items()
        value = next((cell for name, cell in named if identity(name) == identity(part)), None)
    return value


def _wanted(columns: Columns) -> list[str]:
    """The columns that a file must have: those that the user named, or else the plain three."""
    named = [column for names in columns.values() for column in names]
    return named or ["task", "evidence", "report"]


def _lacking(columns: Columns, names: Sequence[str]) -> list[str]:
    """The wanted columns that are not among `names`, whole or as the start of a path."""
    have = set(map(identity, names))
    return [
        column
        for column in _wanted(columns)
        if have.isdisjoint({identity(column), identity(column.partition(".")[0])})
    ]


def _keys(log: SourceLog) -> list[str]:
    return list({name: None for item in log.head for name in item})


def _table(columns: Columns, content: str) -> Sheet:
    return find_table(readings(content), lambda cells: len(_lacking(columns, cells)))


def recognises(columns: Columns, log: SourceLog) -> bool:
    names = _keys(log) if log.head else _table(columns, log.text[:_START]).headings
    return not _lacking(columns, names)


def _require_columns(columns: Columns, log: SourceLog, names: Sequence[str]) -> None:
    if lacking := _lacking(columns, names):
        raise BlindpaneError(
            f"{log}: no column `{lacking[0]}`; name yours as in `--column task=prompt`. "
            f"The file has: {', '.join(filter(None, names[:30]))[:600]}"
        )


def entries(columns: Columns, log: SourceLog) -> Iterator[FoundRun]:
    if log.head:
        _require_columns(columns, log, _keys(log))
        return log.each(lambda item: _read(columns, obj(item)))
    # What failed as JSON is no loss in a CSV.
    log.skipped.clear()
    return _table_entries(columns, log, _table(columns, log.exact_text()))


def _table_entries(columns: Columns, log: SourceLog, table: Sheet) -> Iterator[FoundRun]:
    names = table.headings
    _require_columns(columns, log, names)
    if twice := table.twice(name for field in FIELDS for name in columns.get(field) or [field]):
        raise BlindpaneError(f"{log}: two columns are headed `{twice}`; rename one")
    try:
        for row in table.rows():
            place = f"row {row.number}"
            if table.overflows(row):
                log.skipped.append(f"{place}: has more cells than the header; quote its text")
            else:
                cells = dict(zip(names, row.cells, strict=False))
                yield FoundRun(place, partial(_read, columns, cells), cells)
    except BrokenQuotes as error:
        log.skipped.append(f"row {error.number} onward: not valid CSV, as it {error}; close it")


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
