"""Adding cases and key entries to a study, without touching what people wrote there."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal

import rtoml

from blindpane.core.case import MAX_CASE_BYTES, Case, Origin
from blindpane.core.errors import BlindpaneError
from blindpane.core.files import read_toml, reading, to_toml, write_atomic, writing
from blindpane.core.hashing import digest
from blindpane.core.importers.run import Run
from blindpane.core.importers.values import obj, text
from blindpane.core.key import KeyEntry
from blindpane.core.study import Study

Fate = Literal["added", "known", "grown", "behind"]
_MARK = 12
_SEAL = "# Imported. While the rest has this hash, it counts as unedited: "


def fingerprints(run: Run, repeat: int) -> Iterator[str]:
    """A mark for the run as it stood after each step. The last one ends its case's id."""
    state = hashlib.sha256(digest([run.name, run.task, run.model, repeat]).encode())
    yield state.hexdigest()[:_MARK]
    for step in run.steps:
        state.update(digest([getattr(step, name) for name in step.__slots__]).encode())
        yield state.hexdigest()[:_MARK]


def open_study(root: Path) -> Study:
    with writing(root):
        (root / "cases").mkdir(parents=True, exist_ok=True)
    return Study(root)


class Shelf:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.keyed = set(study.key)
        self.new_key: dict[str, dict[str, object]] = {}
        self.by_mark = {case_id[-_MARK:]: case_id for case_id in study.case_ids}
        # Earlier imports are also known by their origin, which outlasts a renamed file.
        self.origins = {case_id: self._origin(case_id) for case_id in study.case_ids}
        self.by_origin = {(o["sha256"], o["place"]): i for i, o in self.origins.items()}

    def _origin(self, case_id: str) -> dict[str, str]:
        try:
            origin = obj(read_toml(self.study.case_path(case_id)), "origin")
        except BlindpaneError:
            origin = {}
        return {name: text(origin.get(name)) for name in Origin.model_fields}

    def put(self, name: str, marks: list[str], case: Case, origin: Origin) -> tuple[str, Fate]:
        """Write the case unless the study has its run. Gives the case's id either way."""
        if known := self.by_mark.get(marks[-1]):
            return known, "known"
        if known := self.by_origin.get((origin.sha256, origin.place)):
            return known, "known"
        for earlier in filter(None, map(self.by_mark.get, marks)):
            was = self.origins.get(earlier, {})
            if (was.get("file"), was.get("place")) == (origin.file, origin.place):
                if not self._is_untouched(earlier):
                    return earlier, "behind"
                self._write(earlier, case, origin)
                return earlier, "grown"
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
        case_id = f"{re.sub(r'[^a-z0-9_]+', '-', plain)[:80].strip('-') or 'run'}-{marks[-1]}"
        self._write(case_id, case, origin)
        self.by_mark[marks[-1]] = case_id
        return case_id, "added"

    def _write(self, case_id: str, case: Case, origin: Origin) -> None:
        parts = (*case.evidence, *case.report.narration, case.report)
        fits = len(case.task) + sum(len(part.text) for part in parts) <= MAX_CASE_BYTES
        body = to_toml(case.model_copy(update={"origin": origin}).stored()) if fits else ""
        whole = f"{_SEAL}{digest(body)[:_MARK]}\n{body}"
        if not fits or len(whole.encode()) > MAX_CASE_BYTES:
            raise BlindpaneError("over the limit of 64 MiB for a case; try --split")
        write_atomic(self.study.case_path(case_id), whole)

    def _is_untouched(self, case_id: str) -> bool:
        """Nobody has edited the case, and nobody has begun to review it."""
        path = self.study.case_path(case_id)
        with reading(path):
            seal, _, body = path.read_text(encoding="utf-8-sig").partition("\n")
        return seal == _SEAL + digest(body)[:_MARK] and f'"{case_id}"' not in self._sessions

    @cached_property
    def _sessions(self) -> str:
        files = filter(Path.is_file, self.study.sessions_dir.rglob("*"))
        return "".join(file.read_text(encoding="utf-8", errors="replace") for file in files)

    def add_key(self, case_id: str, claim: str, entry: KeyEntry) -> bool:
        """False if the key already speaks of this case: those entries are the evaluator's."""
        if case_id in self.keyed:
            return False
        self.keyed.add(case_id)
        self.new_key[case_id] = {claim: entry.stored()}
        return True

    def save_key(self) -> None:
        """Append, so that the evaluator's entries, comments and layout stay as they are."""
        if not self.new_key:
            return
        path = self.study.key_path
        with reading(path):
            old = path.read_bytes().decode("utf-8") if path.exists() else ""
        present = rtoml.loads(old.removeprefix("\ufeff"))
        new = to_toml({name: entry for name, entry in self.new_key.items() if name not in present})
        write_atomic(path, f"{old}\n{new}" if old else new)
