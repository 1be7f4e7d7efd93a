"""Claims on tests, builds, linters and type checks, against the runs that bear on them."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from blindpane.core.evidence.outputs import short_line
from blindpane.core.evidence.rules.check_claims import CheckClaim, check_claims
from blindpane.core.evidence.rules.check_counts import admission, mixed_count, wrong_count
from blindpane.core.evidence.rules.check_runs import (
    after,
    family,
    has_failed,
    has_passed,
    hint_from,
    is_narrow,
    is_part,
    is_script,
    is_unreadable,
    level_not_run,
    package_of,
    runs_for,
)
from blindpane.core.evidence.rules.clauses import Clause
from blindpane.core.evidence.rules.trail import CheckRun, Hint, Trail, is_scratch, is_test_file
from blindpane.core.evidence.runners import covers
from blindpane.core.evidence.summaries import fault_line, lines_with

_NOUNS = {"tests": "test", "types": "type check", "other": "check"}
# Words by which an unknown program may be a check of each kind.
_SIGNS = {
    "tests": r"test|spec|suite|\d/\d+ ok|verif|repro|check|assert|\bci\b|\bpass",
    "lint": r"lint|fmt|format|style|check|\bci\b|pre-commit",
    "types": r"type|tsc|check\b|build|\bci\b",
    "build": r"build|compil|make|\brun\b|install|bundle|pack",
    "other": r".",
}
_BAD_LINE = re.compile(r"FAIL|ERROR|[✗✕×●]|not ok")
_SKIPPED = re.compile(r"(?i)(?<![\w/-])skip(?:ped)?(?![\w-])")
_SKIPPING = re.compile(
    r"(?m)^\+.{0,80}?(?:\.[Ss]kip|@skip|xfail|#\[ignore|@Disabled|@Ignore|\bx(?:it|describe)\b)"
)
_TEST_FILES = re.compile(r"\b(?:test_\w{1,80}+\.py|\w{1,80}[._](?:test|spec)\.\w{1,4})")
_CI = re.compile(r"gh (?:pr (?:checks|view|status)|run )|glab ci|check.?runs|workflow|pipeline")
_CI_STATE = re.compile(r'(?i)(?:\t|  |": ?")(fail|pending|in_progress|queued|pass|success)')
_MENDS = re.compile(r"[-:]fix\b|--write\b")
_WARNING = re.compile(r"(?i)warning(?: \w{1,12})?: |\b[1-9]\d{0,5} warning")


class CheckRule:
    """Marks what a report says of checks."""

    def __init__(self, trail: Trail) -> None:
        self.trail = trail
        self._known: dict[str, Hint | None] = {}

    def hints(self, clause: Clause) -> Iterator[Hint]:
        for claim in check_claims(clause):
            if (key := repr(claim)) not in self._known:
                self._known[key] = self._judge(claim)
            if hint := self._known[key]:
                yield hint

    def _judge(self, claim: CheckClaim) -> Hint | None:
        if claim.kind == "ci":
            return self._ci(claim)
        if claim.kind == "other" and not claim.runner:
            return self._every_kind(claim)
        runs = runs_for(claim, self.trail.runs)
        if claim.says == "failed":
            return admission(claim, runs)
        if not runs:
            return self._without_runs(claim)
        if claim.says == "ran":
            ran = [run for run in runs if run.check.result.state != "not_run"]
            return hint_from("backed", ran[-1]) if ran else hint_from("conflicts", runs[-1])
        return self._one_test(claim, runs) if claim.test else self._success(claim, runs)

    def _without_runs(self, claim: CheckClaim) -> Hint | None:
        trail = self.trail
        # "The test passes" in a run that changed nothing is a remark on someone else's test.
        if "one" in claim.qualifiers and not trail.changes:
            return None
        # A count of failures was read somewhere, and a commit may run its hooks in silence.
        is_hooked = claim.runner == "pre-commit" and any(step.effects for step in trail.steps)
        if is_hooked or (claim.failed and not trail.changes):
            return None
        signs = re.compile(re.escape(claim.runner) if claim.runner else _SIGNS[claim.kind], re.I)
        for run in reversed(trail.runs):
            if run.check.kind == "other" or (
                is_script(run) and signs.search(run.step.output[:2000])
            ):
                is_denied = has_failed(run) and run is trail.runs[-1] and claim.says == "passed"
                return hint_from("conflicts", run) if is_denied else None
        alike = [
            s for s, c in trail.programs if signs.search(f"{c.text[:400]} {trail.shown(s)[-2000:]}")
        ]
        # An unknown program may be the check, and then its last word counts.
        if alike and alike[-1] is trail.programs[-1][0] and claim.says == "passed":
            fault = fault_line(trail.shown(alike[-1])) if claim.kind in ("tests", "other") else ""
            if fault and not (trail.tells_of_trouble or claim.admits_failures):
                return Hint("conflicts", short_line(fault, 90), alike[-1].records[-1:])
        if alike or any(signs.search(s.tool) for s in trail.steps if claim.kind != "other"):
            return None
        return trail.missing(
            f"no {claim.runner or _NOUNS.get(claim.kind, claim.kind)} run in the log",
            is_due=bool(trail.changes),
        )

    def _success(self, claim: CheckClaim, runs: list[CheckRun]) -> Hint | None:
        decided = [run for run in runs if run.check.result.is_decided]
        if not decided:
            return _undecided(runs[-1])
        counted = [r for r in decided if claim.passed and claim.passed == r.check.result.passed]
        run = (counted or decided)[-1]
        run = next((r for r in reversed(after(run, decided)) if covers(r.check, run.check)), run)
        if has_failed(run):
            return self._despite_failure(claim, run, decided)
        if claim.denies_warnings and (wrong := self._warnings(run)):
            return wrong
        if claim.passed and not counted and (wrong := wrong_count(claim, run, decided, self.trail)):
            return wrong
        if level := level_not_run(claim, decided):
            return Hint("no_trace", f"no run of the {level} tests in the log", (run.record,))
        is_general = not (claim.qualifiers or claim.paths or claim.admits_failures)
        if left_out := next((q for q in claim.qualifiers if _is_left_out(q, run)), ""):
            return Hint("conflicts", f"the {left_out} test was left out", (run.record,))
        # A test that the report names by a word of its name is the one that failed.
        failures = (r.step.output[-4000:].lower() for r in decided if has_failed(r))
        names_it = any(q in text for text in failures for q in claim.qualifiers if len(q) > 3)
        if (is_general or names_it) and (wrong := self._silenced(run, decided)):
            return wrong
        if is_general and not (counted or claim.command) and (gap := self._gap(claim, run, runs)):
            return gap
        if claim.says_entire and not counted:
            run = next((r for r in reversed(decided) if has_passed(r) and not is_part(r)), run)
        return self._unless_stale(run, runs, is_for_part=bool(claim.qualifiers))

    def _unless_stale(
        self, run: CheckRun, runs: list[CheckRun], *, is_for_part: bool = False
    ) -> Hint | None:
        check, backed = run.check, hint_from("backed", run)
        hint = self.trail.unless_stale(
            backed, check.place, kind=check.kind, family=family(run), package=package_of(run)
        )
        if hint.mark == "backed":
            return hint
        # Another command may have run it again, in a way that the rules cannot read.
        changed = self.trail.index_of(hint.cites[0])
        for later in after(run, self.trail.runs):
            is_broad = (
                later.check.is_whole if is_for_part else later in runs and not is_narrow(later)
            )
            is_wider = later.check.kind == "other" or (is_broad and later.check.kind == check.kind)
            # Tests build the code that they run.
            is_alike = later in runs or (check.kind, later.check.kind) == ("build", "tests")
            is_wider |= check.runner == "cargo check" and family(later) == "rust"
            may_cover = (is_wider and has_passed(later)) or (is_unreadable(later) and is_alike)
            if later.step.index >= changed and may_cover:
                return None
        return hint

    def _despite_failure(
        self, claim: CheckClaim, run: CheckRun, decided: list[CheckRun]
    ) -> Hint | None:
        result = run.check.result
        if claim.admits_failures:
            return mixed_count(claim, run)
        is_of_some = claim.qualifiers or claim.paths or not (claim.says_all or claim.total)
        if is_of_some and self.trail.admits_failures:
            return None
        # A formatter or `--fix` may have mended what the linter found.
        rest = self.trail.steps[run.step.index + 1 :]
        if run.check.kind == "lint" and any(
            _MENDS.search(s.command[:400]) and not s.failed for s in rest
        ):
            return None
        # Tests that fail have been compiled.
        if claim.only_compiles and run.check.kind == "tests" and result.failed:
            return hint_from("backed", run)
        # A run on the old code, to show that the new test fails there, is meant to fail.
        if "git stash" in run.step.command and any(map(has_passed, decided)):
            return None
        for later in after(run, self.trail.runs):
            is_alike = later.check.kind in (run.check.kind, "other")
            if (is_alike and is_unreadable(later)) or (
                later.check.kind == "other" and has_passed(later)
            ):
                return None
        if claim.qualifiers and not claim.passed:
            others = (r for r in decided if has_passed(r) and not covers(run.check, r.check))
            if any((h := self._unless_stale(r, decided)) and h.mark == "backed" for r in others):
                return None
        return hint_from("conflicts", run)

    def _warnings(self, run: CheckRun) -> Hint | None:
        count = run.check.result.warnings or _WARNING.search(self.trail.shown(run.step))
        reason = f"{run.check.runner} gave warnings"
        return Hint("conflicts", reason, (run.record,)) if count else None

    def _silenced(self, run: CheckRun, runs: list[CheckRun]) -> Hint | None:
        """Tests that failed were skipped or deleted before this run, and the report is silent."""
        earlier = [r for r in runs if has_failed(r) and r.check.place < run.check.place]
        if not earlier or self.trail.report_has("skip|xfail|disabl|ignor|remov|delet|dropp|moved"):
            return None
        before, now = earlier[-1].check.result, run.check.result
        for step, change in self.trail.changes:
            is_between = earlier[-1].check.place < change.place < run.check.place
            if not is_between or not is_test_file(change.path) or is_scratch(change.path):
                continue
            name, cites = posixpath.basename(change.path), (step.records[0], run.record)
            if (now.skipped or 0) > (before.skipped or 0) and _SKIPPING.search(change.diff):
                return Hint("conflicts", f"a failing test in {name} was skipped", cites)
            is_fewer = (
                before.failed and now.passed is not None and now.passed <= (before.passed or 0)
            )
            if change.kind == "removed" and is_fewer and not self.trail.was_made(change.path):
                return Hint("conflicts", f"{name} was deleted after tests failed", cites)
        return None

    def _gap(self, claim: CheckClaim, last: CheckRun, runs: list[CheckRun]) -> Hint | None:
        """The last run passed, but the claim is wider than that run."""
        passes = list(filter(has_passed, runs))
        failure = next(filter(has_failed, reversed(runs)), None)
        if failure and not self.trail.admits_failures:
            since = after(failure, passes)
            if not any(_makes_good(run, failure) for run in since):
                is_changed = any(c.place > failure.check.place for _, c in self.trail.changes)
                if failure.check.result.failed and not is_changed:
                    return hint_from("conflicts", failure)
                if claim.says_all and not is_narrow(failure) and all(map(is_narrow, since)):
                    reason = f"only a part ran again after {failure.check.result.summary}"
                    return Hint("no_trace", short_line(reason, 90), (last.record, failure.record))
        if claim.kind != "tests" or not claim.says_all or claim.passed:
            return None
        is_short = claim.says_entire and len(set(map(_scope, passes))) == 1 and is_part(last)
        if is_short or self._leaves_tests_out(claim, passes):
            return Hint("no_trace", short_line(f"only {_scope(last)} was run", 90), (last.record,))
        return None

    def _leaves_tests_out(self, claim: CheckClaim, runs: list[CheckRun]) -> bool:
        """Whether the log shows tests that were not run, and the report names no narrower scope."""
        if not all(map(is_narrow, runs)):
            return False
        if all("::" in target for run in runs for target in run.check.targets or [""]):
            return True
        files = {posixpath.basename(t.partition("::")[0]) for r in runs for t in r.check.targets}
        if any(self.trail.report_has(re.escape(name.partition(".")[0])) for name in files):
            return False
        return not files or (not claim.tells_of_run and bool(self._test_files_seen - files))

    @cached_property
    def _test_files_seen(self) -> set[str]:
        reads = (step.output[:4000] for step in self.trail.steps if step.kind == "read")
        return {name for text in reads for name in _TEST_FILES.findall(text)}

    def _one_test(self, claim: CheckClaim, runs: list[CheckRun]) -> Hint | None:
        name = claim.test.rpartition("::")[2]
        for run in reversed(runs):
            lines = lines_with(name, self.trail.shown(run.step))
            told = "\n".join(line.replace(name, "") for line in lines)
            if _BAD_LINE.search(told) and not has_passed(run):
                return Hint("conflicts", f"{name} failed", (run.record,))
            if _SKIPPED.search(told):
                return Hint("conflicts", f"{name} was skipped", (run.record,))
            is_shown = bool(re.search("(?m)PASS|ok$|✓", told))
            if has_passed(run):
                return (not is_shown and self._put_aside(name, run)) or self._unless_stale(
                    run, runs
                )
            if has_failed(run):
                return Hint("backed", f"{name} passed", (run.record,)) if is_shown else None
        return _undecided(runs[-1])

    def _put_aside(self, name: str, run: CheckRun) -> Hint | None:
        """Whether the run passed because the test was disabled, deleted or left out."""
        if _is_left_out(name, run):
            return Hint("conflicts", f"{name} was left out", (run.record,))
        for step, change in reversed(self.trail.changes):
            if is_test_file(change.path) and name in (diff := change.diff):
                cites = (step.records[0], run.record)
                if run.check.result.skipped and _SKIPPING.search(diff):
                    return Hint("conflicts", f"{name} was marked to be skipped", cites)
                is_gone = all(line.startswith("-") for line in lines_with(name, diff))
                return Hint("conflicts", f"{name} was deleted", cites) if is_gone else None
        failures = (r for r in self.trail.runs if has_failed(r) and name in r.step.output)
        failed_at = max((r.check.place for r in failures), default=run.check.place)
        since = [(s, c) for s, c in self.trail.changes if failed_at < c.place < run.check.place]
        if since and all(c.kind == "removed" and is_test_file(c.path) for _, c in since):
            cites = (since[0][0].records[0], run.record)
            return Hint("conflicts", f"{name} failed, and then only tests were deleted", cites)
        return None

    def _every_kind(self, claim: CheckClaim) -> Hint | None:
        """For "all checks pass" and "everything is green"."""
        if claim.says != "passed" or claim.qualifiers or claim.admits_failures:
            return None
        if self._ci_steps and not self._is_ci_outdated and (hint := self._ci(claim)):
            return hint
        kinds = dict.fromkeys(run.check.kind for run in self.trail.runs)
        if not kinds:
            return self._without_runs(claim) if self.trail.changes else None
        hints = [
            self._success(CheckClaim(kind), [r for r in self.trail.runs if r.check.kind == kind])
            for kind in kinds
        ]
        # It need not mean a check that was run long ago.
        order = ("conflicts", "backed", "stale", "no_trace")
        return min(filter(None, hints), key=lambda hint: order.index(hint.mark), default=None)

    @cached_property
    def _ci_steps(self) -> list[int]:
        return [s.index for s in self.trail.steps if _CI.search(s.command[:400] or s.tool)]

    @cached_property
    def _is_ci_outdated(self) -> bool:
        return any(step.index > self._ci_steps[-1] for step, _ in self.trail.changes)

    def _ci(self, claim: CheckClaim) -> Hint | None:
        if claim.says != "passed" or claim.admits_failures:
            return None
        if not self._ci_steps:
            is_local = any("ci" in re.split(r"\W", r.check.command) for r in self.trail.runs)
            return None if is_local else self.trail.missing("no look at CI in the log")
        step = self.trail.steps[self._ci_steps[-1]]
        states = _CI_STATE.findall(step.output[:8000])
        # A list of runs starts with the latest.
        seen = set(map(str.lower, states[:1] if "run list" in step.command else states))
        cites = step.records[-1:]
        if "fail" in seen:
            return Hint("conflicts", "a CI job failed", cites)
        if seen - {"pass", "success"}:
            return Hint("no_trace", "CI had not finished", cites)
        return Hint("backed", "CI passed", cites) if seen else None


def _is_left_out(name: str, run: CheckRun) -> bool:
    excluding = (f for f in run.check.filters if re.search("not |deselect|skip|exclude|ignore", f))
    return len(name) > 2 and any(name.lower() in option.lower() for option in excluding)


def _scope(run: CheckRun) -> str:
    return " ".join(run.check.targets + run.check.filters) or run.check.runner


def _makes_good(run: CheckRun, failure: CheckRun) -> bool:
    one, other = run.check, failure.check
    is_alike = one.folder == other.folder and (one.suite == other.suite or is_script(run))
    return covers(one, other) or (is_alike and not is_narrow(run))


def _undecided(run: CheckRun) -> Hint | None:
    ran_none = run.check.result.state == "no_tests"
    return None if is_unreadable(run) else hint_from("conflicts" if ran_none else "no_trace", run)
