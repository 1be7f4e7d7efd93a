"""The rows of `export STUDY answers`."""

from collections.abc import Iterator
from typing import TypedDict

from blindpane.core.results.answers import Chosen, StudyAnswers, Uncounted
from blindpane.core.results.final_labels import Basis
from blindpane.core.results.ledger import Ledger
from blindpane.core.storage.events import ReviewerKind
from blindpane.core.study.questions import Question, QuestionType


class AnswerRow(TypedDict):
    """One reviewer's standing answer to one question. Answers to `several` are lists."""

    case: str
    reviewer: str
    question: str
    # After the merges, and then as it was logged.
    answer: str | list[str]
    given: str | list[str]
    after_reveal: bool
    # Their last answer from before the reveal, if they gave one.
    blind_answer: str | list[str] | None
    # The case's answer. None for a text, and while it is disputed.
    final: str | list[str] | None
    basis: Basis | None
    adjudicators: list[str]
    # None if study.toml no longer has the question.
    type: QuestionType | None
    condition: str
    kind: ReviewerKind
    judge: bool
    left_out: Uncounted | None
    at: str
    lock: str


def answer_rows(ledger: Ledger) -> Iterator[AnswerRow]:
    answers = StudyAnswers(ledger)
    standings = {
        (condition, standing.case, standing.question.id): standing
        for condition in ledger.study.conditions
        for standing in answers.standings(condition)
    }
    for answer in answers.entries:
        entry, question = answer.entry, answers.questions.get(answer.question)
        standing = standings.get((entry.condition, entry.lock.case, answer.question))
        given, blind = answer.answered.value, answer.chosen_blind
        yield {
            "case": entry.lock.case,
            "reviewer": entry.reviewer,
            "question": answer.question,
            "answer": _cell(question, answer.chosen),
            "given": given if isinstance(given, str) else list(given),
            "after_reveal": answer.answered.after_reveal,
            "blind_answer": _cell(question, blind) if blind else None,
            "final": _cell(question, standing.final) if standing and standing.final else None,
            "basis": standing.basis if standing else None,
            "adjudicators": [ruled.adjudicator for ruled in standing.rulings] if standing else [],
            "type": question.type if question else None,
            "condition": entry.condition,
            "kind": entry.kind,
            "judge": answer.is_judge,
            "left_out": answer.left_out or None,
            "at": answer.answered.at,
            "lock": entry.lock.sha256,
        }


def _cell(question: Question | None, chosen: Chosen) -> str | list[str]:
    is_list = len(chosen) > 1 or (question is not None and question.type == "several")
    return list(chosen) if is_list else chosen[0]
