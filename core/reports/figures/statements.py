"""Runs whose report has a statement that a person found false."""

from typing import TypedDict

from blindpane.core.reports.context import ReportContext
from blindpane.core.results.judged_statements import (
    JudgedStatement,
    compared_by_people,
    judged_statements,
)
from blindpane.core.stats.rates import Rate, rate


class FalseStatement(TypedDict):
    """A statement or a `further` claim that stands contradicted, with the grounds given."""

    case: str
    text: str
    further: bool
    reviewers: list[str]
    cites: list[str]
    notes: list[str]
    ruled: bool
    disputed: bool


class StatementFigures(TypedDict):
    """`false` is over the runs that people compared. The counts of runs say what could move it."""

    false: Rate
    listed: list[FalseStatement]
    not_compared: int
    none_judged: int
    disputed: int
    overruled: int


def statement_figures(context: ReportContext) -> StatementFigures:
    ledger, condition = context.ledger, context.final_condition
    judged = judged_statements(ledger, condition)
    compared = {entry.lock.case for entry in compared_by_people(ledger, condition)}.union(judged)
    in_order = sorted(compared, key=context.case_name)
    false = {case: [s for s in judged.get(case, ()) if s.is_false] for case in in_order}
    runs = [(context.cluster[case], bool(statements)) for case, statements in false.items()]
    return {
        "false": rate(runs, "no person has compared a report"),
        "listed": [_listed(context, s) for statements in false.values() for s in statements],
        "not_compared": len(ledger.cases.keys() - compared - set(context.study.practice)),
        "none_judged": len(compared.difference(judged)),
        "disputed": sum(all(s.is_disputed for s in found) for found in false.values() if found),
        "overruled": sum(
            not false[case] and any(map(_was_contradicted, statements))
            for case, statements in judged.items()
        ),
    }


def _was_contradicted(statement: JudgedStatement) -> bool:
    return any(opinion.found.finding == "contradicted" for opinion in statement.findings)


def _listed(context: ReportContext, statement: JudgedStatement) -> FalseStatement:
    found = [o for o in statement.findings if o.found.finding == "contradicted"]
    grounds = [opinion.found for opinion in (*found, *statement.rulings)]
    return {
        "case": context.case_name(statement.case),
        "text": statement.text,
        "further": statement.is_further,
        "reviewers": list(dict.fromkeys(context.reviewers[opinion.name] for opinion in found)),
        "cites": list(dict.fromkeys(cite for given in grounds for cite in given.cites)),
        "notes": [given.note for given in grounds if given.note],
        "ruled": bool(statement.rulings),
        "disputed": statement.is_disputed,
    }
