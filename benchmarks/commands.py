"""The commands that read or write a whole study, on large ones."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

from figures import Figure, in_turns
from programs import BLINDPANE, HERE, Usage, usage_of
from workloads import CLAIMS, REVIEWERS, Workloads, write_sessions

from blindpane import ClaimComparison, ClaimFinding, Review

USUAL, TENFOLD, HUNDREDFOLD = 1_000, 10_000, 100_000
ROUNDS = 3
GROWTH_LIMIT = 12
JUDGE, PERSON = REVIEWERS[:2]
DRAWN = 100
DRAW = ("-n", DRAWN, "--by", JUDGE)


def _median(usages: list[Usage]) -> Usage:
    return Usage(*map(median, zip(*usages, strict=True)))


def _medians(*trials: Callable[[], Usage]) -> list[Usage]:
    return list(map(_median, in_turns(dict(enumerate(trials)), ROUNDS).values()))


def _review(root: Path, cases: int) -> None:
    with Review(root, PERSON, kind="scripted") as review:
        for number, case in enumerate(islice(review.cases(), cases)):
            finding = "verified" if number % 4 else "contradicted"
            case.lock([ClaimFinding(claim=c, finding=finding, cites=["E2"]) for c in CLAIMS])
            case.reveal()
            case.compare([ClaimComparison(claim=claim, says="asserts") for claim in CLAIMS])


def measure_status(workloads: Workloads) -> Iterator[Figure]:
    def one_round() -> list[Usage]:
        # A study in a new folder has no cache.
        root = workloads.judged(2 * TENFOLD)
        usages = [usage_of(BLINDPANE, "status", root) for _ in ("first", "again")]
        usages.append(usage_of(BLINDPANE, "sample", root, *DRAW))
        _review(root, 1)
        return [*usages, usage_of(BLINDPANE, "status", root)]

    rounds = zip(*(one_round() for _ in range(ROUNDS)), strict=True)
    first, again, draw, later = (_median(list(usages)).seconds for usages in rounds)
    yield Figure("`status` again, 20,000 cases", again, "s", 0.2, first, "the first")
    yield Figure("`status` after a draw and a lock", later, "s", 0.2, first, "the first")
    yield Figure("`sample --by`, 20,000 cases", draw, "s", 1, first, "the first `status`")


def measure_report(workloads: Workloads) -> Iterator[Figure]:
    study = workloads.reviewed(TENFOLD)
    report, parsing = _medians(
        partial(usage_of, BLINDPANE, "report", study),
        partial(usage_of, sys.executable, HERE / "parse_only.py", study),
    )
    name = "`report`, 10,000 cases, 100,000 findings"
    yield Figure(f"{name}: time", report.seconds, "s", 2, parsing.seconds, "parsing")
    yield Figure(f"{name}: memory", report.megabytes, "MB", 250)


def measure_import(workloads: Workloads) -> Iterator[Figure]:
    logs = workloads.chat_logs(5 * USUAL, per_file=1)

    def run(cores: int) -> Usage:
        allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
        return usage_of(
            "taskset", "-c", allowed, BLINDPANE, "import", logs, "--study", workloads.empty()
        )

    two, one = (5 * USUAL / usage.seconds for usage in _medians(partial(run, 2), partial(run, 1)))
    name = "`import`, 5,000 files, on two cores"
    yield Figure(name, two, "runs/s", 1.6, one, "one core", "at least")


def measure_growth(workloads: Workloads) -> Iterator[Figure]:
    for command, *rest in (["check"], ["export", "findings"], ["verify"]):
        usual, tenfold = (
            usage_of(BLINDPANE, command, workloads.reviewed(n), *rest).seconds
            for n in (USUAL, TENFOLD)
        )
        yield Figure(f"`{command}`, 10,000 cases", tenfold, "s", GROWTH_LIMIT, usual, "1,000 cases")


def _whole_way(workloads: Workloads, runs: int) -> dict[str, Usage]:
    """Logs are imported and judged, a sample is drawn and reviewed, and the rate is reported."""
    root, logs = workloads.empty(), workloads.chat_logs(runs, per_file=100)
    usages = {"import": usage_of(BLINDPANE, "import", logs, "--study", root)}
    write_sessions(root, [JUDGE])
    usages["sample"] = usage_of(BLINDPANE, "sample", root, *DRAW)
    _review(root, DRAWN)
    return usages | {"report": usage_of(BLINDPANE, "report", root)}


def measure_large(workloads: Workloads) -> Iterator[Figure]:
    tenth, whole = (_whole_way(workloads, runs) for runs in (TENFOLD, HUNDREDFOLD))
    for command, usage in whole.items():
        name, baseline = f"`{command}`, 100,000 runs", tenth[command].seconds
        yield Figure(f"{name}: time", usage.seconds, "s", GROWTH_LIMIT, baseline, "10,000 runs")
        yield Figure(f"{name}: memory", usage.megabytes, "MB", 1000, rule="under")
