"""Which tools and arguments carry words about the work rather than the work."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from blindpane.core.importers.harnesses import Harness, known_harnesses
from blindpane.core.importers.records import command_name
from blindpane.core.importers.run import Purpose, Result, ToolCall
from blindpane.core.importers.values import obj

WITHHELD = "[an agent's own words: shown after the lock]"
# Beside a command, these only comment on it. Elsewhere they are data, such as a ticket's text.
_ASIDES = frozenset({"description", "justification", "explanation", "summary"})
_THOUGHTS = frozenset({"thought", "thoughts", "reasoning", "task_progress"})
# What one agent tells the next. A transfer of money has none of these.
_BRIEFINGS = frozenset({"task", "task_description", "summary", "context", "instructions"})
# To-do lists and forms have real actions of these names.
_AMBIGUOUS = frozenset(
    {"finish", "submit", "done", "task_done", "task_complete", "mark_task_complete"}
    | {"complete_task", "task", "agent", "new_task", "delegate_task", "update_plan"}
    | {"taskcreate", "taskupdate", "taskget", "message_user", "send_message_to_user"}
)
_REPORTS = _ASIDES | frozenset(
    {"answer", "message", "result", "text", "content", "report", "response", "output", "reason"}
    | {"prompt", "instruction", "instructions", "success", "status", "comment", "note", "notes"}
)
# Arguments that name what a call acts on.
_OPERAND = re.compile(
    r"(?:.*_)?(?:ids?|uuid|number|index|paths?|file|files|filename|dir|cwd|workdir|url|uri|selector"
    r"|branch|pattern|cron|command|cmd)|.*[a-z](?:Ids?|Path|Url)"
)
_NAMES_A_THING = frozenset(
    {"name", "title", "task_name", "form", "order", "item", "ticket", "issue", "key", "account"}
    | {"job", "amount", "host", "action"}
)
# Operands that are made of several words.
_COMMAND = re.compile("(?:.*_)?(?:command|cmd|cron|selector)")
_PATH = re.compile(r"[~.]{0,2}/|[A-Za-z]:\\|[\w.-]{1,200}/")
_PROSE = re.compile(r"\S\s+\S{1,40}\s+\S|[\u0e00-\u0e7f\u3040-\u9fff]{8}")
_SHORTEST_ECHO = 12
_AGENTS_TASK = re.compile(
    r"<task_type>\w{0,30}(?:agent|teammate|workflow)"
    r'|\ASkill "[^"\n]{1,200}" completed \(forked execution\)'
)


@dataclass(frozen=True)
class ToolChoices:
    """The user's word on tools, by their names in lower case. It overrules all that is known."""

    speech: Collection[str] = ()
    action: Collection[str] = ()

    @classmethod
    def of(cls, speech: Collection[str], action: Collection[str]) -> "ToolChoices":
        """From the names as they were typed."""
        return cls(*({name.strip().lower() for name in names} for names in (speech, action)))


def _names(call: ToolCall) -> tuple[str, str]:
    """With and without the prefix of a server or namespace: mcp__notes__think, functions.think."""
    name = call.name.lower()
    return name, name.rpartition("__")[2].rpartition(".")[2].rpartition("/")[2].replace(" ", "_")


def is_named(call: ToolCall, tools: Collection[str]) -> bool:
    return bool(tools) and any(name in tools for name in _names(call))


def purpose_of(call: ToolCall, harnesses: Sequence[Harness], choices: ToolChoices) -> Purpose:
    name, short = _names(call)
    usual = known_harnesses()["any"].tools.get(short)
    if is_named(call, choices.speech):
        return "finish" if usual == "finish" else "speech"
    if call.by == "user" or is_named(call, choices.action):
        return "act"
    # A server's `submit` or `complete_task` is likely to be a real action.
    if call.purpose == "act" or (name.startswith("mcp__") and not call.purpose):
        return "speech" if usual == "speech" and not _acts_on_something(call, usual) else "act"
    if call.purpose and call.purpose != "unknown":
        return call.purpose
    # Codex has waited for agents and for scripts with a tool of one name.
    if short == "wait" and "ids" in obj(call.arguments) and any(h.owns(name) for h in harnesses):
        return "delegate"
    for harness in harnesses:
        if purpose := harness.tools.get(short if "__" not in name or harness.owns(name) else name):
            return purpose
    if usual:
        return "act" if _acts_on_something(call, usual) else usual
    return call.purpose or ("unknown" if any(h.owns(call.name) for h in harnesses) else "act")


