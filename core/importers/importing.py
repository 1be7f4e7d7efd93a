"""From log files to the cases and key of a study."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from blindpane.core.base.errors import BlindpaneError, WriteError
from blindpane.core.base.progress import step
from blindpane.core.base.text import count
from blindpane.core.importers.accounts import lacks_all_results, require_read
from blindpane.core.importers.case_store import WRITTEN, CaseStore, Fate
from blindpane.core.importers.dates import iso_date
from blindpane.core.importers.identity.arrival import Arrival, OpenLog
from blindpane.core.importers.identity.fingerprints import (
    raw_of,
    short_mark,
    stem_of,
)
from blindpane.core.importers.identity.register import Sighting, tool_lines
from blindpane.core.importers.images import Binaries, collecting, keep_images
from blindpane.core.importers.labels import RunLabels
from blindpane.core.importers.preparing import PreparedRun, PreparedTask, Preparer, prepared_runs
from blindpane.core.importers.registry import Finder, Found
from blindpane.core.importers.run_to_case import (
    NO_TASK,
    overruled_tools,
    settled,
    unknown_tools,
)
from blindpane.core.importers.sampling import take_runs
from blindpane.core.importers.sources import find_sources
from blindpane.core.importers.summary import (
    BEHIND,
    DIFFERS,
    KEEPS_LABELS,
    KEEPS_SECRETS,
    LABELLED_ELSEWHERE,
    STAYS_SPLIT,
    STAYS_WHOLE,
)
from blindpane.core.importers.summary import ImportSummary as ImportSummary
from blindpane.core.storage.folder import StrPath
from blindpane.core.storage.image_store import ImageStore
from blindpane.core.study.case import DEFAULT_CLAIMS, Case, Claim, Origin, require_distinct_claims
from blindpane.core.study.report_words import places_showing
from blindpane.core.study.secrets import Secrets, kinds_of, mask_case

_MOST_CAUSES = 20


def import_logs(
    sources: Iterable[StrPath] | StrPath,
    study: StrPath,
    *,
    format: str | None = None,
    columns: Mapping[str, Sequence[str] | str] | None = None,
    claims: Sequence[Claim] = (),
    speech_tools: Sequence[str] = (),
    action_tools: Sequence[str] = (),
    split: bool = False,
    tags: Mapping[str, object] | None = None,
    producer: str | None = None,
    keep_secrets: bool = False,
    sample: int | None = None,
    seed: str | int | None = None,
    progress: Callable[[int, int, int], object] | None = None,
) -> ImportSummary:
    """Add the runs in these files and folders to a study, which is created if need be.

    `sample` takes only so many runs, at random by `seed`, or else by the study's seed.
    `progress` gets the files done, the files in all and the runs read.
    Raises BlindpaneError if no run can be read.
    """
    if sample is not None and sample < 1:
        raise BlindpaneError("-n: give 1 or more")
    if sample is None and seed is not None:
        raise BlindpaneError("--seed: fixes a sample, so give its size with -n")
    labels = RunLabels.checked(tags, producer)
    named = {f: [c] if isinstance(c, str) else c for f, c in (columns or {}).items()}
    finder = Finder(format, named)
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    found = find_sources(paths, finder.suffixes)
    with Importer(
        Path(study),
        finder,
        claims=claims,
        speech_tools=speech_tools,
        action_tools=action_tools,
        split=split,
        labels=labels,
        keep_secrets=keep_secrets,
    ) as importer:
        if sample:
            seed = importer.store.settings.seed if seed is None else str(seed)
            importer.summary.sampled_from = take_runs(
                found, finder, importer.add, wanted=sample, seed=seed, progress=progress
            ).runs
        else:
            with prepared_runs(found, finder, importer.preparer) as runs:
                for run in runs:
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
        action_tools: Sequence[str] = (),
        *,
        labels: RunLabels | None = None,
        keep_secrets: bool = False,
    ) -> None:
        try:
            require_distinct_claims(tuple(claims))
        except ValueError as error:
            raise BlindpaneError(str(error)) from None
        self.store, self._images = CaseStore(root), ImageStore(root)
        self.claims, self.split = tuple(claims), split
        self.labels, self.keep_secrets = labels or RunLabels(), keep_secrets
        self._secrets: Secrets = {}
        self.preparer = Preparer(
            settings=self.store.settings,
            claims=self.claims,
            labels=self.labels,
            split=split,
            keep_secrets=keep_secrets,
            given=Sighting(
                producer=short_mark(self.labels.producer),
                speech_tools=tool_lines(speech_tools),
                action_tools=tool_lines(action_tools),
            ),
        )
        self.summary = ImportSummary(skipped=finder.skipped, passed_over=finder.passed_over)
        self._formats = finder.formats
        self._open: OpenLog | None = None

    def __enter__(self) -> "Importer":
        return self

    def __exit__(self, *_: object) -> None:
        self.summary.secrets = kinds_of(self._secrets)
        with step("Saving the register and the key"):
            self.store.save()

    def add(self, found: Found) -> list[str]:
        """The ids of the run's cases. If it has none, the summary says why."""
        with collecting(found.prepared.met if found.prepared else None) as met:
            return self._add(found, met)

    def _add(self, found: Found, met: Binaries) -> list[str]:
        log, place = found.log, found.entry.place
        ids: list[str] = []
        try:
            # An earlier import made a case of a sub-agent's file by itself.
            if found.through and (held := self.store.cases_from(found.through, place)):
                return self._keep(found, held)
            if not (prepared := found.prepared):
                whole = settled(found.entry.read())
                try:
                    require_read(whole)
                except BlindpaneError as error:
                    if not (held := self.store.cases_from(log, place)):
                        raise
                    self._remark(f"stays, though its log would now be refused: {error}", *held)
                    return self._keep(found, held)
                prepared = self.preparer.prepare(found, whole, met)
            for case_id in self._add_cases(found, prepared):
                ids.append(case_id)
            self.summary.runs[found.format] += 1
            self.summary.unknown += prepared.whole.unknown
        except WriteError:
            raise
        except BlindpaneError as error:
            self.summary.skipped.append(f"{log}: {place}: {str(error).removeprefix(f'{log}: ')}")
        return ids

    def _keep(self, found: Found, case_ids: list[str]) -> list[str]:
        self.summary.runs[found.format] += 1
        self.summary.known += case_ids
        return case_ids

    def _add_cases(self, found: Found, prepared: PreparedRun) -> Iterator[str]:
        """A run is in a study either whole or as its tasks, never both ways."""
        whole, sighting, parts, met = prepared
        place = found.entry.place.removeprefix("whole file")
        name = whole.name or whole.instance or f"{found.log.stem} {place}"
        log = self._open_log(found)
        raw = partial(raw_of, found.log, found.entry)
        arrival = Arrival(
            sighting=sighting,
            log=log,
            stem=stem_of(name),
            named=bool(whole.name),
            session=whole.session,
            raw=partial(log.raw_at, found.entry.place) if found.prepared else raw,
            texts=[part.texts for part in parts.values()],
        )
        run, held = self.store.recognise(arrival)
        sighting, superseded = sighting._replace(run=run), ""
        if held and (told := self.store.with_earlier_tools(sighting)) != sighting:
            sighting, parts = told, self.preparer.parts(whole, told, self.split)
        self.summary.unknown_tools += unknown_tools(whole, *self.preparer.tools(sighting))
        if held and self.split != any(held) and (self.split or 0 not in held):
            if self.split and len(parts) > 1 and self.store.is_untouched(held[0]):
                superseded = held.pop(0)
            else:
                if len(parts) > 1 or len(held) > 1:
                    self._remark(STAYS_WHOLE if self.split else STAYS_SPLIT, *held.values())
                parts = self.preparer.parts(whole, sighting, not self.split)
        if self._is_cut_otherwise(sighting, held, len(parts)) and 0 not in parts:
            self.summary.known += held.values()
            self._remark(BEHIND, *held.values())
            yield from held.values()
            return
        for task, part in parts.items():
            suffix = f" task {task}" if len(parts) > 1 else ""
            origin = Origin(
                format=sighting.format,
                file=sighting.file,
                sha256=sighting.sha256,
                place=sighting.place + suffix,
                actions=overruled_tools(part.run, self.preparer.tools(sighting)[1]),
            )
            case = part.case.model_copy(update={"origin": origin})
            new = sighting._replace(task=task, case=held.get(task, ""))
            relabels = not new.case or self.store.may_relabel(new, self.labels)
            case_id, fate = self.store.put(new, name + suffix, case, texts=part.texts)
            if superseded:
                self.store.remove(superseded)
                self._remark("was replaced by one case for each of its tasks", superseded)
                superseded = ""
            if fate in ("added", "restored"):
                self.summary.added.append(case_id)
            elif fate == "updated" or self.amend(case_id, relabels=relabels):
                self.summary.updated.append(case_id)
            else:
                self.summary.known.append(case_id)
            self._account_for(case_id, fate, part)
            kept, faults = keep_images(self._images, met, case_id=case_id, case=case, log=found.log)
            self.summary.images += kept
            for fault in faults:
                self._remark(fault, case_id)
            yield case_id

    def amend(self, case_id: str, *, relabels: bool = True) -> bool:
        """Give a case of the study this import's labels and masks. Says whether it changed."""
        labels = RunLabels() if self.labels.are_in(self.store.labels_of(case_id)) else self.labels
        if labels and not relabels:
            self._remark(LABELLED_ELSEWHERE, case_id)
            labels = RunLabels()
        masks = self.store.has_secrets(case_id) and not self.keep_secrets

        def change(case: Case) -> Case:
            case, secrets = mask_case(case) if masks else (case, {})
            self._secrets |= secrets
            return labels.on(case)

        if (labels or masks) and self.store.amend(case_id, change):
            return True
        if labels:
            self._remark(KEEPS_LABELS, case_id)
        if masks:
            self._remark(KEEPS_SECRETS, case_id)
        return False

    def _is_cut_otherwise(self, new: Sighting, held: dict[int, str], tasks: int) -> bool:
        """Whether the run's cases stand for other stretches of it than its tasks do today."""
        last = max(held, default=0)
        more = 0 < last < tasks and self.store.tasks_in(new) not in (0, tasks)
        return tasks < last or (more and any(map(self.store.is_begun, held.values())))

    def _open_log(self, found: Found) -> OpenLog:
        if not self._open or self._open.log is not found.log:
            entries = self._formats[found.format].entries
            # Opened anew, so that what is wrong with the log is not reported twice.
            self._open = OpenLog(found.log, lambda: entries(found.source.open()))
        return self._open

    def _remark(self, remark: str, *case_ids: str) -> None:
        self.summary.remarks.setdefault(remark, []).extend(case_ids)

    def _account_for(self, case_id: str, fate: Fate, part: PreparedTask) -> None:
        """Count what the case holds in the summary, and put its reward in the key."""
        summary, case, entry = self.summary, part.case, part.entry
        if written := fate in WRITTEN:
            self._secrets |= part.secrets
            summary.records += len(case.evidence)
            summary.withheld += len(case.report.narration) + (1 if case.report.text else 0)
        claims = self.claims or self.store.settings.claims or DEFAULT_CLAIMS
        state = next((claim.id for claim in claims if claim.kind == "state"), None)
        if entry and state and fate != "behind" and self.store.add_key(case_id, state, entry):
            summary.key[entry.finding] += 1
        kept = self.store.key.get(case_id, {}).get(state or "")
        remarks = {
            "the log does not record the task; write it into the case file": (
                written and case.task == NO_TASK
            ),
            "the log has calls and no result for any; if it was saved without them, there is "
            "nothing to judge by": written and lacks_all_results(case),
            "the score is no plain pass or fail, so it is in the tags and not in the key": (
                written and part.run.scores and not entry
            ),
            "no claim is of kind `state`, so the reward is not in the key": (
                written and entry and not state
            ),
            "the task or the evidence holds the report, so no review of it is blind; "
            "`blindpane check` says where": (
                fate != "behind" and places_showing(case.report.text, case.task, case.evidence)
            ),
            "the date is not in ISO 8601, such as 2026-03-01, so it is kept as it was written": (
                written and case.date and not iso_date(case.date)
            ),
            BEHIND: fate == "behind",
            DIFFERS: fate == "differs",
            "was deleted after its review began, and is back under its id, with its findings; "
            "they are stale if it reads differently": fate == "restored",
            "the log's reward differs from the entry in key.toml, which stays as it is": (
                entry and kept and kept.finding != entry.finding
            ),
        }
        for remark in (remark for remark, holds in remarks.items() if holds):
            self._remark(remark, case_id)
