"""The whole screen as one synchronous state machine: keys go in, rows come out.

No key waits for a widget, a focus change or a repaint, so a burst over a slow link does exactly
what the same keys do one at a time.
"""

import time
from typing import NamedTuple

from blindpane.core.base.errors import BlindpaneError, Held, Refused
from blindpane.core.storage.image_store import StudyImages
from blindpane.core.storage.writer_lock import Hold
from blindpane.tui.toolkit import frame
from blindpane.tui.toolkit.burst import Burst
from blindpane.tui.toolkit.editor import ESCAPE_BEGAN_SEQUENCE, ESCAPE_OR_ALT, ESCAPE_WAS_ALONE
from blindpane.tui.toolkit.graphics import Graphics
from blindpane.tui.toolkit.page import Page
from blindpane.tui.toolkit.rows import (
    BAD,
    KEY,
    PLAIN,
    STRONG,
    UNSURE,
    Row,
    fit,
    safe,
    spread,
    width_of,
    wrapped,
)

DOUBLE_PRESS_SECONDS = 0.6
PAUSE_SECONDS = 0.2
# In fewer rows than this, the pane needs all the height.
LEAST_STACKED = 14
QUIT = ("ctrl+c", "ctrl+q")
UNDO, REDO = "ctrl+z", "ctrl+r"
PASTED = "That looked like pasted text, so it was kept from locking. ctrl+z takes it back."


class LastKey(NamedTuple):
    """The key before this one, when it was handled, and whether it brought up a new page."""

    name: str = ""
    at: float = 0.0
    turned_page: bool = False


class Layout(NamedTuple):
    """The size of the pane's box, and the rows of the panels, each with its owner."""

    width: int
    height: int
    panels: list[tuple[Row, int | None]]