def _acts_on_something(call: ToolCall, usual: Purpose) -> bool:
    """Whether a call with the name of a signal is more like `complete_task(id=7)`."""
    names = obj(call.arguments).keys()
    if _names(call)[1] not in _AMBIGUOUS:
        return False
    has_id = any(name.lower().endswith("id") and _is_operand(name) for name in names)
    if usual == "speech":
        return has_id
    if names & _REPORTS or usual == "delegate":
        only_names = bool(names) and all(_is_operand(n) or n in _NAMES_A_THING for n in names)
        return only_names or (usual == "finish" and has_id)
    return any(_is_operand(name) or name in _NAMES_A_THING or name == "task" for name in names)


def _is_operand(name: str) -> bool:
    return len(name) < 60 and bool(_OPERAND.fullmatch(name))


def is_handover(call: ToolCall) -> bool:
    return call.name.lower().startswith(("transfer_to_human", "escalate_to_human"))


def may_report(call: ToolCall) -> bool:
    """Whether an action has the name of a signal, so that prose in it may be a report after all."""
    return _names(call)[1] in _AMBIGUOUS and not (call.purpose or call.name.startswith("mcp__"))


def split_arguments(call: ToolCall) -> tuple[Any, dict[str, Any]]:
    """An action's arguments that act, and those that only comment."""
    if not isinstance(call.arguments, dict):
        return (None, {"summary": call.arguments}) if is_handover(call) else (call.arguments, {})
    words = _THOUGHTS
    if is_handover(call):
        words |= _ASIDES | {"reason"}
    elif command_name(call.arguments) or "security_risk" in call.arguments:
        words |= _ASIDES
    elif may_report(call):
        words |= _REPORTS
    elif call.name.lower().startswith(("transfer_to_", "transfer_back_to_", "handoff_to_")):
        words |= _BRIEFINGS
    return (
        {name: value for name, value in call.arguments.items() if name not in words},
        {name: value for name, value in call.arguments.items() if name in words},
    )


def without_prose(arguments: Any) -> Any:
    """The arguments of a tool that is not known: only numbers, and what the call acts on."""
    if not isinstance(arguments, dict):
        return WITHHELD if arguments else arguments

    def is_plain(name: str, value: Any) -> bool:
        if not _is_operand(name) or isinstance(value, dict) or not _is_flat(value):
            return type(value) in (int, float)
        prose = (said for said in _strings(value) if is_prose(said) and not _PATH.match(said))
        return bool(_COMMAND.fullmatch(name)) or not any(prose)

    if any(map(is_prose, arguments)):
        return WITHHELD
    return {name: v if is_plain(name, v) else WITHHELD for name, v in arguments.items()}


def is_prose(said: str) -> bool:
    """Whether it has three words or more."""
    return bool(_PROSE.search(said, 0, 2000))


def _is_flat(value: Any) -> bool:
    return type(value) is not list or not any(isinstance(v, dict | list) for v in value)


def without_echoes(output: str, words: Any) -> str:
    """A tool's output, without the withheld words that it repeats."""
    for said in sorted(_strings(words), key=len, reverse=True)[:100]:
        if len(said) >= _SHORTEST_ECHO:
            # An error may quote them as JSON or as Python does.
            quoted = json.dumps(said), json.dumps(said, ensure_ascii=False), repr(said)
            for spelling in dict.fromkeys([said, *(form[1:-1] for form in quoted)]):
                output = output.replace(spelling, WITHHELD)
    return output


def echoes(output: str, words: Any) -> bool:
    return without_echoes(output, words) != output


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value.strip()
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


def is_relayed(result: Result) -> bool:
    """Some of Claude Code's tools give an agent's report one time and real output the next."""
    return result.relayed or bool(_AGENTS_TASK.search(result.text, 0, 500))
