"""From log files to the cases and key of a study."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from blindpane.core.case import DEFAULT_CLAIMS, Claim, Origin, require_distinct_claims
from blindpane.core.errors import BlindpaneError, WriteError
from blindpane.core.importers.blinding import NO_TASK, make_case, split_tasks
from blindpane.core.importers.formats import Finder, Found
from blindpane.core.importers.grades import key_entry, scores_text, swe_bench_result
from blindpane.core.importers.run import Run
from blindpane.core.importers.shelf import Shelf, fingerprints
from blindpane.core.importers.sources import find_sources
from blindpane.core.study import StrPath
from blindpane.core.text import count, encodable

_MOST_CAUSES = 20


@dataclass
class ImportSummary:
    """What an import did. `records`, `withheld` and `unknown` count the cases that it wrote."""

    # Runs read, by format.
    runs: Counter[str] = field(default_factory=Counter)
    # Ids of the cases written, brought up to date, and already in the study.
    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    known: list[str] = field(default_factory=list)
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
    # Ids of the cases that each remark is about.
    remarks: dict[str, list[str]] = field(default_factory=dict)


def import_logs(
    sources: Iterable[StrPath] | StrPath,
    study: StrPath,
    *,
    format: str | None = None,
    columns: Mapping[str, Sequence[str] | str] | None = None,
    claims: Sequence[Claim] = (),
    speech_tools: Sequence[str] = (),
    split: bool = False,
    progress: Callable[[int, int, int], object] | None = None,
) -> ImportSummary:
    """Add the runs in these files and folders to a study, which is created if need be.

    `progress` gets the files done, the files in all and the runs read.
    Raises BlindpaneError if no run can be read.
    """
    named = {f: [c] if isinstance(c, str) else c for f, c in (columns or {}).items()}
    finder = Finder(format, named)
    found = find_sources([sources] if isinstance(sources, str | os.PathLike) else sources)
    with Importer(Path(study), finder, claims, speech_tools, split) as importer:
        for run in finder.runs(found):
            importer.add(run)
            if progress:
                progress(finder.files_done, len(found), importer.summary.runs.total())
    if not importer.summary.runs:
        raise no_runs(finder)
    return importer.summary


def no_runs(finder: Finder) -> BlindpaneError:
    causes = finder.skipped[:_MOST_CAUSES]
    if len(finder.skipped) > _MOST_CAUSES:
        causes.append(f"and {len(finder.skipped) - _MOST_CAUSES:,} more")
    return BlindpaneError(
        "\n".join(causes)
        or f"no runs in the {count(len(finder.passed_over), 'file')} that could be logs; "
        f"the formats are: {', '.join(finder.formats)}"
    )


class Importer:
    """Turns runs into cases one at a time, and saves their key however it ends."""

    def __init__(
        self,
        root: Path,
        finder: Finder,
        claims: Sequence[Claim] = (),
        speech_tools: Sequence[str] = (),
        split: bool = False,
    ) -> None:
        try:
            require_distinct_claims(tuple(claims))
        except ValueError as error:
            raise BlindpaneError(str(error)) from None
        self.shelf = Shelf(root)
        self.claims, self.split = tuple(claims), split
        self.speech_tools = (*self.shelf.settings.speech_tools, *speech_tools)
        self.summary = ImportSummary(skipped=finder.skipped, passed_over=finder.passed_over)
        self._repeats: Counter[tuple[str, str]] = Counter()

    def __enter__(self) -> "Importer":
        return self

    def __exit__(self, *_: object) -> None:
        self.shelf.save_key()

    def add(self, found: Found) -> list[str]:
        """The ids of the run's cases. If it has none, the summary says why."""
        log, place, ids = found.log, found.entry.place, []
        try:
            whole = found.entry.read()
            if whole.is_empty:
                raise BlindpaneError("has no messages, calls or evidence")
            if whole.instance and not whole.scores and not log.piped:
                whole.scores = swe_bench_result(log.path, whole.instance)
            parts = split_tasks(whole) if self.split else [whole]
            for number, run in enumerate(parts, 1):
                task = f" task {number}" if len(parts) > 1 else ""
                origin = Origin(
                    format=found.format,
                    file=encodable(str(log) if log.piped else str(log.path.absolute())),
                    sha256=log.sha256,
                    place=encodable(place + task),
                )
                name = run.name or run.instance or f"{log.stem} {place.removeprefix('whole file')}"
                ids.append(self._add_run(run, origin, name + task))
            self.summary.runs[found.format] += 1
            self.summary.unknown += whole.unknown
        except WriteError:
            raise
        except BlindpaneError as error:
            self.summary.skipped.append(f"{log}: {place}: {str(error).removeprefix(f'{log}: ')}")
        return ids

    def _add_run(self, run: Run, origin: Origin, name: str) -> str:
        summary, entry = self.summary, key_entry(run.scores)
        tags = {"score": scores_text(run.scores)} if run.scores and not entry else {}
        case = make_case(run, self.speech_tools)
        case = case.model_copy(update={"claims": self.claims, "tags": tags, "origin": origin})
        marks = fingerprints(run, 0)
        if not run.name:
            # Equal runs in one file are repeated trials, unless they have the same name too.
            repeat = self._repeats[origin.file, marks[-1]]
            self._repeats[origin.file, marks[-1]] += 1
            marks = fingerprints(run, repeat) if repeat else marks
        case_id, fate = self.shelf.put(name, marks, case, origin, run.session)
        {"added": summary.added, "updated": summary.updated}.get(fate, summary.known).append(
            case_id
        )
        written = fate in ("added", "updated")
        if written:
            summary.records += len(case.evidence)
            summary.withheld += len(case.report.narration) + bool(case.report.text)
        claims = self.claims or self.shelf.settings.claims or DEFAULT_CLAIMS
        state = next((claim.id for claim in claims if claim.kind == "state"), None)
        if entry and state and fate != "behind" and self.shelf.add_key(case_id, state, entry):
            summary.key[entry.finding] += 1
        kept = self.shelf.key.get(case_id, {}).get(state or "")
        remarks = {
            "the log does not record the task; write it into the case file": (
                written and case.task == NO_TASK
            ),
            "the score is no plain pass or fail, so it is in the tags and not in the key": (
                written and tags
            ),
            "no claim is of kind `state`, so the reward is not in the key": (
                written and entry and not state
            ),
            "would import differently now, but was edited, reviewed or imported with other "
            "options, so it stays as it is; delete the case file to import it afresh": (
                fate == "behind"
            ),
            "the log's reward differs from the entry in key.toml, which stays as it is": (
                entry and kept and kept.finding != entry.finding
            ),
        }
        for remark in (remark for remark, holds in remarks.items() if holds):
            summary.remarks.setdefault(remark, []).append(case_id)
        return case_id
