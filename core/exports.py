"""The tables that `export` prints. `case` is the real id, so none of this is blind."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from blindpane.core.conditions import Condition
from blindpane.core.errors import BlindpaneError
from blindpane.core.events import Call, Decision, Ruling
from blindpane.core.ledger import Entry, Ledger
from blindpane.core.schema import suggest
from blindpane.core.study import StrPath, Study
from blindpane.core.text import count
from blindpane.core.verdicts import standings
from blindpane.core.views import make_view, reveal_text, view_text
from blindpane.core.wording import places_showing

Row = dict[str, Any]


class Export:
    """One table's rows. Call `require_whole` once they are read."""

    def __init__(self, study: Study, table: str, condition: str | None = None) -> None:
        if table not in TABLES:
            raise BlindpaneError(f"no table `{table}`; {suggest(table, TABLES)}")
        self.study = study
        self.condition = condition and study.condition_name(condition)
        self.columns = TABLES[table].columns.split()
        self._unreadable: dict[str, str] = {}
        self._rows = TABLES[table].rows

    def __iter__(self) -> Iterator[Row]:
        for row in self._rows(self):
            if not self.condition or row.get("condition", self.condition) == self.condition:
                yield {column: row.get(column) for column in self.columns}

    def require_whole(self) -> None:
        if self._unreadable:
            lacking = f"the table lacks {count(len(self._unreadable), 'case')} that cannot be read"
            raise BlindpaneError("\n".join([lacking, *self._unreadable.values()]))

    def skip(self, case_id: str, error: object) -> None:
        self._unreadable[case_id] = str(error)

    def ledger(self) -> Ledger:
        ledger = Ledger(self.study)
        self._unreadable = ledger.unreadable
        return ledger


def export(study: StrPath, table: str, condition: str | None = None) -> list[Row]:
    """A whole table. A case that cannot be read is an error, as the table would lack it."""
    rows = Export(Study(study), table, condition)
    whole = list(rows)
    rows.require_whole()
    return whole


def _whose(entry: Entry) -> Row:
    return {
        "case": entry.lock.case,
        "reviewer": entry.reviewer,
        "kind": entry.kind,
        "condition": entry.condition,
        "stale": entry.stale,
        "left_out": entry.left_out or None,
        "lock": entry.lock.sha256,
    }


def _findings(export: Export) -> Iterator[Row]:
    for entry in export.ledger().entries:
        lock = entry.lock
        shared = _whose(entry) | {"blind": entry.blind, "escalate": entry.escalate}
        shared |= {"leak": entry.leak, "seconds": lock.seconds, "at": lock.at, "view": lock.view}
        shared |= {"guidelines": lock.guidelines or None, "prompt": lock.prompt}
        for found in lock.findings:
            yield shared | found.model_dump(mode="json")


def _comparisons(export: Export) -> Iterator[Row]:
    for entry in export.ledger().entries:
        if comparison := entry.comparison:
            shared = _whose(entry) | {"blind": False, "at": comparison.at}
            locked = {found.claim: found.finding for found in entry.lock.findings}
            for claim in comparison.claims:
                yield shared | claim.model_dump() | {"locked": locked.get(claim.claim)}
            for further in comparison.further:
                told = {"further_claim": further.text, "second_opinion": further.finding}
                yield shared | told | {"cites": list(further.cites), "note": further.note}


def _disagreements(export: Export) -> Iterator[Row]:
    ledger = export.ledger()
    for condition in export.study.conditions:
        for standing in standings(ledger, condition):
            if standing.disagreement or standing.basis == "disputed":
                pairs = standing.findings
                yield {
                    "case": standing.case,
                    "claim": standing.claim,
                    "condition": condition,
                    "findings": {entry.reviewer: found.finding for entry, found in pairs},
                    "cites": {entry.reviewer: list(found.cites) for entry, found in pairs},
                    "notes": {entry.reviewer: found.note for entry, found in pairs},
                    "kinds": {entry.reviewer: entry.kind for entry, _ in pairs},
                    "direct_conflict": standing.direct_conflict,
                    "basis": standing.basis,
                    "ruling": standing.finding,
                }


