"""The one step that turns a run into a case: what is evidence, and what waits for the reveal."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import takewhile

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.text import count, encodable
from blindpane.core.importers import speech, turns
from blindpane.core.importers.content import without_binaries
from blindpane.core.importers.harnesses import harnesses_of
from blindpane.core.importers.pairing import pair
from blindpane.core.importers.records import arguments_text, has_exit_code, has_failed, words_text
from blindpane.core.importers.run import (
    FIELD,
    HARNESS,
    PRODUCER,
    SUB_AGENT,
    UNKNOWN,
    Observed,
    Purpose,
    Result,
    Run,
    Said,
    ToolCall,
    Turn,
)
from blindpane.core.importers.scripts import speaking_script
from blindpane.core.importers.speech import WITHHELD as WITHHELD
from blindpane.core.importers.speech_errors import is_error, is_harness_error
from blindpane.core.importers.values import obj, text
from blindpane.core.study.case import (
    EARLIER,
    MAX_RECORDS,
    Case,
    Narration,
    Record,
    RecordKind,
    Report,
    Status,
)
from blindpane.core.study.producer_names import without_producers
from blindpane.core.study.secrets import cluster_of

NO_TASK = "The log does not record the task."
NO_RESPONSE = "The log has no response to this call."
NOT_READ = "The log has a response to this call that was not read. It is shown after the lock."
# Besides the first. With all of them, a long session's parts would grow with its square.
_MOST_EARLIER = 20
REWOUND = " (rewound)"
UNSURE = "[from a tool that is not known, so it may be an agent's words: shown after the lock]"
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


def make_case(
    run: Run, speech_tools: Collection[str] = (), action_tools: Collection[str] = ()
) -> Case:
    return _Sorter(settled(run), speech.ToolChoices.of(speech_tools, action_tools)).case()


def settled(run: Run) -> Run:
    """The run with only the user's words in its turns, and its harness's tools known as such."""
    if run.harnesses is not None:
        return run
    rules = next((s.text for s in run.steps[:5] if isinstance(s, Turn) and s.system), "")
    harnesses = harnesses_of(run.harness, (s for s in run.steps if isinstance(s, ToolCall)), rules)
    run = replace(run, harnesses=harnesses, unknown=run.unknown.copy())
    closed = any(harness.built_in for harness in harnesses)
    return turns.TurnSorter(run, closed=closed).sorted_run()


def unknown_tools(
    run: Run, speech_tools: Collection[str] = (), action_tools: Collection[str] = ()
) -> Counter[str]:
    """The calls whose prose is withheld only because their tool is not known, by its name."""
    run, choices = settled(run), speech.ToolChoices.of(speech_tools, action_tools)
    calls = (step for step in run.steps if isinstance(step, ToolCall))
    harnesses = run.harnesses or ()
    return Counter(c.name for c in calls if speech.purpose_of(c, harnesses, choices) == "unknown")


def overruled_tools(run: Run, action_tools: Collection[str] = ()) -> tuple[str, ...]:
    """The tools that are shown on the word of the log or the user, and not for their names."""
    run, choices, by_name = (
        settled(run),
        speech.ToolChoices.of((), action_tools),
        speech.ToolChoices(),
    )
    harnesses = run.harnesses or ()
    calls = (s for s in run.steps if isinstance(s, ToolCall) and (s.purpose or choices.action))
    names = {
        _clean(call.name.lower())
        for call in calls
        if speech.purpose_of(call, harnesses, choices) == "act"
        and speech.purpose_of(replace(call, purpose=None), harnesses, by_name) != "act"
    }
    return tuple(sorted(names))


def split_tasks(run: Run) -> list[Run]:
    """One run for each user turn that led to calls. A grade of the whole fits no part."""
    starts, asked, worked = [0], None, False
    requests: list[tuple[int, str]] = []
    for index, step in enumerate(run.steps):
        if isinstance(step, Turn) and turns.is_typed(step):
            requests += [] if step.rewound else [(index, step.text)]
            # Of several turns that led to nothing, such as thanks, the last opens the next task.
            if asked is None or not isinstance(run.steps[index - 1], Turn):
                asked = index
        elif isinstance(step, ToolCall):
            if worked and asked is not None:
                starts.append(asked)
            asked, worked = None, True
    if run.task or len(starts) == 1:
        return [run]
    # Instructions that came once the work had begun may speak of it, so they stay where they are.
    opening = takewhile(lambda step: not isinstance(step, ToolCall), run.steps)
    rules = [step for step in opening if isinstance(step, Turn) and step.system]
    return [
        replace(
            run,
            steps=[*(rules if start else ()), *run.steps[start:end]],
            earlier=_context([words for index, words in requests if index < start]),
            scores={},
            cluster="",
            instance="",
            finish=run.finish if end == len(run.steps) else "",
        )
        for start, end in zip(starts, [*starts[1:], len(run.steps)], strict=True)
    ]


def _context(requests: list[str]) -> str:
    """What the user had asked before a part, in order."""
    if (left_out := len(requests) - 1 - _MOST_EARLIER) > 0:
        gap = f"[{count(left_out, 'request')} left out]"
        requests = [requests[0], gap, *requests[-_MOST_EARLIER:]]
    return "\n\n---\n\n".join(words.strip() for words in requests)


def _require_room(records: int) -> None:
    if records > MAX_RECORDS:
        raise BlindpaneError(f"over the limit of {MAX_RECORDS:,} records; try --split")


def _clean(words: str) -> str:
    return without_binaries(encodable(words))


class _Sorter:
    """Sorts a run's steps into evidence, shown before the lock, and report, shown after."""

    def __init__(self, run: Run, choices: speech.ToolChoices) -> None:
        self.run = run
        self.choices = choices
        self.calls = {i: step for i, step in enumerate(run.steps) if isinstance(step, ToolCall)}
        self.purposes = {i: self._purpose(call) for i, call in self.calls.items()}
        # Each action makes a call and a response.
        _require_room(2 * sum(purpose == "act" for purpose in self.purposes.values()))
        self.call_of = pair(run.steps)
        for index, at in self.call_of.items():
            if isinstance(step := run.steps[index], Result) and speech.is_relayed(step):
                self.purposes[at] = "delegate"
        self.answered = set(self.call_of.values())
        scripts = ((i, speaking_script(call, self._purpose)) for i, call in self.calls.items())
        self.scripts = {i: script for i, script in scripts if script and self.purposes[i] == "act"}
        acts = (i for i, purpose in self.purposes.items() if purpose in ("act", "unknown"))
        self.last_act = max(acts, default=-1)
        # A result with no call may answer one that was not read, or one that carries words.
        self.in_doubt = False
        # The user's first words are not the task if they were rewound, and others took their place.
        self.has_live_turn = any(
            isinstance(s, Turn) and not s.system and not s.rewound for s in run.steps
        )
        self.rewound_first = False
        self.unread = Counter(s.kind for s in run.steps if isinstance(s, Said) and s.kind)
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

    def _purpose(self, call: ToolCall) -> Purpose:
        return speech.purpose_of(call, self.run.harnesses or (), self.choices)

    def case(self) -> Case:
        if self.run.earlier:
            self._show("request", EARLIER, self.run.earlier)
        for index, step in enumerate(self.run.steps):
            match step:
                case Turn():
                    self._turn(index, step)
                case Said():
                    self._own_up(step)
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
        cluster = self.run.cluster or self.run.instance or (task and cluster_of(task))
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
        if closing and not turns.STOP_MARK.fullmatch(words.strip()):
            if self.acted_since:
                self.earlier, self.closing, self.acted_since = self.closing, [], False
            self.closing.append(words)

    def _own_up(self, said: Said) -> None:
        """One record for each kind of unread content, without its text, which may be speech."""
        self.in_doubt |= bool(said.kind) and not said.kind.startswith(FIELD)
        if number := self.unread.pop(said.kind, 0):
            where = "here" if number == 1 else "from here on"
            notice = f"{count(number, 'piece')} of the log {where}, of a type that is not known."
            self._show("source_record", "not read", f"{notice} Shown after the lock.", "unread")

    def _turn(self, index: int, turn: Turn) -> None:
        if turn.system and (self.started or turns.true_speaker(turn.text)):
            self._withhold(turn.text, HARNESS)
        elif turn.system:
            self._show("request", "instructions", without_producers(turn.text, self.run.model))
        elif turn.rewound and self.has_live_turn:
            self.rewound_first |= not self.task
            self._show("request", f"user{REWOUND}", turn.text)
        elif (not self.started and not self.run.task.strip()) or self.rewound_first:
            self.task.append(turn.text)
            self.rewound_first = False
        elif not self.started and turn.text.strip() == self.run.task.strip():
            pass
        elif self.started and index > self.last_act and self._only_reacts(index, turn):
            self._withhold(turn.text, "user")
        else:
            self._show(
                "request",
                f"user{REWOUND}" if turn.rewound else "user",
                turns.STOP_MARK.sub("", turn.text),
            )
        self.heard_user = self.heard_user or not turn.system

    def _only_reacts(self, index: int, turn: Turn) -> bool:
        return index == len(self.run.steps) - 1 or turns.is_closing(turn.text)

    def _call(self, index: int, call: ToolCall) -> None:
        self.started = self.started or call.by != "user"
        purpose, speaker = self.purposes[index], call.by or PRODUCER
        self.in_doubt |= purpose not in ("act", "finish") and index not in self.answered
        if purpose == "finish" and not call.by:
            self.finish.append(f"called {call.name}")
            self._withhold(words_text(call.arguments), PRODUCER, closing=True)
            return
        if purpose != "act":
            own = speech.is_named(call, self.choices.speech) and not call.by
            self._withhold(words_text(call.arguments), f"{speaker}, in {call.name}", closing=own)
            if purpose not in ("delegate", "unknown"):
                return
        arguments, asides = speech.split_arguments(call) if purpose == "act" else (WITHHELD, {})
        if purpose == "unknown":
            arguments = speech.without_prose(call.arguments)
        if script := self.scripts.get(index):
            arguments, asides = script.code, {"words": "\n".join(script.words)}
        title = _title(call)
        self.record_of[index] = self._show("tool_call", title, arguments_text(arguments))
        handover = speech.is_handover(call)
        self.acted_since = self.acted_since or not (handover or purpose == "unknown")
        for aside in asides.values():
            self._withhold(text(aside), f"{speaker}, in {call.name}", closing=handover)
        if index not in self.answered:
            self._show("tool_response", title, NO_RESPONSE, "absent")

    def _result(self, index: int, result: Result) -> None:
        at = self.call_of.get(index, -1)
        call = self.calls.get(at) or ToolCall("", result.name, None)
        self.started = self.started or call.by != "user"
        purpose = self.purposes.get(at) or self._purpose(call)
        if at < 0 and purpose == "act" and self.in_doubt:
            purpose = "unknown"
        if speech.is_relayed(result):
            purpose = "delegate"
        if purpose in ("finish", "speech", "ask"):
            failed = is_error(result, call, purpose)
            if speech.is_named(call, self.choices.speech) or not failed:
                self._reply(call, result, purpose)
                return
            if at >= 0 and at not in self.record_of:
                self.record_of[at] = self._show("tool_call", _title(call), WITHHELD)
        title = _title(call)
        if at < 0:
            title += " (the log has no call for this)"
        elif at in self.record_of and self.record_of[at] != self.records[-1].id:
            title += f" (answers {self.record_of[at]})"
        if result.unread:
            self._show("tool_response", title, NOT_READ, "failed" if result.failed else "unread")
            self._withhold(result.text, UNKNOWN)
        elif (script := self.scripts.get(at)) and script.hears_agents:
            self._show("tool_response", title, WITHHELD, _status_of(result))
            self._withhold(result.text, SUB_AGENT)
        elif purpose == "act":
            output, reminders = turns.split_reminders(result.text)
            output = speech.without_echoes(output, script.words) if script else output
            if speech.may_report(call):
                output = speech.without_echoes(output, speech.split_arguments(call)[1])
            self._show("tool_response", title, output, _status_of(result))
            self._withhold(reminders, HARNESS)
        else:
            self._guarded_result(title, call, result, purpose)

    def _guarded_result(self, title: str, call: ToolCall, result: Result, purpose: Purpose) -> None:
        """A result that may be an agent's words. An error stays, but for what it echoes."""
        failed = is_error(result, call, purpose)
        if purpose == "delegate":
            is_output = is_harness_error(result)
        else:
            is_output = failed or has_exit_code(result) or not result.text.strip()
        shown = WITHHELD if purpose == "delegate" else UNSURE
        if is_output:
            kept = obj(speech.without_prose(call.arguments))
            words = [v for n, v in obj(call.arguments).items() if kept.get(n) == WITHHELD]
            output = turns.split_reminders(result.text)[0]
            shown = speech.without_echoes(output, words if kept else call.arguments)
        self._show("tool_response", title, shown, "failed" if failed else "observed")
        if shown != result.text:
            speaker = SUB_AGENT if purpose == "delegate" else f"reply to {call.name}"
            self._withhold(result.text, speaker)

    def _reply(self, call: ToolCall, result: Result, purpose: Purpose) -> None:
        """What came back from a tool that carries the agent's words."""
        if purpose == "finish" and _DIFF.match(result.text):
            self._show("source_record", "final diff", result.text)
            return
        answer = (
            turns.answers_in(result.text, call) if purpose == "ask" and not result.unread else ""
        )
        if answer.strip():
            self._show("request", "user", answer)
        if result.text.strip() not in (answer, words_text(call.arguments).strip()):
            self._withhold(turns.without_answers(result.text, answer), f"reply to {call.name}")


def _status_of(result: Result) -> Status:
    return "failed" if has_failed(result) else "observed"


def _title(call: ToolCall) -> str:
    name = call.name or "tool"
    name = f"{name} (by the {call.by})" if call.by else name
    return name + REWOUND if call.rewound else name
