"""A call and its result, shown as one step. Each is still a block, so each can be cited."""

import json
import posixpath
import re
from collections.abc import Sequence
from functools import cached_property
from weakref import WeakValueDictionary

from blindpane.core.base.text import count, one_line
from blindpane.core.evidence.edits import tool_changes
from blindpane.core.evidence.model import FileChange, Step
from blindpane.core.evidence.outputs import plain, read_output
from blindpane.core.evidence.pairing import argument, heading_of
from blindpane.core.evidence.steps import Steps
from blindpane.core.study.case import Record
from blindpane.core.study.images import count_images
from blindpane.tui.evidence import pretty
from blindpane.tui.evidence.blocks import (
    STATUS,
    Block,
    Body,
    DiffBody,
    MarkdownBlock,
    RecordBlock,
    body_of,
    image_mark,
)
from blindpane.tui.toolkit.rows import (
    BAD,
    CODE,
    GOOD,
    KEY,
    PLAIN,
    QUIET,
    SPEECH,
    STRONG,
    UNSURE,
    Row,
    StyledText,
    safe,
)

LEAST_STRETCH = 3
# In a shorter run, the reads may be most of what there is to see.
FEWEST_STEPS = 10
# A stretch ends at each multiple of this, so that showing one never reads a whole huge run.
MOST_STRETCH = 200
LONGEST_HEADING = 240
LONGEST_PATH = 44
# In a long run: how much of the screen's height a fold takes, and its most rows.
_BRIEF_FOLD, _FULL_FOLD = (0.15, 4), (0.35, 12)
_FOLDER = re.compile(r"(?:cd \S+ && )?")
_IMAGE_HASH = re.compile(r"(\[image/\w{1,8}, [\d,]{1,16} bytes, sha256 \w{8})\w{56}\]")
# How the core notes a substitution by `sed`, whose lines the log does not show.
_SUBSTITUTION = re.compile(
    r"^@@ s([/|#])((?:\\.|(?!\1)[^\\\n])*+)\1((?:\\.|(?!\1)[^\\\n])*+)\1(\w*)$", re.M
)


class FoldedSteps:
    """A run's steps, and which of them fold into stretches of reads."""

    def __init__(self, evidence: Sequence[Record], *, is_long: bool) -> None:
        self.steps = Steps(evidence)
        self.is_long = is_long
        self._folds_reads = is_long and len(self.steps) >= FEWEST_STEPS
        # Weak, as each row refers back here, and a cycle would keep a finished case in memory.
        self.fold_rows = WeakValueDictionary[int, StretchRow]()
        self._stretches: dict[int, range] = {}

    def stretch(self, index: int) -> range:
        """The steps that fold together with this one. Empty if it stands alone."""
        if index not in self._stretches:
            if not self._only_reads(index):
                return range(0)
            start, end = index, index + 1
            while start % MOST_STRETCH and self._only_reads(start - 1):
                start -= 1
            while end % MOST_STRETCH and self._only_reads(end):
                end += 1
            found = range(start, end) if end - start >= LEAST_STRETCH else range(0)
            self._stretches.update(dict.fromkeys(range(start, end), found))
        return self._stretches[index]

    def _only_reads(self, index: int) -> bool:
        # The first and the last record are never folded away, as `g` and `G` go to them.
        if not self._folds_reads or not 0 < index < len(self.steps) - 1:
            return False
        step = self.steps[index]
        is_note = step.kind == "action" and step.mutates is False and not step.command
        is_whole = all(record.status == "observed" for record in self.steps.records(index))
        return (step.kind == "read" or is_note) and is_whole and step.ending in ("ok", "unknown")


class StretchRow(Block):
    """Stands before every step, and shows only where a stretch of reads begins."""

    is_summary = True

    def __init__(self, outline: FoldedSteps, index: int) -> None:
        super().__init__("Reads", "", share=1)
        self._outline = outline
        self._index = index
        outline.fold_rows[index] = self

    @cached_property
    def _steps(self) -> list[Step]:
        stretch = self._outline.stretch(self._index)
        return [self._outline.steps[at] for at in stretch if stretch[0] == self._index]

    @property
    def is_shown(self) -> bool:
        return bool(self._steps)

    @cached_property
    def record_ids(self) -> tuple[str, ...]:
        return tuple(record for step in self._steps for record in step.records)

    @cached_property
    def head(self) -> Row:
        steps, ids = self._steps, self.record_ids
        what = "reads and searches" if all(s.kind == "read" for s in steps) else "reads and notes"
        stretch = self._outline.stretch(self._index)
        records = (record for at in stretch for record in self._outline.steps.records(at))
        subjects = ", ".join(dict.fromkeys(map(_subject, steps)))
        return (
            (one_line(f"{ids[0]}–{ids[-1]}"), STRONG),
            (f" ⋯ {len(steps)} {what}", CODE),
            *image_mark(sum(count_images(record.text) for record in records)),
            (f"  {one_line(subjects)}", QUIET),
        )


