"""Typing a line of text. Every change is passed on at once, so that it can be saved."""

import re
from collections.abc import Callable

from blindpane.tui.rows import CURSOR, PLAIN, Row, safe


class Editor:
    def __init__(self, text: str, on_change: Callable[[str], None], on_end: Callable[[bool], None]):
        """`on_end` gets True for enter and False for escape."""
        self.text = text
        self.caret = len(text)
        self._on_change = on_change
        self._on_end = on_end

    def press(self, key: str) -> None:
        before, after = self.text[: self.caret], self.text[self.caret :]
        match key:
            case "enter" | "ctrl+j" | "escape":
                self._on_end(key != "escape")
            case "left" | "right":
                self.caret = max(0, min(len(self.text), self.caret + (key == "right") * 2 - 1))
            case "home" | "ctrl+a":
                self.caret = 0
            case "end" | "ctrl+e":
                self.caret = len(self.text)
            case "backspace":
                self._set(before[:-1], after)
            case "delete":
                self._set(before, after[1:])
            case "ctrl+w":
                self._set(re.sub(r"\S+$", "", before.rstrip()), after)
            case "ctrl+u":
                self._set("", after)
            case _ if len(key) == 1:
                self.insert(key)

    def insert(self, text: str) -> None:
        self._set(self.text[: self.caret] + text, self.text[self.caret :])

    def _set(self, before: str, after: str) -> None:
        self.text, self.caret = before + after, len(before)
        self._on_change(self.text)

    def row(self) -> Row:
        before, after = safe(self.text[: self.caret]), safe(self.text[self.caret :])
        # A plain space could be dropped at the end of a wrapped row, and the caret with it.
        if not after or after[0] == "\n":
            after = " " + after
        return (before, PLAIN), (after[0].replace(" ", "\xa0"), CURSOR), (after[1:], PLAIN)
