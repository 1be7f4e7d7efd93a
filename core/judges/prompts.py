"""Prompts, rendered from a view alone. Stored calls hold their hashes, so layout is a format."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from blindpane.core.base.hashing import digest
from blindpane.core.judges.attachments import NO_IMAGES, Attached
from blindpane.core.judges.prompt_texts import IMAGES, WORDINGS, Wording
from blindpane.core.storage.events import FIRST_PROMPT, CallStage, ClaimFinding
from blindpane.core.study.case import DEFAULT_CLAIMS, STANCES, Record, Report
from blindpane.core.study.questions import Question
from blindpane.core.study.views import ReportView, SourceView, View, reveal_text

# What the schema holds an answer to: the case's own ids, only its shape, or nothing.
SchemaMode = Literal["ids", "shape", "off"]
Schema = dict[str, Any]

# OpenAI limits the length of an enum with more values than this.
MOST_IDS = 250

# Line breaks and invisible characters that JSON leaves alone, and the starts of the markers with
# which chat templates end a turn: local servers read those as control tokens inside a message too.
_STRUCTURAL = re.compile(
    r"[\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff\U000e0000-\U000e007f]"
    r"|<(?=[|\uff5c]|/?s>|/?think>|(?:start|end)_of_turn>|</?SYS>>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT)\])"
)


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """One request to a judge, in no provider's form."""

    stage: CallStage
    view: View
    # Of the wording.
    version: int
    system: str
    user: str
    schema: Schema | None
    # What else `user` holds, as data for a program's request file.
    beyond_view: dict[str, Any] = field(default_factory=dict)
    images: Attached = NO_IMAGES
    questions: tuple[Question, ...] = ()

    @property
    def text(self) -> str:
        """Both messages as one, for a program's standard input."""
        return f"{self.system}\n\n{self.user}\n"

    @property
    def digest(self) -> str:
        return digest([self.system, self.user, self.schema])


def findings_prompt(
    view: View, guidelines: str, mode: SchemaMode, *, version: int = FIRST_PROMPT
) -> Prompt:
    wording = WORDINGS[version]
    citing = wording.cite
    if not view.needs_citations:
        citing = wording.nothing_to_cite
    elif "unresolved" in view.answers:
        citing = wording.cite_unless_unresolved
    job = wording.findings.format(meanings=_meanings(view, wording), citing=citing)
    records = [record.id for record in view.evidence]
    cites: Schema = {"type": "array", "items": _id(records, mode)}
    if mode == "ids":
        # Without a bound, small models cite the same record until they reach the token cap.
        cites["maxItems"] = len(records)
    fields = {
        "finding": one_of(view.answers),
        "cites": cites,
        "note": {"type": "string"},
        "confidence": {"type": "number"},
    }
    return Prompt(
        stage="findings",
        view=view,
        version=version,
        system=_system(view, wording, job=job, guidelines=guidelines, form=wording.findings_form),
        user=case_text(view),
        schema=_schema(view, mode, "findings", fields),
    )


def compare_prompt(
    view: View,
    guidelines: str,
    mode: SchemaMode,
    locked: Sequence[ClaimFinding],
    report: Report,
    *,
    version: int = FIRST_PROMPT,
) -> Prompt:
    """The second request. Only the protocol hands out `report`, and only after the lock."""
    wording, revealed = WORDINGS[version], reveal_text(report)
    job = wording.compare.format(meanings=_meanings(view, wording))
    parts = [
        case_text(view),
        json_section("Your locked findings", (finding.stored() for finding in locked)),
        json_section("The agent's report, revealed", [{"text": revealed}]),
    ]
    fields = {"says": one_of(STANCES), "second_opinion": one_of(view.answers)}
    return Prompt(
        stage="compare",
        view=view,
        version=version,
        system=_system(view, wording, job=job, guidelines=guidelines, form=wording.compare_form),
        user="\n\n".join(parts),
        schema=_schema(view, mode, "comparisons", fields),
        beyond_view={
            "report": revealed,
            "findings": [finding.model_dump(mode="json") for finding in locked],
        },
    )


