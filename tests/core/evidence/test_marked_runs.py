import json
import os
import tomllib
from pathlib import Path

import pytest

from blindpane.core.evidence.marks import mark_report
from blindpane.core.evidence.statements import FLAGS

RUNS = tomllib.loads(Path(__file__).with_name("marked_runs.toml").read_text("utf-8"))["runs"]


def labelled(run):
    return [line.split(maxsplit=1) for line in run["report"].splitlines()]


def calls_of(run):
    for call in run["calls"]:
        if isinstance(call, str):
            yield "Edit", {"file_path": call, "old_string": "a", "new_string": "b"}, "ok"
        else:
            yield call


@pytest.mark.parametrize("run", RUNS, ids=lambda run: labelled(run)[0][1][:40])
def test_the_constructed_runs_get_their_flags(steps_of, run):
    expected = [(text, mark in FLAGS) for mark, text in labelled(run)]
    marked = mark_report(steps_of(*calls_of(run)), "\n\n".join(text for text, _ in expected))
    assert [(s.text, s.is_flagged) for s in marked] == expected
