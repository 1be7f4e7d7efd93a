"""Reading a long-form label file: one row for each reviewer's label on a claim."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import get_args

from blindpane.core.base.delimited import BrokenQuotes, Sheet, decode, find_table, readings
from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.files import reading
from blindpane.core.base.names import identity
from blindpane.core.base.schema import MOST_MISTAKES, suggest
from blindpane.core.base.text import count
from blindpane.core.reports.figures.agreement import GivenLabel
from blindpane.core.results.ledger import LeftOut
from blindpane.core.storage.events import ReviewerKind
from blindpane.core.study.case import FINDINGS
from blindpane.core.study.conditions import DEFAULT

REQUIRED = ("case", "reviewer", "finding")
# The last three are for files that `blindpane export` wrote.
ROLES = (*REQUIRED, "claim", "cluster", "condition", "stale", "left_out", "kind")
MISSING = frozenset({"", "null", "na", "n/a", "#n/a", "nan"})
_TRUE = ("true", "yes", "1")
_REASONS = frozenset(filter(None, get_args(LeftOut)))
MOST_LABELS = 100
MOST_BYTES = 2 * 2**30

LabelColumns = Mapping[str, str | Sequence[str]]
# A row's line, its cells, and its cells by role.
_Row = tuple[int, list[str], dict[str, str]]


@dataclass(frozen=True)
class LabelFile:
    """Labels read from a table that was made outside blindpane, by condition."""

    conditions: dict[str, list[GivenLabel]]
    # Every label that could be given.
    labels: tuple[str, ...]
    # Whether each reviewer is a person, a model or a script, where the file says.
    kinds: dict[str, str]
    # How many rows were left out, by reason.
    left_out: Counter[str]


def read_labels(path: Path, columns: LabelColumns, declared: Sequence[str] = ()) -> LabelFile:
    """`columns` maps roles to the file's own headings. `declared` is the whole label set."""
    with reading(path):
        if path.stat().st_size > MOST_BYTES:
            raise BlindpaneError(f"{path}: over the limit of 2 GiB; split it")
        text = unicodedata.normalize("NFC", decode(path.read_bytes()))
    table, places = _find_columns(path, text, _wanted(columns))
    allowed = {_plain(label): label.strip() for label in declared if label.strip()}
    plain, who = cache(_plain), cache(identity)
    left_out: Counter[str] = Counter()
    first: dict[tuple[object, ...], _Row] = {}
    conflicts = []
    for line, row in _rows(path, table):
        cells = {role: _joined([row[at] for at in found]) for role, found in places.items()}
        label = plain(cells["finding"])
        if not label and not cells["reviewer"]:
            continue
        if label in MISSING and label not in allowed:
            left_out[f"no label ({label.upper() or 'empty'})"] += 1
            continue
        if cells.get("left_out") in _REASONS or who(cells.get("stale", "")) in _TRUE:
            left_out[cells.get("left_out") or "stale"] += 1
            continue
        if blank := [role for role in REQUIRED if not cells[role]]:
            raise BlindpaneError(f"{path}: line {line} has a label but no {blank[0]}; fill it in")
        if allowed and label not in allowed:
            remedy = suggest(label, allowed)
            raise BlindpaneError(f"{path}: line {line}: `{label}` is not in --labels; {remedy}")
        names = [cells.get(role, "") for role in ("condition", "claim", "reviewer")]
        key = (cells["case"], *map(who, names))
        if key not in first:
            first[key] = (line, row, cells)
        elif plain(first[key][2]["finding"]) == label:
            left_out["repeats an earlier row"] += 1
        else:
            conflicts.append((first[key], (line, row, cells)))
    if conflicts:
        raise BlindpaneError(_explain_conflicts(path, conflicts, table.headings, places))
    if not first:
        raise BlindpaneError(f"{path}: no row below the header has a label")
    return _label_file(path, [cells for _, _, cells in first.values()], allowed, left_out)


def _label_file(
    path: Path, rows: list[dict[str, str]], allowed: dict[str, str], left_out: Counter[str]
) -> LabelFile:
    condition, claim, reviewer = (
        _usual_spellings([row.get(role, "") for row in rows])
        for role in ("condition", "claim", "reviewer")
    )
    label = {cell: _plain(cell) for cell in {row["finding"] for row in rows}}
    used = set(label.values())
    labels = tuple(allowed) or (FINDINGS if used <= set(FINDINGS) else tuple(sorted(used)))
    if len(labels) > MOST_LABELS:
        raise BlindpaneError(
            f"{path}: {len(labels):,} different labels, over the limit of {MOST_LABELS}; "
            "name a column of categories with --column finding=HEADING"
        )
    clusters: dict[str, str] = {}
    for row in rows:
        if (cluster := row.get("cluster")) and clusters.setdefault(row["case"], cluster) != cluster:
            raise BlindpaneError(
                f"{path}: case `{row['case']}` is in two clusters, "
                f"`{clusters[row['case']]}` and `{cluster}`; give it one"
            )
    conditions: dict[str, list[GivenLabel]] = {}
    for row in rows:
        case = row["case"]
        conditions.setdefault(condition[row.get("condition", "")] or DEFAULT, []).append(
            GivenLabel(
                case=case,
                claim=claim[row.get("claim", "")],
                cluster=clusters.get(case) or (case,),
                reviewer=reviewer[row["reviewer"]],
                finding=label[row["finding"]],
            )
        )
    known = get_args(ReviewerKind)
    kinds = {reviewer[row["reviewer"]]: row["kind"] for row in rows if row.get("kind") in known}
    return LabelFile(dict(sorted(conditions.items())), labels, kinds, left_out)


