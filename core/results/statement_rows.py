"""The rows of `export STUDY statements`."""

from collections.abc import Iterator

from blindpane.core.base.progress import counted
from blindpane.core.evidence.statements import Statement
from blindpane.core.results.export_rows import StatementRow
from blindpane.core.results.judged_statements import JudgedStatement, judged_statements
from blindpane.core.results.ledger import Ledger
from blindpane.core.review.statement_findings import shows_marks, statements_of


def statement_rows(ledger: Ledger, condition: str) -> Iterator[StatementRow]:
    """Each report's statements in their order, then the further claims that have a finding."""
    study = ledger.study
    by_case, marked = judged_statements(ledger, condition), shows_marks(study, condition)
    for case_id in counted("Marking statements", ledger.cases):
        case = study.case(case_id)
        statements = statements_of(study.view(case_id, condition, case), case.report, marked=marked)
        judged = {statement.text: statement for statement in by_case.get(case_id, ())}
        for statement in statements:
            found = judged.get(statement.text) or JudgedStatement(case_id, statement.text)
            yield _row(found, statement if marked else None, condition)
        for text in sorted(judged.keys() - {statement.text for statement in statements}):
            yield _row(judged[text], None, condition)


def _row(judged: JudgedStatement, marked: Statement | None, condition: str) -> StatementRow:
    opinions = (*judged.findings, *judged.rulings)
    return {
        "case": judged.case,
        "text": judged.text,
        "mark": marked.mark if marked else None,
        "cites": list(marked.cites) if marked else [],
        "reason": marked.reason if marked else "",
        "finding": judged.finding,
        "findings": {o.name: o.found.finding for o in judged.findings if o.found.finding},
        "rulings": {o.name: o.found.finding for o in judged.rulings if o.found.finding},
        "cited": {o.name: list(o.found.cites) for o in opinions if o.found.cites},
        "notes": {o.name: o.found.note for o in opinions if o.found.note},
        "further": judged.is_further,
        "blind": False,
        "condition": condition,
    }
