"""The whole screen as one synchronous state machine: keys go in, rows come out.

No key waits for a widget, a focus change or a repaint, so a burst over a slow link does exactly
what the same keys do one at a time.
"""

import time
from typing import TYPE_CHECKING

from blindpane.core.errors import BlindpaneError, Held, Refused
from blindpane.core.hold import Hold
from blindpane.core.text import one_line
from blindpane.tui import frame
from blindpane.tui.burst import Burst
from blindpane.tui.editor import ESCAPE_BEGAN_SEQUENCE, ESCAPE_OR_ALT, ESCAPE_WAS_ALONE
from blindpane.tui.rows import (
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

if TYPE_CHECKING:
    from blindpane.tui.page import Page

DOUBLE_PRESS_SECONDS = 0.6
PAUSE_SECONDS = 0.2
QUIT = ("ctrl+c", "ctrl+q")
UNDO, REDO = "ctrl+z", "ctrl+r"
PASTED = "That looked like pasted text, so it was kept from locking. ctrl+z takes it back."


class Desk:
    def __init__(self) -> None:
        # The page being worked on, then any opened over it.
        self.pages: list[Page] = []
        self.width, self.height = 80, 24
        self.guidelines = ""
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
        # The key before: which, when, and whether it brought up a new page.
        self._last = "", 0.0, False
        self.burst = Burst()
        # Whether an escape came in a text field, where it may be the first half of an Alt key.
        self._after_escape = False

    @property
    def page(self) -> "Page":
        return self.pages[-1]

    def say(self, text: str, style: str = STRONG) -> None:
        """Show a message until the next key."""
        self._message += ((f" {safe(text)}", style),)

    def tell(self, notices: list[str]) -> None:
        """Show these once."""
        while notices:
            self.say(notices.pop(0), UNSURE)

    def turn_to(self, page: "Page") -> None:
        self.pages = [page]
        self._turns += 1
        self._lay_out()

    def open(self, page: "Page") -> None:
        self.pages.append(page)
        self._lay_out()

    def resize(self, width: int, height: int) -> None:
        self.width, self.height = max(width, 24), max(height, 8)
        self._lay_out()

    def _lay_out(self) -> None:
        right = frame.right_width(self.width) * self.page.has_panels
        self.page.reader.resize(self.width - right - 2, self.height - 4, self.page.gutter)

    def press(self, key: str, at: float | None = None, ahead: str = "") -> None:
        """`key` is a character, or a name such as `enter`. A terminal also says when it arrived,
        and what input came behind it."""
        if self.finished or not (key := self._resolve_escape(key)):
            return
        if key in (UNDO, REDO) or not self.burst.goes_on_at(at):
            self.burst = Burst()
        self.burst.add(at, ahead)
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
        last, at, turned = self._last
        quick = time.monotonic() - at < DOUBLE_PRESS_SECONDS
        self.repeated = quick and key == last
        # Enter follows the lock by habit, even where the lock has brought up another case.
        ignored = turned and quick and key in (last, "enter")
        try:
            if key in QUIT:
                self.quit()
            elif key in (UNDO, REDO):
                self.pages[0].undo(redo=key == REDO)
            elif ignored:
                self.say("That key came too soon after the last, and was ignored.")
            else:
                self.page.press(key)
        except BlindpaneError as error:
            self.fail(error)
        self._last = key, time.monotonic(), ignored or self._turns != turns

    def paste(self, text: str) -> None:
        """Pasted text is never taken for commands, if the terminal marks it as pasted."""
        self.burst, self._after_escape = Burst(), False
        if self.page.editor:
            self.page.editor.insert(text.replace("\r\n", "\n").replace("\r", "\n"))
            self._settle()

    def click(self, x: int, y: int) -> None:
        page, right = self.page, frame.right_width(self.width)
        if page.editor or not 2 <= y < self.height - 2:
            return
        if page.has_panels and x >= self.width - right:
            _, owner = frame.stacked(page.panels(right - 2), self.height - 2)[y - 1]
            page.choose(owner)
        elif (number := page.reader.block_at(y - 2)) == page.reader.cursor:
            page.reader.toggle()
        elif number is not None:
            page.reader.go_to(number)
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
        return time.monotonic() - self._last[1] > PAUSE_SECONDS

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
        return self.finished

    def rows(self) -> list[Row]:
        page, reader = self.page, self.page.reader
        body = reader.render(page.marks, show_cursor=page.has_panels)
        more = "↓ more" if reader.has_more else ""
        heading = page.heading
        if page.has_panels and reader.top.block == reader.cursor and any(reader.top[1:]):
            # The cursor's mark has scrolled away, but space would still cite this record.
            heading += f" ▸ {one_line(reader.block.label)}"
        boxes = frame.boxed(heading, body, reader.width, more)
        if page.has_panels:
            panels = page.panels(self.width - reader.width - 4)
            right = frame.stacked(panels, self.height - 2)
            boxes = [left + row for left, (row, _) in zip(boxes, right, strict=False)]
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
