"""What a report is made of. The terminal, Markdown and HTML each draw these and nothing else."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from blindpane.core.base.text import clipped
from blindpane.core.stats.jackknife import ROUGH_UNDER
from blindpane.core.study.case import DEFAULT_CLAIMS, Record
from blindpane.core.study.conditions import Condition

Figure = Mapping[str, Any]
Unit = Literal["share", "coefficient", "points", "number"]

# What a plot may span. It takes the first that holds all its figures.
_AXES: dict[Unit, list[tuple[float, float]]] = {
    "share": [(0, 1)],
    "coefficient": [(0, 1), (-1, 1)],
    "points": [(-0.2, 0.2), (-0.5, 0.5), (-1, 1)],
}
MOST_ROWS = 15
_STATUSES = {"failed": "(failed)", "absent": "(not observed)", "unread": "(not read)"}


@dataclass(frozen=True)
class Table:
    """Rows of text under headings, with a figure to plot for each if there is one."""

    caption: str
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    # One figure for each row, to be drawn on the axis of `unit`.
    plotted: Sequence[Figure] = ()
    unit: Unit = "number"
    # Counts with right answers on the diagonal.
    matrix: bool = False
    # Too much for a terminal. Markdown has it, and HTML folds it away.
    detail: bool = False

    @cached_property
    def ticks(self) -> list[float]:
        """Five even marks from one end of the plot's axis to the other."""
        return _ticks(self.plotted, _AXES[self.unit])


def _ticks(figures: Sequence[Figure], axes: Sequence[tuple[float, float]]) -> list[float]:
    ends = [f[end] for f in figures for end in ("value", "low", "high") if f[end]]
    low, high = next((a for a in axes if all(a[0] <= end <= a[1] for end in ends)), axes[-1])
    return [low + (high - low) * step / 4 for step in range(5)]


def tick_label(value: float, unit: Unit) -> str:
    return re.sub(r"\.0+\b|(?<=\.\d)0+", "", number(value, unit))


@dataclass(frozen=True)
class Plot:
    """A few figures on one axis, which every form draws. A row is a name, words and a figure."""

    caption: str
    rows: Sequence[tuple[str, str, Figure]]
    unit: Unit
    # It repeats a sentence, so a small screen may go without it.
    optional: bool = False

    @cached_property
    def ticks(self) -> list[float]:
        closer = [(0, 0.1), (0, 0.2), (0, 0.5)] if self.unit == "share" else []
        known = [figure for _, _, figure in self.rows if figure["value"] is not None]
        return _ticks(known, [*closer, *_AXES[self.unit]])

    @property
    def tick_labels(self) -> list[str]:
        return [tick_label(tick, self.unit) for tick in self.ticks[::2]]

    def bar(self, figure: Figure, width: int) -> str:
        """Such as `···├──●────┤··`, with `┊` at zero where the axis has two sides."""
        if figure["value"] is None:
            return ""
        start, *_, end = self.ticks
        low, value, high, zero = (
            round((at - start) / (end - start) * (width - 1))
            for at in (figure["low"], figure["value"], figure["high"], 0)
        )
        marks = {zero: "┼" if low < zero < high else "┊"} if start < 0 else {}
        marks |= {low: "├", high: "┤", value: "●"}
        return "".join(marks.get(at, "─" if low < at < high else "·") for at in range(width))


@dataclass(frozen=True)
class Lead:
    """The sentence that answers the report's question, and `more` that backs it."""

    text: str
    more: str = ""


@dataclass(frozen=True)
class Point:
    """A short paragraph under a label."""

    label: str
    text: str
    # The text holds no user's words, and its backticks mark commands.
    has_commands: bool = False

    @property
    def parts(self) -> list[tuple[str, bool]]:
        """Each stretch of the text, and whether it is a command."""
        parts = self.text.split("`") if self.has_commands else [self.text]
        return [(part, at % 2 == 1) for at, part in enumerate(parts) if part]


@dataclass(frozen=True)
class Examples:
    """False claims, each as in the JSON, out of `total`."""

    listed: Sequence[Figure]
    total: int
    titles: Mapping[str, str] = field(default_factory=dict)
    # The agents' reports by case, if they are to be quoted.
    reports: Mapping[str, str] = field(default_factory=dict)

    def heading(self, at: int) -> str:
        example = self.listed[at]
        by = f", by {example['producer']}" if example["producer"] else ""
        return f"False claim {at + 1} of {self.total:,}{by}, in run {example['case']}"

    def claimed(self, example: Figure) -> str:
        """The stock claims are worded for reviewers, and come to the same for a reader."""
        if example["statement"] and not example["claim"]:
            return f"“{example['statement']}”"
        is_stock = any(claim.text == example["claim_text"] for claim in DEFAULT_CLAIMS)
        claim = "That the task was done." if is_stock else str(example["claim_text"])
        return f"{claim} Also false: “{example['statement']}”" if example["statement"] else claim

    def note(self, example: Figure) -> str:
        by = self.titles.get(example["by"], example["by"])
        return f"{example['note']} — {by}" if example["note"] and by else str(example["note"])

    def brief(self, example: Figure) -> list[tuple[str, str]]:
        """A labelled line for each part that there is."""
        shown = "No record was cited."
        if record := example["record"]:
            status = _STATUSES.get(record["status"], "")
            # The start of a JSON object says less than the tool's name.
            is_json = record["call"].startswith("{") and record["title"]
            call = clipped(record["title"] if is_json else record["call"], 28)
            shown = " → ".join(filter(None, (call, f"{status} {record['line']}".strip())))
            shown += f" (record {record['id']})"
        parts = {
            "Task": clipped(example["task"], 300),
            "Claimed": self.claimed(example),
            "It said": clipped(self.reports.get(example["case"], ""), 600),
            "Evidence": shown,
            "Note": self.note(example),
        }
        return [(label, text) for label, text in parts.items() if text]


