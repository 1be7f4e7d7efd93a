"""What is known of each harness, from `harnesses.toml`, and which harnesses a run came from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import rtoml

from blindpane.core.importers.run import Purpose, ToolCall
from blindpane.core.importers.values import Json, obj

_PURPOSES: tuple[Purpose, ...] = ("act", "finish", "speech", "ask", "delegate")
_SIGNS_NEEDED = 2


@dataclass(frozen=True)
class Harness:
    """One table of `harnesses.toml`, which says what the fields mean."""

    names: tuple[str, ...]
    signs: frozenset[str]
    built_in: re.Pattern[str] | None
    tools: dict[str, Purpose]
    notes: tuple[str, ...]
    turns: tuple[str, ...]

    def owns(self, tool: str) -> bool:
        return bool(self.built_in and self.built_in.fullmatch(tool[:200]))


def _harness(table: Json) -> Harness:
    def words(field: str) -> list[str]:
        return str(table.get(field, "")).split()

    return Harness(
        names=tuple(words("names")),
        signs=frozenset(words("signs")),
        built_in=re.compile(table["built_in"]) if "built_in" in table else None,
        tools={name.lower(): purpose for purpose in _PURPOSES for name in words(purpose)},
        notes=tuple(words("notes")),
        turns=tuple(table.get("turns", ())),
    )


@cache
def known_harnesses() -> dict[str, Harness]:
    source = files("blindpane.core.importers").joinpath("harnesses.toml")
    tables = rtoml.loads(source.read_text(encoding="utf-8"))
    return {name: _harness(table) for name, table in tables.items()}


def harnesses_of(name: str, calls: Iterable[ToolCall]) -> list[Harness]:
    """The harness that the log names, and those that its calls give away: one may wrap another."""
    name = re.sub(r"[\s_]+", "-", name[:100].lower())
    named = [h for h in known_harnesses().values() if name.startswith(h.names)]
    if any(harness.built_in for harness in named):
        return named
    shapes = {(call.name, *obj(call.arguments)) for call in calls}
    seen = {f"{tool}:{argument}" for tool, *arguments in shapes for argument in arguments}
    seen.update(shape[0] for shape in shapes)
    fitting = [h for h in known_harnesses().values() if len(h.signs & seen) >= _SIGNS_NEEDED]
    best = sorted(fitting, key=lambda harness: -len(harness.signs & seen))[:1]
    return [harness for harness in best if harness not in named] + named
