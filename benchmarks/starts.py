"""From the command to the first case on screen, against a bare Textual app and Toolong."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from figures import Figure, in_turns
from longest_run import longest_run
from programs import HERE
from terminal import Terminal
from workloads import WORD, Workloads

ROUNDS = 7
TOOLONG = "1.5.0"
# A heading in the overview.
OVERVIEW = "Checks "
LARGE = {"large": "a case of 2,000 records (10 MB)", "line": "a case of one 2 MB line"}


def _toolong() -> Path:
    """It needs an older Textual, so it has an environment of its own."""
    home = HERE.parent / ".cache" / f"toolong-{TOOLONG}"
    if not (home / "bin" / "tl").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        install = [home / "bin" / "pip", "install", "--quiet", f"toolong=={TOOLONG}"]
        subprocess.run(install, check=True, stdout=sys.stderr)
    return home / "bin" / "tl"


def _seconds(start: Callable[[], Terminal]) -> tuple[float, float]:
    """Until the first frame, and until a key is answered."""
    with start() as terminal:
        return terminal.start_seconds, terminal.ready_seconds


def measure(workloads: Workloads) -> Iterator[Figure]:
    def reviewing(study: Path, until: str = WORD) -> Callable[[], Terminal]:
        return partial(Terminal.reviewing, study, until=until, cache=workloads.empty())

    few, (run, long_study) = "4 cases", longest_run(workloads)
    alone, team = workloads.resumed(10_000, 5_000), workloads.shared_out(10_000, 5_000)
    ours = {
        few: (reviewing(workloads.unreviewed("ordinary", times=4)), 1.5),
        "10,000 cases": (reviewing(workloads.resumed(10_000, 0)), 1.5),
        "resuming after 5,000 locks": (reviewing(alone), 2),
        "after 5,000 locks by a team of five": (reviewing(team), 2),
        "resuming after 5,000 locks, with no cache": (lambda: reviewing(alone)(), 3),
        "after the team's locks, with no cache": (lambda: reviewing(team)(), 3.5),
        f"{run}, with its overview": (reviewing(long_study, OVERVIEW), 2),
    } | {name: (reviewing(workloads.unreviewed(shape)), 2.5) for shape, name in LARGE.items()}
    starts: dict[str, Callable[[], Terminal]] = {
        "bare": partial(Terminal, sys.executable, HERE / "bare_app.py", WORD)
    }
    starts |= {name: start for name, (start, _) in ours.items()}
    starts |= {shape: partial(Terminal, _toolong(), workloads.plain_text(shape)) for shape in LARGE}
    times = in_turns({name: partial(_seconds, start) for name, start in starts.items()}, ROUNDS + 1)
    # The first round writes bytecode, and fills the file cache and blindpane's own.
    took = {name: median(frame for frame, _ in rounds[1:]) for name, rounds in times.items()}
    for name, (_, limit) in ours.items():
        yield Figure(f"Start, {name}", took[name], "s", limit, took["bare"], "bare Textual")
    ready = median(key for _, key in times[few][1:])
    yield Figure(f"Start, {few}, to a key's answer", ready, "s", 2, took["bare"], "bare Textual")
    for shape, name in LARGE.items():
        yield Figure(f"Start, {name}", took[name], "s", 1, took[shape], "Toolong", "under")
