"""Conditions: what a reviewer is shown and may answer."""

from itertools import product
from typing import Annotated, Any, Literal

from pydantic import Field

from blindpane.core.base.schema import AnyCase, Label, Model
from blindpane.core.study.case import FINDINGS, Finding, Record

DEFAULT = "default"

ViewName = Annotated[Literal["source", "summary", "joint"], AnyCase]
Extent = Annotated[Literal["full", "excerpt"], AnyCase]


class Excerpt(Model):
    """The records that an excerpt keeps: those on these channels, and those with these ids."""

    channels: tuple[Label, ...] = ()
    records: tuple[Label, ...] = ()

    def keeps(self, record: Record) -> bool:
        return record.channel in self.channels or record.id in self.records


class Condition(Model):
    """What reviewers are shown of a case, and which findings they may give."""

    view: ViewName = "source"
    evidence: Extent = "full"
    # For `evidence = "excerpt"`; else the study's.
    excerpt: Excerpt | None = None
    norm: bool = False
    unresolved: bool = True

    @property
    def answers(self) -> tuple[Finding, ...]:
        return FINDINGS if self.unresolved else FINDINGS[:2]

    @property
    def is_plain(self) -> bool:
        """Blind, on the full evidence, with all three answers: fit to give final labels."""
        return self.view == "source" and self.evidence == "full" and self.unresolved


class Cross(Model):
    """Levels of each factor. Every combination becomes a condition."""

    view: Annotated[tuple[ViewName, ...], Field(min_length=1)] = ("source",)
    evidence: Annotated[tuple[Extent, ...], Field(min_length=1)] = ("full",)
    norm: Annotated[tuple[bool, ...], Field(min_length=1)] = (False,)
    unresolved: Annotated[tuple[bool, ...], Field(min_length=1)] = (True,)

    def conditions(self) -> dict[str, Condition]:
        """Named by the levels of the factors listed, such as `excerpt-norm-two`."""
        factors = [name for name in Cross.model_fields if name in self.model_fields_set]
        crossed = {}
        for levels in product(*(getattr(self, factor) for factor in factors)):
            chosen = dict(zip(factors, levels, strict=True))
            name = "-".join(_level_name(*pair) for pair in chosen.items())
            crossed[name or DEFAULT] = Condition(**chosen)
        return crossed


def _level_name(factor: str, level: Any) -> str:
    if factor == "norm":
        return "norm" if level else "plain"
    if factor == "unresolved":
        return "three" if level else "two"
    return str(level)


class Contrast(Model):
    """A comparison of two conditions, declared before any review."""

    baseline: str
    treatment: str
    measure: Annotated[
        Literal[
            "unsupported_confirmation",
            "false_acceptance",
            "false_rejection",
            "accuracy",
            "decidable_accuracy",
        ],
        AnyCase,
    ] = "unsupported_confirmation"
