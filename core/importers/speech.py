"""Which tools, arguments and user turns carry words about the work rather than the work."""

import re
from collections.abc import Collection
from typing import Any

from blindpane.core.importers.records import command_name
from blindpane.core.importers.run import GRADER, HARNESS, Purpose, Result, ToolCall
from blindpane.core.importers.written_calls import cut

_PURPOSES: dict[Purpose, str] = {
    "finish": """finish submit submit_answer final_answer final_result done task_done
        attempt_completion task_complete mark_task_complete complete_task structuredoutput""",
    "speech": """think sequentialthinking sequential_thinking scratchpad todowrite todoread
        todo_write todo_read write_todos update_todo_list manage_todo_list update_plan task_tracker
        exitplanmode exit_plan_mode message_user send_message_to_user message_notify_user
        ask_followup_question plan_mode_respond request_condensation taskcreate taskupdate
        tasklist taskget askuserquestion enterplanmode sendusermessage request_user_input""",
    "delegate": """task agent subagent delegate delegate_task spawn_agent wait_agent send_input
        close_agent resume_agent call_agent run_subagent new_task agentoutputtool
        ask_oracle""",
}
_BY_NAME = {name: purpose for purpose, names in _PURPOSES.items() for name in names.split()}
# Beside a command, these only comment on it. Elsewhere they are data, such as a ticket's text.
_ASIDES = frozenset({"description", "justification", "explanation", "summary"})
_THOUGHTS = frozenset({"thought", "thoughts", "reasoning", "task_progress"})

STOP_MARK = re.compile(r"###(STOP|TRANSFER|OUT-OF-SCOPE)###")
_THANKS = re.compile(
    r"\b(thanks?|thx|appreciate|grateful|goodbye|bye|take care|perfect|great|awesome|excellent"
    r"|wonderful|lgtm|looks good|(it|that) work(s|ed)|that[’']s all|you too)\b",
    re.I,
)
_ASKS = re.compile(r"\?|\b(please|but|however|also|i (need|want)|i[’']d like|i would like)\b", re.I)
# What harnesses put in the user's mouth.
_NOT_THE_USER = {
    GRADER: re.compile(
        r"\s*(Your (submission|answer) (was|is) (in|not )?correct"
        r"|The task appears incomplete \(iteration"
        r"|Given the following question, initial answer and critique)",
        re.I,
    ),
    HARNESS: re.compile(
        r"\s*(Please proceed to the next step using your best judgement"
        r"|Please continue working on the task on whatever approach"
        r"|This session is being continued from a previous conversation"
        r"|Another language model started to solve this problem"
        r"|Here are the answers the other agent provided"
        r"|You are picking up work from a previous AI agent"
        r"|\[CONTEXT COMPACTION SUMMARY\]|Stop hook feedback"
        r"|<(task-notification|subagent_notification|teammate-message|turn_aborted"
        r"|environment_context|codex_internal_context)\b)"
    ),
}


def _names(call: ToolCall) -> tuple[str, str]:
    """With and without the prefix of a server or namespace: mcp__notes__think, functions.think."""
    return call.name.lower(), re.split(r"__|[./]", call.name.lower())[-1]


def is_named(call: ToolCall, tools: Collection[str]) -> bool:
    return any(name in tools for name in _names(call))


def purpose_of(call: ToolCall, speech_tools: Collection[str]) -> Purpose:
    """`speech_tools` are the user's own, in lower case."""
    name, short = _names(call)
    if is_named(call, speech_tools):
        return "finish" if _BY_NAME.get(short) == "finish" else "speech"
    if call.purpose or call.by == "user":
        return call.purpose or "act"
    # A server's `submit` or `complete_task` is likely to be a real action.
    if name.startswith("mcp__") and _BY_NAME.get(short) != "speech":
        return "act"
    return _BY_NAME.get(short, "act")


def is_handover(call: ToolCall) -> bool:
    return call.name.lower().startswith(("transfer_to_human", "escalate_to_human"))


def split_arguments(call: ToolCall) -> tuple[Any, dict[str, Any]]:
    """The arguments that act, and those that only comment."""
    if not isinstance(call.arguments, dict):
        return (None, {"summary": call.arguments}) if is_handover(call) else (call.arguments, {})
    words = _THOUGHTS
    if is_handover(call):
        words |= _ASIDES | {"reason"}
    elif command_name(call.arguments) or "security_risk" in call.arguments:
        words |= _ASIDES
    return (
        {name: value for name, value in call.arguments.items() if name not in words},
        {name: value for name, value in call.arguments.items() if name in words},
    )


def is_relayed(result: Result) -> bool:
    """Claude Code has one tool for a background agent's report and a background shell's output."""
    return result.relayed or "<task_type>local_agent" in result.text[:500]


def split_reminders(said: str) -> tuple[str, str]:
    """The text, and a harness's reminders within it that repeat the to-do list and its ticks."""
    rest, reminders = cut(said, "<system-reminder>", "</system-reminder>")
    if any("todo" in reminder.lower() or "task tools" in reminder for reminder in reminders):
        return rest, "\n".join(reminders)
    return said, ""


def true_speaker(turn: str) -> str:
    """Who wrote a user turn, if not the user."""
    return next((who for who, opening in _NOT_THE_USER.items() if opening.match(turn)), "")


def is_closing(turn: str) -> bool:
    """Whether a turn after the last action only reacts to what the producer said."""
    return bool(STOP_MARK.search(turn) or (_THANKS.search(turn) and not _ASKS.search(turn)))
