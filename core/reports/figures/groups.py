"""Differences in the false share between producers, values of a tag, or weeks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise
from typing import Literal, TypedDict

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.hashing import keyed
from blindpane.core.base.names import identity
from blindpane.core.base.schema import suggest
from blindpane.core.base.text import listed
from blindpane.core.reports.figures.finish_signals import signalled_done
from blindpane.core.reports.figures.runs import JudgedRuns, PartFigures, RunBasis
from blindpane.core.results.run_groups import (
    PRODUCER,
    WEEK,
    group_of_each,
    grouping_named,
    in_natural_order,
    tag_names,
)
from blindpane.core.stats import differences, stratified
from blindpane.core.study.conditions import Contrast

# Up to this many groups, every two are compared. Past it, each is set against the largest.
MOST_CROSSED = 6
MOST_GROUPS = 200
# More than this are compared only on request.
MOST_UNASKED = 3


class GroupFigures(PartFigures):
    """One group's false share, and its false finishes if its logs signal any finish."""

    false_finishes: PartFigures | None


class GroupDifference(TypedDict):
    """The treatment's false share minus the baseline's. `rose` and `fell` count tasks."""

    by: str
    baseline: str
    treatment: str
    value: float | None
    low: float | None
    high: float | None
    undefined: str | None
    method: Literal["paired", "unpaired", "draw"]
    # On the runs that were compared: if paired, those of the `tasks` that both groups ran.
    baseline_rate: PartFigures
    treatment_rate: PartFigures
    tasks: int | None
    rose: int | None
    fell: int | None
    p: float | None
    q: float | None
    exploratory: bool


class GroupingFigures(TypedDict):
    """The groups that the report leads with. `trend` sets later weeks against earlier ones."""

    by: str
    basis: RunBasis
    groups: dict[str, GroupFigures]
    ungrouped: int
    trend: GroupDifference | None
    # Undeclared differences wait until the study is unmasked.
    held_back: bool


def compare_groups(
    runs: JudgedRuns, asked: str | None
) -> tuple[GroupingFigures | None, list[GroupDifference]]:
    """By what was `asked`, else as declared, else by producer. Declared differences come first."""
    context = runs.context
    rows = [_declared(runs, contrast) for contrast in context.declared_groups]
    family = [(row, row["p"]) for row in rows if row["p"] is not None]
    for (row, _), q in zip(family, differences.q_values([p for _, p in family]), strict=True):
        row["q"] = q
    by = _checked(runs, asked) if asked is not None else rows[0]["by"] if rows else PRODUCER
    members = _members(runs, by)
    if not 2 <= len(members) <= MOST_GROUPS:
        return None, rows
    done = signalled_done(runs)
    groups: dict[str, GroupFigures] = {}
    for name, cases in members.items():
        finished = done.intersection(cases)
        failed = runs.failed_share(finished) if finished else None
        groups[name] = {**runs.false_share(cases), "false_finishes": failed}
    trend = None
    if not context.masked and (asked is not None or len(members) <= MOST_UNASKED):
        known = [name for name in groups if groups[name]["n"]]
        pairs = _pairs(groups, known if identity(by) == WEEK else None)
        # One that study.toml gained after the freeze is exploratory, and keeps its direction.
        late = [
            c for c in context.study.settings.comparisons if identity(c.between) == identity(by)
        ]
        pairs = [*(pair for pair in map(_sides, late) if set(pair) <= groups.keys()), *pairs]
        made = {frozenset((row["baseline"], row["treatment"])) for row in rows if row["by"] == by}
        for pair in pairs:
            if frozenset(pair) not in made:
                made.add(frozenset(pair))
                rows.append(_difference(runs, by, pair, members))
        if identity(by) == WEEK and len(known) > 1:
            trend = _trend(runs, by, {week: members[week] for week in known})
    grouping: GroupingFigures = {
        "by": by,
        "basis": runs.basis,
        "groups": groups,
        "ungrouped": len(runs.findings) - sum(map(len, members.values())),
        "trend": trend,
        "held_back": context.masked and not any(row["by"] == by for row in rows),
    }
    # Whoever asks for one grouping looks for it first.
    return grouping, sorted(rows, key=lambda row: row["by"] != by)


def _checked(runs: JudgedRuns, asked: str) -> str:
    cases = runs.context.ledger.cases
    by = grouping_named(cases, asked.strip())
    if by is None:
        known = [PRODUCER, WEEK, *tag_names(cases)]
        raise BlindpaneError(f"--compare {asked}: no case has this tag; {suggest(asked, known)}")
    values = set(group_of_each(cases, by).values())
    if len(values) > MOST_GROUPS:
        raise BlindpaneError(
            f"--compare {asked}: {len(values):,} values, over the limit of {MOST_GROUPS}; "
            "compare by something coarser"
        )
    if len(values) < 2:
        remedy = {
            PRODUCER: "name each agent with `import --producer NAME`",
            WEEK: "weeks come from the times in the logs, or a case's `date`",
        }.get(by, f"tag other runs with `import --tag {by}=VALUE`")
        found = f"only one {by}, {min(values)}" if values else f"no {by}"
        raise BlindpaneError(f"--compare {asked}: the cases have {found}; {remedy}")
    return by


