"""The sessions folder. A log is known by its header, so a copied-in file can have any name."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.files import permit, writing
from blindpane.core.base.hashing import label_of
from blindpane.core.base.names import clean_name, file_stem, identity
from blindpane.core.storage.events import (
    FORMAT,
    CaseEvent,
    Deferral,
    Event,
    Header,
    ReviewerKind,
    Role,
    now,
)
from blindpane.core.storage.folder import Study
from blindpane.core.storage.log_format import Log, read_header, read_log
from blindpane.core.storage.strays import stray_logs
from blindpane.core.storage.writer import Writer
from blindpane.core.study.assignment import team_of
from blindpane.core.study.conditions import DEFAULT

_SUFFIXES = {"reviewer": "", "adjudicator": ".rulings", "viewer": ".seen", "study": ".events"}


def under_present_ids(study: Study, events: list[Event]) -> list[Event]:
    """The events, with those of a renamed or copied case moved to it. Links stay as stored."""
    stored = {event.case for event in events if isinstance(event, CaseEvent)}
    moved = {old: new for old in stored if (new := study.present_id(old)) != old}
    labels = {label_of(old): label_of(new) for old, new in moved.items()}

    def present(event: Event) -> Event:
        if isinstance(event, CaseEvent) and event.case in moved:
            return event.model_copy(update={"case": moved[event.case]})
        if isinstance(event, Deferral) and event.label in labels:
            return event.model_copy(update={"label": labels[event.label]})
        return event

    return list(map(present, events)) if moved else events


def owner(study: Study, header: Header) -> str:
    """Whose log this is, given `same_person`."""
    is_person = header.kind != "model" and header.role != "study"
    return study.settings.person(header.reviewer) if is_person else header.reviewer


def read_logs(
    study: Study,
    on_error: Callable[[BlindpaneError], object] | None = None,
    *,
    follow: bool = True,
) -> Iterator[Log]:
    """Every log, under the present names of its reviewer and its cases.

    A damaged one is an error, unless `on_error` takes it. Without `follow`, cases keep the ids
    that were stored, and none is read.
    """
    for path in study.log_paths():
        try:
            if log := read_log(path):
                header = log.header.model_copy(update={"reviewer": owner(study, log.header)})
                events = under_present_ids(study, log.events) if follow else log.events
                yield replace(log, header=header, events=events)
        except BlindpaneError as error:
            if on_error is None:
                raise
            on_error(error)


def headers(study: Study) -> dict[Path, Header]:
    """The readable headers. Someone else's damaged file never stops a review."""
    found = {}
    for path in study.log_paths():
        try:
            if header := read_header(path):
                found[path] = header
        except BlindpaneError:
            continue
    return found


def logs_of(study: Study, name: str, but: Path | None = None) -> list[Log]:
    """One person's logs, in every role and condition, as they are stored."""
    paths = [p for p, h in headers(study).items() if identity(owner(study, h)) == identity(name)]
    return [log for path in paths if path != but and (log := read_log(path))]


def stray_logs_of(study: Study, name: str) -> Iterator[Log]:
    """One person's logs in subfolders. They have seen those reports, wherever the log lies."""
    for path in stray_logs(study):
        with suppress(BlindpaneError):
            header = read_header(path)
            is_theirs = header and identity(owner(study, header)) == identity(name)
            if is_theirs and (log := read_log(path)):
                yield log


def unlisted(study: Study) -> list[str]:
    """The people who have a session, in a study that lists its reviewers and not them."""
    if not (team := team_of(study.settings)):
        return []
    people = (h for h in headers(study).values() if h.role == "reviewer" and h.kind != "model")
    names = {identity(name): name for header in people if (name := owner(study, header))}
    return [name for who, name in names.items() if who not in team]


def first_spelling(study: Study, name: str, kind: ReviewerKind) -> str:
    """The name as the study knows it. One that another kind of reviewer has is refused."""
    for path, known in headers(study).items():
        if identity(known.reviewer) != identity(name) or known.role == "study":
            continue
        name = known.reviewer
        if known.kind != kind:
            raise BlindpaneError(
                f"{path}: the name {name} belongs to a {known.kind} reviewer; use another name"
            )
    return name


def open_log(
    study: Study,
    name: str,
    role: Role = "reviewer",
    condition: str = DEFAULT,
    kind: ReviewerKind = "human",
    model: str = "",
    takeover: bool = False,
) -> Writer:
    """Become the writer of this person's log, under the spelling that they first used."""
    name = clean_name(name)
    middle = "" if condition == DEFAULT else f".{condition}"

    def path_for(name: str) -> Path:
        return study.sessions_dir / f"{file_stem(name)}{middle}{_SUFFIXES[role]}.toml"

    if role != "study":
        # A renamed person goes on in the log that they have, as their drafts lie beside it.
        names = [name] if kind == "model" else study.settings.names_of(name)
        name = clean_name(next((n for n in names if os.path.lexists(path_for(n))), names[0]))
        name = first_spelling(study, name, kind)
    header = Header(
        format=FORMAT,
        reviewer=name,
        kind=kind,
        role=role,
        condition=condition,
        created=now(),
        model=model,
    )
    with writing(study.sessions_dir):
        if not study.sessions_dir.exists():
            study.sessions_dir.mkdir(parents=True, exist_ok=True)
            # The first reviewer's umask must not shut out the others who share the study.
            permit(study.sessions_dir, study.root.stat().st_mode)
    return Writer(path_for(name), header, takeover)
