"""Typing a line of text. Every change is passed on at once, so that it can be saved."""

import re
from collections.abc import Callable

from blindpane.tui.toolkit.rows import CURSOR, PLAIN, Row, safe

# Most terminals send Alt+b as escape and then b. So an escape comes first as `ESCAPE_OR_ALT`. What
# comes next is the key that makes it Alt, or word that it was something else.
ESCAPE_OR_ALT = "escape or alt"
ESCAPE_WAS_ALONE = "escape was alone"
ESCAPE_BEGAN_SEQUENCE = "escape began a sequence"

_NEXT_WORD = re.compile(r"\W*\w*")


def _word_length(text: str) -> int:
    """How far it is to the end of the first word."""
    word = _NEXT_WORD.match(text)
    return word.end() if word else 0


class Editor:
    """A text field with the keys of a shell's command line. Only enter and escape leave it."""

    def __init__(self, text: str, on_change: Callable[[str], None], on_end: Callable[[bool], None]):
        """`on_end` gets True for enter and False for escape."""
        self.text = text
        self.caret = len(text)
        # Whether the last key added to a word that the key before it was typing.
        self.continues_word = False
        self._was_typing = False
        self._on_change = on_change
        self._on_end = on_end

    def press(self, key: str) -> None:
        if len(key) == 1:
            continues_word = self._was_typing and not key.isspace()
            self.insert(key)
            self.continues_word, self._was_typing = continues_word, True
            return
        self.continues_word = self._was_typing = False
        before, after = self.text[: self.caret], self.text[self.caret :]
        match key:
            case "enter" | "ctrl+j" | "escape":
                self._on_end(key != "escape")
            case "left" | "ctrl+b":
                self.caret = max(0, self.caret - 1)
            case "right" | "ctrl+f":
                self.caret = min(len(self.text), self.caret + 1)
            case "alt+b" | "alt+left" | "ctrl+left":
                self.caret -= _word_length(before[::-1])
            case "alt+f" | "alt+right" | "ctrl+right":
                self.caret += _word_length(after)
            case "home" | "ctrl+a":
                self.caret = 0
            case "end" | "ctrl+e":
                self.caret = len(self.text)
            case "backspace" | "shift+backspace":
                self._set(before[:-1], after)
            case "delete" | "ctrl+d":
                self._set(before, after[1:])
            case "alt+backspace" | "ctrl+backspace":
                self._set(before[: self.caret - _word_length(before[::-1])], after)
            case "alt+d" | "alt+delete" | "ctrl+delete":
                self._set(before, after[_word_length(after) :])
            case "ctrl+w":
                self._set(re.sub(r"(?<!\S)\S++$", "", before.rstrip()), after)
            case "ctrl+u":
                self._set("", after)
            case "ctrl+k":
                self._set(before, "")

    def insert(self, text: str) -> None:
        self.continues_word = self._was_typing = False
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
