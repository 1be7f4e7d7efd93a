"""Finding one's way in a run: jumps, the whole overview, and all the changes to a file."""

from collections.abc import Callable
from functools import partial

from blindpane.core.base.errors import Refused
from blindpane.core.base.text import count, one_line
from blindpane.core.evidence.model import FileChange
from blindpane.core.evidence.overview import ChangedFile
from blindpane.tui.evidence.blocks import Block, Body, DiffBody
from blindpane.tui.evidence.overview_blocks import OverviewRow, whole_overview
from blindpane.tui.evidence.source import SourcePane, changes_of
from blindpane.tui.evidence.step_blocks import StepBlock, counts, diff_of
from blindpane.tui.screens.text_page import TextPage
from blindpane.tui.toolkit.controller import Controller
from blindpane.tui.toolkit.page import Binding
from blindpane.tui.toolkit.rows import KEY, QUIET, Row


def _is_check(block: StepBlock) -> bool:
    return bool(block.step.checks) and block.record.id == block.step.records[-1]


def _is_edit(block: StepBlock) -> bool:
    step = block.step
    changes = step.attempted or any(not change.captured for change in step.changes)
    return bool(changes) and block.record.id == step.records[0]


def _is_trouble(block: StepBlock) -> bool:
    is_last = block.record.id == block.step.records[-1]
    return block.record.status != "observed" or (is_last and block.step.failed)


# What a jump can go to, by the words for it.
_TARGETS: dict[str, Callable[[StepBlock], bool]] = {
    "check": _is_check,
    "edit": _is_edit,
    "turn of the user": lambda block: block.step.kind == "user",
    "failed or absent record": _is_trouble,
}


class SourcePage(TextPage):
    """A view's evidence as steps, under its brief and its overview."""

    has_cursor = True

    def __init__(self, controller: Controller, source: SourcePane) -> None:
        super().__init__(controller, "Source", source.blocks)
        self.source = source
        self._target = "check"

    def go_to_record(self, record_id: str) -> None:
        """Close what is open over this page, and put the cursor on a record."""
        if not self.reader.go_to_record(record_id):
            raise Refused(f"{one_line(record_id)} is not among the records shown")
        if self in self.controller.pages:
            del self.controller.pages[self.controller.pages.index(self) + 1 :]

    def resize(self, width: int, height: int) -> None:
        self.source.fit_in(height)
        super().resize(width, height)

    def tick(self) -> bool:
        if not self.source.pending or not self.source.read_on():
            return False
        self._finish_overview()
        return True

    def _finish_overview(self) -> None:
        if pending := self.source.pending:
            blocks, digest = self.reader.blocks, self.source.digest_blocks()
            self.source.fit_in(self.reader.height)
            at = blocks.index(pending)
            self.reader.widen([*blocks[:at], *digest, *blocks[at + 1 :]])

    def up(self) -> None:
        if self.reader.cursor <= self.reader.first_record:
            # Where the key leads must not depend on how soon it came.
            self._finish_overview()
        super().up()

    def status(self) -> str:
        block = self.reader.block
        if isinstance(block, OverviewRow):
            return f"o goes to {one_line(block.line.record)}" if block.line else "o shows all"
        return "o opens or folds" if block.is_summary else super().status()

    def open_block(self) -> None:
        block = self.reader.block
        if not isinstance(block, OverviewRow):
            self.reader.toggle()
        elif block.line:
            self.go_to_record(block.line.record)
        else:
            self._read_overview()

    def source_keys(self) -> list[Binding]:
        reader, is_long = self.reader, self.source.outline.is_long
        return [
            Binding(
                ("o",),
                self.open_block,
                "open, fold, follow; O all",
                hint="open",
                rank=3,
            ),
            Binding(("O",), reader.toggle_all),
            Binding(
                ("M",),
                self._read_overview,
                "the whole overview",
                hint="overview" if is_long else "",
                rank=2,
            ),
            Binding(("P",), lambda: self.read_changes(reader.block), "all changes to a file"),
            Binding(
                ("T",),
                partial(self._jump, 1, "check"),
                "next check, edit, turn",
                hint="jump" if is_long else "",
                rank=3,
                shown_as="T E U",
            ),
            Binding(("E",), partial(self._jump, 1, "edit")),
            Binding(("U",), partial(self._jump, 1, "turn of the user")),
            Binding(
                ("f",), partial(self._jump, 1, "failed or absent record"), "next failed or absent"
            ),
            Binding(("F",), partial(self._jump, -1, "failed or absent record")),
            Binding(("<",), partial(self._jump, -1), "that jump back, onward", shown_as="< >"),
            Binding((">",), partial(self._jump, 1)),
        ]

    def _jump(self, direction: int, target: str = "") -> None:
        """Round the end if need be, so that one `<` from the start finds the last check."""
        self._target = target = target or self._target
        reader = self.reader
        found = [
            number
            for number, block in enumerate(reader.blocks)
            if isinstance(block, StepBlock) and _TARGETS[target](block)
        ]
        if not found:
            self.controller.say(f"No {target} was found.")
            return
        ahead = [
            number for number in found[::direction] if (number - reader.cursor) * direction > 0
        ]
        reader.go_to(number := (ahead or found[::direction])[0])
        self.note = f"{target} {found.index(number) + 1:,} of {len(found):,} · < >", reader.block

    def _read_overview(self) -> None:
        self._finish_overview()
        self.controller.open(LinkPage(self, "Overview", whole_overview(self.source.sections)))

    def read_changes(self, block: Block) -> None:
        """Those of the file that a block is about, or else of every file."""
        if not (files := self.source.files_of(block) or self.source.overview.files):
            raise Refused("no change to a file was recognised")
        blocks = [block for file in files for block in _file_blocks(file)]
        about = one_line(files[0].path) if len(files) == 1 else count(len(files), "file")
        self.controller.open(LinkPage(self, f"Changes to {about}", blocks))


