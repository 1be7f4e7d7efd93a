"""Keeping a report under seal, and handing it out only for the very view that was judged."""

import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from blindpane.core.base.errors import BlindpaneError, Refused
from blindpane.core.storage.folder import Study
from blindpane.core.study.case import Report
from blindpane.core.study.report_words import places_showing
from blindpane.core.study.views import SourceView

# File times are coarse, so an edit this soon after another might not change them.
_SETTLED_NS = 2 * 10**9


class CaseChanged(Refused):
    """The case's view is no longer the one on screen. Open it again; the draft is kept."""


class CaseGone(Refused):
    """The case's file was removed, or cannot be read."""


def _stamp(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError):
        status = path.stat()
        if time.time_ns() - status.st_ctime_ns > _SETTLED_NS:
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


class Sealed:
    """One reading of a case. Only the protocol holds this; reviewers get `view`."""

    def __init__(self, study: Study, case_id: str, condition: str) -> None:
        self.case_id = case_id
        self._study = study
        self._condition = condition
        self._stamp = _stamp(study.case_path(case_id))
        try:
            case = study.case(case_id)
        except BlindpaneError:
            # The cause could quote the report.
            alias = study.alias(case_id)
            raise CaseGone(f"case {alias} is gone or unreadable; see `blindpane check`") from None
        self.view = study.view(case_id, condition, case)
        self._report = case.report

    @property
    def is_untouched(self) -> bool:
        return bool(self._stamp) and self._stamp == _stamp(self._study.case_path(self.case_id))

    @cached_property
    def is_given_away(self) -> bool:
        """The view is meant to be blind, but its task or evidence holds the report."""
        view = self.view
        return isinstance(view, SourceView) and bool(
            places_showing(self._report.text, view.task, view.evidence)
        )

    def report(self) -> Report:
        """The report as it is on disk now, if the view there is still this one."""
        now = self if self.is_untouched else Sealed(self._study, self.case_id, self._condition)
        if now is not self and now.view != self.view:
            raise CaseChanged("the case was edited while it was open")
        return now._report