def _members(runs: JudgedRuns, by: str) -> dict[str, list[str]]:
    """Each group's cases, under the name to show."""
    members = defaultdict(list)
    for case, group in group_of_each(runs.context.ledger.cases, by).items():
        if case in runs.findings:
            members[runs.context.group_name(by, group)].append(case)
    return {name: members[name] for name in in_natural_order(members)}


def _pairs(groups: Mapping[str, GroupFigures], weeks: list[str] | None) -> list[tuple[str, str]]:
    if weeks is not None:
        return list(pairwise(weeks))
    if len(groups) <= MOST_CROSSED:
        return list(combinations(groups, 2))
    largest = max(groups, key=lambda name: groups[name]["n"])
    return [(largest, name) for name in groups if name != largest]


def _trend(runs: JudgedRuns, by: str, weeks: Mapping[str, Sequence[str]]) -> GroupDifference:
    """The later half of the weeks against the earlier, as a single week may hold few runs."""
    names, half = list(weeks), len(weeks) // 2
    halves = {
        "..".join(dict.fromkeys((part[0], part[-1]))): [c for week in part for c in weeks[week]]
        for part in (names[:half], names[-half:])
    }
    earlier, later = halves
    return _difference(runs, by, (earlier, later), halves)


def _sides(contrast: Contrast) -> tuple[str, str]:
    return contrast.baseline[0], contrast.treatment[0]


def _declared(runs: JudgedRuns, contrast: Contrast) -> GroupDifference:
    context = runs.context
    by = grouping_named(context.ledger.cases, contrast.between) or contrast.between
    members = _members(runs, by)
    first, second = (context.group_name(by, v) for v in _sides(contrast))
    if context.masked:
        # Whoever declared it knows its baseline.
        first, second = sorted((first, second))
    row = _difference(runs, by, (first, second), members)
    if lost := [name for name in (first, second) if name not in members]:
        there = f"; there are {listed(list(members), 5)}" if members else ""
        row["undefined"] = f"no run's {by} is {lost[0]}{there}"
    return row | {"exploratory": False}


def _difference(
    runs: JudgedRuns, by: str, pair: tuple[str, str], members: Mapping[str, Sequence[str]]
) -> GroupDifference:
    arms = [members.get(name, ()) for name in pair]
    shared = set() if runs.basis == "draw" else _shared_tasks(runs, arms)
    if shared:
        arms = [[case for case in arm if runs.context.cluster[case] in shared] for arm in arms]
    before, after = map(runs.false_share, arms)
    row: GroupDifference = {
        "by": by,
        "baseline": pair[0],
        "treatment": pair[1],
        "value": None,
        "low": None,
        "high": None,
        "undefined": None,
        "method": "draw" if runs.basis == "draw" else "paired" if shared else "unpaired",
        "baseline_rate": before,
        "treatment_rate": after,
        "tasks": len(shared) or None,
        "rose": None,
        "fell": None,
        "p": None,
        "q": None,
        "exploratory": True,
    }
    if before["value"] is None or after["value"] is None:
        lacking = pair[0] if before["value"] is None else pair[1]
        return row | {"undefined": f"no claim of success by {lacking} has been judged"}
    apart = stratified.difference(before, after)
    row["value"], row["low"], row["high"] = apart["value"], apart["low"], apart["high"]
    if runs.basis == "draw":
        return row
    baseline, treatment = (runs.trials(arm, runs.false) for arm in arms)
    seed = int.from_bytes(keyed("resample", runs.context.study.settings.seed))
    if not shared:
        return row | {"p": differences.permutation_test(baseline, treatment, seed)}
    resampled = differences.difference(baseline, treatment, seed)
    # Where every task moved alike, resampling has no width, and the groups' own intervals serve.
    if resampled["low"] is not None:
        row["low"], row["high"] = resampled["low"], resampled["high"]
    rose, fell = differences.signs(baseline, treatment)
    return row | {"rose": rose, "fell": fell, "p": differences.sign_test(rose, fell)}


def _shared_tasks(runs: JudgedRuns, arms: Sequence[Sequence[str]]) -> set[str]:
    """The tasks with a settled run in both groups, if those are half of the smaller's or more.

    A run that admits failure keeps its task in: dropping it would hide the other's false claim.
    """
    first, second = (
        {runs.context.cluster[case] for case in arm if runs.finishes[case] != "unknown"}
        for arm in arms
    )
    shared = first & second
    return shared if 2 * len(shared) >= min(len(first), len(second)) else set()