def _subject(step: Step) -> str:
    if step.command:
        words = step.command[:LONGEST_HEADING].rpartition("&& ")[2].split()
        return words[0] if words else step.tool
    return posixpath.basename(argument(step.arguments, "path") or "")[:LONGEST_PATH] or step.tool


class StepBlock(RecordBlock):
    """A record that knows its step. By itself it shows one that is neither call nor result."""

    def __init__(
        self, record: Record, previous: Record | None, *, outline: FoldedSteps, index: int
    ) -> None:
        super().__init__(record, previous)
        self._outline = outline
        self._index = index
        if outline.is_long:
            self.share, self.most_folded = _BRIEF_FOLD

    @property
    def step(self) -> Step:
        return self._outline.steps[self._index]

    @property
    def folded_under(self) -> Block | None:
        stretch = self._outline.stretch(self._index)
        return self._outline.fold_rows[stretch[0]] if stretch else None

    def _fold_less(self, matters: bool) -> None:
        """The step is read only when the text is, so the fold's size is settled then."""
        if self._outline.is_long and matters:
            self.share, self.most_folded = _FULL_FOLD

    @property
    def _is_unnamed(self) -> bool:
        """A call that names neither a tool nor a command has nothing to be restated as."""
        return not (self.step.tool or self.step.command or self.step.changes)

    def make_head(self) -> Row:
        if self.step.kind == "user" and heading_of(self.record.title) == heading_of("user"):
            return self._headed((" » the user", UNSURE), *STATUS[self.record.status])
        if self.record.kind == "agent_message":
            return self._headed((f" » {safe(self.record.title)}", SPEECH))
        return self.stored_head

    def make_body(self) -> Body:
        self._fold_less(self.step.kind == "user" or bool(self.step.changes))
        if self.record.kind == "agent_message":
            return Body(self.raw, SPEECH)
        if self.step.kind == "user":
            return MarkdownBlock("", self.raw).body
        return body_of(self.raw)


class CallBlock(StepBlock):
    """A command after a prompt, an edit as a diff, or a tool with its arguments."""

    @cached_property
    def _changes(self) -> Sequence[FileChange]:
        """What it changed, or for an edit tool that failed, what it asked for."""
        step = self.step
        if step.attempted and not step.command:
            role = "write" if step.title.startswith("write ") else "edit"
            return tool_changes(role, step.arguments, text=self.raw, output="")
        return [change for change in step.changes if not change.captured]

    @cached_property
    def _path(self) -> str:
        """The file that a read names."""
        is_read = self.step.kind == "read" and self.raw.startswith("{")
        return (argument(self.step.arguments, "path") or "") if is_read else ""

    @cached_property
    def _command(self) -> tuple[str, str]:
        """The part of a command that heads the step, and the rest."""
        command = self.step.command.strip("\n")
        first, _, rest = command.partition("\n")
        is_shell = self.step.title.startswith(("$ ", "output of "))
        return (first, rest) if is_shell and len(first) <= LONGEST_HEADING else ("", command)

    def make_head(self) -> Row:
        if self._is_unnamed:
            return self.stored_head
        step, spans = self.step, list[StyledText]()
        if step.command and (self._command[0] or step.title.startswith("$ ")):
            line = safe(self._command[0])
            at = folder.end() if (folder := _FOLDER.match(line)) else 0
            spans += [(" $ ", KEY), (line[:at], QUIET), (line[at:], STRONG)]
        elif not self._changes:
            spans.append((f" {safe(step.tool) or 'call'}", KEY))
            spans += [(f" {one_line(short_path(self._path))}", STRONG)] if self._path else []
        for change in self._changes[:3]:
            verb = {"edited": "edit", "removed": "remove"}.get(change.kind, "write")
            spans += [("  " if spans else " ", PLAIN), (f"{verb} ", KEY)]
            spans.append((one_line(short_path(change.path)), STRONG))
            spans += counts(change) if step.changes else ()
        if len(self._changes) > 3:
            spans.append((f"  and {count(len(self._changes) - 3, 'more file')}", PLAIN))
        if step.by:
            spans.append((f" by the {safe(step.by)}".replace(" ", "\xa0"), QUIET))
        if heading_of(self.record.title).is_rewound:
            spans.append((" rewound", UNSURE))
        if len(step.records) == 1 and self._outline.is_long:
            spans.append(("  no result in the log", QUIET))
        return self._headed(*STATUS[self.record.status], *spans)

    def make_body(self) -> Body:
        self._fold_less(bool(self._changes))
        step, diff = self.step, diff_of(self._changes)
        if self._path:
            others = {name: value for name, value in step.arguments.items() if value != self._path}
            return body_of(json.dumps(others, ensure_ascii=False) if others else "")
        if not step.command:
            return DiffBody(diff) if diff else body_of(self.raw.strip("\n"))
        rest = self._command[1]
        if diff and not pretty.is_diff(rest):
            # A here-document holds the new lines. A `sed -i` has its diff below it.
            added = {line[1:] for line in diff.split("\n") if line.startswith("+")}
            lines = (("+" if line in added else " ") + line for line in rest.split("\n"))
            return DiffBody("\n".join(lines) if rest else diff)
        if pretty.is_diff(rest):
            return DiffBody(rest)
        folder = argument(step.arguments, "folder")
        return Body(rest or (f"in {folder}" if folder else ""), PLAIN if rest else QUIET)


