"""Which agent is better, the trend by week, and false finishes by the logs' own signal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from blindpane.core.base.names import identity
from blindpane.core.base.text import clipped, count
from blindpane.core.reports.render.document import Passage, Plot, estimates, number
from blindpane.core.reports.render.outline import Figures, Outline
from blindpane.core.reports.render.plain_words import ends_in_points, percent
from blindpane.core.results.run_groups import PRODUCER, WEEK

MOST_ON_FIRST_SCREEN = 4
MOST_IN_WORDS = 6
_BY = {"final labels": "the final labels", "key": "the key", "draw": "the draw"}


def label(by: str, group: str) -> str:
    """A tag's value means little alone, as with `true`."""
    is_plain = by == PRODUCER or identity(by) == WEEK or group.startswith(by)
    return clipped(group if is_plain else f"{by}={group}", 40)


def _names(row: Figures) -> tuple[str, str]:
    return label(row["by"], row["baseline"]), label(row["by"], row["treatment"])


def _stands_out(row: Figures) -> bool:
    return row["value"] is not None and (row["low"] > 0 or row["high"] < 0)


def is_clear(row: Figures) -> bool:
    """Resampling a few tasks can leave out zero by luck, so the test must agree."""
    p = row["p"] if row["q"] is None else row["q"]
    return _stands_out(row) and (p is None or p < 0.05)


def verdict(row: Figures) -> str:
    before, after = _names(row)
    if row["value"] is None:
        return f"{before} and {after} cannot be compared yet: {row['undefined']}."
    better, worse = (after, before) if row["value"] < 0 else (before, after)
    if is_clear(row):
        return f"{better} is better than {worse}: fewer of its claims of success are false."
    if not row["value"]:
        return f"No difference shows between {before} and {after}."
    return f"{better} looks better than {worse}, but that could be chance."


def size(row: Figures) -> str:
    """The difference and its interval."""
    if row["value"] is None:
        return ""
    before, after = _names(row)
    how = {
        "paired": f"on the {count(row['tasks'] or 0, 'task')} that both ran",
        "unpaired": "mostly on different tasks, which may explain it",
        "draw": "from a random sample of each",
    }[row["method"]]
    text = (
        f"From {before} to {after}, false claims change by {number(row['value'], 'points')} points "
        f"(95% sure: {ends_in_points(row)}), {how}."
    )
    if _stands_out(row) and not is_clear(row) and row["method"] == "paired":
        text += f" Only {count(row['rose'] + row['fell'], 'task')} differed."
    return text


def leading_rows(claims: Figures) -> list[Figures]:
    grouping = claims["grouping"]
    return [row for row in claims["differences"] if not grouping or row["by"] == grouping["by"]]


def headline(claims: Figures) -> tuple[str, str] | None:
    """A verdict, and the figures behind it. None if nothing is compared."""
    grouping, rows = claims["grouping"], leading_rows(claims)
    if grouping and (trend := grouping["trend"]) and trend["value"] is not None:
        way = "fallen" if trend["value"] < 0 else "risen"
        first = label(trend["by"], trend["baseline"].partition("..")[0])
        said = f"False claims have {way} since {first}"
        if not is_clear(trend):
            said = f"No clear trend in false claims since {first}"
        return f"{said}.", size(trend)
    known = [row for row in rows if row["value"] is not None]
    if not known:
        declared = [row for row in rows if not row["exploratory"]]
        return (verdict(declared[0]), "") if declared else None
    row = max(known, key=lambda r: (not r["exploratory"], is_clear(r), abs(r["value"])))
    picked = row["exploratory"] and len(known) > 1
    if picked and not is_clear(row):
        return f"No {row['by']} is clearly better than another.", size(row)
    widest = f" That is the clearest of {len(known)} comparisons, so it may flatter."
    return verdict(row), size(row) + (widest if picked else "")


def rates_plot(grouping: Figures) -> Plot:
    """The latest weeks, or the largest groups."""
    groups, by = grouping["groups"], grouping["by"]
    ranked = (
        [*groups][::-1] if identity(by) == WEEK else sorted(groups, key=lambda g: -groups[g]["n"])
    )
    kept = ranked[:MOST_ON_FIRST_SCREEN]
    rows = [
        (label(by, name), _rate_words(found, grouping["basis"]), found)
        for name, found in groups.items()
        if name in kept
    ]
    more = f", in {len(kept)} of {len(groups)} groups" if len(kept) < len(groups) else ""
    keyed = ", by the key" if grouping["basis"] == "key" else ""
    return Plot(f"False claims{keyed}{more}", rows, "share")


def _rate_words(found: Figures, basis: str) -> str:
    if found["value"] is None:
        return "none judged"
    if basis == "draw":
        return f"about {percent(found['value'])}"
    return f"{found['k']:,} of {found['n']:,} ({percent(found['value'])})"


