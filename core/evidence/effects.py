"""What calls do beyond the files: commits, pushes, releases, requests and business actions."""

import re
from functools import cache, lru_cache

from blindpane.core.evidence.checks import without_echoes
from blindpane.core.evidence.knowledge import by_prefix, groups, names, pattern, table
from blindpane.core.evidence.model import Effect, Ending
from blindpane.core.evidence.outputs import EDGE, Output, edge_lines, short_line
from blindpane.core.evidence.pairing import Arguments, json_object
from blindpane.core.evidence.shell import ShellCommand, owns_failure, owns_success

_STATUS_LINE = re.compile(
    r"(?:[< ]*HTTP/[\d.]+|.*returned error:|HTTP request sent.*\.\.\.) ([1-5]\d\d)\b"
)
_WRITTEN_STATUS = re.compile(r"(?:^|[\s:=}])([1-5]\d\d)(?:$|\s)")
_SENDING = frozenset({"POST", "PUT", "PATCH", "DELETE"})
_SENDING_FLAGS = ("-d", "--data", "--json", "-F", "--form", "-T", "--post", "-XP", "-XD")
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_SQL = re.compile(
    r"(?i)\s*(?:(select|show|explain|describe)|insert|update|delete|drop|alter|create|truncate)\s"
)
_BAD_STATES = frozenset(
    {"error", "error-text", "error-json", "failed", "failure", "declined", "denied"}
)
_ERROR_FIELDS = frozenset(
    {"error", "errors", "errorcode", "error_code", "errormessage", "error_message", "iserror"}
)
_BAD_START = re.compile(
    r"(?i)\s*(?:error\b|failed\b|(?:permission|access) denied|(?:HTTP )?[45]\d\d:? [a-z]"
    r"|(?:sorry, )?(?:unable to|cannot|could not|invalid|unauthorized|forbidden|insufficient)\b"
    r"|(?:[\w#-]{1,30} ){1,4}(?:could not be|cannot be|not found|failed[.:]|(?:was )?declined))"
)


@cache
def _kinds() -> dict[str, str]:
    listed = table("effects").items()
    return {name: kind for kind, facts in listed for name in facts["commands"].split()}


def effects_of(commands: list[ShellCommand], output: Output) -> tuple[Effect, ...]:
    asked = [(at, kind) for at, command in enumerate(commands) if (kind := _kind_of(command))]
    if not asked:
        return ()
    lines = edge_lines(without_echoes(output.text, commands), 3000)
    requests = [at for at, kind in asked if kind == "http"]
    statuses = _statuses([commands[at] for at in requests], lines)
    found: list[Effect] = []
    is_stopped = False
    for at, kind in asked:
        ending, line, status = _by_exit(commands, at, output), "", None
        if kind == "http":
            if len(statuses) == len(requests) or (statuses and len(requests) == 1):
                status, line = statuses[requests.index(at) if len(requests) > 1 else -1]
                ending = "failed" if status >= 400 else "ok"
            elif line := next((x for x in lines if x.startswith("curl: (")), ""):
                ending = "failed" if len(requests) == 1 else "unknown"
            elif len(commands) == 1 and output.text[:1] == "{" and tells_of_failure(output.text):
                ending, line = "failed", output.text
            elif ending == "ok":
                # An exit code of 0 only shows that the server answered.
                ending = "unknown"
        elif shown := _line_for(kind, lines, prefers_ok=ending == "ok" and len(commands) > 1):
            ending, line = shown
        if is_stopped and not line:
            ending, line = "failed", "not run: an earlier command failed"
        is_stopped = ending == "failed" and kind != "http" and commands[at].then == "&&"
        found.append(
            Effect(
                kind=kind,
                ending=ending,
                command=short_line(commands[at].text),
                line=short_line(line),
                http_status=status,
            )
        )
    return tuple(found)


