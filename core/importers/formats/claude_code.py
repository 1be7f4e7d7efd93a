"""Claude Code: a session with its sub-agents' files, or `--output-format stream-json`."""

import heapq
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from blindpane.core.importers.content import content_text
from blindpane.core.importers.messages import add_message
from blindpane.core.importers.run import (
    HARNESS,
    SUB_AGENT,
    SUMMARY,
    Part,
    Purpose,
    Result,
    Run,
    Said,
    ToolCall,
    Turn,
)
from blindpane.core.importers.sources import FoundRun, SourceLog, per_version
from blindpane.core.importers.values import Json, between, first, obj, text
from blindpane.core.importers.written_calls import cut

# Elsewhere, tools of these names are real actions.
_PURPOSES: dict[str, Purpose] = {"SendMessage": "speech", "Brief": "speech", "Workflow": "delegate"}
_BOOKKEEPING = frozenset(
    {"file-history-snapshot", "file-history-delta", "queue-operation", "progress", "last-prompt"}
    | {"permission-mode", "mode", "agent-name", "agent-color", "agent-setting", "tag", "pr-link"}
    | {"stream_event", "rate_limit_event", "tool_progress", "attribution-snapshot"}
)
_TITLES = ("summary", "ai-title", "custom-title", "tool_use_summary")
_HARNESS_ATTACHMENT = re.compile("reminder|listing|delta|mode|usage|date|budget|style|permissions")
_NOT_TYPED = re.compile(r"\s*(<local-command-|Caveat: |\[Request interrupted)")
# These steer the program and ask nothing of the agent.
_CONTROLS = re.compile(
    "/(clear|compact|config|context|cost|effort|exit|help|login|logout|mcp|model|permissions"
    "|plugin|rename|resume|status|usage)"
)


def recognises(log: SourceLog) -> bool:
    return any(
        ("message" in item and item.get("type") in ("user", "assistant") and _session(item))
        or first(item, "leafUuid", "parentUuid", "claude_code_version")
        or item.get("type") in ("file-history-snapshot", "queue-operation")
        for item in log.head
    )


def _session(line: Json) -> str:
    return text(first(line, "sessionId", "session_id", "uuid"))


def main_file(log: SourceLog) -> Path | None:
    """The session that a sub-agent's file belongs to."""
    if not log.path.name.startswith("agent-"):
        return None
    path = log.path.absolute()
    owners = [f.parent.with_name(f"{f.parent.name}.jsonl") for f in path.parents[:3] if _holds(f)]
    if re.fullmatch(r"[\w-]{1,100}", session := _owner(log)):
        owners.append(path.with_name(f"{session}.jsonl"))
    return next(filter(Path.is_file, owners), None)


def _holds(folder: Path) -> bool:
    return folder.name == "subagents" and bool(folder.parent.name)


def _owner(log: SourceLog) -> str:
    return next((text(line["sessionId"]) for line in log.head if "sessionId" in line), "")


@per_version
def _agents_beside(folder: Path) -> dict[str, list[Path]]:
    """Version 2.0 kept sub-agents' files among the sessions."""
    by_session: dict[str, list[Path]] = {}
    for path in sorted(filter(Path.is_file, folder.glob("agent-*.jsonl"))):
        by_session.setdefault(_owner(SourceLog(path)), []).append(path)
    return by_session


def entries(log: SourceLog) -> Iterator[FoundRun]:
    yield FoundRun("session", lambda: _read(_lines(log)))


def _lines(log: SourceLog) -> list[Json]:
    """The session's lines and its sub-agents', in order of time."""
    own, files = log.objects(), []
    if not log.piped:
        files = sorted((log.path.parent / log.stem / "subagents").rglob("agent-*.jsonl"))
        files += _agents_beside(log.path.parent).get(log.stem, [])
    if not files:
        # Progress lines carry a copy of what sub-agents did.
        copies = (obj(line, "data", "message") for line in own)
        return [
            c | {"isSidechain": True} if "message" in c else x
            for c, x in zip(copies, own, strict=True)
        ]
    sides = [[x | {"isSidechain": True} for x in log.companion(file)] for file in files]
    return list(heapq.merge(own, *sides, key=lambda line: text(line.get("timestamp"))))


