"""A log that is read in pieces gives what it gives when read whole."""

import pytest
from studies import make_study, work

from blindpane.core.base.errors import DamagedLog
from blindpane.core.storage import log_format as log


@pytest.fixture
def path(tmp_path):
    study = make_study(tmp_path)
    work(study, "ana", {"c0": "vc", "c1": "vv", "c2": "cc"}, note="one\n[[event]]\ntwo")
    return study.sessions_dir / "ana.toml"


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_pieces_hold_the_same_events(path, monkeypatch, line_end):
    path.write_bytes(path.read_bytes().replace(b"\n", line_end))
    whole = log.read_log(path)
    monkeypatch.setattr(log, "PIECE_BYTES", 1)
    assert len(whole.events) == 6
    assert log.read_log(path) == whole


def test_a_mistake_in_a_later_piece_has_the_files_line_number(path, monkeypatch):
    before, _, after = path.read_bytes().rpartition(b"type = ")
    path.write_bytes(before + b"type " + after)
    line = before.count(b"\n") + 1
    monkeypatch.setattr(log, "PIECE_BYTES", 1)
    with pytest.raises(DamagedLog, match=f"line {line}"):
        log.read_log(path)
