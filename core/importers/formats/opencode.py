"""OpenCode: an export, the server's messages, `opencode run --format json`, or `storage/`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.importers.content import media
from blindpane.core.importers.formats.sessions import add_note, sessions
from blindpane.core.importers.formats.sub_agents import Family
from blindpane.core.importers.run import (
    HARNESS,
    PRODUCER,
    REASONING,
    SUMMARY,
    Result,
    Run,
    ToolCall,
    Turn,
)
from blindpane.core.importers.sources import FoundRun, NotALog, SourceLog, per_version
from blindpane.core.importers.values import Json, failed_exit, first, obj, objs, seq, text

_BOOKKEEPING = ("step-start", "step-finish", "snapshot", "patch", "agent", "retry", "compaction")

_STATE_FIELDS = frozenset({"input", "raw", "output", "error", "title", "metadata", "attachments"})
_ID = re.compile(r"(?:ses|msg|prt)_\w{1,100}")
_SESSION_IDS = re.compile(rb'"(id|parentID)": ?"(ses_\w+)"')
_LONGEST_HEADER = 2**13


def _is_message(item: Any) -> bool:
    return "role" in obj(item, "info") and "parts" in item


def _is_event(item: Json) -> bool:
    return "sessionID" in item and "type" in obj(item, "part")


def _stored(log: SourceLog) -> Json:
    """The object, if the file is one of storage/'s: a session, a message or a message's part."""
    item = next(iter(log.head), {})
    is_stored = _ID.fullmatch(text(item.get("id"))) and item.keys() & {"sessionID", "projectID"}
    return item if is_stored and len(log.head) == 1 else {}


def recognises(log: SourceLog) -> bool:
    return bool(_stored(log)) or any(
        _is_event(item) or any(map(_is_message, [item, *objs(item.get("messages"))]))
        for item in log.head
    )


def entries(log: SourceLog) -> Iterator[FoundRun]:
    if about := _stored(log):
        export = {"info": about, "messages": _stored_messages(log, about["id"])}
        if not export["messages"]:
            raise NotALog(f"{log}: is a piece of OpenCode's storage/; give that whole folder")
        yield FoundRun("session", partial(_read, export), export)
    elif any(map(_is_event, log.head)):
        yield from sessions(log, lambda event: text(event.get("sessionID")), _read_events)
    elif any(map(_is_message, log.head)):
        yield from sessions(log, _session, lambda messages: _read({"messages": messages}))
    else:
        yield from log.each(_read)


def _storage(log: SourceLog) -> Path:
    return log.path.absolute().parent.parent.parent


def _stored_messages(log: SourceLog, session: str) -> list[Json]:
    def under(kind: str, owner: str) -> list[Json]:
        # Files are named by ids, which rise with time.
        paths = (_storage(log) / kind / owner).glob("*.json") if _ID.fullmatch(owner) else ()
        return [item for path in sorted(paths) for item in log.companion(path)]

    messages = under("message", session)
    return [{"info": info, "parts": under("part", text(info.get("id")))} for info in messages]


@per_version
def _parents_in(folder: Path) -> dict[Path, Path]:
    """For each session in the folder, its parent's file. Both ids are near a file's start."""
    headers = {}
    for path in filter(Path.is_file, sorted(folder.glob("*.json"))):
        with suppress(OSError), path.open("rb") as stream:
            headers[path] = dict(reversed(_SESSION_IDS.findall(stream.read(_LONGEST_HEADER))))
    files = {ids[b"id"]: path for path, ids in headers.items() if b"id" in ids}
    return {
        p: files[ids[b"parentID"]] for p, ids in headers.items() if ids.get(b"parentID") in files
    }


def _parent(log: SourceLog) -> Path | None:
    return _parents_in(log.path.absolute().parent).get(log.path.absolute())


def _nearby(log: SourceLog) -> list[Path]:
    path = log.path.absolute()
    return [child for child, parent in _parents_in(path.parent).items() if parent == path]


FAMILY = Family(runs_in=entries, parent=_parent, nearby=_nearby)


def main_file(log: SourceLog) -> Path | None:
    if not _ID.fullmatch(session := text(_stored(log).get("sessionID"))):
        return FAMILY.main_file(log)
    path = next(_storage(log).glob(f"session/*/{session}.json"), None)
    return path and (FAMILY.main_file(SourceLog(path)) or path)


def _session(message: Json) -> str:
    return text(obj(message, "info").get("sessionID"))


def _read_events(events: list[Json]) -> Run:
    info = {"role": "assistant"}
    messages = [
        {"info": info | event, "parts": event.get("part", [] if "error" in event else event)}
        for event in events
    ]
    return _read({"messages": messages})


def _read(export: Any) -> Run:
    if not (messages := objs(obj(export).get("messages"))):
        raise BlindpaneError("has no `messages`")
    about = obj(export, "info")
    run = Run(
        name=text(about.get("id")) or _session(messages[0]),
        session=True,
        harness=f"OpenCode {text(about.get('version'))}".strip(),
    )
    add_note(run, about.get("title"), SUMMARY)
    undone, undone_from = obj(about, "revert").get("messageID"), None
    for message in messages:
        info = obj(message, "info")
        if undone and info.get("id") == undone:
            undone_from = len(run.steps)
        if info.get("role") not in ("user", "assistant"):
            run.add_unknown(first(info, "role") or "message", message)
            continue
        run.model = run.model or text(info.get("modelID"))
        for part in seq(message.get("parts")):
            _add_part(run, obj(part) or {"text": part}, info)
        error = obj(info, "error")
        add_note(run, obj(error, "data").get("message"))
        run.finish = text(error.get("name") or info.get("finish")) or run.finish
    if undone_from is not None:
        run.rewind(undone_from)
    return run


def _add_part(run: Run, part: Json, info: Json) -> None:
    kind = text(part.get("type"))
    if kind in ("text", "file", "subtask"):
        words = _file(part) if kind == "file" else text(first(part, "text", "prompt"))
        if part.get("synthetic") or part.get("ignored"):
            add_note(run, words, HARNESS)
        elif info["role"] == "user":
            run.add(Turn(words))
        else:
            add_note(run, words, SUMMARY if info.get("summary") is True else PRODUCER)
    elif kind == "reasoning":
        add_note(run, part.get("text"), REASONING)
    elif kind == "tool":
        _add_tool(run, part)
        run.add_rest(obj(part, "state"), _STATE_FIELDS)
    elif kind not in _BOOKKEEPING:
        run.add_unknown(kind, part)


def _file(part: Json) -> str:
    return media({"type": "file", "mime_type": part.get("mime"), "url": part.get("url")})


def _add_tool(run: Run, part: Json) -> None:
    call_id, state = text(part.get("callID")), obj(part, "state")
    run.add(ToolCall(call_id, text(part.get("tool")), state.get("input")))
    if state.get("status") in ("pending", "running") or not state:
        return
    if not state.keys() & {"output", "error"}:
        run.add_unread_result(call_id, state)
        return
    metadata = obj(state, "metadata")
    # A command that was stopped keeps what it had printed in the metadata.
    said = [text(state.get("output", metadata.get("output"))), text(state.get("error"))]
    said += map(_file, objs(state.get("attachments")))
    failed = state.get("status") == "error" or failed_exit(metadata.get("exit"))
    run.add(Result(call_id, "\n".join(filter(None, said)), failed))
