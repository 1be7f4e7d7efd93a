"""Showing the first screen before Textual is loaded, which takes as long as all the rest."""

import os
import select
import shutil
import signal
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread
from typing import Any

from blindpane.core.base.progress import tell
from blindpane.tui.toolkit.controller import Controller
from blindpane.tui.toolkit.painter import Painter

ALTERNATE_SCREEN = "\x1b[?1049h"
# Then no cursor, no wrapping, and marks around a paste, so that none is taken for keys.
_ENTER = f"{ALTERNATE_SCREEN}\x1b[?25l\x1b[?7l\x1b[?2004h"
_LEAVE = "\x1b[?2004l\x1b[?7h\x1b[?1049l\x1b[?25h"
# These wait until the app is there to leave the terminal in order.
HELD_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGTSTP)


class EarlyInput:
    """Reads what is typed meanwhile. Only the times of arrival tell keys from a paste."""

    POLL_SECONDS = 0.005

    def __init__(self) -> None:
        self._arrivals: list[tuple[bytes, float]] = []
        self._stop = Event()
        self._thread = Thread(target=self._read, daemon=True)
        self._thread.start()

    def _read(self) -> None:
        with suppress(OSError):
            while not self._stop.is_set():
                if select.select([0], [], [], self.POLL_SECONDS)[0]:
                    if not (data := os.read(0, 2**16)):
                        return
                    self._arrivals.append((data, time.monotonic()))

    def end(self) -> list[tuple[bytes, float]]:
        """Stop reading, and give what arrived and when."""
        self._stop.set()
        self._thread.join()
        return self._arrivals


@dataclass
class FirstFrame:
    """What is on the terminal when the app takes it over."""

    painter: Painter
    size: tuple[int, int]
    # The terminal's modes as the shell left them.
    modes: list[Any]
    typed: EarlyInput
    is_taken_over: bool = False


@contextmanager
def first_frame(controller: Controller) -> Iterator[FirstFrame | None]:
    """Paint the controller. Keys are kept, unechoed, for the app."""
    painter, size = Painter(colour="NO_COLOR" not in os.environ), shutil.get_terminal_size()
    text = ""
    # The app meets the same error, and tells of it without quoting the case.
    with suppress(Exception):
        controller.resize(*size)
        text = painter.paint(controller.rows())
    if not text:
        yield None
        return
    # This clears any line of progress.
    tell("")
    # A job in the background stops here, before it can take the shell's modes for its own.
    termios.tcdrain(0)
    modes = termios.tcgetattr(0)
    # Before the thread starts, or it would take the signals.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, HELD_SIGNALS)
    termios.tcsetattr(0, termios.TCSANOW, _raw(modes))
    frame = FirstFrame(painter, size, modes=modes, typed=EarlyInput())
    try:
        _write(_ENTER + text)
        yield frame
    finally:
        if not frame.is_taken_over:
            frame.typed.end()
            with suppress(OSError, termios.error):
                _write(_LEAVE)
                termios.tcsetattr(0, termios.TCSAFLUSH, frame.modes)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _raw(modes: list[Any]) -> list[Any]:
    """The modes that Textual sets. Those of `tty.setraw` would change output too."""
    raw: list[Any] = [*modes[: tty.CC], [*modes[tty.CC]]]
    raw[tty.LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
    raw[tty.IFLAG] &= ~(termios.IXON | termios.ICRNL | termios.INLCR | termios.IGNCR)
    raw[tty.CC][termios.VMIN] = 1
    return raw


def _write(text: str) -> None:
    sys.stderr.write(text)
    sys.stderr.flush()
