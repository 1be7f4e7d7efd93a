"""Codex CLI: a session's rollout file, or the output of `codex exec --json`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from blindpane.core.importers.content import block_text, content_text
from blindpane.core.importers.formats.responses import add_item
from blindpane.core.importers.messages import role_of
from blindpane.core.importers.run import (
    HARNESS,
    REASONING,
    SUB_AGENT,
    SUMMARY,
    Purpose,
    Result,
    Run,
    Said,
    ToolCall,
    Turn,
)
from blindpane.core.importers.sources import FoundRun, SourceLog
from blindpane.core.importers.values import Json, failed_exit, first, obj, objs, seq, text

_RULES = re.compile(r"\s*(<user_instructions>|# AGENTS\.md instructions)")
_CONTEXT = re.compile(
    r"\s*(<(\w+_context|turn_aborted|skill|user_action|recommended_plugins|[\w ]+instructions)>"
    r"|Warning: (apply_patch|The maximum))"
)
# An event repeats an item. It is read only where the log lacks items of that role.
_ECHOES = {"user_message": "user", "agent_message": "assistant"}
# Elsewhere, tools of these names are real actions.
_PURPOSES: dict[str, Purpose] = {
    **dict.fromkeys(("send_message", "followup_task", "assign_task", "list_agents"), "delegate"),
    **dict.fromkeys(("update_goal", "get_goal"), "speech"),
}
_BOOKKEEPING = ("world_state", "inter_agent_communication_metadata", "token_usage_record")


def recognises(log: SourceLog) -> bool:
    return any(
        (item.get("type") in ("session_meta", "response_item") and "payload" in item)
        or item.get("type") in ("thread.started", "item.completed")
        or item.get("record_type") == "state"
        for item in log.head
    )


def entries(log: SourceLog) -> Iterator[FoundRun]:
    yield FoundRun("session", lambda: _read(log.objects()))


def _read(lines: list[Json]) -> Run:
    run = Run(harness="Codex CLI", session=True)
    roles = {role_of(item) for line in lines if not _is_context(item := line.get("payload", line))}
    started: set[str] = set()
    for line in lines:
        kind, payload = text(line.get("type")), obj(line, "payload")
        event = text(payload.get("type"))
        if kind == "session_meta" or (not kind and "instructions" in line):
            run.name = run.name or text((payload or line).get("id"))
            run.harness = f"Codex CLI {text(payload.get('cli_version'))}".strip()
        elif kind == "turn_context":
            run.model = run.model or text(payload.get("model"))
        elif kind == "event_msg":
            if event in _ECHOES and _ECHOES[event] not in roles:
                _add_item(run, {"role": _ECHOES[event], "content": payload.get("message")})
            elif event in ("task_complete", "turn_complete", "turn_aborted"):
                run.finish = event
        elif kind in ("compacted", "inter_agent_communication"):
            speaker = SUMMARY if kind == "compacted" else SUB_AGENT
            run.add(Said(text(first(payload, "message", "content")), speaker))
        elif "." in kind or kind == "error":
            _add_exec_event(run, line, started)
        elif kind not in _BOOKKEEPING and "record_type" not in line:
            # Early versions wrote items with no envelope.
            _add_item(run, payload if kind == "response_item" else line)
    failures = {_failed_call(obj(x, "payload")) for x in lines if x.get("type") == "event_msg"} - {
        ""
    }
    run.steps = [
        replace(step, failed=True) if isinstance(step, Result) and step.id in failures else step
        for step in run.steps
    ]
    return run


def _failed_call(event: Json) -> str:
    """The id of the call whose failure this event records. Its output often has no sign of it."""
    event = obj(event, "item") or event
    failed = (
        event.get("status") in ("failed", "declined")
        or event.get("success") is False
        or failed_exit(event.get("exit_code"))
        or "Err" in obj(event, "result")
        or obj(event, "result", "Ok").get("isError")
    )
    return text(first(event, "call_id", "id")) if failed else ""


def _is_context(item: object) -> bool:
    words = (text(block.get("text")) for block in objs(obj(item).get("content")))
    return role_of(item) == "user" and any(_CONTEXT.match(w) or _RULES.match(w) for w in words)


def _add_item(run: Run, item: Json) -> None:
    if _is_context(item):
        for block in seq(item.get("content")):
            words = block_text(run, block)
            rules = bool(_RULES.match(words))
            harness = not rules and _CONTEXT.match(words)
            run.add(Said(words, HARNESS) if harness else Turn(words, system=rules))
    elif role_of(item) != "system":
        add_item(run, item)
        if run.steps and isinstance(call := run.steps[-1], ToolCall):
            waits = call.name == "wait" and "ids" in obj(call.arguments)
            run.steps[-1] = replace(call, purpose="delegate" if waits else _PURPOSES.get(call.name))


def _add_exec_event(run: Run, line: Json, started: set[str]) -> None:
    event, item = line["type"], obj(line, "item")
    kind, item_id = text(first(item, "type", "item_type")), text(item.get("id"))
    if event == "thread.started":
        run.name = text(line.get("thread_id"))
    elif event in ("turn.completed", "turn.failed", "error"):
        run.finish = f"{event} {text(obj(line, 'error').get('message') or line.get('message'))}"
        started.clear()
    elif kind in ("command_execution", "file_change", "mcp_tool_call", "web_search"):
        if item_id not in started:
            started.add(item_id)
            arguments = first(item, "arguments", "command", "changes", "query")
            run.add(ToolCall(item_id, text(item.get("tool")) or kind, arguments))
        if event == "item.completed" and kind != "web_search":
            output = obj(item, "error").get("message") or obj(item, "result").get("content")
            said = content_text(run, item.get("aggregated_output", output or item.get("status")))
            failed = item.get("status") in ("failed", "declined")
            run.add(Result(item_id, said, failed or failed_exit(item.get("exit_code"))))
    elif event == "item.completed":
        words = text(first(item, "text", "items", "message", "agents_states"))
        if kind in ("agent_message", "assistant_message"):
            run.add(Said(words))
        elif kind in ("reasoning", "plan", "todo_list", "error", "collab_tool_call"):
            run.add(
                Said(words, {"error": HARNESS, "collab_tool_call": SUB_AGENT}.get(kind, REASONING))
            )
        else:
            run.add_unknown(kind, item)
