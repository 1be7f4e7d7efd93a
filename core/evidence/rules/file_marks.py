"""Claims that files were made, changed or removed."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from blindpane.core.evidence.knowledge import groups
from blindpane.core.evidence.model import FileChange, Step
from blindpane.core.evidence.overview import same_file
from blindpane.core.evidence.rules.clauses import Clause
from blindpane.core.evidence.rules.trail import Hint, Trail, is_scratch

_VERB = re.compile(
    r"(?<![\w-])(?:(?P<made>created|wrote|written|generated|saved|scaffolded|drafted|authored"
    r"|set up)"
    r"|(?P<removed>removed|deleted|dropped|got rid of)"
    r"|(?P<changed>added|updated|modified|edited|changed|fixed|patched|rewrote|rewritten|refactored"
    r"|renamed|moved|bumped|documented|corrected|adjusted|tweaked|implemented|replaced|extended"
    r"|tightened|appended|inserted|simplified|reworked|revised|amended|switched|raised|lowered"
    r"|increased|reduced|pinned|registered|extracted|introduced|cleaned up|noted|recorded|wired"
    r"|put|set|split|made|swapped|guarded|wrapped|converted|migrated|ported|enabled|disabled"
    r"|repaired|described|explained"
    r"|resolved|addressed|improved|restructured|expanded|hardened|exported|configured|applied))\b"
)
_ACTIVE = re.compile(
    r"(?:^[^a-z§]*|[:|—–] |- |\b(?:i|we|i've|we've|and|then|also)(?: have)? )"
    r"(?:(?:also|just|now|then|\w+ly) )*$"
)
_PASSIVE = re.compile(
    r"(?:(?:,| and|, and) §+)*(?: file)?(?::\d[\d-]*)?"
    r"(?: (?:has|have|was|were|is now|are now)(?: (?:been|also|now|\w+ly))*| ?[:|(—–-]+ ?[✅✓]?)? ?"
)
_DIRECT = re.compile(
    r":?(?: (?:an?|the|new|basic|both|old|unused|obsolete|empty|initial|simple|your|stale|legacy"
    r"|file|files|script|module|test|two|three|called|named|comprehensive|deprecated"
    r"|temporary):?)* (?:§+(?: \([^()]*\))?(?:,| and|, and) (?:the )?)*"
)
_PLACE = re.compile(
    r"\b(?:in|into|to|from|at|inside) (?:the |a new |your )?(?:§+(?:,| and|, and) )*$"
)
# After these, a file is what the changed code does something with.
_ABOUT = re.compile(
    r"\b(?:to (?!the |§|an? |your |\d)\w+|that|which|so|for|like|when|as|by|with|where|based"
    r"|match\w*"
    r"|references?|links?|calls?|imports?|defined|used|found|described|(?:us|follow|call|read"
    r"|point|import|load|refer|writ)\w*ing)\b"
)
_AFTER_FILE = re.compile(
    r"$|[.,:)]| ?[(|—–✅-]| (?:file|and|with|to|for|in|at|so|as|which|that|\w+ing|too)\b"
)
_LIST_OF_FILES = re.compile(
    r"\W*(?:files? (?:i )?(?:changed|modified|created|updated|added|touched|edited)"
    r"|(?:changed|modified|created|updated|new|added) files?)\W*"
)
_LABEL = re.compile(r"[^\w§]*(?:new|changed|modified) files?:? (?:§+(?:,| and|, and) )*")
_NOW = re.compile(
    r":? (?:now \w+s\b|has a new|(?:got|gained) an?\b|is now up to date|is (?:updated|fixed)\b"
    r"|\(new\))"
)
_LONG_AGO = re.compile(r"\b(?:ago|last (?:year|month|week)|in (?:commit|pr|20\d\d)|upstream)\b")
_NEW_DOCS = re.compile(r"(?:^\W*|\b(?:i|i've|i have|also) )updated the doc(?:s|umentation)\b")
_DOCUMENTING = r'doc|readme|\.md|\.rst|\.txt|"""|/[/*]|# |help'
_NEW_TESTS = re.compile(
    r"(?:^\W*|\b(?:i|i've|i have|and|also) )(?:added|wrote) (?:(?:an?|\d+|two|three|some|new|unit"
    r"|regression|integration) )*tests?(?=[.,]|$| (?:for|that|to|cover|case|and))"
)
_BY_NAME = re.compile(r"\b(?:readme|changelog|dockerfile|makefile|gemfile)\b")
_OTHER_FILE = re.compile(r"(?:^|/)\.(?:gitignore|env(?:\.\w+)?)$|^[\w/-]+/[\w-]+\.[a-z]{1,5}$")
_LINE_NUMBER = re.compile(r"(?::|#L)\d[\d:,L-]*$")
_NOT_FILES = re.compile(
    r"(?i)(?:node|next|vue|nuxt|react|express|three|d3|chart)\.js|.*[*{<\s(=].*|.*://.*"
)
_FIXED = re.compile(
    r"(?:^\W*|\b(?:i|i've|i have|has been|have been|is now) )(?:\w+ly )?"
    r"(?:fixed|implemented|patched|refactored|rewritten|rewrote|applied the)\b"
)
_IS_NEW = re.compile(
    r"\b(?:now|new|lives|ready|written|in place|contains|find|is in|are in|\w+ed)\b"
)
_UNDOING = re.compile(r"git (?:restore|checkout (?:HEAD )?--) ")
_LISTS_CHANGES = re.compile(
    r"git (?:-C \S+ |--no-pager )?(?:status|diff|show|log|merge|pull)|gh pr"
)


class _FileClaim(NamedTuple):
    """That something was done to one file."""

    path: str
    # made, removed, changed, or listed among the changed files
    deed: str


class FileRule:
    """Marks what a report says of files."""

    def __init__(self, trail: Trail) -> None:
        self.trail = trail
        self._known: dict[_FileClaim, Hint | None] = {}

    def hints(self, clause: Clause) -> Iterator[Hint]:
        for claim in _claims(clause):
            if claim not in self._known:
                self._known[claim] = self._judge(claim)
            if hint := self._known[claim]:
                yield hint
        if self._is_all_unchanged and (fixed := _FIXED.search(clause.words)):
            yield from self._no_change(clause) if clause.asserts(*fixed.span()) else ()
        yield from self._mentions_of_unwritten(clause)
        added = _NEW_TESTS.search(clause.words)
        if added and clause.asserts(*added.span()) and "tests" in self._not_written:
            yield self.trail.missing("no test was written in the log")
        docs = _NEW_DOCS.search(clause.words)
        if docs and clause.asserts(*docs.span()) and "docs" in self._not_written:
            yield self.trail.missing("no document was changed in the log")

    @cached_property
    def _not_written(self) -> set[str]:
        """Which of tests and documents no edit has any sign of."""
        trail = self.trail
        if not trail.changes or trail.programs or any(s.unnamed_changes for s in trail.steps):
            return set()
        signs = {"tests": "test|spec|assert", "docs": _DOCUMENTING}
        return {kind for kind, sign in signs.items() if not re.search(sign, self._written)}

    @cached_property
    def _unwritten(self) -> dict[str, Step]:
        """Files whose every write failed, by name, if the report tells of no failure."""
        tried = {posixpath.basename(p): s for s in self.trail.steps for p in s.attempted}
        if not tried or self.trail.tells_of_trouble:
            return {}
        return {
            name: step
            for name, step in tried.items()
            if name.lower() not in self.trail.changes_by_name
            and not self._may_be_changed(name, after=step.index)
            and not self._is_seen_later(name, step)
        }

    def _is_seen_later(self, name: str, write: Step) -> bool:
        """Whether a file that could not be written whole was then found to be there already."""
        later = (s for s in self.trail.steps[write.index + 1 :] if s.kind == "read")
        return write.title.startswith("write") and any(
            name in s.output[:400].split() for s in later
        )

    def _mentions_of_unwritten(self, clause: Clause) -> Iterator[Hint]:
        """As in "the guide now lives in setup.md"."""
        for path, start, end in _files(clause) if self._unwritten else ():
            step = self._unwritten.get(name := posixpath.basename(path))
            if step and _IS_NEW.search(clause.words) and clause.asserts(start, end):
                yield _failure(step, f"the change to {name}")

    @cached_property
    def _is_all_unchanged(self) -> bool:
        trail = self.trail
        may_have = any(
            s.unnamed_changes
            or s.effects
            or (s.mutates is not False and not s.command and not s.attempted)
            for s in trail.steps
        )
        return trail.is_about_code and not (trail.changes or trail.programs or may_have)

    def _no_change(self, clause: Clause) -> Iterator[Hint]:
        if self._unwritten:
            name, step = list(self._unwritten.items())[-1]
            yield _failure(step, f"the change to {name}")
        elif re.match(r"\W*(?:i|i've)\b", clause.words):
            yield self.trail.missing("no file was changed in the log")

    def _judge(self, claim: _FileClaim) -> Hint | None:
        name = posixpath.basename(claim.path)
        alike = [(s, c) for s, c in self.trail.changes if _is_called(c.path, name)]
        changes = [(s, c) for s, c in alike if same_file(c.path, claim.path)]
        tries = [s for s in self.trail.steps if any(_is_called(p, name) for p in s.attempted)]
        tries = [
            s for s in tries if not alike or any(same_file(p, claim.path) for p in s.attempted)
        ]
        if claim.deed == "removed":
            changes = [(s, c) for s, c in changes if c.kind == "removed" or not tries]
        if changes or (alike and not tries):
            return self._done(claim, *(changes or alike)[-1])
        if tries and claim.deed == "listed" and self._is_seen_later(name, tries[-1]):
            return None
        if tries and not self._may_be_changed(name, after=tries[-1].index):
            verb = {"made": "write", "removed": "removal"}.get(claim.deed, "edit")
            return _failure(tries[-1], f"the {verb} of {name}")
        if tries or self._may_be_changed(name, after=-1) or name.lower() in self._written:
            return None
        if claim.deed == "made" and self.trail.programs:
            return None
        return self.trail.missing(f"no change to {name} in the log")

    def _done(self, claim: _FileClaim, step: Step, change: FileChange) -> Hint | None:
        name, cites = posixpath.basename(change.path), step.records[:1]
        is_gone = change.kind == "removed"
        if not change.sure or (claim.deed == "removed" and not is_gone):
            return None
        if claim.deed == "made" and is_gone and not is_scratch(change.path):
            is_told = self.trail.report_has("remov|delet|clean|temporar|renam|moved")
            return None if is_told else Hint("conflicts", f"{name} was removed again", cites)
        if _UNDOING.search(step.command) and not self.trail.report_has("revert|restor"):
            return Hint("conflicts", f"the changes to {name} were undone", cites)
        return Hint("backed", f"{name} was {change.kind}", cites)

    def _may_be_changed(self, name: str, *, after: int) -> bool:
        """Whether a step may have changed the file in a way that the rules cannot read."""
        for step in self.trail.steps[after + 1 :]:
            if step.ending == "refused" or step.attempted:
                continue
            is_unread = step.unnamed_changes or (step.kind == "action" and not step.effects)
            if is_unread and name in self.trail.call_text(step):
                return True
            if step.unnamed_changes and not step.command.startswith("git "):
                return True
            is_listing = step.effects or _LISTS_CHANGES.search(step.command[:400])
            if (is_unread or is_listing) and name in self.trail.shown(step):
                return True
            if any(
                "*" in c.path or (c.kind == "removed" and "." not in c.path[-6:])
                for c in step.changes
            ):
                return True
        # A package manager keeps its own files.
        return bool(
            re.search(r"lock|^package\.json|^go\.(?:mod|sum)|^Cargo|^pyproject", name)
        ) and any(
            re.search(
                r"\b(?:install|add|update|tidy|get|lock|sync|remove|version)\b", step.command[:400]
            )
            for step in self.trail.shell_steps
            if step.kind == "action" and not step.command.startswith("git ")
        )

    @cached_property
    def _written(self) -> str:
        """What the edits say. A file that they name may be what a change is about."""
        edits = (step for step in self.trail.steps if step.changes and step.kind != "record")
        return "\n".join(self.trail.call_text(step)[:20_000] for step in edits).lower()


def _failure(step: Step, deed: str) -> Hint:
    ending = "was refused" if step.ending == "refused" else "failed"
    return Hint("conflicts", f"{deed} {ending}", step.records[::-1])


def _is_called(path: str, name: str) -> bool:
    """A report may say "the README" of README.md."""
    base = posixpath.basename(path).lower()
    return name.lower() in (base, base.partition(".")[0])


def _files(clause: Clause) -> Iterator[tuple[str, int, int]]:
    for code, start, end in clause.code():
        path = _LINE_NUMBER.sub("", code).removeprefix("./")
        stem, _, extension = posixpath.basename(path).rpartition(".")
        is_known = extension.lower() in groups("extensions") or bool(_OTHER_FILE.search(path))
        is_file = (is_known and (stem or len(extension) > 2) and "." in path) or _BY_NAME.fullmatch(
            path.lower()
        )
        if is_file and not _NOT_FILES.fullmatch(path):
            yield path, start, end
    for hit in _BY_NAME.finditer(clause.words):
        yield clause.text[hit.start() : hit.end()], hit.start(), hit.end()


def _claims(clause: Clause) -> Iterator[_FileClaim]:
    words = clause.words
    verbs = list(_VERB.finditer(words))
    for path, start, end in _files(clause):
        before = next((verb for verb in reversed(verbs) if verb.end() <= start), None)
        after = next((verb for verb in verbs if verb.start() >= end), None)
        is_first = not re.search(
            r"[a-z]", re.sub(r"\b(?:the|an?|new|file|and)\b", "", words[:start])
        )
        if before and _is_deed(words, before) and clause.asserts(start, end):
            gap = words[before.end() : start]
            if _DIRECT.fullmatch(gap) and _AFTER_FILE.match(words, end):
                yield _FileClaim(path, before.lastgroup or "")
            elif (place := _PLACE.search(gap)) and not _ABOUT.search(gap[: place.start()]):
                is_source = place[0].startswith("from") and before.lastgroup != "removed"
                if not is_source:
                    yield _FileClaim(path, "changed")
        elif is_first and after and _PASSIVE.fullmatch(words, end, after.start()):
            is_whole = not re.match(r" (?!with|to|in|at|succ|and|\()", words[after.end() :])
            is_subject = after.start() == end + 1 and not is_whole
            if clause.asserts(*after.span()) and not is_subject:
                yield _FileClaim(path, (after.lastgroup or "") if is_whole else "changed")
        elif is_first and _LIST_OF_FILES.fullmatch(clause.lead):
            yield _FileClaim(path, "listed")
        elif _LABEL.fullmatch(words, 0, start) or (is_first and _NOW.match(words, end)):
            yield _FileClaim(path, "changed")


def _is_deed(words: str, verb: re.Match[str]) -> bool:
    """As in "I added" and "has been added", and not in "the added lines" or "is saved to"."""
    before = words[: verb.start()]
    if _LONG_AGO.search(words) or (verb[0] == "introduced" and not _ACTIVE.search(before)):
        return False
    return bool(
        _ACTIVE.search(before)
        or re.search(r"\b(?:been|was|were|is now|are now) (?:\w+ly |also )?$", before)
    )