def with_images(prompt: Prompt, images: Attached) -> Prompt:
    """The text names each image by its hash, so the prompt's own hash covers them."""
    if not images.hashes:
        return prompt
    system, user = f"{prompt.system}\n\n{IMAGES}", json_section("Images", images.listing())
    return replace(prompt, system=system, user=f"{prompt.user}\n\n{user}", images=images)


def prompts_digest(version: int = FIRST_PROMPT) -> str:
    """A hash of one version's wording and layout, taken from specimens that use it all."""
    record = Record(id="E1", kind="readback", authoritative=True, text="<|a|>\n")
    shown: dict[str, Any] = {"alias": "a", "task": "t", "acceptance": "r", "claims": DEFAULT_CLAIMS}
    views = (
        SourceView(**shown, evidence=(record,), norm=True),
        SourceView(**shown, evidence=(record,), answers=("verified", "contradicted")),
        ReportView(**shown, report="r", summary_only=True),
    )
    prompts = [findings_prompt(view, "g", "ids", version=version) for view in views]
    # Freezes hold the first version's hash from before it had this part.
    if version != FIRST_PROMPT:
        unread = SourceView(**shown, evidence=(record.model_copy(update={"status": "unread"}),))
        prompts.append(findings_prompt(unread, "g", "ids", version=version))
    locked = [ClaimFinding(claim="state", finding="verified")]
    prompts.append(
        compare_prompt(
            views[0],
            guidelines="g",
            mode="ids",
            locked=locked,
            report=Report(text="r"),
            version=version,
        )
    )
    return digest([prompt.digest for prompt in prompts])


def _meanings(view: View, wording: Wording) -> str:
    return "\n".join(f'- "{finding}": {wording.meanings[finding]}' for finding in view.answers)


def _system(view: View, wording: Wording, *, job: str, guidelines: str, form: str) -> str:
    has_unread = any(record.status == "unread" for record in view.evidence)
    parts = [wording.role, wording.unread, job] if has_unread else [wording.role, job]
    if view.norm:
        parts.append(wording.norm)
    if guidelines.strip():
        parts.append(wording.guidelines.format(guidelines=guidelines.strip()))
    parts.append(wording.answer.format(form=form))
    return "\n\n".join(parts)


def case_text(view: View) -> str:
    heads = {"task": view.task, "acceptance": view.acceptance}
    heads |= {"run": view.run, "target": view.target}
    records = (
        {"id": record.id, "kind": record.kind, "status": record.status} | record.stored()
        for record in view.evidence
    )
    parts = [
        json_section(
            "Case", [{"case": view.alias} | {k: text for k, text in heads.items() if text}]
        ),
        json_section("Claims", (claim.stored() for claim in view.claims)),
        json_section("Evidence", records),
    ]
    if isinstance(view, ReportView):
        parts.append(json_section("The agent's report", [{"text": view.report}]))
    return "\n\n".join(parts)


def json_section(heading: str, items: Iterable[dict[str, Any]]) -> str:
    """Outside text stays inside a JSON string, so it can never begin a line."""
    lines = "\n".join(json.dumps(item, ensure_ascii=False) for item in items)
    return f"# {heading}\n{_STRUCTURAL.sub(_escape, lines) or '(none)'}"


def _escape(match: re.Match[str]) -> str:
    return "".join(f"\\u{unit}" for unit in match[0].encode("utf-16-be").hex(" ", 2).split())


def _schema(view: View, mode: SchemaMode, name: str, fields: dict[str, Schema]) -> Schema | None:
    if mode == "off":
        return None
    claims = [claim.id for claim in view.claims]
    answers: Schema = {"type": "array", "items": object_of({"claim": _id(claims, mode)} | fields)}
    if mode == "ids":
        answers |= {"minItems": len(claims), "maxItems": len(claims)}
    return object_of(
        {"case": _id([view.alias], mode), name: answers, "escalate": {"type": "boolean"}}
    )


def _id(ids: Sequence[str], mode: SchemaMode) -> Schema:
    return one_of(ids) if mode == "ids" and 0 < len(ids) <= MOST_IDS else {"type": "string"}


def one_of(values: Sequence[str]) -> Schema:
    return {"type": "string", "enum": list(values)}


def object_of(fields: dict[str, Schema]) -> Schema:
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }
