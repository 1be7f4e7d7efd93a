"""A disk that refuses the lock: the report stays sealed, and the draft stays on screen."""

import errno
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from studies import REPORT, findings, make_study
from terminal import BLINDPANE, Terminal

from blindpane.core.base.errors import Refused, WriteError
from blindpane.core.review.protocol import Review
from blindpane.core.storage.log_format import read_log


def runnable(prefix, reason):
    if not shutil.which(prefix[0]) or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip(reason)
    return prefix


def screen(study, prefix):
    command = [*prefix, *BLINDPANE, "review", study.root, "--as", "ana", "--scripted"]
    return Terminal(*command, size=(120, 120))


def fail_then_lock(terminal, log, cause, mend):
    before = log.read_bytes()
    terminal.send("L")
    terminal.wait_for(f"Not locked: {cause}")
    assert "✓ verified  cites E1" in terminal.text
    assert "note: my reasons" in terminal.text
    terminal.send("+")
    terminal.wait_for(f"The draft is not saved. {cause}")
    assert REPORT.encode() not in terminal.raw
    assert log.read_bytes() == before
    mend()
    terminal.send("L")
    terminal.wait_for(REPORT)
    (lock,) = read_log(log).events
    assert lock.findings[0].note.startswith("my reasons")


def test_a_full_disk_at_the_lock(tmp_path):
    study = make_study(tmp_path)
    study.sessions_dir.mkdir()
    script = 'mount -t tmpfs -o size=1m tmpfs "$0" && exec "$@"'
    small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, study.sessions_dir]
    with screen(study, runnable(small_disk, "needs a private mount for a small disk")) as terminal:
        terminal.wait_for("BLIND")
        # Longer than the room left in the log's last block, so that the write is cut short.
        terminal.send(f"v \x1b[200~\x1b[201~nmy reasons\x1b[200~{' 日本' * 600}\x1b[201~\r\tc ")
        terminal.wait_for("✗ contradicted  cites E1")
        disk = Path(f"/proc/{terminal.pid}/root{study.sessions_dir}")
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(2**21))
        fail_then_lock(terminal, disk / "ana.toml", "No space left", (disk / "filler").unlink)


def test_a_read_only_folder_at_the_lock(tmp_path):
    study = make_study(tmp_path)
    bound = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    prefix = [] if os.geteuid() else runnable(bound, "root ignores permissions; needs setpriv")
    with screen(study, prefix) as terminal:
        terminal.wait_for("BLIND")
        terminal.send("v nmy reasons\r\tc ")
        terminal.wait_for("✗ contradicted  cites E1")
        subprocess.run(["chmod", "-R", "a-w", study.sessions_dir], check=True)
        fail_then_lock(
            terminal,
            study.sessions_dir / "ana.toml",
            "Permission denied",
            lambda: subprocess.run(["chmod", "-R", "u+w", study.sessions_dir], check=True),
        )


@pytest.fixture
def review(tmp_path):
    with Review(make_study(tmp_path), "ana") as review:
        yield review


def assert_sealed(case):
    assert not case.locked
    with pytest.raises(Refused, match="sealed"):
        case.reveal()


def test_room_that_ends_at_any_byte_of_the_lock_leaves_the_log_as_it_was(review):
    case, path = review.open("c0"), review.writer.path
    before, usual = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in range(2000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + room, usual[1]))
        try:
            case.lock(findings("vc"))
            break
        except WriteError:
            pass
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        assert_sealed(case)
        assert path.read_bytes() == before
    assert path.stat().st_size == len(before) + room
    assert read_log(path).events == [case.locked]


def test_a_lock_that_cannot_be_synced_is_no_lock(review, monkeypatch):
    def fail(_):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    case = review.open("c0")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(WriteError, match="Input/output error"):
        case.lock(findings("vc"))
    assert_sealed(case)
    assert read_log(review.writer.path).events == []


def test_a_log_removed_or_changed_under_its_writer_is_left_alone(review):
    case, path = review.open("c0"), review.writer.path
    changed = path.read_bytes() + b"# pulled\n"
    path.unlink()
    with pytest.raises(WriteError, match="No such file"):
        case.lock(findings("vc"))
    assert not path.exists()
    path.write_bytes(changed)
    with pytest.raises(WriteError, match="changed by another program"):
        case.lock(findings("vc"))
    assert path.read_bytes() == changed
    assert_sealed(case)
