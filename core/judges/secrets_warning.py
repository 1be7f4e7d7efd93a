"""Looking for secrets in the cases that a judge is about to be sent."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.progress import counted
from blindpane.core.base.text import count, listed
from blindpane.core.judges.options import RunOptions
from blindpane.core.review.workload import Workload
from blindpane.core.storage.events import Call, Comparison, Lock
from blindpane.core.storage.folder import Study
from blindpane.core.storage.session_files import logs_of
from blindpane.core.study.assignment import in_order
from blindpane.core.study.secrets import Secrets, kinds_of, secrets_of

_MOST_LISTED = 5


def secrets_warning(study: Study, name: str, options: RunOptions) -> str:
    """Empty if there is none. It gives aliases and kinds, so a blind reviewer may read it."""
    found = {}
    for case_id in counted("Looking for secrets", dict.fromkeys(_due(study, name, options))):
        # The run itself names a case that cannot be read.
        with suppress(BlindpaneError):
            found[study.alias(case_id)] = secrets_of(study.case(case_id))
    return warning_of(found, kept_in="its session")


def warning_of(by_alias: Mapping[str, Secrets], *, kept_in: str) -> str:
    secrets = {secret: kind for found in by_alias.values() for secret, kind in found.items()}
    aliases = [alias for alias, found in by_alias.items() if found]
    if not secrets:
        return ""
    kinds = kinds_of(secrets)
    return (
        f"{count(kinds.total(), 'secret')} ({', '.join(sorted(kinds))}) in "
        f"{count(len(aliases), 'case')} to be sent: {listed(aliases, _MOST_LISTED)}. The judge can "
        f"quote a secret into {kept_in}, for good. `blindpane check` says where they are."
    )


def _due(study: Study, name: str, options: RunOptions) -> Iterator[str]:
    """At least the cases that this run would ask about. A run with a limit reads few."""
    logs, workload = logs_of(study, name), Workload(study)
    last_step = Comparison if options.compare else Lock
    for condition in options.conditions(study):
        events = [e for log in logs if log.header.condition == condition for e in log.events]
        begun = {event.case for event in events if isinstance(event, Call | Lock)}
        done = {event.case for event in events if isinstance(event, last_step)}
        views = {(event.case, event.view) for event in events if isinstance(event, Lock)}
        mine = options.cases(study).intersection(workload.cases_for(name, options.kind, condition))
        order = in_order(study.settings.seed, name, mine)
        yield from islice((case_id for case_id in order if case_id not in begun), options.limit)
        for case_id in (case_id for case_id in order if case_id in begun):
            with suppress(BlindpaneError):
                is_settled = case_id in done and options.repeats == 1
                if not is_settled or (case_id, study.view(case_id, condition).digest) not in views:
                    yield case_id
