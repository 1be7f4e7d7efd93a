"""What `status`, `report`, `check`, `verify` and `gate` say of a study's files."""

from collections.abc import Iterator

from blindpane.core.base.text import count, listed
from blindpane.core.storage.folder import Study
from blindpane.core.storage.session_files import unlisted
from blindpane.core.storage.strays import Remark, strays

EQUAL_RUNS = "equal-runs"


def remarks(study: Study) -> list[Remark]:
    """Files that are not read, copies, renamed cases and sessions of nobody listed."""
    return [
        *strays(study),
        *_copies(study),
        *_equal_runs(study),
        *_renames(study),
        *_unlisted(study),
    ]


def _copies(study: Study) -> Iterator[Remark]:
    for stem, copy in study.copies.items():
        what = "an edited copy" if copy.edited else "a copy"
        remedy = "keep one version, under the first name" if copy.edited else "remove it"
        yield Remark(
            code="edited-copy" if copy.edited else "duplicate",
            subject="case",
            text=f"{study.case_path(stem)} is {what} of `{copy.original}`, and is not counted; "
            f"{remedy}. If it is another run, give it a name and a `run` of its own, "
            "and no [origin]",
            nameless=f"{what} of case {study.alias(copy.original)} is not counted",
            # Nobody reviews what the edit says.
            shuts_gate=copy.edited,
            case=stem,
        )


def _equal_runs(study: Study) -> Iterator[Remark]:
    if equal := study.lookalikes.equal_runs:
        what = f"the study has {count(len(equal), 'case')} equal to another, each counted as a run"
        pairs = listed([f"`{stem}` equals `{first}`" for stem, first in equal.items()], 3)
        yield Remark(EQUAL_RUNS, "case", f"{what} ({pairs}); remove any that is a copy", what)


def _renames(study: Study) -> Iterator[Remark]:
    for old, new in study.followed.items():
        yield Remark(
            code="renamed",
            subject="case",
            text=f"`{old}` is taken to be renamed `{new}`, and its findings count there",
            nameless=f"case {study.alias(new)} was renamed, and keeps its findings",
            case=new,
        )


def _unlisted(study: Study) -> Iterator[Remark]:
    for name in unlisted(study):
        yield Remark(
            code="unlisted-reviewer",
            subject="session",
            text=f"{name} has a session but is not among `reviewers`, and counts as one more "
            "person; if they are listed under another name, add "
            f'same_person = [["{name}", "OTHER NAME"]] to {study.settings_path.name}',
            nameless="a session belongs to nobody among `reviewers`, and counts as one more person",
        )
