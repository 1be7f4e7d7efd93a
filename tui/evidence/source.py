"""A view as the reader's blocks: the brief, the overview of a long run, and the steps."""

import time
from functools import cached_property

from blindpane.core.evidence.model import FileChange
from blindpane.core.evidence.overview import ChangedFile, Overview, make_overview
from blindpane.core.study.views import View
from blindpane.tui.evidence.blocks import Block, brief
from blindpane.tui.evidence.overview_blocks import Digest, OverviewRow, Sections, sections_of
from blindpane.tui.evidence.step_blocks import (
    CallBlock,
    FoldedSteps,
    ResultBlock,
    StepBlock,
    StretchRow,
)
from blindpane.tui.toolkit.rows import KEY, QUIET, Row, fit, width_of

# A run with this many records, or a few with this much text, gets an overview and tighter folds.
LONG_RECORDS, LONG_TEXT, FEWEST_RECORDS = 10, 4000, 4
# With more than this, the overview is made after the first frame.
MOST_STEPS_AT_ONCE, MOST_TEXT_AT_ONCE = 300, 1_000_000
SLICE_SECONDS = 0.05
# The rule under the overview, and the first record.
ROWS_BELOW = 3
_KEYS = {"M": "overview", "T": "checks", "E": "edits", "P": "diffs", "U": "user", "z": "as stored"}


class Rule(Block):
    """A line between the overview and the steps. It names the keys that a long run needs."""

    is_summary = True
    is_stop = False

    def __init__(self) -> None:
        super().__init__("", "")
        # The keys that would find nothing in this run.
        self.idle_keys: set[str] = set()

    @property
    def head(self) -> Row:
        return self.summary(0)

    def summary(self, width: int) -> Row:
        row: Row = (("──", QUIET),)
        for key, word in _KEYS.items():
            if key in self.idle_keys:
                continue
            if width_of(longer := (*row, (f" {key}", KEY), (f" {word} ─", QUIET))) <= width:
                row = longer
        return fit(row, width, ("─", QUIET))


class SourcePane:
    """Builds the blocks at once, and reads the steps only as they are needed."""

    def __init__(self, view: View) -> None:
        evidence = view.evidence
        size = sum(len(record.text) for record in evidence)
        is_long = len(evidence) >= (FEWEST_RECORDS if size >= LONG_TEXT else LONG_RECORDS)
        is_long = is_long and any(record.kind == "tool_call" for record in evidence)
        self.outline = FoldedSteps(evidence, is_long=is_long)
        self.place_of = {record.id: at for at, record in enumerate(evidence)}
        self._evidence = evidence
        self._brief = brief(view)
        self._digest: Digest | None = None
        self._steps_read = self._height = 0
        # Holds the overview's place until it is made.
        self.pending: Block | None = None
        self._rule = Rule()
        top: list[Block] = []
        if is_long and len(self.outline.steps) <= MOST_STEPS_AT_ONCE and size <= MOST_TEXT_AT_ONCE:
            top = [*self.digest_blocks(), self._rule]
        elif is_long:
            self.pending = OverviewRow("", (("Reading the run…", QUIET),))
            top = [self.pending, self._rule]
        records = self._step_blocks() or [Block("No evidence is shown", "", QUIET)]
        self.blocks = [*self._brief, *top, *records]

    def _step_blocks(self) -> list[Block]:
        outline, blocks = self.outline, list[Block]()
        for index in range(len(outline.steps)):
            if outline.is_long:
                blocks.append(StretchRow(outline, index))
            for at, record in enumerate(outline.steps.records(index)):
                kind = ResultBlock if at else CallBlock if record.kind == "tool_call" else StepBlock
                place = self.place_of[record.id]
                previous = self._evidence[place - 1] if place else None
                blocks.append(kind(record, previous, outline=outline, index=index))
        return blocks

    @cached_property
    def overview(self) -> Overview:
        return make_overview(self.outline.steps)

    @cached_property
    def sections(self) -> Sections:
        return sections_of(self.overview, self.outline.steps)

    def read_on(self) -> bool:
        """Read steps for a moment. True once all are read."""
        steps, end = self.outline.steps, time.monotonic() + SLICE_SECONDS
        while self._steps_read < len(steps) and time.monotonic() < end:
            steps[self._steps_read]
            self._steps_read += 1
        return self._steps_read == len(steps)

    def digest_blocks(self) -> list[Block]:
        self._digest, self.pending = Digest(self.sections, self.place_of), None
        self._height = 0
        steps = self.outline.steps
        found = {
            "T": "checks" in self.sections,
            "E": any(step.changes or step.attempted for step in steps),
            "P": "files" in self.sections,
            "U": any(step.kind == "user" for step in steps),
        }
        self._rule.idle_keys = {key for key, is_found in found.items() if not is_found}
        return self._digest.blocks

    def fit_in(self, height: int) -> None:
        """Share the first screen between the brief and the overview."""
        if not self.outline.is_long or height == self._height:
            return
        self._height = height
        task, *others = self._brief
        for block in others:
            block.run_on, block.share = 1 + height // 30, 0.1
        room = height - ROWS_BELOW - sum(block.run_on for block in others) - height // 30 * 6
        least = max(2, height // 6)
        used = self._digest.fit_in(room - least) if self._digest else room
        task.run_on = max(least, min(room - used, height // 3))

    def files_of(self, block: Block) -> list[ChangedFile]:
        """The files that a step changed, or the one that a row of the overview names."""
        files = self.overview.files
        if isinstance(block, OverviewRow) and block.line and block.line.section == "files":
            return [file for file in files if file.path == block.line.subject]
        call = block.step.records[0] if isinstance(block, StepBlock) else None
        return [file for file in files if call in dict(changes_of(file))]


def changes_of(file: ChangedFile) -> list[tuple[str, FileChange]]:
    """Each change with its record, and last what the final diff shows."""
    return [*file.changes, *([file.final] if file.final else [])]
