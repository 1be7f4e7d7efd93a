"""Fetching a report, only for the very view that was judged."""

from blindpane.core.case import Report
from blindpane.core.errors import BlindpaneError, Refused
from blindpane.core.study import Study
from blindpane.core.views import View


class CaseChanged(Refused):
    """The case's view is no longer the one on screen. Open it again; the draft is kept."""


class CaseGone(Refused):
    """The case's file was removed, or cannot be read."""


def report_of(study: Study, case_id: str, condition: str, view: View) -> Report:
    """Reads the case afresh, so that no report is in memory while the view is judged."""
    try:
        case = study.case(case_id)
    except BlindpaneError:
        raise CaseGone("the case's file is gone or unreadable") from None
    # Comparing a large view is much quicker than hashing it again.
    if study.view(case_id, condition, case) != view:
        raise CaseChanged("the case was edited while it was open")
    return case.report
