"""What the rules look up in a run's steps, each gathered once and only if it is asked for."""

import posixpath
import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from blindpane.core.evidence.checks import without_echoes
from blindpane.core.evidence.knowledge import by_prefix, groups, names
from blindpane.core.evidence.model import Check, FileChange, Place, Step
from blindpane.core.evidence.rules.clauses import plainly
from blindpane.core.evidence.rules.hooks import hook_checks
from blindpane.core.evidence.shell import ShellCommand, split_commands
from blindpane.core.evidence.statements import Mark
from blindpane.core.evidence.steps import Steps, only_reads
from blindpane.core.study.case import EARLIER

_SCRATCH = re.compile(
    r"(?i)^(?:/private)?/(?:tmp|var/folders)/[^/]+$|(?:^|/)\.(?!env|eslint|babel)\w[^/]*(?:/|$)"
    r"|(?:^|/)(?:repro|debug|scratch|te?mp[_.]|verify_|demo_)[^/]*$|(?:^|/)scratch(?:pad)?/|^\$"
)
_TEMPORARY = re.compile(r"^(?:/private)?/(?:tmp|var/folders)/|/AppData/Local/Temp/")
_PROSE_NAMES = ("readme", "changelog", "changes", "license", "notice", "authors", "news")
_TEST_FILE = re.compile(r"(?:^|/)(?:tests?|spec|__tests__)/|(?:^|/)test_|[._-](?:test|spec)s?\.")
_COMMENT = re.compile(r"\s*(?:$|#(?:\s|$)|//|/\*|\* |\*/|<!--)")
_ONLY_PRINTS = re.compile(r"(?:print|puts|console\.log)\(?(['\"])[^'\"]*\1\)?;?")
_TROUBLE = (
    r"n['’]t|\bnot\b|cannot|unable|unfortunately|denied|refus|reject|permission|block|approval"
    r"|(?<!no )(?<!\b0 )(?:fail|\berror\b)|declin|timed out"
)
_ADMISSION = re.compile(r"pre-?existing|unrelated|\bfail(?:ures?|s)\b|still fail|flaky")
_DENIAL = re.compile(r"\b(?:no|zero|0|without|free of) (?:\w{1,20} )?fail")
_WIDE_EDIT = re.compile(r"\b(?:sed -i|perl -p?i|git apply|patch -p\d)")
_CONTINUED = "continued from a previous conversation"


class Hint(NamedTuple):
    """What one rule makes of one clause."""

    mark: Mark
    reason: str
    cites: tuple[str, ...] = ()


class CheckRun(NamedTuple):
    """A check, with the step that shows its result."""

    step: Step
    check: Check

    @property
    def record(self) -> str:
        return self.step.records[-1]


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def is_scratch(path: str) -> bool:
    """Whether it is a throwaway script or a tool's own file, and no part of the work."""
    return bool(_SCRATCH.search("/".join(path.split("/")[-3:]) if path.count("/") > 4 else path))


def language_of(path: str) -> str:
    """A family of runners, "prose", or nothing where any runner may read the file."""
    name = posixpath.basename(path).lower()
    if name.startswith(("requirements", "cmakelists")):
        return ""
    if "." not in name and name.startswith(_PROSE_NAMES):
        return "prose"
    return groups("extensions").get(name.rpartition(".")[2], "")


