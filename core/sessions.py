"""The sessions folder. A log is known by its header, so a copied-in file can have any name."""

from collections.abc import Callable, Iterator
from pathlib import Path

from blindpane.core.conditions import DEFAULT
from blindpane.core.errors import BlindpaneError
from blindpane.core.events import FORMAT, Header, ReviewerKind, Role, now
from blindpane.core.files import permit, writing
from blindpane.core.log import Log, read_header, read_log
from blindpane.core.names import clean_name, file_stem, identity
from blindpane.core.study import Study, toml_files
from blindpane.core.writer import Writer

_SUFFIXES = {"reviewer": "", "adjudicator": ".rulings", "viewer": ".seen", "study": ".events"}


def log_paths(study: Study) -> list[Path]:
    paths = (study.sessions_dir / name for name in toml_files(study.sessions_dir).values())
    # With `sessions = "."`, these two share the folder.
    return [path for path in paths if path not in (study.settings_path, study.key_path)]


def read_logs(
    study: Study, on_error: Callable[[BlindpaneError], object] | None = None
) -> Iterator[Log]:
    """Every log. A damaged one is an error, unless `on_error` takes it."""
    for path in log_paths(study):
        try:
            if log := read_log(path):
                yield log
        except BlindpaneError as error:
            if on_error is None:
                raise
            on_error(error)


def headers(study: Study) -> dict[Path, Header]:
    """The readable headers. Someone else's damaged file never stops a review."""
    found = {}
    for path in log_paths(study):
        try:
            if header := read_header(path):
                found[path] = header
        except BlindpaneError:
            continue
    return found


def logs_of(study: Study, name: str, but: Path | None = None) -> list[Log]:
    """One person's logs, in every role and condition."""
    paths = [p for p, h in headers(study).items() if identity(h.reviewer) == identity(name)]
    return [log for path in paths if path != but and (log := read_log(path))]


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
    if role != "study":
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
    middle = "" if condition == DEFAULT else f".{condition}"
    path = study.sessions_dir / f"{file_stem(name)}{middle}{_SUFFIXES[role]}.toml"
    with writing(study.sessions_dir):
        if not study.sessions_dir.exists():
            study.sessions_dir.mkdir(parents=True, exist_ok=True)
            # The first reviewer's umask must not shut out the others who share the study.
            permit(study.sessions_dir, study.root.stat().st_mode)
    return Writer(path, header, takeover)