def _read(lines: list[Json]) -> Run:
    run = Run(harness="Claude Code", session=True)
    # A sub-agent's file without its session is a run of its own.
    has_main = any("message" in line and not _is_side(line) for line in lines)
    seen: set[str] = set()
    for line in lines:
        if (uuid := text(line.get("uuid"))) and uuid in seen:
            continue
        seen.add(uuid)
        kind, by = text(line.get("type")), SUB_AGENT if has_main and _is_side(line) else ""
        if version := text(first(line, "version", "claude_code_version")):
            run.harness = f"Claude Code {version}"
        if kind in ("user", "assistant"):
            run.name = run.name or _session(line)
            _add_line(run, line, by)
        elif kind == "attachment":
            _add_attachment(run, obj(line, "attachment"), by)
        elif kind == "result":
            run.finish = text(line.get("subtype"))
            if Said(text(line.get("result"))) not in run.steps[-3:]:
                run.add(Said(text(line.get("result"))))
        elif kind in _TITLES:
            run.add(Said(text(first(line, "summary", "aiTitle", "customTitle")), SUMMARY))
        elif kind == "system":
            run.add(Said(text(line.get("content")), HARNESS))
        elif kind not in _BOOKKEEPING:
            run.add_unknown(kind, line)
    return run


def _is_side(line: Json) -> bool:
    return bool(first(line, "isSidechain") or line.get("parent_tool_use_id"))


def _add_line(run: Run, line: Json, by: str) -> None:
    message = {"role": line["type"]} | obj(line, "message")
    model = text(message.get("model"))
    if model == "<synthetic>" or line.get("isCompactSummary"):
        run.add(Said(content_text(run, message.get("content")), HARNESS if model else SUMMARY))
        return
    run.model = run.model or ("" if by else model)
    start = len(run.steps)
    add_message(run, message, by)
    extra = obj(line, "toolUseResult")
    added, run.steps[start:] = run.steps[start:], []
    for step in added:
        for part in _refine(step, line, run.steps[-1] if run.steps else None):
            run.add(part)
    if answers := obj(extra, "answers"):
        run.add(Turn("\n".join(map(text, answers.values()))))


def _refine(step: Part, line: Json, last: Part | None) -> Iterator[Part]:
    """Take apart what the program mixes into calls, results and user turns."""
    if isinstance(step, ToolCall):
        yield replace(step, purpose=_PURPOSES.get(step.name))
    elif isinstance(step, Result):
        yield replace(step, relayed="agentId" in obj(line, "toolUseResult"))
    elif isinstance(step, Turn):
        words, reminders = cut(step.text, "<system-reminder>", "</system-reminder>")
        yield Said("\n".join(reminders), HARNESS)
        command = between(words, "<command-name>", "</command-name>")
        if _NOT_TYPED.match(words) or _CONTROLS.fullmatch(command or "") or not _by_person(line):
            yield Said(words, HARNESS)
        elif words.startswith("<bash-input>"):
            yield ToolCall("!", "Bash", between(words, "<bash-input>", "</bash-input>"), by="user")
        elif words.startswith(("<bash-stdout>", "<bash-stderr>")):
            streams = (between(words, f"<bash-{s}>", f"</bash-{s}>") for s in ("stdout", "stderr"))
            yield Result("!", "\n".join(filter(None, streams)))
        elif source := text(line.get("sourceToolUseID")):
            yield Result(source, words, failed=False)
        elif line.get("isMeta") and last and not command and not isinstance(last, Turn):
            # After a slash command this is its prompt. Elsewhere nobody typed it.
            yield Said(words, HARNESS)
        elif command:
            yield Turn(
                f"{command} {between(words, '<command-args>', '</command-args>') or ''}".strip()
            )
        else:
            yield Turn(words)
    else:
        yield step


def _by_person(item: Json) -> bool:
    return text(obj(item, "origin").get("kind")) in ("", "human")


def _add_attachment(run: Run, attachment: Json, by: str) -> None:
    kind = text(attachment.get("type"))
    if kind == "queued_command":
        words = content_text(run, attachment.get("prompt"))
        run.add(Turn(words) if _by_person(attachment) and not by else Said(words, HARNESS))
    elif not _HARNESS_ATTACHMENT.search(kind):
        run.add_unknown(f"attachment {kind}", attachment)