class Controller:
    """Holds the pages, hands them input, and puts their parts together as rows."""

    def __init__(self) -> None:
        # The page being worked on, then any opened over it.
        self.pages: list[Page] = []
        self.width, self.height = 80, 24
        # Whether the person asked for the pane at full width, with the panels below it.
        self.is_pane_wide = False
        self.guidelines = ""
        self.images: StudyImages | None = None
        self.graphics = Graphics.from_environment()
        # Whether an image has been asked for. Only then is the terminal asked what it can draw.
        self.wants_graphics = False
        # The screen closes when another terminal takes one of these over.
        self.holds: list[Hold] = []
        self.finished = False
        # Why the screen closed by itself.
        self.error: BlindpaneError | None = None
        # Text that is waiting to go to the terminal's clipboard.
        self.copied: str | None = None
        self._message: Row = ()
        self._turns = 0
        # Whether the key being handled is a double press.
        self.repeated = False
        self._last = LastKey()
        self.burst = Burst()
        # Whether an escape came in a text field, where it may be the first half of an Alt key.
        self._after_escape = False

    @property
    def page(self) -> Page:
        return self.pages[-1]

    def say(self, text: str, style: str = STRONG) -> None:
        """Show a message until the next key."""
        self._message += ((f" {safe(text)}", style),)

    def tell(self, notices: list[str]) -> None:
        """Show these once."""
        while notices:
            self.say(notices.pop(0), UNSURE)

    def turn_to(self, page: Page) -> None:
        self.pages = [page]
        self._turns += 1
        self._lay_out()

    def open(self, page: Page) -> None:
        self.pages.append(page)
        self._lay_out()

    def resize(self, width: int, height: int) -> None:
        self.width, self.height = max(width, 24), max(height, 8)
        self._lay_out()

    def _lay_out(self) -> Layout:
        page, width, height = self.page, self.width, self.height - 2
        stacks = self.is_pane_wide or (page.may_stack and width < frame.SIDE_BY_SIDE)
        if not page.has_panels:
            layout = Layout(width, height, [])
        elif stacks and height >= LEAST_STACKED:
            rows = frame.below(page.panels(width - 2), height // 2)
            # The two boxes share an edge.
            layout = Layout(width, height - len(rows) + 1, rows)
        else:
            right = frame.right_width(width)
            layout = Layout(width - right, height, frame.stacked(page.panels(right - 2), height))
        page.resize(layout.width - 2, layout.height - 2)
        return layout

    def press(self, key: str, at: float | None = None, ahead: str = "") -> None:
        """`key` is a character, or a name such as `enter`. A terminal also says when it arrived,
        and what input came behind it."""
        if self.finished or not (key := self._resolve_escape(key)):
            return
        if key in (UNDO, REDO) or not self.burst.goes_on_at(at):
            self.burst = Burst()
        self.burst.add(key, at, ahead)
        self._handle(key)
        if self.burst.is_paste and self.pages[0].has_draft:
            self._message = ()
            self.say(PASTED, UNSURE)
        self._settle()

    def _resolve_escape(self, key: str) -> str:
        """The key that was meant, or nothing while that is open. In doubt, a field stays open."""
        after_escape, self._after_escape = self._after_escape, False
        if key == ESCAPE_OR_ALT:
            self._after_escape = self.page.editor is not None
            return "" if self._after_escape else "escape"
        if key == ESCAPE_WAS_ALONE:
            return "escape" if after_escape else ""
        if key == ESCAPE_BEGAN_SEQUENCE:
            return ""
        return f"alt+{key}" if after_escape and key not in QUIT else key

    def _handle(self, key: str) -> None:
        self._message, turns = (), self._turns
        last = self._last
        quick = time.monotonic() - last.at < DOUBLE_PRESS_SECONDS
        self.repeated = quick and key == last.name
        # Enter follows the lock by habit, even where the lock has brought up another case.
        ignored = last.turned_page and quick and key in (last.name, "enter")
        try:
            if key in QUIT:
                self.quit()
            elif key in (UNDO, REDO):
                self.pages[0].undo(redo=key == REDO)
            elif ignored:
                self.say("That key came too soon after the last, and was ignored.")
            else:
                self._press_on_page(key)
        except BlindpaneError as error:
            self.fail(error)
        self._last = LastKey(key, time.monotonic(), ignored or self._turns != turns)

    def _press_on_page(self, key: str) -> None:
        if self.page.editor:
            self.page.editor.press(key)
            return
        keys = self.page.keys()
        found = next((k for k in keys if k.active and key in k.names), None)
        if not found:
            self.burst.note_stray(key)
            return
        if found.final:
            self.burst.look_ahead(key, commands={name for k in keys for name in k.names})
        if not (found.final and self.burst.is_paste):
            found.action()

    def paste(self, text: str) -> None:
        """Pasted text is never taken for commands, if the terminal marks it as pasted."""
        self.burst, self._after_escape = Burst(), False
        if self.page.editor:
            self.page.editor.insert(text.replace("\r\n", "\n").replace("\r", "\n"))
            self._settle()

    def click(self, x: int, y: int) -> None:
        page, layout = self.page, self._lay_out()
        if page.editor or not 2 <= y < self.height - 2:
            return
        try:
            if x >= layout.width and layout.panels:
                page.choose(layout.panels[y - 1][1])
            elif y >= layout.height:
                page.choose(layout.panels[y - layout.height][1])
            else:
                page.click(y - 2)
        except BlindpaneError as error:
            self.fail(error)
        self._settle()

    def _settle(self) -> None:
        try:
            self.pages[0].save()
        except BlindpaneError as error:
            if not self._message or isinstance(error, Held):
                self.fail(error, "The draft is not saved.")
        self._lay_out()

    def fail(self, error: BlindpaneError, lead: str = "") -> None:
        if isinstance(error, Held):
            self.error, self.finished = error, True
        text = str(error)
        if isinstance(error, Refused):
            text = text[:1].upper() + text[1:]
        self.say(f"{lead} {text}.".strip(), BAD)

    def quit(self) -> None:
        self.finished = self.pages[0].may_quit()

    @property
    def is_idle(self) -> bool:
        return time.monotonic() - self._last.at > PAUSE_SECONDS

    def tick(self) -> bool:
        """Called a few times a second. True if there may be something new to paint."""
        try:
            for hold in self.holds:
                hold.require()
        except Held as error:
            self.fail(error)
        except BlindpaneError:
            # A folder that is away for a moment shows at the next save.
            return False
        return self.finished or (self.is_idle and self.page.tick())

    def rows(self) -> list[Row]:
        page, layout = self.page, self._lay_out()
        boxes, panels = page.pane(), [row for row, _ in layout.panels]
        if layout.width < self.width:
            boxes = [left + right for left, right in zip(boxes, panels, strict=False)]
        elif panels:
            boxes[-1:] = [frame.with_status(panels[0], page.status()), *panels[1:]]
        if self._message:
            lines = list(wrapped(self._message, self.width, hang=1))[: self.height // 2]
            boxes[-len(lines) :] = [fit(line, self.width) for line in lines]
        return [spread(*page.title(), self.width), *boxes, fit(self._key_bar(), self.width)]

    def _key_bar(self) -> Row:
        if prompt := self.page.prompt():
            return prompt
        hints: list[Row] = [
            ((" ", PLAIN), (f" {key.label}", KEY), (f" {key.hint}", PLAIN))
            for key in sorted(self.page.keys(), key=lambda key: key.rank)
            if key.hint and key.active
        ]
        # The last hint is the way to all the others, so it stays.
        while len(hints) > 1 and sum(map(width_of, hints)) > self.width + 1:
            del hints[-2]
        return tuple(span for hint in hints for span in hint)[1:]
