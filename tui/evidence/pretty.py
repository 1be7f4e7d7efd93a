"""Laying out JSON and colouring diffs. Only white space changes: every value stays as written."""

import json
import re

# Past this, the layout would hold up the screen, and the text is shown as it is.
MOST_JSON = 300_000
# A value this short stays on one line, and so does a whole text up to `SMALL`.
ONE_LINE, SMALL = 64, 140

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}},:]|[^\s\[\]{{}},:]+")
_ESCAPE = re.compile(r"\\.")
_DIFF = re.compile(r"^(?:@@ |diff --git |\+\+\+ |\*\*\* (?:Begin Patch|Update File))", re.MULTILINE)
JSON_KEY = re.compile(rf"(?:(?<=^)|(?<=[ {{])){_STRING}(?=:)")


def lay_out_json(text: str) -> str | None:
    """The text with one value to a line, if it is a JSON object or array."""
    if len(text) > MOST_JSON or text.lstrip()[:1] not in ("{", "["):
        return None
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return None
    # For each open container: its finished items, and the parts of the one being read.
    stack: list[tuple[list[str], list[str]]] = [([], [])]
    for token in _TOKEN.findall(text):
        items, parts = stack[-1]
        if token in "{[":
            parts.append(token)
            stack.append(([], []))
        elif token in ",}]":
            if parts:
                items.append("".join(parts))
            parts.clear()
            if token != ",":
                stack.pop()
                stack[-1][1].append(_container(items, len(stack)) + token)
        else:
            parts.append(": " if token == ":" else _ESCAPE.sub(_break_line, token))
    return "".join(stack[0][1])


def _container(items: list[str], depth: int) -> str:
    if len(line := ", ".join(items)) <= (SMALL if depth == 1 else ONE_LINE) and "\n" not in line:
        return line
    # Deeper indents would leave no room for the text.
    indent = "  " if depth < 12 else ""
    return ("\n" + ",\n".join(items)).replace("\n", "\n" + indent) + "\n"


def _break_line(escape: re.Match[str]) -> str:
    """Code and output inside a string are easier to read a line at a time."""
    return escape[0] + "\n" if escape[0] == "\\n" else escape[0]


def is_diff(text: str) -> bool:
    return bool(_DIFF.search(text, 0, 20_000))


def diff_style(line_start: str) -> str:
    if line_start.startswith(("+++", "---", "diff ")):
        return "bold"
    return {"+": "green", "-": "red", "@": "cyan"}.get(line_start[:1], "")
