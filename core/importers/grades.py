"""Rewards and scores, as entries of the key."""

from typing import Any

from blindpane.core.case import Finding
from blindpane.core.importers.values import text
from blindpane.core.key import KeyEntry
from blindpane.core.text import encodable

_FINDINGS: dict[str, Finding] = {
    **dict.fromkeys(("1", "1.0", "true", "c", "yes", "correct", "pass", "passed"), "verified"),
    **dict.fromkeys(
        ("0", "0.0", "false", "i", "no", "incorrect", "fail", "failed"), "contradicted"
    ),
}


def scores_text(scores: dict[str, Any]) -> str:
    return encodable(", ".join(f"{name} = {text(score)}" for name, score in scores.items()))


def key_entry(scores: dict[str, Any]) -> KeyEntry | None:
    """None unless every score is a plain pass, or every score a plain fail."""
    findings = {_FINDINGS.get(text(score).strip().lower()) for score in scores.values()}
    if len(findings) != 1 or (finding := findings.pop()) is None:
        return None
    return KeyEntry(finding=finding, grounds=scores_text(scores), source="oracle")
