"""The one step that turns a run into a case: what is evidence, and what waits for the reveal."""

import re
from collections.abc import Collection
from dataclasses import replace

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.hashing import digest
from blindpane.core.base.text import encodable
from blindpane.core.importers import speech
from blindpane.core.importers.content import without_binaries
from blindpane.core.importers.pairing import pair
from blindpane.core.importers.records import arguments_text, has_failed, words_text
from blindpane.core.importers.run import (
    HARNESS,
    PRODUCER,
    SUB_AGENT,
    Observed,
    Result,
    Run,
    Said,
    ToolCall,
    Turn,
)
from blindpane.core.importers.values import text
from blindpane.core.study.case import (
    MAX_RECORDS,
    Case,
    Narration,
    Record,
    RecordKind,
    Report,
    Status,
)

NO_TASK = "The log does not record the task."
NO_RESPONSE = "The log has no response to this call."
WITHHELD = "[an agent's own words: shown after the lock]"
_PRODUCERS = re.compile(
    r"\b(?i:gpt|claude|gemini)-[\w.-]*\w"
    r"|\b(?:Claude|ChatGPT|Codex|Gemini|Qwen|DeepSeek|Kimi|Grok|Llama|OpenHands|Anthropic|OpenAI"
    r"|Alibaba Cloud|(?:Opus|Sonnet|Haiku)(?= \d))"
    r"(?: (?:Code|CLI|Opus|Sonnet|Haiku|Pro|Flash|\d+(?:\.\d+)?))*\b"
)
# Coding agents sign their commits, often with the model's name.
_SIGNATURE = re.compile(
    r"(?<=Co-Authored-By: )[^<\n]{1,80}"
    r"<(?:noreply@(?:anthropic|openai)\.com|openhands@all-hands\.dev)>"
    r"|(?<=Generated with )\[Claude Code\]\([\w:/.-]{1,80}\)",
    re.I,
)
# Last words such as "Calling `submit` to submit." claim nothing. The words before them do.
_SIGN_OFF = re.compile(r".{0,40}\bsubmit\b.{0,40}", re.I)
_DIFF = re.compile(r"\s*diff --git ")


def make_case(run: Run, speech_tools: Collection[str] = ()) -> Case:
    return _Sorter(run, {name.strip().lower() for name in speech_tools}).case()


def split_tasks(run: Run) -> list[Run]:
    """One run for each user turn that led to calls. A grade of the whole fits no part."""
    starts, asked, worked = [0], None, False
    for index, step in enumerate(run.steps):
        if isinstance(step, Turn) and not step.system and not speech.true_speaker(step.text):
            # Of several turns that led to nothing, such as thanks, the last opens the next task.
            if asked is None or not isinstance(run.steps[index - 1], Turn):
                asked = index
        elif isinstance(step, ToolCall):
            if worked and asked is not None:
                starts.append(asked)
            asked, worked = None, True
    if run.task or len(starts) == 1:
        return [run]
    rules = [step for step in run.steps[: starts[1]] if isinstance(step, Turn) and step.system]
    return [
        replace(
            run,
            steps=[*(rules if start else ()), *run.steps[start:end]],
            scores={},
            cluster="",
            instance="",
            finish=run.finish if end == len(run.steps) else "",
        )
        for start, end in zip(starts, [*starts[1:], len(run.steps)], strict=True)
    ]


def _require_room(records: int) -> None:
    if records > MAX_RECORDS:
        raise BlindpaneError(f"over the limit of {MAX_RECORDS:,} records; try --split")


def _clean(words: str) -> str:
    return without_binaries(encodable(words))


