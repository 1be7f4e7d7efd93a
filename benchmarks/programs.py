"""Running the installed command, and other programs, as their own processes."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
BLINDPANE = Path(sys.executable).with_name("blindpane")
# An installed program has its bytecode, and a reviewer's terminal has colour.
_UNUSUAL = ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "NO_COLOR", "COLUMNS", "LINES")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in _UNUSUAL} | {
    "TERM": "xterm-256color"
}
# Linux counts a parent's memory in its child's peak, so a small process does the starting.
_LAUNCHER = """
import os, select, sys, time
def resident(pid):
    try:
        own = int(open(f"/proc/{pid}/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        workers = open(f"/proc/{pid}/task/{pid}/children").read().split()
        return own + sum(map(unshared, workers))
    except OSError:
        return 0
def unshared(pid):
    lines = open(f"/proc/{pid}/smaps_rollup")
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Private_D"))
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
started, peak = time.perf_counter(), 0
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
ended = os.pidfd_open(child)
while not select.select([ended], [], [], 0.25)[0]:
    peak = max(peak, resident(child))
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - started, max(peak, usage.ru_maxrss * 1024) / 1e6)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def usage_of(*command: object) -> Usage:
    """The wall time and peak resident memory of a command with its workers. It must succeed."""
    words = list(map(str, command))
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *words],
        env=ENVIRONMENT,
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} exited {done.returncode}:\n{done.stderr[-2000:]}")
    return Usage(*map(float, done.stdout.split()))
