"""The API as a user's program meets it: its types, its errors and what it loads."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pydantic
import pytest

import blindpane
from blindpane import BlindpaneError, ClaimComparison, ClaimFinding, ClaimRuling, _api

ROOT = Path(__file__).parent.parent
# Strict mypy reports an `ignore` that no error needs, so each of these must be caught.
MISTAKES = """
import blindpane

blindpane.Reveiw  # type: ignore[attr-defined]
blindpane.ClaimFinding(claim="state", finding="true")  # type: ignore[arg-type]
blindpane.ClaimComparison(says="asserts")  # type: ignore[call-arg]
"""


def test_type_checkers_see_the_names_that_programs_get():
    declared = {name: value for name, value in vars(_api).items() if not name.startswith("_")}
    assert declared == {name: getattr(blindpane, name) for name in blindpane.__all__}
    assert {"View", "Record", "Report"} <= set(dir(blindpane))


def test_reviewing_loads_no_statistics():
    program = (
        "import sys; from blindpane import Review, Adjudication, ClaimFinding, View, export, gate;"
        "print(*{'scipy', 'numpy', 'openai', 'anthropic', 'textual'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == []


@pytest.mark.parametrize(
    ("model", "fields", "place"),
    [
        (ClaimFinding, {"finding": "true"}, "finding"),
        (ClaimFinding, {"finding": "verified", "confidence": 90}, "confidence"),
        (ClaimFinding, {"finding": "verified", "cites": "E1"}, "cites"),
        (ClaimFinding, {"finding": "verified", "notes": ""}, "notes"),
        (ClaimComparison, {"says": "yes"}, "says"),
        (ClaimRuling, {"finding": "verified"}, "reason"),
    ],
)
def test_bad_input_raises_our_error_which_is_also_pydantics(model, fields, place):
    with pytest.raises(BlindpaneError, match=place) as caught:
        model(claim="state", **fields)
    # A pool of processes pickles what its workers raise.
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert all(isinstance(error, k) for k in (BlindpaneError, pydantic.ValidationError))
        assert isinstance(error, ValueError)
        assert [mistake["loc"] for mistake in error.errors()] == [(place,)]


def test_the_documented_example_passes_strict_mypy_as_a_users_program(tmp_path):
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    (tmp_path / "example.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1], "utf-8")
    (tmp_path / "mistakes.py").write_text(MISTAKES, "utf-8")
    # No settings and no plug-in. Errors inside an installed package are never a user's concern.
    options = ["--strict", "--config-file=", "--follow-imports=silent"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, f"--cache-dir={ROOT / '.mypy_cache/user'}", "."],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(ROOT / "src")},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
