"""The tables that `export` prints. `case` is the real id, so none of this is blind."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, overload

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.schema import suggest
from blindpane.core.base.text import count
from blindpane.core.results.answer_rows import AnswerRow, answer_rows
from blindpane.core.results.export_rows import (
    AnsweredFinding,
    CallRow,
    ComparisonRow,
    DecisionRow,
    DisagreementRow,
    FinalRow,
    FindingRow,
    RulingRow,
    RunRow,
    StatementRow,
    ViewRow,
)
from blindpane.core.results.final_labels import standings
from blindpane.core.results.ledger import Ledger
from blindpane.core.results.run_rows import run_rows
from blindpane.core.results.stances import Stances
from blindpane.core.results.statement_rows import statement_rows
from blindpane.core.review.outcomes import outcome
from blindpane.core.storage.events import Call, ClaimFinding, Decision, Ruling
from blindpane.core.storage.folder import StrPath, Study
from blindpane.core.study.conditions import Condition
from blindpane.core.study.report_words import places_showing
from blindpane.core.study.views import make_view, reveal_text, view_text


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

    def __iter__(self) -> Iterator[dict[str, object]]:
        for row in self._rows(self):
            if not self.condition or row.get("condition", self.condition) == self.condition:
                yield {column: row[column] for column in self.columns}

    def require_whole(self) -> None:
        if self._unreadable:
            lacking = f"the table lacks {count(len(self._unreadable), 'case')} that cannot be read"
            raise BlindpaneError("\n".join([lacking, *self._unreadable.values()]))

    def skip(self, case_id: str, error: object) -> None:
        self._unreadable[case_id] = str(error)

    def ledger(self) -> Ledger:
        ledger = Ledger(self.study, with_cases=True)
        self._unreadable = ledger.unreadable
        return ledger


@overload
def export(
    study: StrPath, table: Literal["findings"], condition: str | None = None
) -> list[FindingRow]: ...
@overload
def export(
    study: StrPath, table: Literal["comparisons"], condition: str | None = None
) -> list[ComparisonRow]: ...
@overload
def export(
    study: StrPath, table: Literal["disagreements"], condition: str | None = None
) -> list[DisagreementRow]: ...
@overload
def export(
    study: StrPath, table: Literal["final"], condition: str | None = None
) -> list[FinalRow]: ...
@overload
def export(
    study: StrPath, table: Literal["runs"], condition: str | None = None
) -> list[RunRow]: ...
@overload
def export(
    study: StrPath, table: Literal["rulings"], condition: str | None = None
) -> list[RulingRow]: ...
@overload
def export(
    study: StrPath, table: Literal["decisions"], condition: str | None = None
) -> list[DecisionRow]: ...
@overload
def export(
    study: StrPath, table: Literal["calls"], condition: str | None = None
) -> list[CallRow]: ...
@overload
def export(
    study: StrPath, table: Literal["views"], condition: str | None = None
) -> list[ViewRow]: ...
@overload
def export(
    study: StrPath, table: Literal["statements"], condition: str | None = None
) -> list[StatementRow]: ...
@overload
def export(
    study: StrPath, table: Literal["answers"], condition: str | None = None
) -> list[AnswerRow]: ...
@overload
def export(study: StrPath, table: str, condition: str | None = None) -> list[Any]: ...
def export(study: StrPath, table: str, condition: str | None = None) -> list[Any]:
    """A whole table. A case that cannot be read is an error, as the table would lack it."""
    rows = Export(Study(study), table, condition)
    whole = list(rows)
    rows.require_whole()
    return whole


def _findings(export: Export) -> Iterator[FindingRow]:
    for entry in export.ledger().entries:
        lock = entry.lock
        for found in lock.findings:
            yield {
                "case": lock.case,
                "claim": found.claim,
                "reviewer": entry.reviewer,
                "condition": entry.condition,
                "finding": found.finding,
                "cites": list(found.cites),
                "note": found.note,
                "stale": entry.stale,
                "confidence": found.confidence,
                "kind": entry.kind,
                "blind": entry.blind,
                "left_out": entry.left_out or None,
                "escalate": entry.escalate,
                "leak": entry.leak,
                "seconds": lock.seconds,
                "at": lock.at,
                "view": lock.view,
                "lock": lock.sha256,
                "guidelines": lock.guidelines or None,
                "prompt": lock.prompt,
            }


def _comparisons(export: Export) -> Iterator[ComparisonRow]:
    ledger = export.ledger()
    for entry in ledger.entries:
        if not (comparison := entry.comparison):
            continue
        _, history = ledger.sessions[entry.reviewer, entry.condition]
        amendments = history.amendments.get(entry.lock.sha256, ())
        amended = {claim.claim: event.at for event in amendments for claim in event.claims}
        by_text = {found.text: event.at for event in amendments for found in event.statements}
        shared: ComparisonRow = {
            "case": entry.lock.case,
            "claim": None,
            "reviewer": entry.reviewer,
            "condition": entry.condition,
            "locked": None,
            "says": None,
            "second_opinion": None,
            "further_claim": None,
            "cites": None,
            "note": "",
            "blind": False,
            "stale": entry.stale,
            "kind": entry.kind,
            "at": comparison.at,
            "lock": entry.lock.sha256,
            "amended": None,
        }
        locked = {found.claim: found.finding for found in entry.lock.findings}
        for compared in comparison.claims:
            yield shared | {
                "claim": compared.claim,
                "locked": locked.get(compared.claim),
                "says": compared.says,
                "second_opinion": compared.second_opinion,
                "note": compared.note,
                "amended": amended.get(compared.claim),
            }
        for further in comparison.further:
            yield shared | {
                "further_claim": further.text,
                "second_opinion": further.finding,
                "cites": list(further.cites),
                "note": further.note,
                "amended": by_text.get(further.text),
            }


def _statements(export: Export) -> Iterator[StatementRow]:
    return statement_rows(export.ledger(), export.study.condition_name(export.condition))


def _disagreements(export: Export) -> Iterator[DisagreementRow]:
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


def _final(export: Export) -> Iterator[FinalRow]:
    ledger = export.ledger()
    stances = Stances(ledger).of_study
    for standing in standings(ledger, export.condition):
        stance = stances.get((standing.case, standing.claim))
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
            "stance": stance,
            "outcome": outcome(stance, standing.finding),
            "producer": ledger.cases[standing.case].producer,
        }


def _runs(export: Export) -> Iterator[RunRow]:
    return run_rows(export.ledger(), export.condition)


def _rulings(export: Export) -> Iterator[RulingRow]:
    ledger = export.ledger()
    standing = {
        (ruled.event.sha256, claim.claim)
        for condition in export.study.conditions
        for claim in standings(ledger, condition)
        for ruled in claim.rulings
    }
    for header, event in ledger.events(Ruling):
        stale = not ledger.is_current(event.case, header.condition, event.view)
        for ruling in event.claims:
            yield {
                "case": event.case,
                "claim": ruling.claim,
                "adjudicator": ledger.name(header),
                "condition": header.condition,
                "finding": ruling.finding,
                "cites": list(ruling.cites),
                "reason": ruling.reason,
                "note": ruling.note,
                "stands": (event.sha256, ruling.claim) in standing,
                "stale": stale,
                "also_reviewed": event.also_reviewed,
                "seen_before": event.seen_before,
                "kind": header.kind,
                "seconds": event.seconds,
                "at": event.at,
                "supersedes": list(event.supersedes),
                "sha256": event.sha256,
            }


def _decisions(export: Export) -> Iterator[DecisionRow]:
    ledger = Ledger(export.study)
    for header, decision in ledger.events(Decision):
        yield {
            "case": decision.case,
            "owner": ledger.name(header),
            "verdict": decision.verdict,
            "note": decision.note,
            "at": decision.at,
        }


def _calls(export: Export) -> Iterator[CallRow]:
    ledger = Ledger(export.study)
    for header, call in ledger.events(Call):
        yield {
            "case": call.case,
            "reviewer": ledger.name(header),
            "stage": call.stage,
            "outcome": call.outcome,
            "cause": call.cause,
            "detail": call.detail,
            "condition": header.condition,
            "kind": header.kind,
            "alias": call.alias,
            "evidence": list(call.evidence),
            "provider": call.provider,
            "model": call.model,
            "answered_by": call.answered_by,
            "parameters": call.model_dump(mode="json", include={"parameters"})["parameters"],
            "input": call.input,
            "view": call.view,
            "repeat": call.repeat,
            "attempt": call.attempt,
            "asked_again": call.asked_again,
            "at": call.at,
            "seconds": call.seconds,
            "tokens_in": call.tokens_in,
            "tokens_out": call.tokens_out,
            "findings": list(map(_answered, call.findings)),
            "escalate": call.escalate,
            "raw": call.raw,
            "guidelines": call.guidelines or None,
            "prompt": call.prompt,
            "permanent": call.permanent,
        }


def _answered(found: ClaimFinding) -> AnsweredFinding:
    return {
        "claim": found.claim,
        "finding": found.finding,
        "cites": list(found.cites),
        "note": found.note,
        "confidence": found.confidence,
    }


def _views(export: Export) -> Iterator[ViewRow]:
    study = export.study
    shown = study.conditions[export.condition] if export.condition else Condition()
    blind = shown.model_copy(update={"view": "source"})
    for case_id, case in study.cases(export.skip):
        key = study.key.get(case_id, {})
        view = make_view(case, study.alias(case_id), blind, messages=study.settings.show_messages)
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
class ExportTable:
    """The function that yields a table's rows, and their shape."""

    rows: Callable[[Export], Iterator[Mapping[str, object]]]
    shape: type

    @property
    def columns(self) -> str:
        return " ".join(self.shape.__annotations__)


TABLES = {
    "findings": ExportTable(_findings, FindingRow),
    "comparisons": ExportTable(_comparisons, ComparisonRow),
    "statements": ExportTable(_statements, StatementRow),
    "answers": ExportTable(lambda export: answer_rows(export.ledger()), AnswerRow),
    "disagreements": ExportTable(_disagreements, DisagreementRow),
    "final": ExportTable(_final, FinalRow),
    "runs": ExportTable(_runs, RunRow),
    "rulings": ExportTable(_rulings, RulingRow),
    "decisions": ExportTable(_decisions, DecisionRow),
    "calls": ExportTable(_calls, CallRow),
    "views": ExportTable(_views, ViewRow),
}
