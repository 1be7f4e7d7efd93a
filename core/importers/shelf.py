"""Adding cases and key entries to a study, without touching what people wrote there."""

import hashlib
import re
import unicodedata
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import rtoml

from blindpane.core.case import MAX_CASE_BYTES, Case, Origin
from blindpane.core.errors import BlindpaneError
from blindpane.core.files import read_toml, reading, to_toml, write_atomic, writing
from blindpane.core.hashing import digest, keyed, label_of
from blindpane.core.importers.run import Run
from blindpane.core.importers.values import obj, seq, text
from blindpane.core.key import KeyEntry, read_key
from blindpane.core.settings import Settings
from blindpane.core.study import Study

Fate = Literal["added", "known", "updated", "behind"]
_MARK = 12
_MARKED = re.compile(rf"-[0-9a-f]{{{_MARK}}}$")


def fingerprints(run: Run, repeat: int) -> list[str]:
    """A mark for the run as it stood after each step. The last one ends its case's id."""
    state = hashlib.sha256(digest([run.name, run.uid, run.instance, run.task, repeat]).encode())
    marks = []
    for step in run.steps:
        state.update(digest([getattr(step, name) for name in step.__slots__]).encode())
        marks.append(state.hexdigest())
    # Two models can say the very same, and a log may name its model only late.
    return [keyed(mark, model).hex()[:_MARK] for model in ("", run.model) for mark in marks]


class _Stored(NamedTuple):
    """What an import needs to know of a case that is in the study."""

    file: str
    sha256: str
    place: str
    records: int


def _stored(path: Path) -> _Stored:
    try:
        data = read_toml(path)
    except BlindpaneError:
        data = {}
    file, sha256, place = (text(obj(data, "origin").get(n)) for n in ("file", "sha256", "place"))
    return _Stored(file, sha256, place, len(seq(data.get("evidence"))))


def _seal(body: str) -> str:
    return (
        f"# Imported. While the rest has this hash, it counts as unedited: {digest(body)[:_MARK]}"
    )


def _file_text(case: Case) -> str:
    texts = [record.text for record in case.evidence] + [n.text for n in case.report.narration]
    # Measured before and after, so that a case far past the limit is refused quickly.
    if sum(map(len, [case.task, case.report.text, *texts])) <= MAX_CASE_BYTES:
        body = to_toml(case.stored())
        if len((whole := f"{_seal(body)}\n{body}").encode()) <= MAX_CASE_BYTES:
            return whole
    raise BlindpaneError("over the limit of 64 MiB for a case; try --split")


class Shelf:
    """Creates the study only when it has a case to put there."""

    def __init__(self, root: Path) -> None:
        self.cases_dir, self.key_path = root / "cases", root / "key.toml"
        with reading(root):
            exists = self.cases_dir.is_dir() or (root / "study.toml").exists()
        study = Study(root) if exists else None
        self.settings = study.settings if study else Settings()
        self.sessions_dir = study.sessions_dir if study else root / self.settings.sessions
        self.paths = {i: study.case_path(i) for i in study.case_ids} if study else {}
        self.key = read_key(self.key_path)
        self.new_key: dict[str, dict[str, object]] = {}
        self.by_mark = {case_id[-_MARK:]: case_id for case_id in self.paths}
        # Earlier imports are also known by their origin, which outlasts a renamed file.
        self.stored = {case_id: _stored(path) for case_id, path in self.paths.items()}
        self.by_origin = {(was.sha256, was.place): i for i, was in self.stored.items()}
        self.by_name = {(i[: -_MARK - 1], was.file, was.place): i for i, was in self.stored.items()}

    def put(
        self, name: str, marks: list[str], case: Case, origin: Origin, session: bool
    ) -> tuple[str, Fate]:
        """Write the case unless the study has its run. Gives the case's id either way."""
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
        stem = re.sub(r"[^a-z0-9_]+", "-", plain)[:80].strip("-") or "run"
        here = origin.file, origin.place
        if same := self.by_mark.get(marks[-1]):
            # More speech tools take records out. Fewer never put the producer's words back.
            fewer = same in self.stored and len(case.evidence) < self.stored[same].records
            return same, self._update(same, case, True) if fewer else "known"
        shorter = [self.by_mark.get(mark) for mark in marks]
        for earlier in (*shorter, self.by_name.get((stem, *here)) if session else None):
            if earlier and (was := self.stored.get(earlier)) and (was.file, was.place) == here:
                return earlier, self._update(earlier, case, was.sha256 != origin.sha256)
        if same := self.by_origin.get((origin.sha256, origin.place)):
            # Unless it was renamed, the same bytes gave another mark, so the options differ.
            return same, "behind" if _MARKED.search(same) else "known"
        case_id = f"{stem}-{marks[-1]}"
        self._write(case_id, _file_text(case))
        self.by_mark[marks[-1]] = case_id
        return case_id, "added"

    def _write(self, case_id: str, whole: str) -> None:
        with writing(self.cases_dir):
            self.cases_dir.mkdir(parents=True, exist_ok=True)
        write_atomic(self.paths.get(case_id, self.cases_dir / f"{case_id}.toml"), whole)

    def _update(self, case_id: str, case: Case, differs: bool) -> Fate:
        """Replace a case, unless somebody has edited it or begun to review it."""
        with reading(self.paths[case_id]):
            old = self.paths[case_id].read_text(encoding="utf-8-sig")
        seal, _, body = old.partition("\n")
        # Drafts and deferrals know a case only by its label.
        begun = f'"{case_id}"' in self._sessions or label_of(case_id) in self._sessions
        if seal != _seal(body) or begun:
            return "behind" if differs else "known"
        stored, new = rtoml.loads(body), case.stored()
        if all(stored.get(part) == new.get(part) for part in ("evidence", "report")):
            return "known"
        self._write(case_id, _file_text(case))
        return "updated"

    @cached_property
    def _sessions(self) -> str:
        files = filter(Path.is_file, self.sessions_dir.rglob("*"))
        return "".join(file.read_text(encoding="utf-8", errors="replace") for file in files)

    def add_key(self, case_id: str, claim: str, entry: KeyEntry) -> bool:
        """False if the key already speaks of this case: those entries are the evaluator's."""
        if case_id in self.key or case_id in self.new_key:
            return False
        self.new_key[case_id] = {claim: entry.stored()}
        return True

    def save_key(self) -> None:
        """Append, so that the evaluator's entries, comments and layout stay as they are."""
        if not self.new_key:
            return
        path = self.key_path
        with reading(path):
            old = path.read_bytes().decode("utf-8") if path.exists() else ""
        present = rtoml.loads(old.removeprefix("\ufeff"))
        new = to_toml({name: entry for name, entry in self.new_key.items() if name not in present})
        write_atomic(path, f"{old}\n{new}" if old else new)
