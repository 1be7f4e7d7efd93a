"""Telling pasted text from commands, where the terminal does not mark a paste.

Speed alone cannot tell, as keys typed ahead of a slow link arrive together too. But text soon has
a character that is no command, and keys typed on purpose do not.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

# Keys that arrive closer together than this are one burst.
GAP_SECONDS = 0.1
# Up to a control character, or a key that opens a field or the finished cases.
_BEFORE_OTHER_KEYS = re.compile(r"[^\0-\x1fnAb/]*")
# The rest of a word such as "Long". An `n` in second place may open a note, as in `Lan`.
_REST_OF_WORD = re.compile(r"(?![aeu]n)[aeiouy][a-z]{2}")
# A command, but so common in words that it still tells text from keys.
_COMMON_IN_WORDS = "i"


@dataclass(eq=False)
class Burst:
    """Keys that arrived together."""

    last_at: float | None = None
    length: int = 0
    # Whether it has a character that is no command.
    is_text: bool = False
    # The input that has arrived behind the key being handled.
    ahead: str = ""
    # The key being handled, and the one before it.
    key: str = ""
    before: str = ""
    # Whether a key that must stand alone did not.
    has_word: bool = False

    @property
    def is_paste(self) -> bool:
        """A wrong key or two is only a slip."""
        return self.has_word or (self.is_text and self.length + len(self.ahead) > 2)

    def add(self, key: str, at: float | None, ahead: str) -> None:
        self.before, self.key = self.key, key
        self.last_at, self.ahead = at, ahead
        self.length += 1

    def goes_on_at(self, at: float | None) -> bool:
        return at is not None and self.last_at is not None and at - self.last_at < GAP_SECONDS

    def note_stray(self, key: str) -> None:
        """`key` is no command here."""
        if len(key) == 1 and key.isalnum():
            self.is_text = True

    def is_within_word(self) -> bool:
        """For the key that is common in words: whether it is one letter of a paste."""
        self.is_text |= self.ahead[:1].isalpha()
        return self.is_paste

    def stands_alone(self, *, may_follow: str) -> bool:
        """For a letter that needs no other key to record something: whether no text touches it.

        The key `may_follow` before it, or a last `q` behind it, was typed on purpose.
        """
        follows_letter = len(self.before) == 1 and self.before.isalpha()
        self.has_word |= (
            self.is_text
            or (follows_letter and self.before != may_follow)
            or (self.ahead[:1].isalpha() and self.ahead != "q")
        )
        return not self.has_word

    def look_ahead(self, key: str, commands: Collection[str]) -> None:
        """Judge by what follows `key`, since a paste may begin with it."""
        if len(key) == 1 and _REST_OF_WORD.match(self.ahead):
            self.is_text = True
        following = _BEFORE_OTHER_KEYS.match(self.ahead)
        for character in following[0] if following else "":
            if character not in commands or character == _COMMON_IN_WORDS:
                self.note_stray(character)
