"""The overview as rows: a digest that fits the first screen, and all of it with a tree of files."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from blindpane.core.base.text import count, one_line
from blindpane.core.evidence.diffs import line_count
from blindpane.core.evidence.overview import Overview, OverviewLine
from blindpane.core.evidence.steps import Steps
from blindpane.tui.evidence.blocks import Block
from blindpane.tui.toolkit.rows import (
    BAD,
    GOOD,
    KEY,
    PLAIN,
    QUIET,
    STRONG,
    UNSURE,
    Row,
    cut,
    fit,
    restyled,
    text_in,
    width_of,
)

Sections = dict[str, list[OverviewLine]]
LABEL_WIDTH = 8
# Ids line up here, or at the edge of a narrower pane.
LINK_COLUMN = 64
LABELS = {
    "files": "Changed",
    "checks": "Checks",
    "last": "Ran",
    "failures": "Failed",
    "repeats": "Repeats",
    "actions": "Actions",
    "unknowns": "Unknown",
}
# The most lines of one section that a digest shows on the tallest screen.
MOST_IN_DIGEST = 12
_SIGNS: dict[bool | None, Row] = {True: (("✓ ", GOOD),), False: (("✗ ", BAD),), None: ()}
_COLOURS = {
    "green": re.compile(r"^\+\d+"),
    "red": re.compile(r"−\d+"),
    UNSURE: re.compile(r"(?:\d+ files?|files may have) (?:changed|removed) since$|not confirmed$"),
}
_FOLDER = re.compile(r"^\$ cd \S+ && ")
# Variables set before a command, and the redirect of its errors.
_PLUMBING = re.compile(r'^(?:\w++=(?:"[^"]*+"|\S*+) )++| 2>&1')
_JSON_EMPTY = re.compile(r'"\w{1,60}": ?(?:\[\]|\{\}|""|null)(?:, ?)?')
_JSON_NAME = re.compile(r'"\w{1,60}": ?')
_JSON_SIGNS = re.compile(r'["{}\[\]]')
_LONG_PATH = re.compile(r"(?<!\S)/(?:[^\s/]+/){2,}")


class OverviewRow(Block):
    """A row of the overview. `o` goes to its record, or without one to the whole overview."""

    is_summary = True
    is_in_digest = True

    def __init__(self, label: str, words: Row = (), line: OverviewLine | None = None) -> None:
        super().__init__(label, "")
        self.line = line
        self.words = words
        # The row that counts the lines left out is given its words later.
        self.is_stop = bool(line) or not words

    @property
    def is_shown(self) -> bool:
        return self.is_in_digest

    @property
    def head(self) -> Row:
        return self.summary(10_000)

    def summary(self, width: int) -> Row:
        label: Row = ((f"{self.label:<{LABEL_WIDTH - 1}}", STRONG), (" ", PLAIN))
        if not (line := self.line):
            return label + self.words
        link: Row = ((f" {one_line(line.record)} ", KEY),)
        room = width - LABEL_WIDTH - width_of(link)
        subject, detail = self.words or _subject(line), _detail(line)
        # The result matters more than the end of a long command.
        has_counts = line.section == "checks" and line.detail[:1].isdigit()
        fifths = 1 if has_counts else 3 if line.section == "actions" else 2
        subject_room = max(room - 2 - width_of(detail), room * fifths // 5)
        if line.section == "files" and width_of(subject) > subject_room:
            size = len(text_in(subject))
            subject = (("…", QUIET), *cut(subject, size - subject_room + 1, size))
        if line.section == "checks" and width_of(subject) > subject_room > 12:
            # Runs of one runner differ at their end, where the targets are.
            size, kept = len(text_in(subject)), subject_room // 2
            start = _at_most(subject, subject_room - kept)
            subject = (*start, *cut(subject, size - kept, size))
        words = (*_at_most(subject, subject_room), ("  ", PLAIN), *detail)
        if (since := detail[-1])[1] == UNSURE and width_of(words) > room:
            since = (since[0].replace(" files ", " ").replace(" file ", " "), UNSURE)
            words = (*_at_most(words[:-1], room - len(since[0]) - 1), (" ", PLAIN), since)
        return label + fit(words, min(room, max(width_of(words), LINK_COLUMN))) + link


def _at_most(row: Row, width: int) -> Row:
    return fit(row, width) if width_of(row) > width else row


def _subject(line: OverviewLine) -> Row:
    subject = one_line(line.subject)
    if line.section != "files":
        subject = _LONG_PATH.sub("…/", _FOLDER.sub("$ ", subject))
    if line.section == "checks":
        subject = _PLUMBING.sub("", subject)
    if line.section != "files" and ' {"' in subject and not subject.startswith("$"):
        # The values say more than their names, where there is room for only a few words.
        subject = _JSON_SIGNS.sub("", _JSON_NAME.sub("", _JSON_EMPTY.sub("", subject)))
    return ((subject, PLAIN),)


def _detail(line: OverviewLine) -> Row:
    text = one_line(line.detail) or " "
    text = _JSON_SIGNS.sub("", text) if text.startswith(('{"', '[{"')) else text
    row: Row = ((text, PLAIN if line.section in ("files", "checks") else QUIET),)
    for style, pattern in _COLOURS.items() if line.section in ("files", "checks") else ():
        row = restyled(row, (match.span() for match in pattern.finditer(text)), style)
    # An action that returned has not been shown to have worked.
    return row if line.section == "actions" and line.ok else _SIGNS[line.ok] + row


def sections_of(overview: Overview, steps: Steps) -> Sections:
    lines = [*overview.lines(), *_last_program(overview, steps)]
    found = {name: [line for line in lines if line.section == name] for name in LABELS}
    return {name: lines for name, lines in found.items() if lines}


def _last_program(overview: Overview, steps: Steps) -> Iterator[OverviewLine]:
    """Many runs try their work with a script of their own, which is no known check."""
    for step in reversed(list(steps)) if overview.files else ():
        if step.checks:
            return
        is_program = step.command and step.mutates is None and not (step.changes or step.effects)
        if is_program and (output := step.output.strip()):
            # Its words are not quoted, as the agent's own script may well print "all good".
            ending = "" if step.exit_code is None else f"exit {step.exit_code}, "
            detail = ending + count(line_count(output), "line") + " of output"
            ok = False if step.failed else None
            yield OverviewLine("last", step.title, detail, step.records[-1], ok)
            return


def _absences(sections: Sections) -> list[OverviewRow]:
    """What the rules looked for and did not find."""
    if "files" in sections and "checks" not in sections:
        return [OverviewRow("Checks", (("no run of a known test or build tool", QUIET),))]
    if "checks" in sections and "files" not in sections:
        return [OverviewRow("Changed", (("no change to a file was recognised", QUIET),))]
    if "files" not in sections and "actions" not in sections:
        return [OverviewRow("Actions", (("no call that changes anything was recognised", QUIET),))]
    return []


class Digest:
    """As much of each section as there is room for. Failed and later lines come first."""

    def __init__(self, sections: Sections, place_of: dict[str, int]) -> None:
        self._absences = _absences(sections)
        self._ranked: dict[str, list[OverviewLine]] = {}
        self._rows: dict[str, list[OverviewRow]] = {}
        self._more: dict[str, OverviewRow] = {}
        self.blocks: list[Block] = []
        for section, lines in sections.items():
            ranked = sorted(lines, key=lambda line: (line.ok is False, place_of[line.record]))[::-1]
            shown = sorted(ranked[:MOST_IN_DIGEST], key=lambda line: place_of[line.record])
            self._ranked[section] = ranked
            self._rows[section] = [OverviewRow("", line=line) for line in shown]
            self._more[section] = OverviewRow("")
            self.blocks += [*self._rows[section], self._more[section]]
        at = len(self._rows["files"]) + 1 if "files" in self._rows else 0
        self.blocks[at:at] = self._absences

    def fit_in(self, room: int) -> int:
        """Share out the rows in turn, each section getting at least one. Gives the rows used."""
        shares = dict.fromkeys(self._ranked, 1)
        room -= len(self._absences)
        for size in range(2, MOST_IN_DIGEST + 1):
            for section in sorted(shares, key=lambda section: section != "checks"):
                if len(self._ranked[section]) >= size and sum(shares.values()) < room:
                    shares[section] = size
        for section, share in shares.items():
            ranked, more = self._ranked[section], self._more[section]
            kept = share if share == len(ranked) else share - 1
            more.is_in_digest, more.words = kept < len(ranked), _rest(ranked[kept:], kept)
            for row in self._rows[section]:
                row.is_in_digest = any(row.line is line for line in ranked[:kept])
            shown = [row for row in (*self._rows[section], more) if row.is_in_digest]
            for row in shown:
                row.label = LABELS[section] if row is shown[0] else ""
        return sum(shares.values()) + len(self._absences)


def _rest(lines: Sequence[OverviewLine], kept: int) -> Row:
    words = [
        (f"⋯ {len(lines):,} {'more' if kept else 'in all'} (", QUIET),
        ("M", KEY),
        (")", QUIET),
    ]
    for line in lines[:MOST_IN_DIGEST]:
        if line.section == "files":
            size = line.detail.removesuffix(", new")
            words.append((f"  {one_line(posixpath.basename(line.subject))} {size}", QUIET))
        else:
            sign = () if line.section == "actions" and line.ok else _SIGNS[line.ok]
            words += [("  ", PLAIN), *sign, (text_in(_at_most(_subject(line), 30)), QUIET)]
    return tuple(words)


def whole_overview(sections: Sections) -> list[Block]:
    """Every line. The files come last, as a tree, since they can be many."""
    rows: list[Block] = [*_absences(sections)]
    sections = dict(sections)
    files = sections.pop("files", [])
    for section, lines in sections.items():
        rows += [
            OverviewRow("" if at else LABELS[section], line=line) for at, line in enumerate(lines)
        ]
    if files:
        rows.append(OverviewRow("Changed", ((count(len(files), "file"), PLAIN),)))
    return [*rows, *_tree(files)]


def _tree(files: list[OverviewLine]) -> Iterator[OverviewRow]:
    folders = defaultdict(list)
    for line in sorted(files, key=lambda line: line.subject):
        folders[posixpath.dirname(line.subject)].append(line)
    for folder, lines in sorted(folders.items()):
        if folder:
            yield OverviewRow("", ((one_line(folder.rstrip("/") + "/"), STRONG),))
        for line in lines:
            branch = "" if not folder else "└ " if line is lines[-1] else "├ "
            name = one_line(posixpath.basename(line.subject))
            yield OverviewRow("", ((branch, QUIET), (name, PLAIN)), line)