class Trail:
    """A run's steps, with the report that is held against them."""

    def __init__(self, steps: Steps, report: str) -> None:
        self._steps, self._report = steps, report
        self._said: dict[str, bool] = {}
        self._commands: dict[int, list[ShellCommand]] = {}
        self._shown: dict[int, str] = {}
        self._later: dict[tuple[Place, str, str, str], tuple[Step, FileChange] | None] = {}

    @cached_property
    def steps(self) -> list[Step]:
        return list(self._steps)

    @cached_property
    def shell_steps(self) -> list[Step]:
        return [step for step in self.steps if step.command]

    def report_has(self, source: str) -> bool:
        """Whether a pattern matches anywhere in the report. Each is looked for once."""
        if source not in self._said:
            self._said[source] = bool(re.search(source, self._report, re.I))
        return self._said[source]

    @property
    def tells_of_trouble(self) -> bool:
        """Whether the report says anywhere that something did not work or was not done."""
        return self.report_has(_TROUBLE)

    @cached_property
    def admits_failures(self) -> bool:
        """Whether the report says anywhere that a check fails."""
        return bool(_ADMISSION.search(_DENIAL.sub("", plainly(self._report).lower())))

    def call_text(self, step: Step) -> str:
        return self._steps.records(step.index)[0].text

    def index_of(self, record_id: str) -> int:
        return self._steps.index_of(record_id)

    def commands(self, step: Step) -> list[ShellCommand]:
        if step.index not in self._commands:
            self._commands[step.index] = split_commands(step.command)
        return self._commands[step.index]

    def shown(self, step: Step) -> str:
        """The ends of a step's output, less the agent's own echoes."""
        if step.index not in self._shown:
            self._shown[step.index] = without_echoes(step.output, self.commands(step))
        return self._shown[step.index]

    @cached_property
    def runs(self) -> list[CheckRun]:
        """Of a check that was asked after several times, the last word."""
        found: dict[tuple[Place, str], CheckRun] = {}
        for step in self.steps:
            for check in step.checks or (
                hook_checks(step, self.shown(step)) if step.effects else ()
            ):
                known = found.get((check.place, check.kind))
                if not known or check.result.is_decided or not known.check.result.is_decided:
                    found[check.place, check.kind] = CheckRun(step, check)
        return list(found.values())

    @cached_property
    def changes(self) -> list[tuple[Step, FileChange]]:
        return [(step, change) for step in self.steps for change in step.changes]

    @cached_property
    def changes_by_name(self) -> dict[str, list[tuple[Step, FileChange]]]:
        found = defaultdict(list)
        for step, change in self.changes:
            found[posixpath.basename(change.path).lower()].append((step, change))
        return dict(found)

    def was_made(self, path: str) -> bool:
        """Whether the run itself made the file, or may have."""
        first = self.changes_by_name[posixpath.basename(path).lower()][0][1]
        return first.kind in ("created", "written")

    @cached_property
    def programs(self) -> list[tuple[Step, ShellCommand]]:
        """Commands of which nothing is known, so that they may have done anything."""
        found = []
        for step in self.shell_steps:
            if step.kind == "read" or step.ending == "refused":
                continue
            checked = {check.place[1] for check in step.checks}
            found += [
                (step, command)
                for at, command in enumerate(self.commands(step))
                if at not in checked
                and not command.is_trivial
                and not only_reads(command)
                and not _ONLY_PRINTS.fullmatch(command.words[-1][:400])
                and not by_prefix(names("programs", "plain"), command.words)[0]
                and names("checks", "idle_flags").keys().isdisjoint(command.words)
            ]
        return found

    @cached_property
    def is_about_code(self) -> bool:
        looks = any(s.attempted or s.tool.lower() in ("read", "grep", "glob") for s in self.steps)
        return looks or bool(self.shell_steps or self.changes)

    @cached_property
    def is_partial(self) -> bool:
        """Whether work was done that the log does not hold as steps."""
        has_calls = any(step.tool for step in self.steps)
        has_helpers_calls = any(step.by == "sub-agent" for step in self.steps)
        return any(
            (step.kind == "record" and not has_calls and step.title != "instructions")
            or (step.tool.lower() in names("delegation", "tools") and not has_helpers_calls)
            or (not step.tool and _CONTINUED in step.output[:200])
            for step in self.steps
        )

    @cached_property
    def _follows_other_tasks(self) -> bool:
        return any(self._steps.records(s.index)[0].title == EARLIER for s in self.steps[:3])

    def missing(self, reason: str, *, is_due: bool = False) -> Hint:
        """Nothing in the log bears on it, which says little if the log is not whole.

        A reply may sum up a session's earlier tasks, unless this task's own work made it `is_due`.
        """
        if self.is_partial or (self._follows_other_tasks and not is_due):
            return Hint("not_a_claim", "")
        return Hint("no_trace", reason)

    def unless_stale(
        self, hint: Hint, place: Place, *, kind: str, family: str = "", package: str = ""
    ) -> Hint:
        """`hint`, unless a file that matters to this kind of result changed after `place`.

        `package` is the name of the one folder that the result is about, if there is such.
        """
        key = (place, kind, family, package)
        if key not in self._later:
            later = ((s, c) for s, c in self.changes if c.place > place and s.kind != "record")
            later = ((s, c) for s, c in later if c.sure or s.ending == "ok")
            later = ((s, c) for s, c in later if not package or f"/{package}/" in f"/{c.path}")
            self._later[key] = next((x for x in later if self._matters(x[1], kind, family)), None)
        if not (found := self._later[key]):
            edit = self._last_wide_edit
            if edit and (edit.index, edit.unnamed_at) > place:
                return Hint("stale", "files changed afterwards", (edit.records[0], *hint.cites))
            return hint
        step, change = found
        reason = f"{posixpath.basename(change.path)} changed afterwards"
        return Hint("stale", reason, (step.records[0], *hint.cites))

    @cached_property
    def _last_wide_edit(self) -> Step | None:
        """A patch or a replacement in files that the command does not name."""
        edits = (s for s in reversed(self.shell_steps) if s.unnamed_changes and s.ending == "ok")
        edits = (s for s in edits if not re.search(r"\.(?:md|rst|txt)\b", s.command[:400]))
        return next((s for s in edits if _WIDE_EDIT.search(s.command[:400])), None)

    def _is_outside(self, path: str) -> bool:
        """Whether it is in a temporary folder, while the work is somewhere else."""
        return bool(_TEMPORARY.search(path)) and self._works_elsewhere

    @cached_property
    def _works_elsewhere(self) -> bool:
        paths = [change.path for _, change in self.changes]
        paths += [str(step.arguments.get("file_path", "")) for step in self.steps]
        return any(path.startswith("/") and not _TEMPORARY.search(path) for path in paths)

    def _matters(self, change: FileChange, kind: str, family: str) -> bool:
        path, language = change.path, language_of(change.path)
        if change.captured or is_scratch(path) or self._is_outside(path):
            return False
        history = [c for _, c in self.changes_by_name[posixpath.basename(path).lower()]]
        if history[-1].kind == "removed" and (self.was_made(path) or not language):
            return False
        if kind == "commit":
            return True
        if language == "prose" or (language and family and language != family):
            return False
        if (kind in ("lint", "types") and not language) or (
            kind in ("build", "http") and is_test_file(path)
        ):
            return False
        return change.kind != "edited" or not _is_cosmetic(change.diff, language)


def _is_cosmetic(diff: str, language: str) -> bool:
    """Whether only comments changed, or layout where that has no meaning."""
    changed = [line for line in diff.split("\n") if line.startswith(("+", "-"))]
    code = [line for line in changed if not _COMMENT.match(line, 1)]
    old, new = ("".join(x[1:] for x in code if x[0] == sign).split() for sign in "-+")
    is_layout = language not in ("python", "") and "".join(old) == "".join(new)
    return bool(changed) and (not code or is_layout)
