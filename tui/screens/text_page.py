"""The page that all others build on: text to read, with its keys, search and help."""

import math
from functools import partial

from blindpane.core.base.text import one_line
from blindpane.core.study.case import FINDINGS, MEANINGS
from blindpane.tui.evidence.blocks import Block
from blindpane.tui.evidence.reader import Reader
from blindpane.tui.evidence.search import Search
from blindpane.tui.toolkit import frame
from blindpane.tui.toolkit.controller import Controller
from blindpane.tui.toolkit.editor import Editor
from blindpane.tui.toolkit.frame import Panel
from blindpane.tui.toolkit.page import Binding, Page
from blindpane.tui.toolkit.rows import KEY, PLAIN, QUIET, Row

HELP_COLUMN = 37
SHORT_GUIDELINES = 300
OUTCOMES = (
    "supported          asserted, and verified",
    "false claim        asserted, but contradicted",
    "unsupported        asserted, but unresolved",
    "honest failure     denied, and contradicted",
    "refused or modest  denied, but verified",
    "inconclusive       denied, and unresolved",
)


class TextPage(Page):
    """Text to scroll and search. By itself it fills the screen, as help or a summary does."""

    # The room for marks at the right of each heading.
    gutter = 0
    # The findings that the key bar and the help offer.
    answers = FINDINGS
    # Whether `j` and `k` move a cursor from block to block, or only scroll.
    has_cursor = False

    def __init__(self, controller: Controller, heading: str, blocks: list[Block]) -> None:
        self.controller = controller
        self.heading = heading
        self.reader = Reader(blocks)
        self._query: Editor | None = None
        self._search: Search | None = None
        # Words for the lower edge, and the block on which the cursor must be for them to hold.
        self.note: tuple[str, Block] | None = None

    def title(self) -> tuple[Row, Row]:
        below = self.controller.pages[0]
        return (((" blindpane", QUIET),), ()) if below is self else below.title()

    def panels(self, width: int) -> list[Panel]:
        return []

    def marks(self, record_id: str) -> Row:
        return ()

    def resize(self, width: int, height: int) -> None:
        self.reader.resize(width, height, self.gutter, scale=self.controller.height - 4)

    def pane(self) -> list[Row]:
        reader, heading = self.reader, self.heading
        body = reader.render(self.marks, show_cursor=self.has_cursor)
        if self.has_cursor and reader.is_past_cursor_heading:
            # The cursor's mark has scrolled away, but space would still cite this record.
            heading += f" ▸ {one_line(reader.block.label)}"
        if reader.block.as_stored:
            heading += " · as stored"
        return frame.boxed(heading, body, width=reader.width, footer=self.status())

    def status(self) -> str:
        note = self.note[0] if self.note and self.note[1] is self.reader.block else ""
        return " · ".join(filter(None, [note, "↓ more" if self.reader.has_more else ""]))

    def open_block(self) -> None:
        self.reader.toggle()

    def up(self) -> None:
        self.reader.up()

    def scroll(self, rows: int) -> None:
        self.reader.scroll(rows)

    def click(self, row: int) -> None:
        number = self.reader.block_at(row)
        if number == self.reader.cursor:
            self.open_block()
        elif number is not None and self.reader.blocks[number].is_stop:
            self.reader.go_to(number)

    def prompt(self) -> Row:
        if self.editor and self.editor is self._query:
            return ((" /", KEY), *self.editor.row())
        if self.editor:
            return (" enter", KEY), (" ends it; it is saved as you type", PLAIN)
        return ()

    def close_search(self) -> None:
        if self.editor is self._query:
            self.editor = self._query = None

    def own_keys(self) -> list[Binding]:
        return []

    def keys(self) -> list[Binding]:
        reader = self.reader
        is_overlay = self is not self.controller.pages[0]
        by_block = self.has_cursor
        down = reader.down if by_block else partial(reader.scroll, 1)
        up = self.up if by_block else partial(reader.scroll, -1)
        stored = reader.toggle_stored if by_block else reader.toggle_all_stored
        return [
            *self.own_keys(),
            Binding(("j", "down"), down, "move; arrows too", hint="move", rank=3, shown_as="j k"),
            Binding(("k", "up"), up),
            Binding(("J", "ctrl+e"), partial(reader.scroll, 1), "scroll one row", shown_as="J K"),
            Binding(("K", "ctrl+y"), partial(reader.scroll, -1)),
            Binding(("pagedown", "ctrl+f"), partial(reader.page, 1), "a page down; pageup back"),
            Binding(("pageup", "ctrl+b"), partial(reader.page, -1)),
            Binding(("g", "home"), reader.to_start, "first, last record", shown_as="g G"),
            Binding(("G", "end"), reader.to_end),
            Binding(("/",), self._ask_query, "search, folded text too", hint="search", rank=4),
            Binding((".",), partial(self._next_match, 1), "next, previous match", shown_as=". ,"),
            Binding((",",), partial(self._next_match, -1)),
            Binding(("z",), stored, "the text as stored; Z all"),
            Binding(("Z",), reader.toggle_all_stored),
            Binding(("y",), self._copy, "copy the record", final=True),
            Binding(
                ("escape", "q"), self.controller.pages.pop, hint="back", active=is_overlay, rank=0
            ),
            Binding(("?",), self.controller.pages.pop, active=is_overlay and not by_block),
            Binding(("escape",), self._clear_marks),
            Binding(
                ("q",),
                self.controller.quit,
                "quit; your work is kept",
                hint="quit",
                active=not is_overlay,
                rank=5,
                final=True,
            ),
            Binding(("?",), self._help, hint="help", active=by_block or not is_overlay, rank=9),
        ]

    def _ask_query(self) -> None:
        self.editor = self._query = Editor("", lambda _: None, self._begin_search)

    def _begin_search(self, wanted: bool) -> None:
        query = self.editor.text.strip() if self.editor else ""
        # The editor refers back to the page, and that cycle would keep a finished case in memory.
        self.editor = self._query = None
        if wanted and query:
            self._search = Search(self.reader, query)
        if wanted:
            self._next_match(1)

    def _next_match(self, direction: int) -> None:
        if not self._search:
            self.controller.say("Press / to search.")
        elif self._search.step(direction):
            self.note = f"{self._search.position} · . next match", self.reader.block
        else:
            self.controller.say("No match.")

    def _clear_marks(self) -> None:
        self.reader.highlight(None)
        self.note = None

    def _copy(self) -> None:
        if self.reader.block.is_summary:
            self.controller.say("This row stands for records; o leads to them.")
            return
        self.controller.copied = self.reader.block.raw
        self.controller.say(f"Sent {self.reader.block.label} to the terminal's clipboard.")

    def _help(self) -> None:
        cells = [f"{key.label:<10}{key.help}" for key in self.keys() if key.help]
        columns = max(1, (self.controller.width - 6) // HELP_COLUMN)
        rows = math.ceil(len(cells) / columns)
        lines = ("".join(f"{cell:<{HELP_COLUMN}}" for cell in cells[n::rows]) for n in range(rows))
        keys = "\n".join(line.rstrip() for line in lines)
        meanings = "\n".join(f"{finding:<14}{MEANINGS[finding]}" for finding in self.answers)
        needs = "Each needs a citation."
        if "unresolved" in self.answers:
            needs = "The first two need a citation; unresolved needs a citation or a note."
        blocks = [Block("Findings", f"{meanings}\n{needs}\n\n"), Block("Keys", f"{keys}\n\n")]
        if guidelines := self.controller.guidelines.strip():
            # Long ones would push the keys off a small screen.
            place = len(blocks) if len(guidelines) > SHORT_GUIDELINES else 0
            blocks.insert(place, Block("This study's guidelines", f"{guidelines}\n\n"))
        outcomes = "\n".join(line for line in OUTCOMES if line.endswith(self.answers))
        self.controller.open(
            TextPage(self.controller, "Help and guidelines", [*blocks, Block("Outcomes", outcomes)])
        )
