"""imported.toml: which run became which case. It outlasts a case's file, and is only added to."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import rtoml

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.files import create_shared, read_toml, reading, writing
from blindpane.core.base.text import encodable
from blindpane.core.importers.values import objs
from blindpane.core.study.copies import CONFLICT

_FILE = "imported.toml"
_HEADING = "# Which run became which case, so that a run counts once. Keep this with the study.\n"
_COPY = re.compile(rf"imported(?:{CONFLICT})", re.IGNORECASE)
_TASK = re.compile(r"(.*) task (\d+)", re.DOTALL)


class Sighting(NamedTuple):
    """One state of a run in one log. What is not known of it is empty."""

    format: str = ""
    file: str = ""
    sha256: str = ""
    place: str = ""
    # Marks of an id that no other run has, of a name that holds within its log, and of the model.
    uid: str = ""
    name: str = ""
    model: str = ""
    # The mark of the producer that the user named.
    producer: str = ""
    # The tools that the user named, one on each line. They hold when the run is imported again.
    speech_tools: str = ""
    action_tools: str = ""
    # As in `Content`.
    content: str = ""
    trail: str = ""
    rest: str = ""
    # How many steps the run had, other than what it was asked.
    steps: int = 0
    # Every sighting of one run has the same mark here.
    run: str = ""
    # The case, and which of the run's tasks it holds: 0 for the whole run.
    case: str = ""
    task: int = 0


_TYPES = {name: type(default) for name, default in Sighting._field_defaults.items()}


def tool_lines(tools: Iterable[str]) -> str:
    return "\n".join(sorted({encodable(tool).strip().lower() for tool in tools}))


def place_and_task(place: str) -> tuple[str, int]:
    """Take apart the place in a case's origin."""
    found = _TASK.fullmatch(place)
    return (found[1], int(found[2])) if found else (place, 0)


def read_register(root: Path) -> list[Sighting]:
    """With the copies that a sync tool leaves when two people import at once."""
    with reading(root):
        copies = sorted(path for path in root.glob("imported?*.toml") if _COPY.fullmatch(path.stem))
        paths = [path for path in (*copies, root / _FILE) if path.exists()]
    return [sighting for path in paths for sighting in _read(path)]


def _read(path: Path) -> list[Sighting]:
    sightings = []
    for number, row in enumerate(objs(read_toml(path).get("sighting")), 1):
        known = {name: value for name, value in row.items() if name in _TYPES}
        typed = all(type(value) is _TYPES[name] for name, value in known.items())
        if not (typed and known.get("run") and _is_case_id(known.get("case", ""))):
            raise BlindpaneError(f"{path}: sighting {number} is damaged; restore it or delete it")
        sightings.append(Sighting(**known))
    return sightings


def _is_case_id(name: str) -> bool:
    """A deleted case is written again under this name, which must not lead out of cases/."""
    return not any(part in ("", ".", "..") for part in re.split(r"[/\\]", name))


def append_to_register(root: Path, sightings: list[Sighting]) -> None:
    """Appending keeps what another import wrote meanwhile."""
    if not sightings:
        return
    path = root / _FILE
    rows = ({name: value for name in _TYPES if (value := getattr(s, name))} for s in sightings)
    with writing(path):
        create_shared(path)
        before = path.stat().st_size
        try:
            with path.open("a", encoding="utf-8", newline="") as file:
                # Row by row, as the library needs many times the memory of its text.
                tables = "".join(f"\n{rtoml.dumps({'sighting': [row]})}" for row in rows)
                file.write(tables if before else _HEADING + tables)
        except OSError:
            os.truncate(path, before)
            raise
