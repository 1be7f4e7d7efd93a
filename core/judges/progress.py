"""What a running model review tells whoever watches it."""

from dataclasses import dataclass

from blindpane.core.storage.events import Comparison, Lock
from blindpane.core.study.case import Report
from blindpane.core.study.views import View


@dataclass(frozen=True, kw_only=True)
class Progress:
    """Sent when a case starts, is locked, is compared or fails. The counts are this run's."""

    # Cases, once for each condition.
    done: int
    total: int
    # None until the reviewer has reported any.
    tokens_in: int | None = None
    tokens_out: int | None = None
    execution_errors: int = 0
    invalid_results: int = 0
    # The case that this is about.
    condition: str
    view: View
    lock: Lock | None = None
    # Only after the lock.
    report: Report | None = None
    comparison: Comparison | None = None
    failure: str = ""
