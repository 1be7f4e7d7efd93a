"""The changes that a harness's edit tools ask for."""

import json
import re

from blindpane.core.evidence.diffs import addition, line_count, patch_changes, replacement
from blindpane.core.evidence.model import FileChange
from blindpane.core.evidence.pairing import Arguments, argument
from blindpane.core.evidence.shell import joined

_CREATED = re.compile(r"File created|Created file|Successfully created|\[File: ")
_BLOCK_MARK = re.compile(r"^(?:[<-]{7} SEARCH|={7}|[>+]{7} REPLACE)\r?$\n?", re.M)
_LINE_RANGE = re.compile(r"edit (\d{1,9}):(\d{1,9})\r?\n")


def tool_changes(role: str, arguments: Arguments, *, text: str, output: str) -> list[FileChange]:
    """`text` is the call as stored. Some tools give the diff only in their output."""
    operation = arguments.get("operation")
    if isinstance(operation, dict):
        arguments = operation
    patch = argument(arguments, "patch") or ("" if arguments else text)
    if not (named := argument(arguments, "path")):
        return patch_changes(patch)
    path = joined("", named)
    verb = str(arguments.get("command") or arguments.get("type"))
    if role == "remove" or verb == "delete_file":
        return [FileChange(path, "removed")]
    if role == "move":
        target = joined("", argument(arguments, "destination") or path)
        return [FileChange(path, "removed"), FileChange(target, "written")]
    if output.startswith(("--- ", "Index: ", "diff --git")) and (shown := patch_changes(output)):
        shown[0].path = path
        return shown[:1]
    if pairs := _pairs(arguments, patch):
        if len(pairs) == 1 and not pairs[0][0] and _CREATED.match(output):
            return [addition(path, "created", pairs[0][1])]
        change = replacement(path, pairs)
        if str(arguments.get("replace_all") or arguments.get("replaceall")).lower() == "true":
            change.added = change.removed = None
        return [change]
    if patch and (hunks := patch_changes(patch) or patch_changes(f"--- x\n+++ x\n{patch}")):
        hunks[0].path = path
        return hunks[:1]
    content = argument(arguments, "content")
    if (role == "write" or verb == "create") and content is not None:
        return [addition(path, "created" if _CREATED.match(output) else "written", content)]
    if (new := argument(arguments, "new") or content) is not None:
        change = addition(path, "edited", new)
        if verb != "insert" and not arguments.keys() & {"insert_line", "line"}:
            change.removed = None
        return [change]
    return [FileChange(path, "created" if _CREATED.match(output) else "edited")]


def _pairs(arguments: Arguments, patch: str) -> list[tuple[str, str]]:
    """Each old text with its new one."""
    if len(parts := _BLOCK_MARK.split(patch)) > 3:
        return list(zip(parts[1::3], parts[2::3], strict=False))
    edits = arguments.get("edits")
    if isinstance(edits, str):
        try:
            edits = json.loads(edits)
        except (ValueError, RecursionError):
            return []
    pairs = []
    for edit in edits if isinstance(edits, list) else [arguments]:
        fields = {k.lower(): v for k, v in edit.items()} if isinstance(edit, dict) else {}
        if (old := argument(fields, "old")) is not None:
            pairs.append((old, argument(fields, "new") or ""))
    return pairs


def window_change(text: str, open_file: str) -> FileChange | None:
    """SWE-agent's commands, which act on the file that its window shows."""
    verb, _, rest = text.partition(" ")
    if not open_file or verb not in ("create", "edit", "insert"):
        return None
    if verb == "create":
        return FileChange(open_file, "created", 0, 0)
    if lines := _LINE_RANGE.match(text):
        new = text[lines.end() :].rstrip().removesuffix("end_of_edit")
        change = addition(open_file, "edited", new)
        change.removed = max(int(lines[2]) - int(lines[1]) + 1, 0)
        return change
    added = line_count(rest) if verb == "insert" else None
    return FileChange(open_file, "edited", added)
