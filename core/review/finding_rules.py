"""What makes a set of findings fit to lock, for people and models alike."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from blindpane.core.base.errors import Refused
from blindpane.core.study.case import Finding
from blindpane.core.study.views import View


class ClaimAnswer(Protocol):
    """A finding or a ruling on one claim."""

    @property
    def claim(self) -> str: ...
    @property
    def finding(self) -> Finding: ...
    @property
    def cites(self) -> tuple[str, ...]: ...
    @property
    def note(self) -> str: ...


def problems(
    view: View, answers: Sequence[ClaimAnswer], required: Sequence[str] | None = None
) -> Iterator[str]:
    """Each thing that is missing or wrong. By default, every claim requires an answer."""
    numbers = {claim.id: number for number, claim in enumerate(view.claims, 1)}
    given = [answer.claim for answer in answers]
    for claim in given:
        if claim not in numbers:
            yield f"the case has no claim `{claim}`"
    for claim, number in numbers.items():
        name = f"claim {number} ({claim})"
        if given.count(claim) > 1:
            yield f"{name} has more than one finding"
        elif claim in given:
            yield from (f"{name} {fault}" for fault in _faults(view, answers[given.index(claim)]))
        elif required is None or claim in required:
            yield f"{name} needs a finding"


def require_fit(
    view: View, answers: Sequence[ClaimAnswer], required: Sequence[str] | None = None
) -> None:
    if faults := "; ".join(problems(view, answers, required)):
        raise Refused(faults)


def _faults(view: View, answer: ClaimAnswer) -> Iterator[str]:
    if answer.finding not in view.answers:
        yield f"cannot be {answer.finding} in this condition"
    if unknown := set(answer.cites).difference(record.id for record in view.evidence):
        yield f"cites `{min(unknown)}`, which is not a record shown"
    if answer.cites or not view.needs_citations:
        return
    if answer.finding != "unresolved":
        yield "needs a citation"
    elif not answer.note.strip():
        yield "needs a citation or a note"
