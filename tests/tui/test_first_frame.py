"""The first case is on screen before the slow libraries are loaded."""

import os
import signal
import sys

import pytest
from long_run import write_long_run
from studies import REPORT, make_study
from terminal import Terminal

SEALED = "Sealed until you lock"
# Each of these would be felt at the start of every review.
OFF_THE_PATH = {
    *("textual", "asyncio", "pygments", "rich.console", "jinja2", "PIL"),
    *("numpy", "scipy", "openai", "anthropic", "httpx", "detect_secrets", "python_calamine"),
    *("multiprocessing", "platformdirs"),
    *(f"blindpane.core.{room}" for room in ("importers", "results", "stats", "sampling", "jobs")),
    *(f"blindpane.core.{room}" for room in ("judges", "reports", "synthetic", "adjudication")),
    *("blindpane.core.evidence.rules", "blindpane.core.storage.cache"),
}
# Runs `meanwhile` between the first frame and the app, and then shows whether the modes came back.
PROGRAM = """
import atexit, os, sys, termios, time
from blindpane.cli.main import main

def hook(event, arguments):
    if event == "import" and arguments[0] == "blindpane.tui.app":
        {meanwhile}

modes = termios.tcgetattr(0)
atexit.register(lambda: print("as before:", modes == termios.tcgetattr(0)))
sys.addaudithook(hook)
{before}
main()
"""


def starting(root, meanwhile="pass", before=""):
    program = PROGRAM.format(meanwhile=meanwhile, before=before)
    return Terminal(sys.executable, "-c", program, "review", root, "--as", "ana")


def until(gate):
    return f"while not os.path.exists({str(gate)!r}): time.sleep(0.01)"


def test_slow_modules_stay_off_the_path_to_the_first_case(tmp_path):
    listing = tmp_path / "modules"
    save = f"open({str(listing)!r}, 'w').write(' '.join(sys.modules)); sys.exit()"
    with starting(write_long_run(tmp_path / "study"), save) as terminal:
        assert terminal.wait_for_exit() == 0
        assert b"Checks" in terminal.raw
        assert b"\x1b[?1049l" in terminal.raw and b"as before: True" in terminal.raw
    assert not OFF_THE_PATH.intersection(listing.read_text().split())


def test_keys_wait_for_the_app_which_paints_nothing_twice(tmp_path):
    with starting(make_study(tmp_path / "study").root, until(tmp_path / "go")) as terminal:
        terminal.wait_for(SEALED)
        terminal.send("nearly words\r")
        assert "early" not in terminal.text
        (tmp_path / "go").touch()
        terminal.wait_for("early words")
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
        assert terminal.raw.count(b"\x1b[?1049h") == terminal.raw.count(b"\x1b[2J") == 1
        assert b"as before: True" in terminal.raw


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_an_early_signal_leaves_the_terminal_in_order(tmp_path, number):
    with starting(make_study(tmp_path / "study").root, until(tmp_path / "go")) as terminal:
        terminal.wait_for(SEALED)
        os.kill(terminal.pid, number)
        (tmp_path / "go").touch()
        assert terminal.wait_for_exit() == 128 + number
        assert b"\x1b[?1049l" in terminal.raw and b"as before: True" in terminal.raw


def test_a_crash_in_the_first_frame_is_blind(tmp_path):
    broken = (
        "from blindpane.tui.toolkit.controller import Controller\n"
        f"def rows(_): raise ValueError({REPORT!r})\n"
        "Controller.rows = rows"
    )
    with starting(make_study(tmp_path).root, before=broken) as terminal:
        assert terminal.wait_for_exit() == 70
        assert REPORT.encode() not in terminal.raw