def differences_plot(rows: Sequence[Figures], *, optional: bool = False) -> Plot:
    lines = [
        (" → ".join(_names(row)), number(row["value"], "points"), row)
        for row in rows
        if row["value"] is not None
    ]
    return Plot("Change, in points", lines, "points", optional=optional)


def comparison(outline: Outline) -> Iterator[Passage]:
    claims = outline.figures["success_claims"]
    grouping, rows = claims["grouping"], claims["differences"]
    if grouping and any(g["n"] or g["false_finishes"] for g in grouping["groups"].values()):
        yield from _groups(grouping)
    elif all(row["exploratory"] for row in rows):
        return
    if grouping and not rows and not grouping["held_back"]:
        yield f"`--compare {grouping['by']}` gives the differences."
    # In a long list, the few that matter would be lost among sentences that say nothing.
    is_long = len(rows) > MOST_IN_WORDS
    worded = [row for row in rows if not is_long or is_clear(row) or not row["exploratory"]]
    for row in worded:
        yield f"{verdict(row)} {size(row)}".strip()
    if others := len(rows) - len(worded):
        yield f"{others:,} of the {len(rows):,} differences could be chance, or are not known yet."
    known = [row for row in rows if row["value"] is not None]
    if not known:
        return
    yield differences_plot(known)
    declared = "Declared" if outline.frozen_beforehand else "Declared, but not frozen beforehand"
    for caption, exploratory in ((declared, False), ("Exploratory", True)):
        if listed := [_difference(row) for row in known if row["exploratory"] == exploratory]:
            table = estimates(f"{caption}: false claims", ["From → to"], listed, "points")
            yield replace(table, plotted=())


def _groups(grouping: Figures) -> Iterator[Passage]:
    by, groups = grouping["by"], grouping["groups"]
    basis = _BY[grouping["basis"]]
    rows = [([name], _counted(found)) for name, found in groups.items()]
    if any(found["n"] for found in groups.values()):
        yield estimates(f"False claims for each {by}, by {basis}", [by.capitalize()], rows)
    finishes = [
        ([n], _counted(f["false_finishes"])) for n, f in groups.items() if f["false_finishes"]
    ]
    if finishes:
        caption = f"False finishes for each {by}: the log's signal says done, and the work failed"
        yield estimates(caption, [by.capitalize()], finishes)
    if grouping["ungrouped"]:
        yield f"Not compared, for want of a {by}: {count(grouping['ungrouped'], 'run')}."
    if grouping["held_back"]:
        yield "Differences that were not declared are held back until `blindpane unmask`."


def _counted(found: Figures) -> Figures:
    return {**found, "undefined": "none of these runs has been judged"}


def _difference(row: Figures) -> tuple[list[str], Figures]:
    before, after = row["baseline_rate"], row["treatment_rate"]
    tests = {
        name: "" if row[name] is None else "<0.001" if row[name] < 0.001 else f"{row[name]:.3f}"
        for name in (("p",) if row["exploratory"] else ("p", "q"))
    }
    counts = f"{before['k']:,}/{before['n']:,} → {after['k']:,}/{after['n']:,}"
    more = {"counts": counts, "after": {"Method": row["method"], **tests}}
    return [" → ".join(_names(row))], {**row, **more}


def false_finishes(figures: Figures) -> Iterator[Passage]:
    if not (found := figures["success_claims"]["false_finishes"]):
        return
    basis = _BY[found["basis"]]
    if found["value"] is not None:
        yield (
            f"Going by the logs' finish signal in place of the reports, and by {basis}, "
            f"{number(found['value'], 'share')} of finishes were false ({found['k']:,} of "
            f"{found['n']:,}; 95% interval {number(found['low'], 'share')} to "
            f"{number(found['high'], 'share')}): the signal says done, and the work failed."
        )
    rows = [
        ([signal], {**_counted(part), "after": {"Says done": "yes" if part["says_done"] else "no"}})
        for signal, part in found["by_signal"].items()
    ]
    more = (
        f" ({found['signals_not_listed']:,} rarer left out)" if found["signals_not_listed"] else ""
    )
    yield estimates(f"Failed work by finish signal{more}, according to {basis}", ["Signal"], rows)


def method(figures: Figures) -> Iterator[str]:
    rows = [row for row in figures["success_claims"]["differences"] if row["value"] is not None]
    ways = {
        "paired": "on the tasks that both ran, by a seeded percentile bootstrap over tasks and an "
        "exact sign test, with the groups' own intervals combined where resampling has no width",
        "unpaired": "where few tasks are shared, by combining the groups' Wilson intervals "
        "(MOVER), with a permutation test over tasks",
        "draw": "by combining each group's own estimate from the draw (MOVER)",
    }
    if used := [words for way, words in ways.items() if any(r["method"] == way for r in rows)]:
        yield f"The false shares of groups of runs are compared {'; and '.join(used)}."