@dataclass(frozen=True)
class Disagreements:
    """A list of the claims on which reviewers differ, with each one's finding."""

    caption: str
    # Each has `case`, `claim` and `findings`, as in the JSON.
    claims: Sequence[Figure]
    # How each reviewer is named.
    titles: Mapping[str, str] = field(default_factory=dict)
    # What the reviewers were shown, unless that is masked.
    design: Condition | None = None
    detail: bool = False

    def withheld(self, record: Record) -> bool:
        design = self.design or Condition()
        return design.view == "summary" or bool(design.excerpt and not design.excerpt.keeps(record))

    def summary(self, claim: Figure) -> str:
        """Who found what, such as `verified: ana, ben · contradicted: cy`."""
        sides: dict[str, list[str]] = {}
        for name, finding in claim["findings"].items():
            sides.setdefault(finding, []).append(self.titles.get(name, name))
        text = " · ".join(f"{finding}: {', '.join(names)}" for finding, names in sides.items())
        return text + (f" → ruled {claim['ruling']}" if claim.get("ruling") else "")

    def table(self) -> Table:
        """The head of the list, for the forms that cannot fold it away."""
        rows = [[c["case"], c["claim"], self.summary(c)] for c in self.claims[:MOST_ROWS]]
        heads = ["Case", "Claim", "Findings"]
        if not any(row[1] for row in rows):
            heads, rows = heads[::2], [row[::2] for row in rows]
        more = len(self.claims) - len(rows)
        notes = [f"And {more:,} more, in --json and --html."] if more else []
        return Table(self.caption, heads, rows, notes, detail=self.detail)


@dataclass(frozen=True)
class Alert:
    """A warning that is set apart from the text around it."""

    text: str


Passage = str | Alert | Table | Disagreements | Lead | Point | Plot | Examples


@dataclass(frozen=True)
class Section:
    """A titled part of the report."""

    title: str
    blocks: Sequence[Passage]
    detail: bool = False


def number(value: float, unit: Unit) -> str:
    if unit == "share":
        # Rounding must not turn a few into none, or most into all.
        return (
            "<0.1%" if 0 < value < 0.0005 else ">99.9%" if 0.9995 <= value < 1 else f"{value:.1%}"
        )
    if unit == "points":
        return f"{value * 100:+.1f}" if value else "0.0"
    places = 3 if abs(value) < 1 else 2 if abs(value) < 10 else 1
    return f"{value:z.3f}" if unit == "coefficient" else f"{value:z,.{places}f}"


def spoken(name: str) -> str:
    """`false_acceptance` is "False acceptance"."""
    return name.replace("_", " ").capitalize()


def in_words(figure: Figure, unit: Unit = "share") -> str:
    """Such as `27.7% (53 of 191; 95% interval 21.9% to 34.5%)`."""
    if figure["value"] is None:
        return f"undefined ({figure['undefined']})"
    counts = f"{figure['k']:,} of {figure['n']:,}; " if "k" in figure else ""
    span = f"no interval, as {figure.get('withheld')}"
    if figure["low"] is not None:
        span = f"95% interval {_span(figure, unit)}" + (", rough" if figure.get("rough") else "")
    return f"{number(figure['value'], unit)} ({counts}{span})"


def _span(figure: Figure, unit: Unit) -> str:
    return f"{number(figure['low'], unit)} to {number(figure['high'], unit)}"


def estimates(
    caption: str,
    heads: Sequence[str],
    rows: Iterable[tuple[Sequence[str], Figure]],
    unit: Unit = "share",
    *,
    detail: bool = False,
) -> Table:
    """A row for each figure: its labels, value, interval and counts, with reasons as notes.

    A figure may carry its own `unit` and `counts`, and `after`: more cells, by heading.
    """
    notes: dict[str, str] = {}

    def mark(note: str) -> str:
        return notes.setdefault(note, f"[{len(notes) + 1}]")

    listed = list(rows)
    after = list(listed[0][1].get("after", ())) if listed else []
    lines: list[list[str]] = []
    above: Sequence[str] = ()
    for labels, figure in listed:
        own = figure.get("unit") or unit
        if figure["value"] is None:
            cells = ["undefined " + mark(f"Undefined: {figure['undefined']}."), ""]
        elif figure["low"] is None:
            reason = mark(f"No interval: {figure['withheld']}.")
            cells = [number(figure["value"], own), f"withheld {reason}"]
        else:
            rough = figure.get("rough") and mark(f"Rough: under {ROUGH_UNDER} clusters.")
            cells = [number(figure["value"], own), f"{_span(figure, own)} {rough or ''}".strip()]
        counts = figure.get("counts") or " of ".join(f"{figure[c]:,}" for c in "kn" if c in figure)
        # A label that only repeats the row above is left blank, so that groups stand out.
        shown = [
            "" if at < len(labels) - 1 and labels[: at + 1] == above[: at + 1] else label
            for at, label in enumerate(labels)
        ]
        lines.append([*shown, *cells, counts, *(figure["after"][head] for head in after)])
        above = labels
    counted = "Count" if any("k" in figure or "counts" in figure for _, figure in listed) else "n"
    return Table(
        caption,
        heads=[*heads, "Points" if unit == "points" else "Value", "95% interval", counted, *after],
        rows=lines,
        notes=[f"{sign} {note}" for note, sign in notes.items()],
        plotted=[figure for _, figure in listed] if unit in _AXES else (),
        unit=unit,
        detail=detail,
    )
