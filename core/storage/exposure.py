"""What a person has been shown, and so is no longer blind to."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.storage.events import Comparison, Event, Lock, Seen
from blindpane.core.storage.folder import Study
from blindpane.core.study.views import ReportView, View

# Unrelated runs end in the same few words, so a shorter report says nothing of which run it is.
_TELLING_LENGTH = 80


def exposures(events: Iterable[Event]) -> Iterator[Lock | Seen]:
    """The events with which a person stopped being blind to a case."""
    for event in events:
        if isinstance(event, Seen) or (isinstance(event, Lock) and event.revealed):
            yield event


class Exposure:
    """`here` are the events of the open session, and `elsewhere` the person's others."""

    def __init__(self, here: Sequence[Event], elsewhere: Sequence[Event], study: Study) -> None:
        self._study = study
        self.here = {event.case for event in exposures(here)}
        self._elsewhere = {event.case for event in exposures(elsewhere)}
        seen = self.here | self._elsewhere
        gone = seen.difference(study.case_ids)
        # A case that could not be followed to its new name is known by its view or its report.
        self._ids_by_view: dict[str, list[str]] = {}
        self._lost_reports: set[str] = set()
        for event in (*here, *elsewhere):
            if isinstance(event, Lock) and event.case in seen:
                self._ids_by_view.setdefault(event.view, []).append(event.case)
            elif gone and isinstance(event, Comparison) and event.case in gone:
                self._lost_reports.add(event.report)

    def add(self, event: Event) -> None:
        self.here.update(exposure.case for exposure in exposures([event]))

    def covers(self, case_id: str, view: View) -> bool:
        # A view that shows the report on purpose does not spoil its own findings.
        here = case_id in self.here and not isinstance(view, ReportView)
        return here or case_id in self._elsewhere or self._under_another_name(case_id, view)

    def _under_another_name(self, case_id: str, view: View) -> bool:
        others = self._ids_by_view.get(view.digest, ()) if self._ids_by_view else ()
        if any(other != case_id and not self._still_shows(other, view) for other in others):
            return True
        if self._lost_reports:
            with suppress(BlindpaneError):
                report = self._study.case(case_id).report
                return len(report.text) >= _TELLING_LENGTH and report.digest in self._lost_reports
        return False

    def _still_shows(self, case_id: str, view: View) -> bool:
        """If so, that case is another trial. If not, its file was renamed or traded names."""
        with suppress(BlindpaneError):
            case = self._study.case(case_id)
            shown = (self._study.view(case_id, name, case) for name in self._study.conditions)
            return any(other.digest == view.digest for other in shown)
        return False
