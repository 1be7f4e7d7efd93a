"""Work on a large case is done once, and the case is let go when it is finished."""

import gc
import weakref

from long_run import write_long_run
from screens import press

from blindpane.core.evidence.steps import Steps


def test_the_lock_reads_no_step_again(tmp_path, sit, monkeypatch):
    run = sit(write_long_run(tmp_path))
    monkeypatch.delattr(Steps, "__init__")
    press(run, *"v 2c L")
    assert run.page.listed.flagged


def test_a_finished_case_is_freed_without_a_search_for_cycles(tmp_path, sit):
    run = sit(write_long_run(tmp_path))
    steps = weakref.ref(run.page.source.outline.steps)
    gc.disable()
    try:
        press(run, *"v 2c L")
        run.go_on()
        assert steps() is None
    finally:
        gc.enable()
