"""A damaged log gives readable cases or a message, and never a traceback."""

import copy
import json
import tempfile
from pathlib import Path

import pytest
from example_logs import LOGS
from hypothesis import given
from hypothesis import strategies as st

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.importers.importing import import_logs
from blindpane.core.storage.folder import Study

ODD = [None, True, 0, -1, 1.5, float("nan"), 10**30, "", " ", "\ud83d", "../x", "{", "tool", "user"]
ODD += [[], {}, [None], [[]], [{}], ["x"], [1, 2], {"type": []}, {"role": {}}, {"text": 1}]


def places(value):
    """Every (container, key) in a JSON value."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def assert_imports_or_explains(data, format):
    with tempfile.TemporaryDirectory() as folder:
        log, root = Path(folder, "log.json"), Path(folder, "study")
        log.write_bytes(data)
        try:
            summary = import_logs(log, root, format=format, split=True)
        except BlindpaneError as error:
            assert str(log) in str(error)
        else:
            study = Study(root)
            assert [study.case(case_id).task for case_id in summary.added]
            assert study.key.keys() <= set(study.case_ids)


@pytest.mark.parametrize("layout", LOGS)
@given(random=st.randoms(use_true_random=True), forced=st.booleans())
def test_mutated_values(layout, random, forced):
    format, content = copy.deepcopy(LOGS[layout])
    for container, key in random.choices(list(places(content)), k=random.randint(1, 4)):
        container[key] = copy.deepcopy(random.choice(ODD))
    assert_imports_or_explains(json.dumps(content).encode(), format if forced else None)


@given(st.sampled_from(sorted(LOGS)), st.integers(0, 2000), st.binary(max_size=4), st.booleans())
def test_mutated_bytes(layout, at, noise, cut):
    data = json.dumps(LOGS[layout][1]).encode()
    assert_imports_or_explains(data[:at] + noise + (b"" if cut else data[at:]), None)
