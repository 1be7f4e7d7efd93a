"""Blinded review of AI agents' claims of success. The API page describes the public names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from blindpane._api import *  # noqa: F403
else:
    # The names in `_api`, by module of `core`. Each module is loaded on first use, so that no
    # program or command waits for the others' libraries.
    _NAMES = {
        "adjudication": "Adjudication Dispute Side",
        "audit": "Problem check",
        "case": "Claim Finding Record Report Stance",
        "decisions": "decide",
        "errors": "BlindpaneError",
        "events": "ClaimComparison ClaimFinding ClaimRuling",
        "export_rows": (
"CallRow ComparisonRow DecisionRow DisagreementRow "
"FinalRow FindingRow RulingRow ViewRow"
),
        "exports": "export",
        "freezing": "freeze unmask",
        "gate": "Obstacle gate",
        "importers.importing": "ImportSummary import_logs",
        "protocol": "OpenCase Review",
        "reports.figures": "LabelFigures report",
        "reports.study_figures": "StudyFigures",
        "reviewers.sitting": "RunResult",
        "reviewers.running": "review_with_model",
        "starter": "init",
        "stats.jackknife": "Estimate",
        "stats.rates": "Rate",
        "status": "ReviewerStatus status",
        "synthetic.generating": "generate",
        "verification": "Verification verify",
        "views": "View",
    }
    _MODULE_OF = {name: module for module, names in _NAMES.items() for name in names.split()}
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name in _MODULE_OF:
            return getattr(import_module(f"blindpane.core.{_MODULE_OF[name]}"), name)
        raise AttributeError(f"module 'blindpane' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
