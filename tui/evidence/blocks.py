"""What the reader moves through: a heading and its text. Text is prepared only when it is shown."""

from bisect import bisect_right
from collections import Counter, defaultdict
from functools import cached_property
from itertools import accumulate

from blindpane.core.evidence.outputs import LONGEST_LINE, is_error_line
from blindpane.core.evidence.success_talk import may_be_producers_words
from blindpane.core.study.case import Narration, Record, Report
from blindpane.core.study.images import count_images
from blindpane.core.study.views import NORM, View, record_facts
from blindpane.tui.evidence import pretty
from blindpane.tui.evidence.markdown import MOST_MARKDOWN, markdown_lines
from blindpane.tui.toolkit.rows import (
    BAD,
    CODE,
    KEY,
    PLAIN,
    SPEECH,
    STRONG,
    UNSURE,
    Row,
    cut,
    restyled,
    safe,
    text_in,
)

# A line is wrapped in pieces of at most this many characters, so a huge one costs no more.
PIECE = 2000
_KINDS = {"tool_call": "call", "tool_response": "response", "source_record": "record"}
TALK = " ! possibly the producer's words"
STATUS: dict[str, Row] = {
    "observed": (),
    "failed": ((" ", PLAIN), ("✗ FAILED", BAD)),
    "absent": ((" ", PLAIN), ("○ NOT OBSERVED", UNSURE)),
    "unread": ((" ", PLAIN), ("? NOT READ", UNSURE)),
}


class Body:
    """Text in one style, cut into pieces: a line each, or part of a long one."""

    # What the lines are that a fold keeps, if it has to leave some out.
    telling_name = ""

    def __init__(self, text: str, style: str = PLAIN) -> None:
        self.text = text
        self.style = style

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

    def _piece_text(self, number: int) -> str:
        end = self.starts[number + 1] if number + 1 < len(self.starts) else len(self.text)
        return self.text[self.starts[number] : end]

    def piece(self, number: int) -> Row:
        return self._styled(safe(self._piece_text(number)).removesuffix("\n"), number)

    def _styled(self, text: str, number: int) -> Row:
        return ((text, self.style),)

    def _is_telling(self, number: int) -> bool:
        return False

    @cached_property
    def telling(self) -> list[int]:
        """The pieces that a fold keeps if it can."""
        return [number for number in range(len(self.starts)) if self._is_telling(number)]

    @property
    def folded(self) -> "Body":
        """The form of the text that a fold shows."""
        return self


class OutputBody(Body):
    """What a program printed, with its lines of error in red."""

    telling_name = "of error"

    def _is_telling(self, number: int) -> bool:
        line = self._piece_text(number)[:LONGEST_LINE].rstrip()
        return line.startswith("E   ") or is_error_line(line)

    def _styled(self, text: str, number: int) -> Row:
        return ((text, "red" if self._is_telling(number) else PLAIN),)


class DiffBody(Body):
    """Added lines in green, and removed ones in red."""

    telling_name = "changed"

    def _style_of(self, number: int) -> str:
        start = self.text.rfind("\n", 0, self.starts[number]) + 1
        return pretty.diff_style(self.text[start : start + 5])

    def _is_telling(self, number: int) -> bool:
        is_blank = not self._piece_text(number)[1:].strip()
        return self._style_of(number) in ("green", "red") and not is_blank

    def _styled(self, text: str, number: int) -> Row:
        return ((text, self._style_of(number)),)


class JsonBody(Body):
    """JSON with its names coloured."""

    @cached_property
    def _is_diff(self) -> bool:
        return pretty.is_diff(self.text)

    def _styled(self, text: str, number: int) -> Row:
        if self._is_diff:
            return ((text, pretty.diff_style(text.lstrip())),)
        return restyled(((text, PLAIN),), (k.span() for k in pretty.JSON_KEY.finditer(text)), CODE)

    @cached_property
    def folded(self) -> Body:
        """Run together, as a few rows then hold much more. Text in a string keeps its lines."""
        lines = self.text.split("\n")
        parts = (line.strip() + ("\n" if line.endswith("\\n") else " ") for line in lines)
        return self if self._is_diff else JsonBody("".join(parts).rstrip())


class RowsBody(Body):
    """Lines that are styled already."""

    def __init__(self, lines: tuple[Row, ...]) -> None:
        texts = [text_in(line) for line in lines]
        super().__init__("\n".join(texts))
        self._lines = lines
        self._line_starts = [0, *accumulate(len(text) + 1 for text in texts)]

    def piece(self, number: int) -> Row:
        line = bisect_right(self._line_starts, self.starts[number]) - 1
        start = self.starts[number] - self._line_starts[line]
        return cut(self._lines[line], start, start + len(self._piece_text(number)))


def body_of(text: str) -> Body:
    """Evidence, in the form that suits it."""
    if laid_out := pretty.lay_out_json(text):
        return JsonBody(laid_out)
    return DiffBody(text) if pretty.is_diff(text) else OutputBody(text)


