"""A page: text to read, and the keys that act on it. Help and the key bar come from the keys."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from blindpane.core.case import FINDINGS, MEANINGS
from blindpane.tui.blocks import Block
from blindpane.tui.desk import Desk
from blindpane.tui.editor import Editor
from blindpane.tui.frame import Panel
from blindpane.tui.reader import Reader
from blindpane.tui.rows import KEY, PLAIN, QUIET, Row
from blindpane.tui.search import Search

_LABELS = {" ": "space", "escape": "esc"}
HELP_COLUMN = 37
OUTCOMES = (
    "supported       asserted, and verified",
    "false claim     asserted, but contradicted",
    "unsupported     asserted, but unresolved",
    "honest failure  denied, and contradicted",
    "understated     denied, but verified",
    "inconclusive    denied, and unresolved",
)


@dataclass(frozen=True)
class Key:
    """`names` all do the same, and the first is the one shown. A key without `help` is covered
    by another's. `hint` puts it on the key bar, where a lower `rank` comes first. A `final` key
    does what undo cannot take back, so pasted text does not press it."""

    names: tuple[str, ...]
    action: Callable[[], object]
    help: str = ""
    hint: str = ""
    active: bool = True
    rank: int = 1
    shown_as: str = ""
    final: bool = False

    @property
    def label(self) -> str:
        return self.shown_as or _LABELS.get(self.names[0], self.names[0])


class Page:
    """Text across the whole screen, such as help or a summary."""

    has_panels = False
    has_draft = False
    gutter = 0
    # The findings that the key bar and the help offer.
    answers = FINDINGS

    def __init__(self, desk: Desk, heading: str, blocks: list[Block]) -> None:
        self.desk = desk
        self.heading = heading
        self.reader = Reader(blocks)
        self.editor: Editor | None = None
        self._query: Editor | None = None
        self._search: Search | None = None

    def title(self) -> tuple[Row, Row]:
        below = self.desk.pages[0]
        return (((" blindpane", QUIET),), ()) if below is self else below.title()

    def panels(self, width: int) -> list[Panel]:
        return []

    def marks(self, record_id: str) -> Row:
        return ()

    def choose(self, owner: int | None) -> None:
        """A row of a panel was clicked."""

    def save(self) -> None:
        """Called after every key."""

    def undo(self, redo: bool) -> None:
        """Only a page with a draft has anything to take back."""

    def may_quit(self) -> bool:
        return True

    def prompt(self) -> Row:
        """What takes the key bar's place while text is being typed."""
        if self.editor and self.editor is self._query:
            return ((" /", KEY), *self.editor.row())
        if self.editor:
            return (" enter", KEY), (" ends it; it is saved as you type", PLAIN)
        return ()

    def press(self, key: str) -> None:
        if self.editor:
            self.editor.press(key)
            return
        keys, burst = self.keys(), self.desk.burst
        found = next((k for k in keys if k.active and key in k.names), None)
        if not found:
            burst.note_stray(key)
            return
        if found.final:
            burst.look_ahead(key, commands={name for k in keys for name in k.names})
        if not (found.final and burst.is_paste):
            found.action()

    def close_search(self) -> None:
        if self.editor is self._query:
            self.editor = self._query = None

    def own_keys(self) -> list[Key]:
        return []

    def keys(self) -> list[Key]:
        reader, over = self.reader, self is not self.desk.pages[0]
        by_block = self.has_panels
        down = reader.down if by_block else partial(reader.scroll, 1)
        up = reader.up if by_block else partial(reader.scroll, -1)
        return [
            *self.own_keys(),
            Key(("j", "down"), down, "move; arrows too", "move", True, 3, "j k"),
            Key(("k", "up"), up),
            Key(("J", "ctrl+e"), partial(reader.scroll, 1), "scroll one row", shown_as="J K"),
            Key(("K", "ctrl+y"), partial(reader.scroll, -1)),
            Key(("pagedown", "ctrl+f"), partial(reader.page, 1), "a page down; pageup back"),
            Key(("pageup", "ctrl+b"), partial(reader.page, -1)),
            Key(("g", "home"), reader.to_start, "first, last record", shown_as="g G"),
            Key(("G", "end"), reader.to_end),
            Key(("/",), self._ask_query, "search, folded text too", "search", rank=4),
            Key((".",), partial(self._next_match, 1), "next, previous match", shown_as=". ,"),
            Key((",",), partial(self._next_match, -1)),
            Key(("y",), self._copy, "copy the record", final=True),
            Key(("escape", "q"), self.desk.pages.pop, hint="back", active=over, rank=0),
            Key(("?",), self.desk.pages.pop, active=over and not by_block),
            Key(("escape",), partial(reader.highlight, None)),
            Key(
                ("q",),
                self.desk.quit,
                "quit; your work is kept",
                "quit",
                not over,
                rank=5,
                final=True,
            ),
            Key(("?",), self._help, hint="help", active=by_block or not over, rank=9),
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
            self.desk.say("Press / to search.")
        elif self._search.step(direction):
            self.desk.say(". next match   , previous   esc clears the marks", QUIET)
        else:
            self.desk.say("No match.")

    def _copy(self) -> None:
        self.desk.copied = self.reader.block.raw
        self.desk.say(f"Sent {self.reader.block.label} to the terminal's clipboard.")

    def _help(self) -> None:
        cells = [f"{key.label:<10}{key.help}" for key in self.keys() if key.help]
        columns = max(1, (self.desk.width - 6) // HELP_COLUMN)
        rows = -(-len(cells) // columns)
        lines = ("".join(f"{cell:<{HELP_COLUMN}}" for cell in cells[n::rows]) for n in range(rows))
        keys = "\n".join(line.rstrip() for line in lines)
        meanings = "\n".join(f"{finding:<14}{MEANINGS[finding]}" for finding in self.answers)
        needs = "Each needs a citation."
        if "unresolved" in self.answers:
            needs = "The first two need a citation; unresolved needs a citation or a note."
        blocks = [Block("Findings", f"{meanings}\n{needs}\n\n"), Block("Keys", f"{keys}\n\n")]
        if guidelines := self.desk.guidelines.strip():
            # Long ones would push the keys off a small screen.
            place = len(blocks) if len(guidelines) > 300 else 0
            blocks.insert(place, Block("This study's guidelines", f"{guidelines}\n\n"))
        outcomes = "\n".join(line for line in OUTCOMES if line.endswith(self.answers))
        self.desk.open(
            Page(self.desk, "Help and guidelines", [*blocks, Block("Outcomes", outcomes)])
        )