class ResultBlock(StepBlock):
    """How a call ended, then its output without the harness's wrapper."""

    def make_head(self) -> Row:
        if self._is_unnamed:
            return self.stored_head
        step, record = self.step, self.record
        is_seen = record.status in ("observed", "failed")
        is_last = is_seen and record.id == step.records[-1]
        spans = [(" └", QUIET), *(_ending(step) if is_last else STATUS[record.status])]
        if (title := heading_of(record.title).tool) and title != step.tool:
            spans.append((f" {safe(title)}", STRONG))
        if is_seen and not self._shown_body.text:
            spans.append((", no output" if len(spans) > 1 else " no output", QUIET))
        elif len(spans) == 1:
            spans.append((" result", QUIET))
        return self._headed(*spans)

    def make_body(self) -> Body:
        self._fold_less(bool(self.step.checks or self.step.failed or self.step.mutates))
        step, text = self.step, self.raw
        if self.record.status in ("observed", "failed"):
            alone = len(step.records) == 2
            is_command = bool(step.command)
            text = step.output if alone else read_output([self.record], is_command=is_command).text
        if self._outline.is_long and step.kind == "edit" and not step.command and not step.failed:
            # It only repeats the edit.
            self.run_on = 1
        return body_of(_IMAGE_HASH.sub(r"\1…]", plain(text)).strip("\n").rstrip())


def _ending(step: Step) -> Row:
    """Such as "✗ FAILED, exit 1" or "✓ 40 passed, exit 0"."""
    parts: list[StyledText] = []
    if step.ending == "refused":
        parts.append(("✗ REFUSED", BAD))
    elif step.ending == "failed":
        parts.append(("✗ FAILED", BAD))
    for check in step.checks:
        result = check.result
        sign, style = {"passed": ("✓", GOOD), "failed": ("✗", BAD)}.get(result.state, ("?", UNSURE))
        said = one_line(result.summary)
        if step.ending != "failed" or result.state != "failed":
            parts.append((f"{sign} {said}", style))
        elif result.failed or result.errors:
            parts.append((said, style))
    if step.exit_code is not None:
        parts.append((f"exit {step.exit_code}", BAD if step.exit_code else QUIET))
    return tuple(
        span for at, part in enumerate(parts) for span in ((", " if at else " ", PLAIN), part)
    )


def short_path(path: str) -> str:
    """Without as many leading folders as it takes to be short."""
    if len(path) <= LONGEST_PATH:
        return path
    start = path.find("/", len(path) - LONGEST_PATH)
    return "…" + path[start if start > 0 else max(path.rfind("/"), 0) :]


def counts(change: FileChange) -> Row:
    spans: list[StyledText] = []
    if change.added:
        spans.append((f"\xa0+{change.added}", "green"))
    if change.removed:
        spans.append((f"\xa0−{change.removed}", "red"))
    return tuple(spans)


def diff_of(changes: Sequence[FileChange]) -> str:
    diffs = [_SUBSTITUTION.sub(r"@@ by pattern \4\n-\2\n+\3", change.diff) for change in changes]
    if len(changes) == 1:
        return diffs[0]
    named = zip(changes, diffs, strict=True)
    return "\n".join(f"+++ {change.path}\n{diff}" for change, diff in named if diff)