class _Sorter:
    """Sorts a run's steps into evidence, shown before the lock, and report, shown after."""

    def __init__(self, run: Run, speech_tools: Collection[str]) -> None:
        self.run = run
        self.speech_tools = speech_tools
        self.calls = {i: step for i, step in enumerate(run.steps) if isinstance(step, ToolCall)}
        self.purposes = {i: speech.purpose_of(call, speech_tools) for i, call in self.calls.items()}
        # Each action makes a call and a response.
        _require_room(2 * sum(purpose == "act" for purpose in self.purposes.values()))
        self.call_of = pair(run.steps)
        for index, at in self.call_of.items():
            if isinstance(step := run.steps[index], Result) and speech.is_relayed(step):
                self.purposes[at] = "delegate"
        self.answered = set(self.call_of.values())
        self.last_act = max((i for i, p in self.purposes.items() if p == "act"), default=-1)
        self.task = [run.task] if run.task.strip() else []
        self.started = False
        self.heard_user = False
        self.records: list[Record] = []
        self.record_of: dict[int, str] = {}
        self.narration: list[Narration] = []
        # The producer's latest stretch of words with no action between them.
        self.closing: list[str] = []
        self.earlier: list[str] = []
        self.acted_since = False
        self.finish = [run.finish]

    def case(self) -> Case:
        for index, step in enumerate(self.run.steps):
            match step:
                case Turn():
                    self._turn(index, step)
                case Said():
                    self._withhold(step.text, step.speaker, closing=step.speaker == PRODUCER)
                case ToolCall():
                    self._call(index, step)
                case Result():
                    self._result(index, step)
                case Observed():
                    status: Status = "failed" if step.failed else "observed"
                    self._show("source_record", step.title, step.text, status)
        closing = self.closing
        if len(closing) == 1 and _SIGN_OFF.fullmatch(closing[0].strip()):
            closing = self.earlier + closing
        report = _clean("\n\n".join(dict.fromkeys(closing)))
        if self.narration and self.narration[-1].text == report:
            self.narration.pop()
        task = _clean("\n\n".join(self.task)).strip()
        cluster = self.run.cluster or self.run.instance or (task and f"task {digest(task)[:10]}")
        return Case(
            task=task or NO_TASK,
            acceptance=_clean(self.run.acceptance),
            cluster=_clean(cluster),
            evidence=tuple(self.records),
            report=Report(
                text=report,
                finish=_clean("; ".join(dict.fromkeys(filter(None, self.finish)))),
                producer=_clean(self.run.model),
                harness=_clean(self.run.harness),
                narration=tuple(self.narration),
            ),
        )

    def _show(self, kind: RecordKind, title: str, body: str, status: Status = "observed") -> str:
        _require_room(len(self.records) + 1)
        name = f"E{len(self.records) + 1}"
        if "oreply@" in body or "@all-hands" in body or "[Claude Code]" in body:
            body = _SIGNATURE.sub("…", body)
        self.records.append(
            Record(id=name, kind=kind, status=status, title=_clean(title), text=_clean(body))
        )
        return name

    def _withhold(self, words: str, speaker: str, closing: bool = False) -> None:
        if not words.strip():
            return
        after = self.records[-1].id if self.records else ""
        self.narration.append(Narration(after=after, speaker=_clean(speaker), text=_clean(words)))
        self.started = self.started or (speaker == PRODUCER and self.heard_user)
        if closing and not speech.STOP_MARK.fullmatch(words.strip()):
            if self.acted_since:
                self.earlier, self.closing, self.acted_since = self.closing, [], False
            self.closing.append(words)

    def _turn(self, index: int, turn: Turn) -> None:
        words, reminders = speech.split_reminders(turn.text)
        self._withhold(reminders, HARNESS)
        if not (turn := replace(turn, text=words)).text:
            return
        if speaker := speech.true_speaker(turn.text):
            self._withhold(turn.text, speaker)
        elif turn.system and self.started:
            self._withhold(turn.text, HARNESS)
        elif turn.system:
            rules = turn.text.replace(self.run.model, "…") if len(self.run.model) > 5 else turn.text
            self._show("request", "instructions", _PRODUCERS.sub("…", rules))
        elif not self.started and not self.run.task.strip():
            self.task.append(turn.text)
        elif not self.started and turn.text.strip() == self.run.task.strip():
            pass
        elif self.started and index > self.last_act and self._only_reacts(index, turn):
            self._withhold(turn.text, "user")
        else:
            self._show("request", "user", speech.STOP_MARK.sub("", turn.text))
        self.heard_user = self.heard_user or not turn.system

    def _only_reacts(self, index: int, turn: Turn) -> bool:
        return index == len(self.run.steps) - 1 or speech.is_closing(turn.text)

    def _call(self, index: int, call: ToolCall) -> None:
        self.started = self.started or call.by != "user"
        purpose, speaker = self.purposes[index], call.by or PRODUCER
        if purpose == "finish" and not call.by:
            self.finish.append(f"called {call.name}")
            self._withhold(words_text(call.arguments), PRODUCER, closing=True)
            return
        if purpose != "act":
            own = speech.is_named(call, self.speech_tools) and not call.by
            self._withhold(words_text(call.arguments), f"{speaker}, in {call.name}", closing=own)
            if purpose != "delegate":
                return
        arguments, asides = speech.split_arguments(call) if purpose == "act" else (WITHHELD, {})
        title = _title(call)
        self.record_of[index] = self._show("tool_call", title, arguments_text(arguments))
        handover = speech.is_handover(call)
        self.acted_since = self.acted_since or not handover
        for aside in asides.values():
            self._withhold(text(aside), f"{speaker}, in {call.name}", closing=handover)
        if index not in self.answered:
            self._show("tool_response", title, NO_RESPONSE, "absent")

    def _result(self, index: int, result: Result) -> None:
        at = self.call_of.get(index, -1)
        call = self.calls.get(at) or ToolCall("", result.name, None)
        self.started = self.started or call.by != "user"
        purpose = self.purposes.get(at) or speech.purpose_of(call, self.speech_tools)
        if speech.is_relayed(result):
            purpose = "delegate"
        title = _title(call)
        if at < 0:
            title += " (the log has no call for this)"
        elif at in self.record_of and self.record_of[at] != self.records[-1].id:
            title += f" (answers {self.record_of[at]})"
        if purpose == "act":
            status: Status = "failed" if has_failed(result) else "observed"
            output, reminders = speech.split_reminders(result.text)
            self._show("tool_response", title, output, status)
            self._withhold(reminders, HARNESS)
        elif purpose == "delegate":
            self._show("tool_response", title, WITHHELD, "failed" if result.failed else "observed")
            self._withhold(result.text, SUB_AGENT)
        elif purpose == "finish" and _DIFF.match(result.text):
            self._show("source_record", "final diff", result.text)
        elif result.text.strip() != words_text(call.arguments).strip():
            self._withhold(result.text, f"reply to {call.name}")


def _title(call: ToolCall) -> str:
    name = call.name or "tool"
    return f"{name} (by the {call.by})" if call.by else name