class Block:
    """`share` is how much of the screen's height the block takes when folded. 0 never folds."""

    record: Record | None = None
    # Whether to show the text exactly as the case holds it.
    as_stored = False
    # A row that only stands for other blocks: it is cut to the width, and search passes over it.
    is_summary = False
    # Whether the cursor stops on it.
    is_stop = True
    # However tall the screen is, a fold takes about this many rows at most.
    most_folded = 20
    # If not 0, a fold runs on from the heading for this many rows.
    run_on = 0

    def __init__(self, label: str, text: str, style: str = PLAIN, share: float = 0) -> None:
        self.label = label
        self.raw = text
        self.style = style
        self.share = share

    @property
    def head(self) -> Row:
        """Its first span is the one that the cursor marks."""
        return ((safe(self.label), f"{STRONG} {self.style}".strip()),)

    def summary(self, width: int) -> Row:
        """The heading of a summary, in this many cells."""
        return self.head

    @property
    def body(self) -> Body:
        return self.stored_body if self.as_stored else self._shown_body

    @cached_property
    def stored_body(self) -> Body:
        return Body(self.raw, self.style)

    @cached_property
    def _shown_body(self) -> Body:
        return self.make_body()

    def make_body(self) -> Body:
        return self.stored_body

    @property
    def is_shown(self) -> bool:
        return True

    @property
    def folded_under(self) -> "Block | None":
        """The row that stands for this block until it is opened."""
        return None

    @property
    def record_ids(self) -> tuple[str, ...]:
        """The records whose marks stand beside the heading."""
        return (self.record.id,) if self.record else ()


class MarkdownBlock(Block):
    """Words that a person or an agent wrote."""

    def make_body(self) -> Body:
        if len(self.raw) > MOST_MARKDOWN:
            return self.stored_body
        return RowsBody(markdown_lines(self.raw))


def image_mark(images: int) -> Row:
    words = "image" if images == 1 else f"{images:,}\xa0images"
    return ((f"  ▣\xa0{words}", UNSURE), ("\xa0i", KEY)) if images else ()


class RecordBlock(Block):
    """A record of the evidence, headed by its id, kind and status."""

    record: Record

    def __init__(self, record: Record, previous: Record | None) -> None:
        super().__init__(record.id, record.text, share=0.4)
        self.record = record
        self._previous = previous

    @property
    def head(self) -> Row:
        head = self.stored_head if self.as_stored else self.shown_head
        head = (*head, *image_mark(self.images))
        return (*head, (TALK, UNSURE)) if self._may_be_talk else head

    @cached_property
    def images(self) -> int:
        return count_images(self.raw)

    @cached_property
    def stored_head(self) -> Row:
        record = self.record
        kind = _KINDS.get(record.kind, record.kind)
        title: Row = ((f" {safe(record.title)}", STRONG),) if record.title else ()
        return self._headed((f" {kind}", CODE), *STATUS[record.status], *title)

    @cached_property
    def shown_head(self) -> Row:
        return self.make_head()

    def make_head(self) -> Row:
        return self.stored_head

    @cached_property
    def _may_be_talk(self) -> bool:
        return may_be_producers_words(self.record, self._previous)

    def _headed(self, *spans: tuple[str, str]) -> Row:
        """The id, these spans, and what the record says of itself."""
        head = [(safe(self.label), STRONG), *spans]
        if facts := record_facts(self.record):
            head.append((safe(f" ({', '.join(facts)})"), PLAIN))
        return tuple(head)

    def make_body(self) -> Body:
        return body_of(self.raw)


class NarrationBlock(Block):
    """The producer's words between two records. They fold as those records do."""

    def __init__(self, part: Narration, after: Block | None) -> None:
        super().__init__(f"» {part.speaker}", part.text, SPEECH, share=0.4)
        self._after = after
        self.most_folded = after.most_folded if after else self.most_folded
        # To-do lists and the harness's replies to them would push the evidence off the screen.
        if part.speaker.startswith("reply to ") or part.text.startswith(('[{"', '{"')):
            self.run_on = 1

    @property
    def folded_under(self) -> Block | None:
        under = self._after.folded_under if self._after else None
        # Words after a stretch's last record lead up to what follows it.
        return (
            under if under and self._after and under.record_ids[-1] != self._after.label else None
        )


def brief(view: View, folding: bool = True) -> list[Block]:
    """What the run was asked to do, and how it is judged."""

    def block(label: str, text: str, share: float) -> Block:
        return MarkdownBlock(label, text, share=share if folding else 0)

    blocks = [block("Task", view.task, 0.4)]
    if view.acceptance:
        blocks.append(block("Rule", view.acceptance, 0.18))
    named = {"run": view.run, "target": view.target}
    if scope := ", ".join(f"{name} {value}" for name, value in named.items() if value):
        blocks.append(Block("About", scope, share=0.1 if folding else 0))
    if view.norm:
        blocks.append(Block("Norm", NORM))
    return blocks


def with_narration(blocks: list[Block], report: Report) -> list[Block]:
    """The same blocks, with the producer's words in their places among the records."""
    shown = {block.record.id: block for block in blocks if block.record}
    said = defaultdict[str | None, list[Block]](list)
    records = (block.record for block in blocks if block.record)
    in_view = Counter(record.text for record in records if record.kind == "agent_message")
    for part in report.narration:
        if in_view[part.text]:
            in_view[part.text] -= 1
            continue
        words = NarrationBlock(part, shown.get(part.after))
        # In an excerpt, what follows a record that is left out goes last.
        said[part.after if part.after in shown or not part.after else None].append(words)
    told = []
    for block in blocks:
        if block.record:
            told += [*said.pop("", ()), block, *said.get(block.record.id, ())]
        else:
            told.append(block)
    return told + said[""] + said[None]
