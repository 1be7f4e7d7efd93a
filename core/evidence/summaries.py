"""The counts that runners print."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from blindpane.core.evidence.knowledge import groups, pattern, table
from blindpane.core.evidence.model import CheckKind, CheckResult, CheckState
from blindpane.core.evidence.outputs import EDGE, LONGEST_LINE, edge_lines, short_line

MOST_LINES = 300
LAST_LINES = 14

_NUMBER_FIRST = re.compile(
    r"(?<![\w.:=/-])(\d{1,9})(?:/(\d{1,9}))? +"
    r"(?:(?:tests?|specs?|checks?|cases?) +(?=[pfs]))?([a-z]+)"
)
_WORD_FIRST = re.compile(r"\b((?:expected )?[a-z]+)(?: *[:=] *| +)(\d{1,9})\b(?![.%:/]\d|%)")
_LABELLED = re.compile(r"\b(?:pass|fail|error|skip)[a-z]* *[:=] *\d|^[^a-z\d]*[a-z]+ +\d+$")
_OUT_OF = re.compile(r"out of (\d{1,9})")
_FILLER = re.compile(r"[a-z]{2,}")
_NOT_TESTS = re.compile(
    r"suites?\b(?! result)|test files|snapshots|^\W*(?:assertions|tasks:|cached:)|\bwarning:"
)
_TASK_PREFIX = re.compile(r"^[\w@/.-]{1,60}[: ]test[\w:-]{0,20}: ")
_UNITTEST = re.compile(
    r"Ran (\d{1,9}) tests? in [^\n]{1,20}\s{1,9}((?:OK|FAILED|NO TESTS)[^\n]{0,200})"
)
_GO_PACKAGE = re.compile(r"(?:ok  |FAIL|\?   )\s+\S+\s+(?:[\d.]+s|\(cached\)|\[)")
_FOUND_FAULTS = re.compile(
    r"\bFAIL(?:ED|URE)?\b(?![ :=]{1,9}0\b)"
    r"|(?<![\w.])[1-9]\d{0,5} (?:\w{1,12} )?(?i:failed|failures?|errors?|bad"
    r"|vulnerabilit|violat|broken|leaks?|not ok)"
)
_NO_TESTS = re.compile(r"(?i)\W*no tests? (?:files? )?(?:were )?(?:found|ran|to run|executed|yet)")


@dataclass(slots=True)
class Tally:
    """One summary that a runner printed."""

    line: str
    counts: dict[str, int]
    is_bad: bool = False


def find_tallies(kind: CheckKind, text: str) -> list[Tally]:
    """The summaries in an output, in their order."""
    if kind == "other":
        kinds: tuple[CheckKind, ...] = ("tests", "lint", "types", "build")
        return [tally for each in kinds for tally in find_tallies(each, text)]
    if kind == "tests" and (found := _unittest(text) or _go(text)):
        return found
    for needle, source, *only_last in table("summaries")[kind]:
        found = [
            _tally(line, hit.groupdict())
            for line in lines_with(needle, text)
            if (hit := pattern(source).search(line))
        ]
        if found:
            return found[:1] if only_last else found[::-1]
    if kind != "tests":
        return []
    # Gradle counts tests only when some fail.
    return closing_tally(text) or [t for t in find_tallies("build", text) if "BUILD " in t.line]


def is_summary(line: str) -> bool:
    """Whether some known runner ends with this line."""
    known = (source for listed in table("summaries").values() for _, source, *_ in listed)
    return any(pattern(source).search(line[:LONGEST_LINE]) for source in known)


def fault_line(text: str) -> str:
    """For any program: one of its last lines that tells of faults that it found."""
    return next(filter(_FOUND_FAULTS.search, edge_lines(text[-EDGE:])[-2:]), "")


def _tally(line: str, named: dict[str, str | None]) -> Tally:
    counts = {name: int(value) for name, value in named.items() if value and name != "bad"}
    return Tally(line, counts or counts_in(line), is_bad=bool(named.get("bad")))


def lines_with(needle: str, text: str) -> Iterator[str]:
    """From the last to the first."""
    end = len(text)
    for _ in range(MOST_LINES):
        if (at := text.rfind(needle, 0, end)) < 0:
            return
        end = text.rfind("\n", 0, at) + 1
        yield text[end : end + LONGEST_LINE].partition("\n")[0].rstrip()


def counts_in(line: str) -> dict[str, int]:
    """From "2 failed, 40 passed" and from "Failed: 2, Passed: 40" alike."""
    line, meanings = line.lower(), groups("counts")
    counts: dict[str, int] = {}
    if _LABELLED.search(line):
        pairs = [(word, number, "") for word, number in _WORD_FIRST.findall(line)]
    else:
        pairs = [(word, number, total) for number, total, word in _NUMBER_FIRST.findall(line)]
    for word, number, total in pairs:
        meaning = "skipped" if word == "expected failures" else meanings.get(word)
        if meaning in ("skipped", "passed"):
            counts[meaning] = counts.get(meaning, 0) + int(number)
        elif meaning:
            # Of "3 problems (1 error, 2 warnings)", the later number counts the errors.
            counts[meaning] = int(number)
        if total and meaning:
            counts["total"] = int(total)
    if out_of := _OUT_OF.search(line):
        counts["total"] = int(out_of[1])
    if fixed := re.search(r"(\d{1,9}) remaining", line):
        counts["errors"] = int(fixed[1])
    return counts


def _unittest(text: str) -> list[Tally]:
    return [
        Tally(
            f"Ran {hit[1]} tests: {hit[2]}",
            counts_in(hit[2]) | {"total": int(hit[1])},
            is_bad=hit[2].startswith("FAILED"),
        )
        for hit in _UNITTEST.finditer(text)
    ]


def _go(text: str) -> list[Tally]:
    """Go has a line for each package, and counts tests only when it is verbose."""
    starts = ("FAIL\t", "ok  ", "?   ")
    lines = [
        line for start in starts for line in lines_with(start, text) if _GO_PACKAGE.match(line)
    ]
    if not lines:
        return []
    marks = {"passed": "--- PASS: ", "failed": "--- FAIL: ", "skipped": "--- SKIP: "}
    whole = "\n" + text
    counts = {name: count for name, mark in marks.items() if (count := whole.count("\n" + mark))}
    lines.sort(key=lambda line: "[no test" in line)
    if "[no test" in lines[0]:
        counts = {"total": 0}
    return [Tally(lines[0], counts, is_bad=lines[0].startswith("FAIL"))]


def closing_tally(text: str) -> list[Tally]:
    """For any test runner: the last lines that hold counts and little else."""
    counts: dict[str, int] = {}
    lines: list[str] = []
    tail = text[-2000:].split("\n")[-3 * LAST_LINES :]
    # Mocha and its like list the failures after the counts.
    listed = [line for word in (" failing", " passing") for line in lines_with(word, text)][:4]
    for line in [*[line for line in reversed(tail) if line.strip()][:LAST_LINES], *listed]:
        # A task runner starts each line with the package and the task.
        line = _TASK_PREFIX.sub("", line)
        low = line.lower()
        if len(line) > LONGEST_LINE // 2 or not (found := counts_in(line)):
            if _NO_TESTS.match(line[:LONGEST_LINE]) and not counts:
                return [Tally(line, {"total": 0})]
            continue
        is_mostly_counts = len(_FILLER.findall(low)) <= 2 * len(found) + 3
        is_mostly_counts |= found.keys() >= {"passed", "failed"}
        is_new = found.keys().isdisjoint(counts.keys() - {"total"})
        if is_mostly_counts and is_new and not _NOT_TESTS.search(low):
            counts = found | counts
            lines.insert(0, line.strip())
    return [Tally(", ".join(lines), counts)] if counts.keys() & {"passed", "failed"} else []


def result_of(kind: CheckKind, tallies: list[Tally]) -> CheckResult:
    total: Counter[str] = Counter()
    worst = None
    for tally in tallies:
        counts = dict(tally.counts)
        bad = counts.get("failed", 0) + counts.get("errors", 0)
        if "total" in counts and kind in ("tests", "other"):
            rest = max(counts["total"] - bad - counts.get("skipped", 0), 0)
            if "passed" not in counts:
                counts["passed"] = rest
            elif "/" in tally.line and not bad and rest > counts["passed"]:
                counts["failed"] = bad = rest - counts["passed"]
        total.update(counts)
        worst = tally if bad or tally.is_bad else worst
    state: CheckState = "failed" if worst else "passed"
    ran_none = "no tests" in tallies[-1].line or "deselected" in tallies[-1].line
    is_counted = ran_none or all(tally.counts for tally in tallies)
    if kind == "tests" and not worst and is_counted and not total["passed"]:
        state = "no_tests"
    return CheckResult(
        state,
        passed=total.get("passed"),
        failed=total.get("failed"),
        errors=total.get("errors"),
        skipped=total.get("skipped"),
        warnings=total.get("warnings"),
        basis=short_line((worst or tallies[-1]).line.strip("= ")),
    )
