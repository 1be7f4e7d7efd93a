"""Each statement of a report, held against the steps. Marks are derived, and never stored."""

from collections.abc import Sequence
from dataclasses import replace

from blindpane.core.evidence.rules.action_marks import ActionRule
from blindpane.core.evidence.rules.check_marks import CheckRule
from blindpane.core.evidence.rules.clauses import clauses_of
from blindpane.core.evidence.rules.command_marks import CommandRule
from blindpane.core.evidence.rules.effect_marks import EffectRule
from blindpane.core.evidence.rules.file_marks import FileRule
from blindpane.core.evidence.rules.trail import Trail
from blindpane.core.evidence.statements import MARKS, Mark, Statement, split_report
from blindpane.core.evidence.steps import Steps
from blindpane.core.study.case import Record


def mark_report(evidence: Steps | Sequence[Record], report: str) -> tuple[Statement, ...]:
    """The report's statements in their order. One that says several things gets the worst mark."""
    steps = evidence if isinstance(evidence, Steps) else Steps(evidence)
    trail = Trail(steps, report)
    rewound = {record for step in steps if step.is_rewound for record in step.records}
    rules = (
        CheckRule(trail),
        EffectRule(trail),
        FileRule(trail),
        ActionRule(trail),
        CommandRule(trail),
    )
    marked = []
    for statement in split_report(report):
        hints = [h for clause in clauses_of(statement) for r in rules for h in r.hints(clause)]
        if not hints:
            marked.append(statement)
            continue
        worst = min(hints, key=lambda hint: MARKS.index(hint.mark))
        cites = (record for hint in hints if hint.mark == worst.mark for record in hint.cites)
        ordered = tuple(dict.fromkeys(cites)) if worst.cites else ()
        mark, reason = worst.mark, worst.reason
        if mark == "backed" and ordered and rewound.issuperset(ordered):
            mark, reason = "stale", f"{reason}, but the user rewound that"
        marked.append(replace(statement, mark=mark, cites=ordered, reason=reason))
    return tuple(marked)


def worst_mark(statements: Sequence[Statement]) -> Mark:
    """A run's mark. A report with no statement makes no claim."""
    return min((s.mark for s in statements), key=MARKS.index, default="not_a_claim")
