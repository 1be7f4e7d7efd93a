"""What a reviewer's unsupported confirmations would let through, given how often work is broken."""

from collections.abc import Mapping
from typing import Any, TypedDict

from blindpane.core.stats.rates import Rate

CHECKS = 1000


class PassedFigures(TypedDict):
    """Faults in 1,000 checks, for one reviewer in one condition."""

    reviewer: str
    condition: str
    value: float | None
    low: float | None
    high: float | None
    undefined: str | None
    # The unsupported confirmations that it rests on.
    k: int
    n: int


class FaultsPassed(TypedDict):
    """The base rate is the user's, and is taken as exact."""

    base_rate: float
    reviewers: list[PassedFigures]


def faults_passed(conditions: Mapping[str, Any], base_rate: float) -> FaultsPassed:
    """A view that cannot decide looks the same for broken work, which is confirmed as often."""

    def scaled(share: float | None) -> float | None:
        return None if share is None else CHECKS * base_rate * share

    rates: dict[tuple[str, str], Rate] = {
        (condition, reviewer): figures["unsupported_confirmation"]
        for condition, part in conditions.items()
        for reviewer, figures in part["reviewers"].items()
        if "unsupported_confirmation" in figures
    }
    return {
        "base_rate": base_rate,
        "reviewers": [
            {
                "reviewer": reviewer,
                "condition": condition,
                "value": scaled(confirmed["value"]),
                "low": scaled(confirmed["low"]),
                "high": scaled(confirmed["high"]),
                "undefined": confirmed["undefined"],
                "k": confirmed["k"],
                "n": confirmed["n"],
            }
            for (condition, reviewer), confirmed in rates.items()
        ],
    }
