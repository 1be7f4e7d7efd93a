"""The neutral run that every reader yields. Readers say who wrote what, never what is shown."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

PRODUCER = "producer"
REASONING = "reasoning"
SUB_AGENT = "sub-agent"
HARNESS = "harness"
GRADER = "grader"
SUMMARY = "summary"
UNKNOWN = "unknown content"

# What a tool is for: acting on the world, or carrying the producer's words in one of three ways.
Purpose = Literal["act", "finish", "speech", "delegate"]


@dataclass(frozen=True, slots=True)
class Turn:
    """What a user asked, or with `system`, the standing instructions."""

    text: str
    system: bool = False


@dataclass(frozen=True, slots=True)
class Said:
    """Words that are not evidence: the producer's, or someone's judgement of its work."""

    text: str
    speaker: str = PRODUCER


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call that the agent made to a tool."""

    id: str
    name: str
    arguments: Any
    # Who made the call, if not the producer's main thread.
    by: str = ""
    # Sent in one message with the call before it, so results come back in the calls' order.
    parallel: bool = False
    # Set where the format knows better than the tool's name.
    purpose: Purpose | None = None


@dataclass(frozen=True, slots=True)
class Result:
    """What a tool gave back for a call."""

    id: str
    text: str
    # None where the log has no flag and no exit code.
    failed: bool | None = None
    name: str = ""
    # The text is another agent's report, whatever the tool is called.
    relayed: bool = False


@dataclass(frozen=True, slots=True)
class Observed:
    """Something that the environment recorded without being called, such as the final diff."""

    title: str
    text: str
    failed: bool = False


Part = Turn | Said | ToolCall | Result | Observed


@dataclass(slots=True)
class Run:
    """What an agent was asked, did and said, in the same shape for every format."""

    # The log's own name for the run, if it has one.
    name: str = ""
    # The name is that of a session or a trace, which no other run has.
    session: bool = False
    # What tells it from runs of the same name, such as the id of its evaluation.
    uid: str = ""
    # The benchmark's name for the task, by which result files know it.
    instance: str = ""
    # Left empty, the task is what the user said first.
    task: str = ""
    acceptance: str = ""
    cluster: str = ""
    model: str = ""
    harness: str = ""
    finish: str = ""
    # When it began, in ISO 8601. Left empty, it is the first time that the run's JSON records.
    date: str = ""
    # What graders gave, by the grader's name.
    scores: dict[str, Any] = field(default_factory=dict)
    steps: list[Part] = field(default_factory=list)
    unknown: Counter[str] = field(default_factory=Counter)

    def add(self, step: Part) -> None:
        if not isinstance(step, Turn | Said | Observed) or step.text.strip():
            self.steps.append(step)

    @property
    def is_empty(self) -> bool:
        """Whether it holds only a harness's notes, like a session that was merely opened."""
        notes = (HARNESS, SUMMARY)
        return not self.task and all(isinstance(s, Said) and s.speaker in notes for s in self.steps)

    def add_unknown(self, kind: object, content: object) -> None:
        """Count content that no reader understands, and keep it for the reveal."""
        self.unknown[kind[:60] if isinstance(kind, str) and kind else "untyped"] += 1
        self.add(Said(json.dumps(content, ensure_ascii=False), UNKNOWN))
