"""Blinded review of AI agents' claims of success. docs/api.md describes the public names."""

# ruff: noqa: F405

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Adjudication",
    "BlindpaneError",
    "ClaimComparison",
    "ClaimFinding",
    "ClaimRuling",
    "Review",
    "check",
    "decide",
    "export",
    "freeze",
    "gate",
    "generate",
    "import_logs",
    "init",
    "report",
    "review_with_model",
    "status",
    "unmask",
    "verify",
]

if TYPE_CHECKING:
    from blindpane._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # Loaded on first use, so that no command waits for the others' libraries.
        if name in __all__:
            return getattr(import_module("blindpane._api"), name)
        raise AttributeError(f"module 'blindpane' has no attribute {name!r}")