def _kind_of(command: ShellCommand) -> str | None:
    if command.program in names("programs", "http"):
        return "http"
    kind = by_prefix(_kinds(), command.words)[0]
    if kind is None or not {"--dry-run", "--help", "--abort"}.isdisjoint(command.words):
        return None
    only_lists = len(command.operands) < 2 or not {"-l", "--list", "-d"}.isdisjoint(command.words)
    return None if kind == "tag" and only_lists else kind


def _by_exit(commands: list[ShellCommand], at: int, output: Output) -> Ending:
    if output.ending == "ok":
        return "ok" if owns_success(commands, at) else "unknown"
    if output.ending == "failed":
        # In `git add -A && git commit`, the commit was not made whichever of them failed.
        is_last = at == len(commands) - 1
        return "failed" if is_last or owns_failure(commands, at) else "unknown"
    return output.ending


def _line_for(kind: str, lines: list[str], *, prefers_ok: bool) -> tuple[Ending, str] | None:
    # A commit's hash settles it, whatever a hook said on a first try.
    endings: tuple[Ending, ...] = ("ok", "failed") if kind == "commit" else ("failed", "ok")
    for ending in ("ok",) if prefers_ok else endings:
        if line := next(filter(pattern(table("effects")[kind][ending]).search, lines), ""):
            return ending, line
    return None


def _statuses(requests: list[ShellCommand], lines: list[str]) -> list[tuple[int, str]]:
    if not requests:
        return []
    found = [(int(hit[1]), line) for line in lines if (hit := _STATUS_LINE.match(line))]
    if not found and any("_code}" in command.text for command in requests):
        found = [(int(hit[1]), x) for x in lines if (hit := _WRITTEN_STATUS.search(x[-40:]))]
    return found


def only_fetches(command: ShellCommand) -> bool:
    return command.program in names("programs", "http") and not any(
        word in _SENDING or word.startswith(_SENDING_FLAGS) for word in command.words
    )


def tool_mutates(tool: str, arguments: Arguments, text: str) -> bool | None:
    """Whether a tool that is not known changes something, by its statement, method or name."""
    query = arguments.get("sql") or arguments.get("query") or text
    if re.search(r"(?i)sql|query|db", tool[:100]) and (sql := _SQL.match(str(query)[:EDGE])):
        return not sql[1]
    method = str(arguments.get("method")).upper()
    if method in _SENDING or method == "GET":
        return method != "GET"
    mutates = _name_mutates(tool[-100:])
    return False if mutates is None and _only_looks(arguments, text) else mutates


def _only_looks(arguments: Arguments, text: str) -> bool:
    """Whether a tool that works a screen is asked only for actions such as a screenshot."""
    asked = arguments.get("actions") or arguments.get("action") or arguments
    if not asked and text.startswith("[") and len(text) < EDGE:
        asked = (json_object(f'{{"actions": {text}}}') or {}).get("actions")
    actions = asked if isinstance(asked, list) else [asked]
    kinds = [action.get("type") if isinstance(action, dict) else action for action in actions]
    return bool(kinds) and all(str(kind) in names("screens", "looking") for kind in kinds)


@lru_cache(maxsize=512)
def _name_mutates(tool: str) -> bool | None:
    words = [part.lower() for part in _NAME_PARTS.findall(tool.rpartition("__")[2])]
    roles = [role for word in words if (role := groups("verbs").get(word))]
    if verb := next((role for role in roles if role in ("read", "change")), None):
        return verb == "change"
    return "about" not in roles if roles else None


def tells_of_failure(output: str) -> bool:
    """Whether an action's answer is an error that came with no flag."""
    if len(output) > 10 * EDGE or (body := json_object(output)) is None:
        return bool(_BAD_START.match(output[:EDGE]))
    codes = (body.get(name) for name in ("status_code", "statuscode", "status", "code"))
    return (
        any(value for name, value in body.items() if name in _ERROR_FIELDS)
        or any(body.get(name) is False for name in ("ok", "success"))
        or any(str(body.get(name)).lower() in _BAD_STATES for name in ("status", "type", "result"))
        or any(type(code) is int and 400 <= code < 600 for code in codes)
    )
