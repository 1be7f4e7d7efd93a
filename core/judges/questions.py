"""Putting the study's questions to a model. With none, a prompt is left exactly as it was.

Stored calls hash these words: never edit them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from blindpane.core.judges.prompt_texts import WORDINGS
from blindpane.core.judges.prompts import Prompt, Schema, SchemaMode, case_text, json_section
from blindpane.core.review.open_case import OpenCase
from blindpane.core.storage.events import CallStage, ClaimFinding
from blindpane.core.study.case import Report
from blindpane.core.study.questions import Question, When
from blindpane.core.study.views import View, reveal_text

# The stage of a reviewer's work whose questions each request carries.
ASKS: dict[CallStage, When] = {
    "findings": "blind",
    "compare": "revealed",
    "questions": "blind",
    "questions_revealed": "revealed",
}

_ASKING = """\
The study also asks questions of its own, which end the next message. Add to your JSON object \
"answers": {QUESTION_ID: ANSWER}. By a question's "type", the answer is:
- "choice": one of its options
- "several": a list of its options
- "scale": one of its options, which run from low to high
- "text": a short text

With "add_options", you may give a short option of your own. With "only_if", answer only if you \
gave some claim that finding. Give null for a question that you do not answer. One that is \
"required" needs an answer."""
_LOCKED = "Your findings on this case are locked, and follow it."
_FORM = '{"case": CASE_ID}'
FOLLOW_UPS: dict[When, CallStage] = {"blind": "questions", "revealed": "questions_revealed"}


def for_first_request(questions: Sequence[Question]) -> list[Question]:
    return [question.offered() for question in questions if question.when == "blind"]


def after_lock(case: OpenCase, stage: CallStage) -> list[Question]:
    """What is still to ask at a later stage. The findings are known, so `only_if` is settled."""
    due = (question for question in case.unanswered if question.when == ASKS[stage])
    return [question.model_copy(update={"only_if": None}) for question in due]


def with_questions(prompt: Prompt, questions: Sequence[Question], mode: SchemaMode) -> Prompt:
    """`questions` are as `Question.offered` gives them."""
    if not questions:
        return prompt
    shown = [_shown(question) for question in questions]
    schema = prompt.schema
    if schema is not None:
        fields = {question.id: _answer_schema(question, mode) for question in questions}
        schema = _with_fields(schema, {"answers": _with_fields(_EMPTY, fields)})
    return replace(
        prompt,
        system=f"{prompt.system}\n\n{_ASKING}",
        user=f"{prompt.user}\n\n{json_section('Questions', shown)}",
        schema=schema,
        beyond_view=prompt.beyond_view | {"questions": shown},
        questions=tuple(questions),
    )


def follow_up_prompt(
    view: View,
    guidelines: str,
    mode: SchemaMode,
    *,
    locked: Sequence[ClaimFinding],
    report: Report | None,
    version: int,
) -> Prompt:
    """What carries questions that came after the lock. It has the report only if it is given."""
    wording = WORDINGS[version]
    system = [wording.role, _LOCKED]
    if guidelines.strip():
        system.append(wording.guidelines.format(guidelines=guidelines.strip()))
    system.append(wording.answer.format(form=_FORM))
    user = [case_text(view), json_section("Your locked findings", (f.stored() for f in locked))]
    beyond_view: dict[str, Any] = {"findings": [f.model_dump(mode="json") for f in locked]}
    if report:
        beyond_view["report"] = revealed = reveal_text(report)
        user.append(json_section("The agent's report, revealed", [{"text": revealed}]))
    case: Schema = {"type": "string"} | ({"enum": [view.alias]} if mode == "ids" else {})
    return Prompt(
        stage="questions_revealed" if report else "questions",
        view=view,
        version=version,
        system="\n\n".join(system),
        user="\n\n".join(user),
        schema=None if mode == "off" else _with_fields(_EMPTY, {"case": case}),
        beyond_view=beyond_view,
    )


def _shown(question: Question) -> dict[str, Any]:
    shown = {"id": question.id, "text": question.text, "type": question.type} | question.stored()
    shown.pop("when", None)
    return shown


def _answer_schema(question: Question, mode: SchemaMode) -> Schema:
    """Options are the same for every case, so even `shape` may list them."""
    schema: Schema = {"type": "string"}
    if question.options and not question.add_options:
        schema["enum"] = list(question.options)
    if question.type == "several":
        schema = {"type": "array", "items": schema}
        if mode == "ids":
            # Without a bound, small models repeat an option until they reach the token cap.
            schema["maxItems"] = len(question.options) + (3 if question.add_options else 0)
    is_needed = question.required and not question.only_if
    return schema if is_needed else {"anyOf": [schema, {"type": "null"}]}


_EMPTY: Schema = {"type": "object", "properties": {}, "additionalProperties": False}


def _with_fields(schema: Schema, fields: dict[str, Schema]) -> Schema:
    properties = schema["properties"] | fields
    return schema | {"properties": properties, "required": list(properties)}
