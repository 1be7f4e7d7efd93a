"""Looking at someone else's work, which ends the viewer's blindness to those cases."""

from blindpane.core.base.errors import BlindpaneError, Refused
from blindpane.core.base.names import identity
from blindpane.core.base.schema import suggest
from blindpane.core.results.ledger import Entry, Ledger
from blindpane.core.storage.events import Seen
from blindpane.core.storage.exposure import exposures
from blindpane.core.storage.folder import Study
from blindpane.core.storage.session_files import open_log
from blindpane.core.storage.writer import Closing
from blindpane.core.study.case import Report
from blindpane.core.study.views import View


class Viewer(Closing):
    """Records what a named person is about to see. An evaluator with no name leaves no record."""

    def __init__(self, study: Study, name: str | None) -> None:
        self.study = study
        self._writer = None if name is None else open_log(study, name, "viewer")
        self._seen = {e.case for e in exposures(self._writer.events if self._writer else ())}

    def see(self, case_id: str) -> None:
        if self._writer and case_id not in self._seen:
            self._writer.append(Seen(case=case_id, what="report"))
            self._seen.add(case_id)

    def open(self, entry: Entry) -> tuple[View, Report]:
        try:
            case = self.study.case(entry.lock.case)
        except BlindpaneError as error:
            raise Refused(str(error)) from None
        view = self.study.view(entry.lock.case, entry.condition, case)
        self.see(entry.lock.case)
        return view, case.report

    def close(self) -> None:
        if self._writer:
            self._writer.close()


def finished_work(study: Study, reviewer: str, condition: str | None = None) -> list[Entry]:
    """A reviewer's locks on cases that can still be shown, oldest first."""
    ledger = Ledger(study)
    reviewer = study.settings.person(reviewer)
    wanted = [study.condition_name(condition)] if condition else study.conditions
    shown = [e for e in ledger.entries if e.condition in wanted and e.lock.case in ledger.cases]
    if entries := [entry for entry in shown if identity(entry.reviewer) == identity(reviewer)]:
        return sorted(entries, key=lambda entry: entry.lock.at)
    names = dict.fromkeys(entry.reviewer for entry in shown)
    remedy = suggest(reviewer, names) if names else "nobody has locked a case yet"
    raise BlindpaneError(f"{study.sessions_dir}: no finished cases by `{reviewer}`; {remedy}")
