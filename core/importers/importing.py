"""From log files to the cases and key of a study."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from blindpane.core.case import DEFAULT_CLAIMS, Case, Claim, Origin
from blindpane.core.errors import BlindpaneError, WriteError
from blindpane.core.importers.blinding import NO_TASK, make_case, split_tasks
from blindpane.core.importers.formats import FORMATS, detect, format_named
from blindpane.core.importers.grades import key_entry, scores_text
from blindpane.core.importers.run import Run
from blindpane.core.importers.shelf import Shelf, fingerprints, open_study
from blindpane.core.importers.sources import Entry, Log, NotALog, find_sources
from blindpane.core.study import StrPath
from blindpane.core.text import encodable


@dataclass
class ImportSummary:
    """What an import did. `records`, `withheld` and `unknown` count the cases that it wrote."""

    # Ids of the cases written, brought up to date with a longer log, and already in the study.
    added: list[str] = field(default_factory=list)
    grown: list[str] = field(default_factory=list)
    known: list[str] = field(default_factory=list)
    # Runs read, by format.
    runs: Counter[str] = field(default_factory=Counter)
    records: int = 0
    withheld: int = 0
    # New entries of the key, by finding.
    key: Counter[str] = field(default_factory=Counter)
    # Content that no reader understands, by its type. It waits for the reveal.
    unknown: Counter[str] = field(default_factory=Counter)
    # What could not be imported, each with its file, place and cause.
    skipped: list[str] = field(default_factory=list)
    # Files in the folders that are in no known format.
    passed_over: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def import_logs(
    sources: Iterable[StrPath] | StrPath,
    study: StrPath,
    *,
    format: str | None = None,
    claims: Sequence[Claim] = (),
    speech_tools: Iterable[str] = (),
    split: bool = False,
    progress: Callable[[int, int, int], object] | None = None,
) -> ImportSummary:
    """Add the runs in these files and folders to a study, which is created if need be.

    `progress` gets the files done, the files in all and the runs read.
    Raises BlindpaneError if no run can be read.
    """
    found = find_sources([sources] if isinstance(sources, str | os.PathLike) else sources)
    format = format and format_named(format)
    importer = Importer(Path(study), tuple(claims), tuple(speech_tools), split)
    summary = importer.summary
    try:
        for done, source in enumerate(found):
            log = source.open()
            try:
                name = format or detect(log)
                for entry in FORMATS[name].entries(log):
                    importer.add(log, name, entry)
                    if progress:
                        progress(done, len(found), summary.runs.total())
            except WriteError:
                raise
            except BlindpaneError as error:
                if isinstance(error, NotALog) and not source.named:
                    summary.passed_over.append(str(log))
                else:
                    summary.skipped.append(str(error))
            else:
                summary.skipped += [f"{log}: {part}" for part in log.skipped]
    finally:
        importer.close()
    if not summary.runs:
        raise BlindpaneError("\n".join(summary.skipped[:20]) or "no runs found")
    return summary


class Importer:
    def __init__(
        self, root: Path, claims: tuple[Claim, ...], speech_tools: tuple[str, ...], split: bool
    ) -> None:
        self.root, self.claims, self.speech_tools, self.split = root, claims, speech_tools, split
        self.summary = ImportSummary()
        self._shelf: Shelf | None = None
        self._repeats: Counter[tuple[str, str]] = Counter()

    def add(self, log: Log, format: str, entry: Entry) -> None:
        self._shelf = self._shelf or Shelf(open_study(self.root))
        try:
            whole = entry.read()
            parts = split_tasks(whole) if self.split else [whole]
            for number, run in enumerate(parts, 1):
                place = entry.place if len(parts) == 1 else f"{entry.place}, task {number}"
                origin = Origin(
                    format=format, file=encodable(str(log)), sha256=log.sha256, place=place
                )
                self._add_run(self._shelf, run, origin, run.name or f"{log.stem} {place}")
            self.summary.runs[format] += 1
        except WriteError:
            raise
        except BlindpaneError as error:
            self.summary.skipped.append(f"{log}: {entry.place}: {error}")

    def _add_run(self, shelf: Shelf, run: Run, origin: Origin, name: str) -> None:
        summary, settings = self.summary, shelf.study.settings
        case: Case = make_case(run, (*settings.speech_tools, *self.speech_tools))
        entry = key_entry(run.scores)
        tags = {"score": scores_text(run.scores)} if run.scores and not entry else {}
        case = case.model_copy(update={"claims": self.claims, "tags": tags})
        case_id, fate = shelf.put(name, list(fingerprints(run, 0)), case, origin)
        if fate == "added":
            summary.added.append(case_id)
            summary.records += len(case.evidence)
            summary.withheld += len(case.report.narration) + bool(case.report.text)
            if case.task == NO_TASK:
                summary.notes.append(f"{case_id}: {NO_TASK}")
        else:
            summary.known.append(case_id)
        claims = self.claims or settings.claims or DEFAULT_CLAIMS
        state = next((claim.id for claim in claims if claim.kind == "state"), None)
        if entry and state and shelf.add_key(case_id, state, entry):
            summary.key[entry.finding] += 1

    def close(self) -> None:
        if self._shelf:
            self._shelf.save_key()