def look_alikes(rows: Sequence[GivenLabel]) -> list[str]:
    """Warnings of what may be one id spelt two ways. It may also be two, so they stay apart."""
    warnings = []
    for role in ("case", "claim", "reviewer"):
        first: dict[str, str] = {}
        pairs = [
            f"`{other}` and `{name}`"
            for name in sorted(set(map(attrgetter(role), rows)))
            if (other := first.setdefault(_plain(name), name)) != name
        ]
        if pairs:
            more = "; …" if len(pairs) > MOST_MISTAKES else ""
            warnings.append(
                f"These look alike, but count as different {role}s: "
                f"{'; '.join(pairs[:MOST_MISTAKES])}{more}. If they are one, spell them alike."
            )
    return warnings


def _plain(label: str) -> str:
    """One spelling for `Yes.` and `yes`, and for `3` and `3.0`."""
    return re.sub(r"^(-?\d+)[.,]0+$|(?<=\w)\.$", r"\1", identity(label))


def _joined(cells: list[str]) -> str:
    """One id from several columns. Escaping keeps (`a/b`, `c`) apart from (`a`, `b/c`)."""
    if len(cells) == 1:
        return cells[0]
    escaped = (cell.replace("\\", "\\\\").replace("/", "\\/") for cell in cells)
    return "/".join(escaped) if any(cells) else ""


def _usual_spellings(names: list[str]) -> dict[str, str]:
    """For each name, the commonest of its spellings."""
    usual: dict[str, str] = {}
    return {n: usual.setdefault(identity(n), n) for n, _ in Counter(names).most_common()}


def _wanted(columns: LabelColumns) -> dict[str, list[str]]:
    wanted = {}
    for role, heads in columns.items():
        if identity(role) not in ROLES:
            raise BlindpaneError(f"--column {role}: no such role; {suggest(role, ROLES)}")
        wanted[identity(role)] = [heads] if isinstance(heads, str) else list(heads)
    if len(wanted.get("finding", "x")) != 1 or not all(wanted.values()):
        raise BlindpaneError("--column: give `finding` one heading, and other roles one or more")
    return {role: [role] for role in REQUIRED} | wanted


def _rows(path: Path, table: Sheet) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its trimmed cells."""
    try:
        for row in table.rows():
            if table.overflows(row):
                raise BlindpaneError(
                    f"{path}: line {row.line} has more cells than the header; "
                    "put quotes around any cell that holds the separator"
                )
            yield row.line, [cell.strip() for cell in row.cells]
    except BrokenQuotes as error:
        raise BlindpaneError(f"{path}: line {error.line} {error}; close it") from None


def _find_columns(
    path: Path, text: str, wanted: dict[str, list[str]]
) -> tuple[Sheet, dict[str, list[int]]]:
    """The table, and the places of each role's columns in it."""
    needed = {identity(head) for heads in wanted.values() for head in heads}
    table = find_table(readings(text), lambda cells: len(needed - set(map(identity, cells))))
    have = list(map(identity, table.headings))
    if not have:
        raise BlindpaneError(f"{path}: is empty; it needs the columns case, reviewer and finding")
    lost = {r: head for r, heads in wanted.items() for head in heads if identity(head) not in have}
    if lost:
        shown = [head[:60] for head in table.headings if head][:30]
        raise BlindpaneError(
            f"{path}: no column headed {' or '.join(f'`{head}`' for head in lost.values())}. "
            f"The headings are: {', '.join(shown)}. "
            f"Say which to use with {' '.join(f'--column {role}=HEADING' for role in lost)}"
        )
    # A heading that was given one role does not also play the role of its name.
    roles = {role: [role] for role in ROLES if role in have and role not in needed} | wanted
    if twice := table.twice(head for heads in roles.values() for head in heads):
        raise BlindpaneError(
            f"{path}: line {table.header.line}: two columns are headed `{twice}`; rename one"
        )
    return table, {r: [have.index(identity(head)) for head in heads] for r, heads in roles.items()}


def _explain_conflicts(
    path: Path, conflicts: list[tuple[_Row, _Row]], header: list[str], places: dict[str, list[int]]
) -> str:
    lines = []
    for (line, _, cells), (later, _, again) in conflicts[:MOST_MISTAKES]:
        claim = f", claim `{cells['claim']}`," if cells.get("claim") else ""
        lines.append(
            f"{path}: lines {line} and {later} conflict: `{cells['reviewer']}` gives case "
            f"`{cells['case']}`{claim} both `{cells['finding']}` and `{again['finding']}`"
        )
    remedy = "keep one row of each pair"
    used = {at for found in places.values() for at in found}
    for at, head in enumerate(header):
        if head and at not in used and all(a[1][at] != b[1][at] for a, b in conflicts):
            case = ",".join([*(header[at] for at in places["case"]), head])
            remedy += f" or, if `{head}` is part of the case's id, use --column case={case}"
            break
    return "\n".join([*lines, f"{path}: {count(len(conflicts), 'conflict')}; {remedy}"])
