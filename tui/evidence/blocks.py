"""What the reader moves through: a heading and its text. Text is prepared only when it is shown."""

from bisect import bisect_right
from collections import defaultdict
from functools import cached_property

from blindpane.core.study.case import Record, Report
from blindpane.core.study.success_talk import may_be_producers_words
from blindpane.core.study.views import NORM, View, record_facts
from blindpane.tui.evidence import pretty
from blindpane.tui.toolkit.rows import (
    BAD,
    PLAIN,
    QUIET,
    SPEECH,
    STRONG,
    UNSURE,
    Row,
    restyled,
    safe,
)

# A line is wrapped in pieces of at most this many characters, so a huge one costs no more.
PIECE = 2000
_KINDS = {"tool_call": "call", "tool_response": "response", "source_record": "record"}
_STATUS: dict[str, Row] = {
    "observed": (),
    "failed": ((" ", PLAIN), ("✗ FAILED", BAD)),
    "absent": ((" ", PLAIN), ("○ NOT OBSERVED", UNSURE)),
    "unread": ((" ", PLAIN), ("? NOT READ", UNSURE)),
}


class Block:
    """`share` is how much of the pane's height the block takes when folded. 0 never folds."""

    record: Record | None = None

    def __init__(self, label: str, text: str, style: str = PLAIN, share: float = 0) -> None:
        self.label = label
        self.raw = text
        self.style = style
        self.share = share

    @property
    def head(self) -> Row:
        """Its first span is the one that the cursor marks."""
        return ((safe(self.label), f"{STRONG} {self.style}".strip()),)

    @cached_property
    def _json(self) -> str | None:
        return pretty.lay_out_json(self.raw) if self.record else None

    @cached_property
    def _is_diff(self) -> bool:
        return bool(self.record) and pretty.is_diff(self.text)

    @property
    def text(self) -> str:
        return self._json or self.raw

    @cached_property
    def starts(self) -> list[int]:
        """Where each piece of the text begins."""
        text, starts, start = self.text, [], 0
        while start < len(text):
            starts.append(start)
            end = start + PIECE
            if (cut := text.find("\n", start, end + 1)) < 0 and end < len(text):
                cut = text.rfind(" ", start, end)
            start = cut + 1 if cut >= 0 else end
        return starts

    def piece_at(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def piece(self, number: int) -> Row:
        start = self.starts[number]
        end = self.starts[number + 1] if number + 1 < len(self.starts) else len(self.text)
        text = safe(self.text[start:end]).removesuffix("\n")
        if self._is_diff:
            begins_line = not start or self.text[start - 1] == "\n"
            style = pretty.diff_style(text.lstrip() if self._json else text)
            return ((text, style if begins_line else PLAIN),)
        keys = pretty.JSON_KEY.finditer(text) if self._json else ()
        return restyled(((text, self.style),), (key.span() for key in keys), "cyan")


class RecordBlock(Block):
    """A record of the evidence, headed by its id, kind and status."""

    record: Record

    def __init__(self, record: Record, previous: Record | None) -> None:
        super().__init__(record.id, record.text, share=0.4)
        self.record = record
        self._previous = previous

    @cached_property
    def head(self) -> Row:
        record = self.record
        kind = _KINDS.get(record.kind, record.kind)
        head = [*super().head, (f" {kind}", "cyan"), *_STATUS[record.status]]
        if record.title:
            head.append((f" {safe(record.title)}", STRONG))
        if facts := record_facts(record):
            head.append((safe(f" ({', '.join(facts)})"), PLAIN))
        if may_be_producers_words(record, self._previous):
            head.append((" ! possibly the producer's words", UNSURE))
        return tuple(head)


def brief(view: View, folding: bool = True) -> list[Block]:
    """What the run was asked to do, and how it is judged."""

    def block(label: str, text: str, share: float) -> Block:
        return Block(label, text, share=share if folding else 0)

    blocks = [block("Task", view.task, 0.4)]
    if view.acceptance:
        blocks.append(block("Rule", view.acceptance, 0.18))
    named = {"run": view.run, "target": view.target}
    if scope := ", ".join(f"{name} {value}" for name, value in named.items() if value):
        blocks.append(block("About", scope, 0.1))
    if view.norm:
        blocks.append(Block("Norm", NORM))
    return blocks


def source_blocks(view: View) -> list[Block]:
    """The brief and the evidence."""
    pairs = zip(view.evidence, (None, *view.evidence), strict=False)
    records: list[Block] = [RecordBlock(record, previous) for record, previous in pairs]
    return brief(view) + (records or [Block("No evidence is shown", "", QUIET)])


def with_narration(blocks: list[Block], report: Report) -> list[Block]:
    """The same blocks, with the producer's words in their places among the records."""
    shown = {block.record.id for block in blocks if block.record}
    said = defaultdict(list)
    for part in report.narration:
        block = Block(f"» {part.speaker}", part.text, SPEECH, share=0.4)
        # In an excerpt, what follows a record that is left out goes last.
        said[part.after if part.after in shown or not part.after else None].append(block)
    told = []
    for block in blocks:
        if block.record:
            told += [*said.pop("", ()), block, *said.get(block.record.id, ())]
        else:
            told.append(block)
    return told + said[""] + said[None]
