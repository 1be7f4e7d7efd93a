"""What a reviewer did and saw before this sitting, under whatever names it was stored."""

from blindpane.core.storage.events import Event
from blindpane.core.storage.exposure import Exposure
from blindpane.core.storage.folder import Study
from blindpane.core.storage.history import History
from blindpane.core.storage.session_files import logs_of, stray_logs_of, under_present_ids
from blindpane.core.storage.writer import Writer
from blindpane.core.study.copies import MANY_CASES
from blindpane.core.study.views import View


class PastWork:
    """Following a renamed case reads every case, so a large study waits until it meets one."""

    def __init__(self, study: Study, name: str, writer: Writer) -> None:
        self._study = study
        self._writer = writer
        others = logs_of(study, name, but=writer.path)
        this = "reviewer", writer.header.condition
        copies = (log for log in others if (log.header.role, log.header.condition) == this)
        self._copied = [event for log in copies for event in log.events]
        everywhere = (*others, *stray_logs_of(study, name))
        self._elsewhere = [event for log in everywhere for event in log.events]
        self._load(writer.events, self._copied, self._elsewhere)
        gone = self.history.locks.keys() - study.case_ids
        self._lost_views = {lock.view for old in gone for lock in self.history.locks[old]}
        is_small = len(study.case_files) <= MANY_CASES
        if is_small or any(map(self.history.awaits_comparison, gone)):
            self._follow()

    def recognises(self, view: View) -> bool:
        """True, once, if this view was locked under an id that is gone. `history` is then new."""
        if found := bool(self._lost_views) and view.digest in self._lost_views:
            self._follow()
        return found

    def _follow(self) -> None:
        self._lost_views = set()
        stored = self._writer.events, self._copied, self._elsewhere
        self._load(*(under_present_ids(self._study, events) for events in stored))

    def _load(self, here: list[Event], copied: list[Event], elsewhere: list[Event]) -> None:
        self.history = History([*here, *copied])
        self.exposure = Exposure(here, elsewhere, self._study)
