"""Figures as a reader who knows no statistics would have them said."""

from collections.abc import Sequence
from datetime import date
from math import ceil, floor

from blindpane.core.base.text import count
from blindpane.core.reports.render.outline import Figures
from blindpane.core.stats.jackknife import FEWEST_CLUSTERS

# Krippendorff's own marks for data to rely on, and for tentative conclusions.
RELIABLE, TENTATIVE = 0.8, 0.667
# Under this many, even none of them leaves a rate of over half open.
FEWEST_RUNS = 5


def percent(share: float) -> str:
    return f"{_rounded(share, 0)}%"


def estimated(found: Figures) -> str:
    """An estimate's value, to as many places as the ends of its interval."""
    return f"{_rounded(found['value'], _places(found))}%"


def _places(found: Figures) -> int:
    """Whole percents, unless they would hide a small share or a narrow interval."""
    return 1 if found["high"] < 0.1 or 0 < found["high"] - found["low"] < 0.03 else 0


def _rounded(share: float, places: int) -> str:
    """Rounding must not turn a few into none, or most into all."""
    while 0 < share < 1 and round(share * 100, places) in (0, 100):
        places += 1
    return f"{share * 100:.{places}f}"


def rounded_ends(found: Figures) -> tuple[str, str]:
    """Rounded outwards, so that the words never claim more than the figures."""
    places = _places(found)
    if found["low"] == found["high"]:
        return (_rounded(found["low"], places),) * 2
    scale = 10 ** (places + 2)
    low, high = floor(found["low"] * scale + 1e-9), ceil(found["high"] * scale - 1e-9)
    return f"{low * 100 / scale:.{places}f}", f"{high * 100 / scale:.{places}f}"


def span(found: Figures) -> str:
    return "{} to {}%".format(*rounded_ends(found))


def points(share: float) -> str:
    """`16.7`, `50` or `0`."""
    return f"{share * 100:z.1f}".removesuffix(".0")


def ends_in_points(difference: Figures) -> str:
    return f"{points(difference['low'])} to {points(difference['high'])}"


def joined(names: Sequence[str], most: int = 4) -> str:
    """`a, b and c`, or `a, b and 3 more`."""
    shown = [*names[: most - 1], f"{len(names) - most + 1:,} more"] if len(names) > most else names
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def days(ends: Sequence[str]) -> str:
    """`on 2 Mar 2026`, or `from 2 Mar to 13 Apr 2026`."""
    first, last = map(date.fromisoformat, ends)
    end = f"{last.day} {last:%b %Y}"
    if first == last:
        return f"on {end}"
    return f"from {first.day} {first:{'%b' if first.year == last.year else '%b %Y'}} to {end}"


def is_weak(agreement: Figures) -> bool:
    alpha = agreement["alpha"]["value"]
    return alpha is not None and alpha < TENTATIVE


def reliability(agreement: Figures) -> str:
    """Whether reviewers agree well enough for their labels to be relied on."""
    claims, alpha = agreement["pairable_claims"], agreement["alpha"]
    if not claims:
        return "Unknown: nothing was checked by two reviewers."
    agreed = f"Reviewers agreed on {claims - agreement['disagreements']:,} of {claims:,} checks"
    if is_weak(agreement):
        if agreement["skew"]:
            return f"{agreed}, but seldom on the rare answers: too weak to rely on."
        return f"{agreed}: allowing for chance, too weak to rely on."
    if alpha["value"] is None:
        return f"{agreed}, but only ever gave one answer, which proves little."
    if alpha["clusters"] < FEWEST_CLUSTERS:
        return f"{agreed}, but on only {count(alpha['clusters'], 'task')}: too few to be sure."
    if alpha["value"] < RELIABLE:
        return f"{agreed}: enough for a tentative result only."
    if alpha["low"] is not None and alpha["low"] < TENTATIVE:
        return f"{agreed}: probably enough to rely on."
    return f"{agreed}: enough to rely on."
