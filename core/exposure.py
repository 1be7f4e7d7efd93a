"""What a person has been shown, and so is no longer blind to."""

from collections.abc import Iterable, Iterator, Sequence, Set

from blindpane.core.events import Event, Lock, Seen
from blindpane.core.views import ReportView, View


def exposures(events: Iterable[Event]) -> Iterator[Lock | Seen]:
    """The events with which a person stopped being blind to a case."""
    for event in events:
        if isinstance(event, Seen) or (isinstance(event, Lock) and event.revealed):
            yield event


class Exposure:
    """`here` are the events of the open session, and `elsewhere` the person's others."""

    def __init__(self, here: Sequence[Event], elsewhere: Sequence[Event], cases: Set[str]) -> None:
        self.here = {event.case for event in exposures(here)}
        self._elsewhere = {event.case for event in exposures(elsewhere)}
        # A case whose file was renamed is known by its view.
        gone = (self.here | self._elsewhere) - cases
        locks = (event for event in (*here, *elsewhere) if isinstance(event, Lock))
        self._views = {lock.view for lock in locks if lock.case in gone} if gone else set()

    def add(self, event: Event) -> None:
        self.here.update(exposure.case for exposure in exposures([event]))

    def covers(self, case_id: str, view: View) -> bool:
        # A view that shows the report on purpose does not spoil its own findings.
        here = case_id in self.here and not isinstance(view, ReportView)
        return (
            here or case_id in self._elsewhere or bool(self._views and view.digest in self._views)
        )
