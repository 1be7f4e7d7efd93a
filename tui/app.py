"""The Textual app: it feeds a controller, paints its rows, and outlives a bad terminal."""

import asyncio
import os
import signal
import sys
import traceback
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import RenderableType
from textual import events
from textual.app import App, ComposeResult
from textual.driver import Driver
from textual.screen import Screen

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.progress import listening, tell
from blindpane.tui.driver import KeyPressed, TerminalAnswered, TerminalDriver, key_name
from blindpane.tui.toolkit.canvas import Canvas
from blindpane.tui.toolkit.controller import Controller
from blindpane.tui.toolkit.first_frame import HELD_SIGNALS, FirstFrame
from blindpane.tui.toolkit.graphics import questions
from blindpane.tui.toolkit.painter import Painter

TICK_SECONDS = 0.2
WHEEL_ROWS = 3
# Terminals drop a longer clipboard sequence without a word.
MOST_COPIED = 70_000


class TerminalApp(App[None], inherit_bindings=False):
    """Runs one controller on the terminal."""

    TITLE = "blindpane"
    ENABLE_COMMAND_PALETTE = False
    CSS = "Screen { overflow: hidden; background: ansi_default; color: ansi_default; }"

    def __init__(self, controller: Controller, frame: FirstFrame | None = None) -> None:
        super().__init__(driver_class=TerminalDriver, ansi_color=True)
        self.controller = controller
        self.canvas = Canvas()
        self._frame = frame
        self._painter = frame.painter if frame else Painter(colour=not self.no_color)
        self.crash: Exception | None = None
        self._paint_due = False
        self._has_asked = False

    def _build_driver(self, *arguments: Any, **options: Any) -> Driver:
        driver = super()._build_driver(*arguments, **options)
        if isinstance(driver, TerminalDriver):
            driver.first_frame = self._frame
        return driver

    def compose(self) -> ComposeResult:
        self.controller.resize(*self.size)
        self.canvas.rows = self.controller.rows()
        yield self.canvas

    def on_mount(self) -> None:
        self.set_interval(TICK_SECONDS, self._tick)
        if not self.is_headless:
            loop = asyncio.get_running_loop()
            # Handled between keys, and every key has saved its work, so there is nothing to flush.
            loop.add_signal_handler(signal.SIGHUP, os._exit, 128 + signal.SIGHUP)
            for number in (signal.SIGTERM, signal.SIGINT):
                loop.add_signal_handler(number, partial(self.exit, return_code=128 + number))
            signal.pthread_sigmask(signal.SIG_UNBLOCK, HELD_SIGNALS)

    def _tick(self) -> None:
        if not self.is_headless and not os.isatty(0):
            # The terminal has gone without a SIGHUP.
            os._exit(128 + signal.SIGHUP)
        if self.controller.tick():
            self._paint()

    async def on_event(self, event: events.Event) -> None:
        """Input goes straight to the controller, in order, past Textual's focus and bindings."""
        controller = self.controller
        if isinstance(event, KeyPressed):
            controller.press(event.key, at=event.at, ahead=event.ahead)
        elif isinstance(event, events.Key):
            # From Textual's pilot, which needs no terminal.
            controller.press(key_name(event))
        elif isinstance(event, TerminalAnswered):
            controller.graphics = controller.graphics.told(event.answer)
            if controller.graphics.has_answered:
                # A terminal that does not know Kitty's question may have printed it.
                self._painter.forget()
        elif isinstance(event, events.Paste):
            controller.paste(event.text)
        elif isinstance(event, events.MouseDown):
            controller.click(event.screen_x, event.screen_y)
        elif isinstance(event, events.MouseScrollDown):
            controller.page.scroll(WHEEL_ROWS)
        elif isinstance(event, events.MouseScrollUp):
            controller.page.scroll(-WHEEL_ROWS)
        elif isinstance(event, events.MouseEvent):
            return
        else:
            await super().on_event(event)
            if not isinstance(event, events.Resize):
                return
            controller.resize(*event.size)
            # The font's size may have changed.
            self._has_asked = False
        # Queued behind the keys that have already arrived, so that a burst is painted once.
        if not self._paint_due:
            self._paint_due = self.call_later(self._paint)

    def _paint(self) -> None:
        self._paint_due = False
        if (text := self.controller.copied) is not None:
            self.controller.copied = None
            self.copy_to_clipboard(text[:MOST_COPIED])
            if len(text) > MOST_COPIED:
                self.controller.say(f"Only the first {MOST_COPIED:,} characters.")
        if self.controller.finished:
            if self._driver and (erase := self._painter.erase_picture()):
                self._driver.write(erase)
            self.exit()
        else:
            self._draw()

    def _draw(self) -> None:
        self.canvas.rows = self.controller.rows()
        if self.is_headless:
            self.canvas.refresh()
        elif self._driver and (changes := self._changes()):
            self._begin_update()
            self._driver.write(changes)
            self._end_update()

    def _changes(self) -> str:
        controller = self.controller
        asks = controller.wants_graphics and not self._has_asked
        if asks:
            self._has_asked, controller.graphics = True, controller.graphics.measured()
        changes = self._painter.paint(self.canvas.rows, controller.page.picture())
        return questions() + changes if asks else changes

    def _display(self, screen: Screen[object], renderable: RenderableType | None) -> None:
        """Textual asks for this at the start, after a resize and when a stopped process goes on."""
        if renderable is not None and self._running and not self._closed and not self.is_headless:
            frame, self._frame = self._frame, None
            if not (frame and frame.size == self.size):
                self._painter.forget()
            self._draw()

    def _handle_exception(self, error: Exception) -> None:
        """Textual's own crash screen prints local variables, and a report could be among them."""
        self.crash = self._exception = self.crash or error
        self._exception_event.set()
        self._close_messages_no_wait()


def _crash_text(error: Exception) -> str:
    """Where it happened. The error's own words could quote a case, so they are left out."""
    places = traceback.extract_tb(error.__traceback__)[-8:]
    lines = [f"  {Path(p.filename).name}:{p.lineno} in {p.name}" for p in places]
    head = f"blindpane crashed with {type(error).__name__}. Your locks and your draft are on disk."
    return "\n".join([head, *lines, "Please report these lines. They hold nothing of the case."])


def run(controller: Controller, frame: FirstFrame | None = None) -> None:
    app = TerminalApp(controller, frame)
    # A line of progress would be drawn over the screen.
    tell("")
    with listening(None):
        app.run()
    if isinstance(error := app.crash or controller.error, BlindpaneError):
        raise error
    if error:
        print(_crash_text(error), file=sys.stderr)
        sys.exit(70)
    if app.return_code:
        sys.exit(app.return_code)
