"""The cache of a review's start changes no answer, hides no edit and tells nothing."""

import base64
import json
import os
import shutil
import zlib
from pathlib import Path

import pytest
from studies import make_study

from blindpane.core.base.errors import DamagedLog
from blindpane.core.review.protocol import Review
from blindpane.core.review.workload import Workload
from blindpane.core.storage import cache, log_format, start_cache
from blindpane.core.storage.events import Call, ClaimFinding, Lock, QuestionAnswer
from blindpane.core.storage.folder import Study
from blindpane.core.storage.log_format import read_log
from blindpane.core.storage.session_files import open_log
from blindpane.core.storage.start_cache import cached_start

NOTE = "Zoë's own\nwords"


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setattr(log_format, "PIECE_BYTES", 1000)
    monkeypatch.setattr(cache, "LEAST_BYTES", 0)
    monkeypatch.setattr(start_cache, "MANY_CASES", 0)


@pytest.fixture
def checked(monkeypatch):
    """The type of each event whose link is checked."""
    types, check = [], log_format._checked_link

    def counting(table, *rest):
        types.extend([table["type"]] if "type" in table else [])
        return check(table, *rest)

    monkeypatch.setattr(log_format, "_checked_link", counting)
    return types


def add_locks(study, number, seconds=1.5):
    found = ClaimFinding(claim="state", finding="contradicted", note=NOTE, confidence=0.1)
    answers = (QuestionAnswer(question="q", value=("a",)), QuestionAnswer(question="r", value="a"))
    with open_log(study, "ana") as writer:
        for n in range(number):
            lock = Lock(case=f"c{n}", view="v", seconds=seconds, findings=(found,), answers=answers)
            writer.append(lock)
    return writer.path


def start(study, path):
    with cached_start(study, "ana"):
        return read_log(path)


def cache_files():
    return list(Path(os.environ["XDG_CACHE_HOME"]).rglob("*.cache"))


def test_only_what_was_added_is_checked_again(tmp_path, checked):
    study = make_study(tmp_path)
    path = add_locks(study, 30)
    start(study, path)
    checked.clear()
    start(study, path)
    assert not checked
    add_locks(study, 1)
    checked.clear()
    log = start(study, path)
    assert 1 <= len(checked) <= 4
    assert log == read_log(path)


def test_the_logs_of_an_old_study_come_back_whole(tmp_path, checked):
    study = Study(shutil.copytree(Path(__file__).parents[2] / "format_1", tmp_path / "old"))
    logs = [start(study, path) for path in study.log_paths()]
    assert any(isinstance(event, Call) for log in logs for event in log.events)
    for log in logs:
        start(study, log.path)
        checked.clear()
        assert start(study, log.path) == log
        assert not checked or log.size < log_format.PIECE_BYTES


def test_a_number_that_json_lacks_comes_back(tmp_path):
    study = make_study(tmp_path)
    path = add_locks(study, 9, seconds=float("inf"))
    assert start(study, path) == start(study, path) == read_log(path)


@pytest.mark.parametrize("place", [1, 14, 30])
@pytest.mark.parametrize("removes", [False, True])
def test_an_edit_is_still_refused(tmp_path, place, removes):
    study = make_study(tmp_path)
    path = add_locks(study, 33)
    start(study, path)
    tables = path.read_bytes().split(b"[[event]]")
    edited = tables[place].replace(b"contradicted", b"verified")
    tables[place : place + (3 if removes else 1)] = [] if removes else [edited]
    path.write_bytes(b"[[event]]".join(tables))
    with pytest.raises(DamagedLog, match=f"event {place} was altered"), cached_start(study, "ana"):
        Review(study, "ana")


def test_no_entry_can_be_read_without_the_log(tmp_path):
    study = make_study(tmp_path)
    start(study, add_locks(study, 30))
    (file,) = cache_files()
    entries = json.loads(file.read_bytes().partition(b"\n")[2])
    assert entries
    for entry in map(base64.b64decode, entries.values()):
        assert b"contradicted" not in entry
        with pytest.raises(zlib.error):
            zlib.decompress(entry)


@pytest.mark.parametrize("spoil", [Path.unlink, lambda file: file.write_bytes(b"x\n{")])
def test_a_lost_or_damaged_cache_changes_nothing(tmp_path, spoil):
    study = make_study(tmp_path)
    log = start(study, add_locks(study, 30))
    spoil(*cache_files())
    assert start(study, log.path) == log


def test_other_commands_check_every_link(tmp_path, cli, checked):
    study = make_study(tmp_path)
    start(study, add_locks(study, 30))
    for command in ("verify", "gate"):
        checked.clear()
        cli(command, study.root)
        assert len(checked) >= 30


def test_the_plan_follows_the_cases(tmp_path):
    root = make_study(tmp_path, 12).root
    (root / "study.toml").write_text('reviewers = ["ana", "ben", "cy"]\noverlap = 2\n')
    for gone in (None, None, "c3"):
        if gone:
            Study(root).case_path(gone).unlink()
        with cached_start(Study(root), "ana"):
            assigned = Workload(Study(root)).assigned
        assert assigned == Workload(Study(root)).assigned
    assert cache_files()
