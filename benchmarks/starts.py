"""From the command to the first case on screen, against a bare Textual app and Toolong."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from figures import Figure, in_turns
from programs import HERE
from terminal import Terminal
from workloads import WORD, Workloads

ROUNDS = 7
TOOLONG = "1.5.0"
LARGE = {"large": "a case of 2,000 records (10 MB)", "line": "a case of one 2 MB line"}


def _toolong() -> Path:
    """It needs an older Textual, so it has an environment of its own."""
    home = HERE.parent / ".cache" / f"toolong-{TOOLONG}"
    if not (home / "bin" / "tl").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        install = [home / "bin" / "pip", "install", "--quiet", f"toolong=={TOOLONG}"]
        subprocess.run(install, check=True, stdout=sys.stderr)
    return home / "bin" / "tl"


def _seconds(start: Callable[[], Terminal]) -> float:
    with start() as terminal:
        return terminal.start_seconds


def measure(workloads: Workloads) -> Iterator[Figure]:
    studies = {
        "Start, 4 cases": (workloads.unreviewed("ordinary", times=4), 2),
        "Start, 10,000 cases": (workloads.resumed(10_000, 0), 2),
        "Start, resuming after 5,000 locks": (workloads.resumed(10_000, 5_000), 3),
        "Start, after 5,000 locks by a team of five": (workloads.shared_out(10_000, 5_000), 3),
    } | {f"Start, {name}": (workloads.unreviewed(shape), 2.5) for shape, name in LARGE.items()}
    starts = {"bare": partial(Terminal, sys.executable, HERE / "bare_app.py", WORD)}
    starts |= {name: partial(Terminal.reviewing, study) for name, (study, _) in studies.items()}
    starts |= {shape: partial(Terminal, _toolong(), workloads.plain_text(shape)) for shape in LARGE}
    times = in_turns({name: partial(_seconds, start) for name, start in starts.items()}, ROUNDS + 1)
    # The first round writes bytecode and fills the file cache.
    took = {name: median(seconds[1:]) for name, seconds in times.items()}
    for name, (_, limit) in studies.items():
        yield Figure(name, took[name], "s", limit, took["bare"], "bare Textual")
    for shape, name in LARGE.items():
        yield Figure(
            f"Start, {name}", took[f"Start, {name}"], "s", 1, took[shape], "Toolong", "under"
        )
