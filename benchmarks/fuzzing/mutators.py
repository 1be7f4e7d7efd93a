"""Seeded changes to text, JSON, tables and bytes, each of which keeps most of its input's shape."""

import copy
import json
import random
import re
from collections.abc import Iterator
from typing import Any

ODD_NUMBERS = ["0", "-1", "1e999", "nan", "9" * 30, "9" * 5000, "1,,2", "1.2.3", "²³", "٣", "0/0"]
ODD_TEXT = [
    *"\0\t\n\r\x1b\x7f\x85\xa0\u2028\u202e\ufeff\ud800\u0301İß²٣½日😀",
    *"\"'`\\|&;<>(){}[]#*_~$%=:,./-+!@",
    *["\r\n", "\x1b[", "\x1b]8;;", "```", "$(", "<<EOF\n", "&&", "||", "2>&1", "../", "://", "**"],
    *ODD_NUMBERS,
]
ODD_VALUES = [
    *[None, True, False, 0, -1, 1.5, 10**30, -(10**400), float("nan"), float("inf"), 1e308],
    *["", " ", "x", "0", "²", "--1", "9" * 5000, "\ud800", "a\0b", "{", "[]", "null", "../x", "/"],
    *["x" * 300, "0000-00-00T00:00:00Z", "data:image/png;base64,@", "http://[", '{"a": 1}'],
    *[[], {}, [[]], [None], [{}], [1], ["x"], {"": None}, {"type": []}, {"text": {}}],
]
_OWN_IDS = ("uuid", "spanId", "span_id", "id")
_WORD = re.compile(r"\w+|\s+|.", re.S)


def change_text(text: str, chance: random.Random, others: list[str]) -> str:
    """Drop, repeat, replace or borrow a few words."""
    words = _WORD.findall(text[:5000]) or [""]
    if (numbers := [at for at, word in enumerate(words) if word.isdigit()]) and chance.randrange(2):
        words[chance.choice(numbers)] = chance.choice(ODD_NUMBERS)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(words) + 1)
        span = slice(at, at + chance.choice((0, 1, 1, 3, 50)))
        borrowed = _WORD.findall(chance.choice(others)[:500])
        start = chance.choice((0, chance.randrange(len(borrowed) + 1)))
        odd = [chance.choice(ODD_TEXT)]
        words[span] = chance.choice(([], odd, odd, words[span] * 3, borrowed[start : start + 12]))
    return "".join(words)


def slots(value: Any) -> Iterator[tuple[Any, Any]]:
    """Every place in a JSON value, as its container and its key."""
    keys = value if type(value) is dict else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield value, key
        yield from slots(value[key])


def nested(value: Any, depth: int, key: str | None) -> Any:
    for _ in range(depth):
        value = [value] if key is None else {key: value}
    return value


def change_json(value: Any, chance: random.Random) -> Any:
    """A changed copy. Values that move within the log make its ids clash, dangle and loop."""
    root = json.loads(json.dumps([value]))
    places = list(slots(root))
    values = [(key, holder[key]) for holder, key in places]
    texts = [found for _, found in values if isinstance(found, str)] or [""]
    for holder, key in chance.sample(places, min(len(places), chance.choice((1, 1, 2, 4, 8)))):
        if key not in (holder if type(holder) is dict else range(len(holder))):
            continue
        old, kind = holder[key], chance.randrange(10)
        if kind == 0 and holder is not root:
            del holder[key]
        elif kind == 1:
            alike = [v for k, v in values if str(k).lower()[-2:] == str(key).lower()[-2:]]
            holder[key] = copy.deepcopy(chance.choice(alike))
        elif kind == 2:
            holder[key] = copy.deepcopy(chance.choice(values)[1])
        elif kind == 3 and type(holder) is list:
            holder.insert(chance.randrange(len(holder)), copy.deepcopy(old))
        elif kind == 4:
            name = chance.choice((None, str(key), "content"))
            holder[key] = nested(old, chance.choice((1, 1, 2, 185)), name)
        elif kind in (5, 6) and isinstance(old, str):
            holder[key] = _change_string(old, chance, texts)
        elif kind == 5:
            holder[key] = json.dumps(old)
        else:
            holder[key] = copy.deepcopy(chance.choice(ODD_VALUES))
    return root[0]


def _change_string(text: str, chance: random.Random, others: list[str]) -> str:
    """Arguments and spans' attributes are often JSON inside a string."""
    try:
        return json.dumps(change_json(json.loads(text), chance))
    except ValueError:
        return change_text(text, chance, others)


def lengthen(log: Any, size: int, *, chained: bool) -> Any:
    """A copy whose longest list of objects is repeated to this size.

    The repeats share their ids, or else have new ones, and each is the child of the one before.
    """
    root = json.loads(json.dumps([log]))
    lists = (holder[key] for holder, key in slots(root) if type(holder[key]) is list)
    items = max(lists, key=lambda found: sum(type(item) is dict for item in found))
    written, last = json.dumps(items), None
    for number in range(size // len(items)):
        repeat = json.loads(written)
        for holder, key in slots(repeat) if chained else ():
            if str(key).lower().endswith("id") and isinstance(holder[key], str) and holder[key]:
                holder[key] += "" if re.search("(?i)session|trace", key) else f"-{number}"
        for item in (item for item in repeat if chained and type(item) is dict):
            item |= {key: last for key in item if re.match("(?i)parent.*id", key) and last}
            last = next((item[key] for key in _OWN_IDS if key in item), last)
        items += repeat
    return root[0]


def change_table(text: str, chance: random.Random) -> str:
    rows = [line.split(",") for line in text.splitlines()]
    cells = [cell for row in rows for cell in row]
    for _ in range(chance.randint(1, 3)):
        row = chance.choice((rows[0], chance.choice(rows)))
        at = chance.randrange(len(row) + 1)
        cell = chance.choice(
            (chance.choice(cells), chance.choice(ODD_TEXT), change_text(row[at - 1], chance, cells))
        )
        row[at : at + chance.randrange(2)] = [cell]
        if chance.random() < 0.2:
            rows.insert(chance.randrange(len(rows)), chance.choice((list(row), [""], ["sep=;"])))
    separator, end = chance.choice(",,,;\t|"), chance.choice(("\n", "\r\n", "\r"))
    return end.join(map(separator.join, rows))


def change_bytes(data: bytes, chance: random.Random) -> bytes:
    """What a disk, an editor or a cut download does."""
    at = chance.randrange(len(data) + 1)
    return chance.choice(
        (
            data[:at],
            data[at:],
            data[:at] + chance.randbytes(1) + data[at + 1 :],
            data[:at] + chance.randbytes(1) + data[at + 1 :],
            data[:at] + data[at // 2 :],
            data.decode("utf-8", "replace").encode(chance.choice(("utf-16", "utf-32-be"))),
        )
    )