class ChangeBlock(Block):
    """One change to a file, headed by the record that it leads to."""

    def __init__(self, record_id: str, change: FileChange, *, is_final: bool) -> None:
        super().__init__(record_id, diff_of([change]))
        self._change = change
        self._is_final = is_final

    @property
    def head(self) -> Row:
        change = self._change
        notes = ["" if change.sure else "not confirmed", "" if self.raw else "no lines in the log"]
        return (
            *super().head,
            (" the final diff" if self._is_final else f" {change.kind}", KEY),
            *counts(change),
            *((f"  {note}", QUIET) for note in notes if note),
        )

    def make_body(self) -> Body:
        return DiffBody(self.raw)


def _file_blocks(file: ChangedFile) -> list[Block]:
    heading = Block(f"{one_line(file.path)}  {file.detail}", "", "underline")
    heading.is_stop = False
    return [
        heading,
        *(
            ChangeBlock(record, change, is_final=at == len(file.changes))
            for at, (record, change) in enumerate(changes_of(file))
        ),
    ]


class LinkPage(TextPage):
    """Rows over a case, each of which leads to a record of it."""

    has_cursor = True

    def __init__(self, below: SourcePage, heading: str, blocks: list[Block]) -> None:
        super().__init__(below.controller, heading, blocks)
        self._below = below

    def open_block(self) -> None:
        block = self.reader.block
        if isinstance(block, ChangeBlock):
            self._below.go_to_record(block.label)
        elif isinstance(block, OverviewRow) and block.line:
            self._below.go_to_record(block.line.record)

    def own_keys(self) -> list[Binding]:
        block = self.reader.block
        return [
            Binding(("o", "enter"), self.open_block, "go to the record", hint="go to the record"),
            Binding(
                ("P",),
                partial(self._below.read_changes, block),
                "all changes to a file",
                hint="changes",
                active=isinstance(block, OverviewRow),
            ),
        ]