def _final(export: Export) -> Iterator[Row]:
    for standing in standings(export.ledger(), export.condition):
        rulers = (ruled.blind for ruled in standing.rulings)
        blind = all(rulers) if standing.rulings else all(e.blind for e, _ in standing.findings)
        yield {
            "case": standing.case,
            "claim": standing.claim,
            "finding": standing.finding,
            "basis": standing.basis,
            "condition": standing.condition,
            "blind": blind if standing.finding else None,
            "reviewers": {entry.reviewer: entry.kind for entry, _ in standing.findings},
            "adjudicators": [ruled.adjudicator for ruled in standing.rulings],
            "late": standing.late,
        }


def _rulings(export: Export) -> Iterator[Row]:
    ledger = export.ledger()
    standing = {
        (ruled.event.sha256, claim.claim)
        for condition in export.study.conditions
        for claim in standings(ledger, condition)
        for ruled in claim.rulings
    }
    for header, event in ledger.events(Ruling):
        shared = event.model_dump(mode="json") | {"adjudicator": ledger.name(header)}
        shared |= {"kind": header.kind, "condition": header.condition}
        shared["stale"] = not ledger.is_current(event.case, header.condition, event.view)
        for ruling in event.claims:
            stands = (event.sha256, ruling.claim) in standing
            yield shared | ruling.model_dump(mode="json") | {"stands": stands}


def _decisions(export: Export) -> Iterator[Row]:
    ledger = Ledger(export.study)
    for header, decision in ledger.events(Decision):
        yield decision.model_dump() | {"owner": ledger.name(header)}


def _calls(export: Export) -> Iterator[Row]:
    ledger = Ledger(export.study)
    for header, call in ledger.events(Call):
        whose = {"reviewer": ledger.name(header), "condition": header.condition}
        unknown_as_none = {"guidelines": call.guidelines or None}
        yield call.model_dump(mode="json") | whose | {"kind": header.kind} | unknown_as_none


def _views(export: Export) -> Iterator[Row]:
    study = export.study
    shown = study.conditions[export.condition] if export.condition else Condition()
    blind = shown.model_copy(update={"view": "source"})
    for case_id, case in study.cases(export.skip):
        key = study.key.get(case_id, {})
        view = make_view(case, study.alias(case_id), blind)
        yield {
            "case": case_id,
            "alias": view.alias,
            "blind": view_text(view),
            "report_shown": bool(places_showing(case.report.text, view.task, view.evidence)),
            "report": reveal_text(case.report),
            "key": {claim: entry.finding for claim, entry in key.items()},
            "grounds": {claim: entry.grounds for claim, entry in key.items() if entry.grounds},
        }


@dataclass(frozen=True)
class Table:
    rows: Callable[[Export], Iterator[Row]]
    columns: str


TABLES = {
    "findings": Table(
        _findings,
        "case claim reviewer condition finding cites note stale confidence kind blind left_out "
        "escalate leak seconds at view lock guidelines prompt",
    ),
    "comparisons": Table(
        _comparisons,
        "case claim reviewer condition locked says second_opinion further_claim cites note "
        "blind stale kind at lock",
    ),
    "disagreements": Table(
        _disagreements,
        "case claim condition findings cites notes kinds direct_conflict basis ruling",
    ),
    "final": Table(_final, "case claim finding basis condition blind reviewers adjudicators late"),
    "rulings": Table(
        _rulings,
        "case claim adjudicator condition finding cites reason note stands stale also_reviewed "
        "seen_before kind seconds at supersedes sha256",
    ),
    "decisions": Table(_decisions, "case owner verdict note at"),
    "calls": Table(
        _calls,
        "case reviewer stage outcome cause detail condition kind alias evidence provider model "
        "answered_by parameters input view repeat attempt asked_again at seconds tokens_in "
        "tokens_out findings escalate raw guidelines prompt permanent",
    ),
    "views": Table(_views, "case alias blind report key grounds report_shown"),
}
