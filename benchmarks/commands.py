"""The commands that read a whole study: how they grow, and `report` against parsing alone."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

from figures import Figure, in_turns
from programs import BLINDPANE, HERE, Usage, usage_of
from workloads import REVIEWERS, Workloads

USUAL, TENFOLD = 1_000, 10_000
HUNDREDFOLD = 100_000
ROUNDS = 3
GROWTH_LIMIT = 12
PARSING_LIMIT = 4


def _medians(*trials: Callable[[], Usage]) -> list[Usage]:
    results = in_turns(dict(enumerate(trials)), ROUNDS).values()
    return [Usage(*map(median, zip(*usages, strict=True))) for usages in results]


def _run(workloads: Workloads, command: str, cases: int) -> Usage:
    if command == "import":
        return usage_of(BLINDPANE, command, workloads.chat_log(cases), "--study", workloads.empty())
    table = ["findings"] * (command == "export")
    return usage_of(BLINDPANE, command, workloads.reviewed(cases), *table)


def measure_report(workloads: Workloads) -> Iterator[Figure]:
    report, parsing = _medians(
        partial(_run, workloads, "report", TENFOLD),
        partial(usage_of, sys.executable, HERE / "parse_only.py", workloads.reviewed(TENFOLD)),
    )
    name = "`report`, 10,000 cases, 100,000 findings"
    yield Figure(name, report.seconds, "s", PARSING_LIMIT, parsing.seconds, "parsing")


def measure_draw(workloads: Workloads) -> Iterator[Figure]:
    def run(command: str, *options: str) -> Usage:
        return usage_of(BLINDPANE, command, workloads.judged(HUNDREDFOLD), *options)

    # Once, as each takes about a minute.
    draw, status = run("sample", "-n", "100", "--by", REVIEWERS[0]), run("status")
    name = f"`sample --by`, {HUNDREDFOLD:,} judged cases"
    yield Figure(name, draw.seconds, "s", 1, status.seconds, "`status`")


def measure_growth(workloads: Workloads) -> Iterator[Figure]:
    for command in ("import", "check", "report", "export", "verify"):
        usual, tenfold = _medians(*(partial(_run, workloads, command, n) for n in (USUAL, TENFOLD)))
        name, against = f"`{command}`, {TENFOLD:,} cases", f"{USUAL:,} cases"
        yield Figure(f"{name}: time", tenfold.seconds, "s", GROWTH_LIMIT, usual.seconds, against)
        yield Figure(
            f"{name}: memory", tenfold.megabytes, "MB", GROWTH_LIMIT, usual.megabytes, against
        )
