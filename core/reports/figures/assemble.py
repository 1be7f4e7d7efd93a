"""A report's figures as plain data. Every other form of the report is drawn from these."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypedDict

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.files import reading
from blindpane.core.base.gc_pause import without_collection
from blindpane.core.base.hashing import digest
from blindpane.core.base.text import encodable
from blindpane.core.reports.figures.agreement import (
    AgreementFigures,
    DifferingFindings,
    GivenLabel,
    agreement_figures,
    disagreements,
)
from blindpane.core.reports.figures.study import StudyFigures, study_figures
from blindpane.core.reports.label_files import LabelColumns, LabelFile, look_alikes, read_labels
from blindpane.core.storage.folder import StrPath, Study
from blindpane.core.study.case import FINDINGS

FORMAT = 1


class LabellerFigures(TypedDict):
    """One reviewer of a label file. `kind` is None unless the file gives it."""

    kind: str | None
    findings: int
    labels: dict[str, int]


class LabelConditionFigures(TypedDict):
    """One condition of a label file."""

    agreement: AgreementFigures
    reviewers: dict[str, LabellerFigures]
    disagreements: list[DifferingFindings]


class RowsLeftOut(TypedDict):
    """How many rows do not count, for one reason."""

    reason: str
    count: int


class LabelInputs(TypedDict):
    """A hash of the labels that count."""

    digest: str


class LabelFigures(TypedDict):
    """What `report` gives for a label file."""

    format: int
    source: Literal["labels"]
    name: str
    cases: int
    claims: int
    clusters: int
    warnings: list[str]
    conditions: dict[str, LabelConditionFigures]
    left_out: list[RowsLeftOut]
    inputs: LabelInputs


def report(
    source: StrPath,
    *,
    columns: LabelColumns | None = None,
    labels: Sequence[str] = (),
    compare: str | None = None,
) -> StudyFigures | LabelFigures:
    """The figures for a study or a label CSV, as `blindpane report --json` prints them.

    For a CSV, `columns` maps roles to its headings, as in `{"case": ["task_id", "model"]}`, and
    `labels` lists every label that could be given. For a study, `compare` is `producer`, `week`
    or a tag.
    """
    path = Path(source)
    with reading(path):
        is_study, name = path.is_dir(), encodable(path.resolve().name)
    if path.suffix.lower() == ".toml" and not is_study:
        raise BlindpaneError(f"{path}: give the study's folder, or a CSV of labels")
    if is_study and (columns or labels):
        raise BlindpaneError(f"{path}: is a study; --column and --labels are for a CSV of labels")
    if compare is not None and not is_study:
        raise BlindpaneError(f"{path}: --compare is for a study's folder, not a file of labels")
    with without_collection():
        if is_study:
            return study_figures(Study(path), name, FORMAT, compare=compare)
        return _label_figures(path, name, columns=columns or {}, labels=labels)


def _label_figures(
    path: Path, name: str, *, columns: LabelColumns, labels: Sequence[str]
) -> LabelFigures:
    file = read_labels(path, columns, labels)
    rows = [row for given in file.conditions.values() for row in given]
    people = {row.reviewer for row in rows if file.kinds.get(row.reviewer) != "model"}
    content = {name: sorted(given, key=str) for name, given in file.conditions.items()}
    return {
        "format": FORMAT,
        "source": "labels",
        "name": name,
        "cases": len({row.case for row in rows}),
        "claims": len({(row.case, row.claim) for row in rows}),
        "clusters": len({row.cluster for row in rows}),
        "warnings": ([] if labels else _strays(file.labels)) + look_alikes(rows),
        "conditions": {
            condition: {
                "agreement": agreement_figures(given, file.labels, people),
                "reviewers": _reviewers(given, file),
                "disagreements": disagreements(given),
            }
            for condition, given in content.items()
        },
        "left_out": [{"reason": why, "count": n} for why, n in sorted(file.left_out.items())],
        "inputs": {"digest": digest(content)},
    }


def _strays(labels: Sequence[str]) -> list[str]:
    """Among blindpane's own findings, any other label may be a slip of the finger."""
    strays = [f"`{label}`" for label in labels if label not in FINDINGS]
    if not strays or len(labels) - len(strays) < 2:
        return []
    return [
        f"Besides the usual findings, these count as labels of their own: {', '.join(strays)}. "
        "Mend any that is mistyped, or list every label with --labels."
    ]


def _reviewers(given: Sequence[GivenLabel], file: LabelFile) -> dict[str, LabellerFigures]:
    counts = Counter([(row.reviewer, row.finding) for row in given])
    return {
        name: {
            "kind": file.kinds.get(name),
            "findings": total,
            "labels": {label: counts[name, label] for label in file.labels},
        }
        for name, total in sorted(Counter([row.reviewer for row in given]).items())
    }
