"""A script that calls the harness's tools, as in Codex's code mode, may also speak through them."""

import re
from collections.abc import Callable
from typing import NamedTuple

from blindpane.core.importers.run import Purpose, ToolCall
from blindpane.core.importers.speech import WITHHELD, is_prose
from blindpane.core.importers.values import first, obj, text

_RUNNERS = ("exec", "js_repl")
_CALL = re.compile(
    r"""\b(?:tools\.(\w+)\s*\(|tools\[["']([\w.]+)["']\]\s*\(|codex\.tool\(\s*["']([\w.]+)["'])"""
)
# A string or a comment that is not closed runs on, so that no text is searched twice.
_TOKEN = re.compile(
    _CALL.pattern + r"""|(?P<string>"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
    r"|`(?:\\.|[^`\\])*+`?)|//[^\n]*|[()]",
    re.S,
)
# These hand work to another agent, and bring back only its id.
_ONE_WAY = re.compile("spawn_agent$|send_|assign_|followup_")


class Script(NamedTuple):
    """A script without the words that it sends."""

    code: str
    words: list[str]
    # Its output may hold another agent's answer.
    hears_agents: bool


def speaking_script(call: ToolCall, purpose_of: Callable[[ToolCall], Purpose]) -> Script | None:
    """None, unless the call runs a script that uses a tool which is no action."""
    if call.name not in _RUNNERS:
        return None
    code = text(first(obj(call.arguments), "input", "code") or call.arguments)
    names = {"".join(found) for found in _CALL.findall(code)}
    purposes = {name: purpose_of(ToolCall("", name, None)) for name in names}
    if set(purposes.values()) <= {"act"}:
        return None
    words: list[str] = []
    # For each open bracket, the purpose of the tool whose arguments it is in.
    inside: list[Purpose | None] = [None]

    def cover(token: re.Match[str]) -> str:
        if name := token[1] or token[2] or token[3]:
            inside.append(purposes.get(name, "unknown"))
        elif token[0] == "(":
            inside.append(inside[-1])
        elif token[0] == ")" and len(inside) > 1:
            inside.pop()
        # Outside any call, prose may be a message that is kept in a variable.
        elif token["string"] and inside[-1] != "act" and (inside[-1] or is_prose(token[0])):
            words.append(token[0][1:].removesuffix(token[0][0]))
            return f'"{WITHHELD}"'
        return token[0]

    heard = (n for n, purpose in purposes.items() if purpose == "delegate")
    hears_agents = any(not _ONE_WAY.search(name) for name in heard)
    return Script(_TOKEN.sub(cover, code), words, hears_agents)
