"""Correcting a comparison. The correction is a later event, and the lock is never touched."""

from collections.abc import Sequence

from blindpane.core.base.errors import Refused
from blindpane.core.storage.events import Amendment, ClaimComparison, Comparison
from blindpane.core.storage.history import History
from blindpane.core.study.views import View


def require_known_claims(view: View, claims: Sequence[ClaimComparison]) -> None:
    named = [comparison.claim for comparison in claims]
    if len({claim.id for claim in view.claims}.intersection(named)) < len(named):
        raise Refused("a comparison names a claim twice, or one that the case does not have")


def amendment_to(
    standing: Comparison, claims: Sequence[ClaimComparison], *, history: History, report: str
) -> Amendment | None:
    """What is given replaces what stands, field by field. None if that changes nothing."""
    if any(call.case == standing.case for call in history.calls):
        raise Refused("this comparison is a model's answer, which stays as it was given")
    before = {compared.claim: compared for compared in standing.about(report).claims}
    changed = []
    for given in claims:
        old = before.get(given.claim) or ClaimComparison(claim=given.claim)
        new = old.model_copy(update={name: getattr(given, name) for name in given.model_fields_set})
        if new.stored() != old.stored():
            changed.append(new)
    if not changed:
        return None
    return Amendment(
        case=standing.case,
        lock=standing.lock,
        report=report,
        number=1 + max((a.number for a in history.amendments.get(standing.lock, ())), default=0),
        claims=tuple(changed),
    )
