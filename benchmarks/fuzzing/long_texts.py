"""Long and deeply nested texts, which show a quadratic pattern or loop, or a recursion."""

import random
import re
import sys
from collections.abc import Iterator
from re import _parser  # The only way to a pattern's structure.
from typing import Any

from fuzzing.caps import OverTime, capped

SIZE = 100_000
# A text is its start, a piece that is repeated, and its end.
Shape = tuple[str, str, str]
_PIECES = [
    *" \n\t\r`*_[(<{\"'\\|.-/#>1aA=&;$,:",
    *["a ", "a\n", "a.", "a/", "a-", "1,", "a=b ", "`a` ", "**a ", "[a](", "> ", "- ", "\x1b["],
    *["a | ", "a && ", "cd a; ", "sudo ", "$(", "a <<E\n", "bash -c ", "a.py ", "not ", "and "],
    *["All tests pass. ", "tests pass, ", "pytest; ", "echo a > b; ", "1 passed ", "[image "],
    *["<a>", "<system-reminder>", "<function=a>", "@@ -1 +1 @@\n", "diff --git a/a b/a\n"],
]
_NESTS = ["[]", "()", "{}", ('{"a":', "}"), ("$(", ")"), ("<a>", "</a>"), ("*a ", " a*")]
_CATEGORIES = {"DIGIT": "1", "SPACE": " \n", "WORD": "a1", "NOT_WORD": "-", "NOT_DIGIT": "a"}
# Under a search, a linear pattern takes a tenth of this on a probe of that size.
_PROBE_SIZE, _PROBE_SECONDS = 6000, 0.03


def text_of(shape: Shape) -> str:
    start, piece, end = shape
    return start + piece * (SIZE // len(piece)) + end


def plain_shapes() -> Iterator[Shape]:
    yield from (("a ", piece, "x") for piece in _PIECES)
    for opening, closing in _NESTS:
        yield "", opening, "1" + closing * (SIZE // len(opening))


def suspect_shapes(chance: random.Random) -> Iterator[Shape]:
    """For each of the product's patterns that a search can make slow, a text that does so.

    Most are only matched at one place, or on short text. The parsers' own time decides.
    """
    for pattern in sorted(_patterns(), key=lambda found: found.pattern):
        tree = _parser.parse(pattern.pattern, pattern.flags)
        shapes = {shape for _ in range(6) for shape in _shapes(_sample(tree, chance))}
        for start, piece in chance.sample(sorted(shapes), min(len(shapes), 40)):
            try:
                with capped(_PROBE_SECONDS):
                    pattern.findall(start + piece * (_PROBE_SIZE // len(piece)) + "\0")
            except OverTime:
                yield start, piece, "\0"
                break


def _patterns() -> set[re.Pattern[str]]:
    """Those that the loaded modules hold, and those that were compiled on the way."""
    modules = (m for name, m in sys.modules.items() if name.startswith("blindpane."))
    held = [value for module in modules for value in vars(module).values()]
    for _ in range(2):
        inside = (v.items() if type(v) is dict else v for v in held if _is_collection(v))
        held += [item for items in inside for item in items]
    found = (value for value in (*held, *re._cache.values()) if isinstance(value, re.Pattern))
    return {pattern for pattern in found if isinstance(pattern.pattern, str)}


def _is_collection(value: object) -> bool:
    return type(value) is dict or isinstance(value, tuple | list)


def _shapes(parts: list[tuple[str, bool]]) -> Iterator[tuple[str, str]]:
    """Repeat each part that may repeat, and also all that leads up to it."""
    for at, (text, repeats) in enumerate(parts):
        if repeats and text:
            start = "".join(text for text, _ in parts[:at])
            yield from ((start, text), ("", start + text), ("", start + text + " "))


def _sample(tree: Any, chance: random.Random) -> list[tuple[str, bool]]:
    """Text that roughly fits a pattern, in parts. Each says if it may repeat without end."""
    parts = []
    for operation, value in tree:
        name = str(operation)
        if name.endswith("_REPEAT"):
            least, most, body = value
            inner = _sample(body, chance)
            whole = "".join(text for text, _ in inner)
            parts += [*inner, (whole * max(1, least - 1), True)] if most > 999 else []
            parts += inner * max(least, chance.randrange(2)) if most <= 999 else []
        elif name == "BRANCH":
            parts += _sample(chance.choice(value[1]), chance)
        elif name in ("SUBPATTERN", "ATOMIC_GROUP"):
            parts += _sample(value[-1] if name == "SUBPATTERN" else value, chance)
        else:
            parts.append((_character(name, value, chance), False))
    return parts


def _character(name: str, value: Any, chance: random.Random) -> str:
    if name == "IN" and str(value[0][0]) != "NEGATE":
        kind, member = chance.choice(value)
        return _character(str(kind), member, chance)
    if name == "CATEGORY":
        return chance.choice(_CATEGORIES.get(str(value).removeprefix("CATEGORY_"), "a/."))
    if name in ("LITERAL", "RANGE"):
        return chr(value if name == "LITERAL" else value[0])
    return chance.choice("aa /.") if name in ("IN", "ANY", "NOT_LITERAL") else ""
