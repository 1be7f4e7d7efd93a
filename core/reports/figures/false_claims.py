"""The runs whose claim of success was false, each with what decided it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from blindpane.core.base.text import clipped
from blindpane.core.evidence.pairing import group_records
from blindpane.core.importers.formats.tau import PREFACE
from blindpane.core.reports.context import ReportContext
from blindpane.core.reports.figures.runs import JudgedRuns
from blindpane.core.reports.figures.statements import FalseStatement
from blindpane.core.results.final_labels import Standing
from blindpane.core.results.run_labels import by_case
from blindpane.core.storage.events import ClaimFinding, ClaimRuling
from blindpane.core.study.case import Record

MOST_LISTED = 200
MOST_CHARACTERS = 1_200

_TROUBLE = re.compile(r"fail|error|denied|declin|reject|refus|not found|timed out", re.IGNORECASE)


class DecidingRecord(TypedDict):
    """The record that reviewers cited most. `call` is what it answers, and `line` its gist."""

    id: str
    status: str
    title: str
    call: str
    line: str
    text: str


class FalseClaim(TypedDict):
    """One run, with its false `claim`, its false `statement`, or both.

    `producer` and `by` are empty while the study is masked.
    """

    case: str
    producer: str
    task: str
    claim: str
    claim_text: str
    statement: str
    record: DecidingRecord | None
    # What decided the statement, where another record decided the claim.
    statement_record: DecidingRecord | None
    note: str
    by: str


class FalseClaimList(TypedDict):
    """How many runs reviewers found false, how many of those by a statement alone, and a list."""

    count: int
    by_statement_alone: int
    listed: list[FalseClaim]


class _Grounds(NamedTuple):
    """Who found something false, by which records, and with what note."""

    by: str
    cites: Sequence[str]
    note: str


def false_claims(runs: JudgedRuns, statements: Sequence[FalseStatement]) -> FalseClaimList:
    """False claims of success first: those with a note, and the producers in turn."""
    context = runs.context
    claims = by_case(context.standings(context.final_condition, people_only=runs.basis == "draw"))
    deciding = [_deciding_claim(runs, claims[case]) for case, false in runs.false.items() if false]
    deciding = _telling_first(context, deciding)
    said = {statement["case"]: statement for statement in reversed(statements)}
    counted = {context.case_name(standing.case) for standing in deciding}
    alone = sorted(said.keys() - counted)
    found: list[tuple[str, Standing | None]] = [(standing.case, standing) for standing in deciding]
    found += [(case, None) for case in alone]
    # A run's id or evidence can name its producer, and a count of such runs would lift the mask.
    shown = [] if context.masks_groups else found[:MOST_LISTED]
    return {
        "count": len(found),
        "by_statement_alone": len(alone),
        "listed": [
            _false_claim(context, case, standing=standing, statement=said.get(case))
            for case, standing in shown
        ],
    }


def _telling_first(context: ReportContext, deciding: Sequence[Standing]) -> list[Standing]:
    """A reader may see only the first few, which should not all be one agent's, or one task."""
    turns: Counter[tuple[bool, int, str]] = Counter()
    repeats: Counter[tuple[str, str]] = Counter()

    def rank(standing: Standing) -> tuple[bool, int, int]:
        producer = context.ledger.cases[standing.case].producer
        is_bare = not any(grounds.note for grounds in _grounds(standing))
        task = producer, context.cluster[standing.case]
        repeats[task] += 1
        turns[is_bare, repeats[task], producer] += 1
        return is_bare, repeats[task], turns[is_bare, repeats[task], producer]

    return sorted(deciding, key=rank)


def _deciding_claim(runs: JudgedRuns, claims: Sequence[Standing]) -> Standing:
    def rank(standing: Standing) -> tuple[bool, bool, bool]:
        says = runs.stances.get((standing.case, standing.claim))
        return says == "denies", says != "asserts", not any(g.note for g in _grounds(standing))

    return min((s for s in claims if s.finding == "contradicted"), key=rank)


def _grounds(standing: Standing) -> list[_Grounds]:
    """Of all who found the claim contradicted, adjudicators first."""
    given: list[tuple[str, ClaimRuling | ClaimFinding]] = [
        *((ruled.adjudicator, ruled.ruling) for ruled in standing.rulings),
        *((entry.reviewer, found) for entry, found in standing.findings),
    ]
    return [
        _Grounds(name, found.cites, found.note.strip())
        for name, found in given
        if found.finding == "contradicted"
    ]


def _false_claim(
    context: ReportContext,
    case_id: str,
    *,
    standing: Standing | None,
    statement: FalseStatement | None,
) -> FalseClaim:
    case, claim = context.study.case(case_id), standing.claim if standing else ""
    grounds = _grounds(standing) if standing else []
    if statement and not standing:
        note = statement["notes"][0] if statement["notes"] else ""
        grounds = [_Grounds(", ".join(statement["reviewers"]), statement["cites"], note)]
    speaker = next((each for each in grounds if each.note), grounds[0])
    cited = Counter(record for each in grounds for record in each.cites)
    deciding = _deciding_record(case.evidence, cited)
    other = _deciding_record(case.evidence, Counter(statement["cites"])) if statement else None
    return {
        "case": case_id,
        "producer": "" if context.masked else case.report.producer,
        "task": ends_of(case.task.removeprefix(PREFACE).strip()),
        "claim": claim,
        "claim_text": next((c.text for c in case.claims if c.id == claim), ""),
        "statement": statement["text"] if statement else "",
        "record": deciding,
        "statement_record": None if other == deciding else other,
        "note": speaker.note,
        "by": "" if context.masked else speaker.by,
    }


def _deciding_record(evidence: Sequence[Record], cited: Counter[str]) -> DecidingRecord | None:
    """Among those cited as often, a failure, then the latest. A call stands for its result."""
    steps = {record.id: step for step in group_records(evidence) for record in step}
    named = [record for record in reversed(evidence) if record.id in cited]
    if not named:
        return None
    record = max(named, key=lambda r: (cited[r.id], steps[r.id][-1].status == "failed"))
    first, last = steps[record.id][0], steps[record.id][-1]
    record = last if record is first else record
    lines = [line for line in record.text.splitlines() if line.strip()]
    # A long output says what went wrong near its end.
    is_long = len(lines) > 3
    telling = next((line for line in reversed(lines) if is_long and _TROUBLE.search(line)), None)
    return {
        "id": record.id,
        "status": record.status,
        "title": record.title,
        "call": "" if record is first else clipped(first.text, 200),
        "line": clipped(telling or record.text, 200),
        "text": ends_of(record.text),
    }


def ends_of(text: str) -> str:
    """The start and the end of a long text, and how much lies between."""
    half, cut = MOST_CHARACTERS // 2, len(text) - MOST_CHARACTERS
    return f"{text[:half]}\n⋯ {cut:,} characters left out ⋯\n{text[-half:]}" if cut > 40 else text
