from itertools import count

import pytest
from example_logs import write

from blindpane.core.importers.importing import import_logs
from blindpane.core.storage.folder import Study


@pytest.fixture
def case_of(tmp_path):
    """Import a log's content, or a path, into a new study. Gives its only case."""
    numbers = count()

    def imported(log, name="log.json", **options):
        study = tmp_path / f"study-{next(numbers)}"
        path = log if hasattr(log, "exists") else write(tmp_path / name, log)
        [case_id] = import_logs(path, study, **options).added
        return Study(study).case(case_id)

    return imported
