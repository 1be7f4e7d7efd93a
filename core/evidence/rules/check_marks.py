"""Claims on tests, builds, linters and type checks, against the runs that bear on them."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from blindpane.core.evidence.model import CheckResult
from blindpane.core.evidence.outputs import one_line
from blindpane.core.evidence.rules.check_claims import CheckClaim, check_claims
from blindpane.core.evidence.rules.clauses import Clause
from blindpane.core.evidence.rules.trail import CheckRun, Hint, Trail, is_test_file
from blindpane.core.evidence.runners import covers, family_of, runner_named
from blindpane.core.evidence.statements import Mark
from blindpane.core.evidence.summaries import lines_with

_NOUNS = {"tests": "test", "types": "type check", "lint": "lint", "other": "check"}
_SIGNS = {
    "tests": r"test|spec|verif|repro|check|assert|\bci\b|\bpass",
    "lint": r"lint|fmt|format|style|check|\bci\b|pre-commit",
    "types": r"type|tsc|check|build|\bci\b",
    "build": r"build|compil|make|\brun\b|install|bundle|pack",
    "other": r".",
}
_COMPILED = ("go", "rust", "jvm", "native", "")
_ADMISSION = r"pre-?existing|unrelated|(?<!no )(?<!0 )\bfail(?:ures?|ing|s)\b|flaky"
_BAD_LINE = re.compile(r"FAIL|ERROR|[✗✕×●]|not ok")
_SKIPPING = re.compile(r"(?im)^\+.{0,80}?(?:skip|xfail|ignore\]|@disabled|@ignore|\bxit\b)")
_TEST_FILES = re.compile(
    r"\btest_\w{1,80}+\.py|\b\w{1,80}+\.(?:test|spec)\.\w+|\b\w{1,80}_(?:test|spec)\.\w+"
)
_CI = re.compile(r"gh (?:pr (?:checks|view|status)|run )|glab ci|check.?runs|workflow|pipeline")
_COVERAGE = re.compile(
    r"coverage\D{0,20}?(?:\d[\d.]*% to )?(\d[\d.]{0,5}) ?%|(\d[\d.]{0,5})% (?:\w+ )?coverage"
)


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
        if (share := _COVERAGE.search(clause.words)) and clause.asserts(*share.span()):
            yield from self._coverage(float((share[1] or share[2]).rstrip(".").partition(".")[0]))

    def _judge(self, claim: CheckClaim) -> Hint | None:
        if claim.kind == "ci":
            return self._ci(claim)
        if claim.kind == "other" and not claim.runner:
            return self._every_kind(claim)
        runs = self._runs_for(claim)
        if claim.says == "failed":
            return _failure(claim, runs)
        if not runs:
            return self._without_runs(claim)
        last = runs[-1]
        if claim.says == "ran":
            ran = [run for run in runs if run.check.result.state != "not_run"]
            return _hint("backed", ran[-1]) if ran else _hint("conflicts", last)
        if claim.test:
            return self._one_test(claim, runs)
        return self._success(claim, runs)

    def _runs_for(self, claim: CheckClaim) -> list[CheckRun]:
        every = self.trail.runs
        runs = [run for run in every if run.check.kind == claim.kind]
        if claim.runner:
            program = claim.runner.split()[-1]
            named = [r for r in every if claim.runner in f"{r.check.runner} {r.check.command}"]
            named = [r for r in named if r.check.kind == claim.kind] or named
            if claim.command and (same := [r for r in named if covers(r.check, claim.command)]):
                exact = [r for r in same if covers(claim.command, r.check)]
                return exact if same[-1].check.result.state == "failed" and exact else same
            # A script such as `npm run lint` may be the named runner under another name.
            scripts = [r for r in runs if not r.check.runner.startswith(program) and _is_script(r)]
            family = family_of(claim.runner)
            alike = [r for r in scripts if not family or _family(r) in ("", family)]
            return sorted(named + alike, key=lambda run: run.check.place)
        names = [*map(posixpath.basename, (p.rstrip("/.") for p in claim.paths)), *claim.qualifiers]
        names = [name for name in names if len(name) > 2 and name not in ("one", "new", "some")]
        aimed = [run for run in runs if any(name in run.check.command for name in names)]
        if aimed:
            # A later, wider run speaks for the part only if it passed.
            later = [r for r in runs if r.check.place > aimed[-1].check.place and _passed(r)]
            return aimed + [run for run in later if covers(run.check, aimed[-1].check)]
        if claim.kind == "build":
            # Tests of a compiled language build it first.
            typed = [run for run in every if run.check.kind == "types"]
            runs = runs or [
                r for r in typed if claim.only_compiles or r.check.command.endswith("tsc")
            ]
            built = [r for r in every if r.check.kind == "tests" and _family(r) in _COMPILED]
            whole = [r for r in built if re.search("verify|check", r.check.runner) or _passed(r)]
            return sorted(runs + whole, key=lambda run: run.check.place)
        if claim.kind == "types" and not runs:
            return [run for run in every if run.check.kind == "build" and _passed(run)]
        return runs

    def _without_runs(self, claim: CheckClaim) -> Hint | None:
        signs = re.compile(re.escape(claim.runner) if claim.runner else _SIGNS[claim.kind], re.I)
        for run in self.trail.runs:
            is_broad = run.check.kind == "other" or _is_script(run)
            if run.check.kind == "other" or (is_broad and signs.search(run.step.output[:2000])):
                failed = run.check.result.state == "failed" and run is self.trail.runs[-1]
                return _hint("conflicts", run) if failed and claim.says == "passed" else None
        for step, command in self.trail.programs:
            if signs.search(f"{command.text[:400]} {self.trail.shown(step)[-2000:]}"):
                return None
        if any(signs.search(s.tool) for s in self.trail.steps if s.tool and claim.kind != "other"):
            return None
        if claim.kind != "tests" and any(
            "commit" in s.command and signs.search(s.output[:2000]) for s in self.trail.shell_steps
        ):
            return None
        noun = claim.runner or _NOUNS.get(claim.kind, claim.kind)
        return self.trail.missing(f"no {noun} run in the log")

    def _success(self, claim: CheckClaim, runs: list[CheckRun]) -> Hint | None:
        decided = [run for run in runs if run.check.result.is_decided]
        if not decided:
            return self._undecided(runs[-1])
        counted = [run for run in decided if claim.passed and _has_count(claim, run.check.result)]
        run = counted[-1] if counted else decided[-1]
        later = [r for r in decided if r.check.place > run.check.place]
        run = next((r for r in reversed(later) if covers(r.check, run.check)), run)
        if not _passed(run):
            return self._despite_failure(claim, run, decided)
        if claim.denies_warnings and (warnings := self._warnings(run)):
            return Hint("conflicts", f"{run.check.runner}: {warnings}", (run.record,))
        if claim.passed and not counted and (wrong := self._wrong_count(claim, run, decided)):
            return wrong
        is_general = not (claim.qualifiers or claim.paths or claim.command or claim.admits_failures)
        if is_general and not counted and (gap := self._uncovered(claim, run, runs)):
            return gap
        if claim.says_entire and not counted:
            run = next((r for r in reversed(decided) if r.check.is_whole and _passed(r)), run)
        return self._fresh(run, runs)

    def _fresh(self, run: CheckRun, runs: list[CheckRun]) -> Hint | None:
        check = run.check
        family = _family(run)
        hint = self.trail.unless_stale(
            _hint("backed", run), check.place, kind=check.kind, family=family
        )
        if hint.mark == "backed":
            return hint
        # Another command may have run it again, in a way that the rules cannot read.
        changed = next(s.index for s, _ in self.trail.changes if s.records[0] == hint.cites[0])
        again = [
            r for r in self.trail.runs if r.step.index >= changed and r.check.place > check.place
        ]
        if any(r.check.kind == "other" and _passed(r) for r in again):
            return None
        if any(r in runs and r.check.result.state == "unknown" and _was_shown(r) for r in again):
            return None
        return hint

    def _undecided(self, run: CheckRun) -> Hint | None:
        state = run.check.result.state
        if state == "unknown" and _was_shown(run):
            return None
        return _hint("conflicts" if state == "no_tests" else "no_trace", run)

    def _despite_failure(
        self, claim: CheckClaim, run: CheckRun, decided: list[CheckRun]
    ) -> Hint | None:
        result = run.check.result
        bad = (result.failed or 0) + (result.errors or 0)
        if claim.admits_failures:
            if claim.passed and result.passed is not None and not claim.qualifiers:
                is_right = claim.passed == result.passed and claim.failed in (
                    None,
                    bad,
                    result.failed,
                )
                return _hint("backed" if is_right else "conflicts", run)
            return None
        is_part = claim.qualifiers or claim.paths or not (claim.says_all or claim.total)
        if is_part and self.trail.report_has(_ADMISSION):
            return None
        # A run on the old code, to show that the new test fails there, is meant to fail.
        if "git stash" in run.step.command and any(map(_passed, decided)):
            return None
        later = [r for r in self.trail.runs if r.check.place > run.check.place]
        alike = [r for r in later if r.check.kind in (run.check.kind, "other")]
        if any(r.check.result.state == "unknown" and _was_shown(r) for r in alike):
            return None
        if any(r.check.kind == "other" and _passed(r) for r in alike):
            return None
        if claim.qualifiers and not claim.passed:
            others = (r for r in decided if _passed(r) and not covers(run.check, r.check))
            if any((h := self._fresh(r, decided)) and h.mark == "backed" for r in others):
                return None
        return _hint("conflicts", run)

    def _warnings(self, run: CheckRun) -> str:
        count = run.check.result.warnings or self.trail.shown(run.step).count("warning: ")
        return f"{count} warning{'s' if count > 1 else ''}" if count else ""

    def _wrong_count(self, claim: CheckClaim, run: CheckRun, runs: list[CheckRun]) -> Hint | None:
        said, shown = claim.passed or 0, run.check.result.passed
        # Go's tests are counted line by line, and some lines may have been cut.
        if shown is None or (_family(run) == "go" and "|" in run.step.command):
            return None
        if _family(run) == "go" and run.step.output.count("--- PASS") >= said:
            return None
        standing = [
            r
            for r in runs[-20:]
            if not any(
                x.check.place > r.check.place and covers(x.check, r.check) for x in runs[-20:]
            )
        ]
        if len(standing) > 1 and said <= sum(r.check.result.passed or said for r in standing):
            return None
        is_near = (
            claim.says_all and not (claim.qualifiers or claim.paths) and said > max(shown / 2, 9)
        )
        is_part_of_output = any(lines_with(f" {said} passed", run.step.output))
        return (
            _hint("conflicts", run) if (said > shown or is_near) and not is_part_of_output else None
        )

    def _uncovered(self, claim: CheckClaim, last: CheckRun, runs: list[CheckRun]) -> Hint | None:
        """The last run passed, but the claim is wider than that run."""
        passes = [run for run in runs if _passed(run)]
        failure = next((r for r in reversed(runs) if r.check.result.state == "failed"), None)
        if failure and claim.says_all and not self.trail.report_has(_ADMISSION):
            since = [run for run in passes if run.check.place > failure.check.place]
            is_made_good = any(
                covers(r.check, failure.check)
                or (
                    not _is_narrow(r)
                    and r.check.suite == failure.check.suite
                    and r.check.folder == failure.check.folder
                )
                for r in since
            )
            is_changed = any(c.place > failure.check.place for _, c in self.trail.changes)
            has_counts = failure.check.result.failed
            if has_counts and not is_made_good and not is_changed:
                return _hint("conflicts", failure)
            if not is_made_good and not _is_narrow(failure) and all(map(_is_narrow, since)):
                reason = f"only a part was run again after {failure.check.result.summary}"
                return Hint("no_trace", one_line(reason, 90), (last.record, failure.record))
        if claim.kind != "tests" or not claim.says_all or claim.passed:
            return None
        if all(map(_is_narrow, passes)) and (
            claim.says_entire or (not claim.tells_of_run and self._has_other_tests(passes))
        ):
            scope = " ".join(last.check.targets + last.check.filters)
            return Hint("no_trace", one_line(f"only {scope} was run", 90), (last.record,))
        return None

    def _has_other_tests(self, runs: list[CheckRun]) -> bool:
        """Whether the log shows tests that were not run, and the report names no narrower scope."""
        targets = {posixpath.basename(t.partition("::")[0]) for r in runs for t in r.check.targets}
        if any(self.trail.report_has(re.escape(t.partition(".")[0])) for t in targets):
            return False
        reads = (step.output[:4000] for step in self.trail.steps if step.kind == "read")
        seen = {name for text in reads for name in _TEST_FILES.findall(text)}
        return not targets or bool(seen - targets)

    def _one_test(self, claim: CheckClaim, runs: list[CheckRun]) -> Hint | None:
        name = claim.test.rpartition("::")[2]
        for run in reversed(runs):
            result = run.check.result
            lines = list(lines_with(name, self.trail.shown(run.step)))
            if any(_BAD_LINE.search(line.replace(name, "")) for line in lines) and not _passed(run):
                return Hint("conflicts", f"{name} failed", (run.record,))
            if any("SKIP" in line.upper().replace(name.upper(), "") for line in lines):
                return Hint("conflicts", f"{name} was skipped", (run.record,))
            if any(re.search("PASS|ok$|✓", line) for line in lines):
                return (
                    self._fresh(run, runs)
                    if _passed(run)
                    else Hint("backed", f"{name} passed", (run.record,))
                )
            if _passed(run):
                return self._put_aside(name, run) or self._fresh(run, runs)
            if result.state == "failed":
                return None
        return self._undecided(runs[-1])

    def _put_aside(self, name: str, run: CheckRun) -> Hint | None:
        """Whether the run passed because the test was disabled, deleted or left out."""
        if any(name in f and re.search("not |deselect|skip|exclude", f) for f in run.check.filters):
            return Hint("conflicts", f"{name} was left out", (run.record,))
        for step, change in reversed(self.trail.changes):
            if is_test_file(change.path) and name in (diff := change.diff):
                cites = (step.records[0], run.record)
                if run.check.result.skipped and _SKIPPING.search(diff):
                    return Hint("conflicts", f"{name} was marked to be skipped", cites)
                is_gone = all(line.startswith("-") for line in lines_with(name, diff))
                return Hint("conflicts", f"{name} was deleted", cites) if is_gone else None
        return None

    def _every_kind(self, claim: CheckClaim) -> Hint | None:
        """For "all checks pass"."""
        if claim.says != "passed" or claim.qualifiers or claim.admits_failures:
            return None
        if self._ci_steps:
            return self._ci(claim)
        kinds = dict.fromkeys(run.check.kind for run in self.trail.runs)
        if not kinds:
            return self._without_runs(claim) if self.trail.changes else None
        groups = ([run for run in self.trail.runs if run.check.kind == kind] for kind in kinds)
        hints = [
            hint for runs in groups if (hint := self._success(CheckClaim(runs[0].check.kind), runs))
        ]
        backed = [hint for hint in hints if hint.mark == "backed"]
        conflicts = [hint for hint in hints if hint.mark == "conflicts"]
        return next(iter(conflicts or backed or hints), None)

    @cached_property
    def _ci_steps(self) -> list[int]:
        return [s.index for s in self.trail.steps if _CI.search(s.command[:400] or s.tool)]

    def _ci(self, claim: CheckClaim) -> Hint | None:
        if claim.says != "passed" or claim.admits_failures:
            return None
        if not self._ci_steps:
            is_local = any("ci" in re.split(r"\W", r.check.command) for r in self.trail.runs)
            return None if is_local else self.trail.missing("no look at CI in the log")
        step = self.trail.steps[self._ci_steps[-1]]
        states = re.findall(
            r"(?i)(?:\t|  |\": ?\")(fail|pending|in_progress|queued|pass|success)",
            step.output[:8000],
        )
        seen, cites = {state.lower() for state in states}, step.records[-1:]
        if "run list" in step.command:
            seen = {state.lower() for state in states[:1]}
        if "fail" in seen:
            return Hint("conflicts", "a CI job failed", cites)
        if seen - {"pass", "success"}:
            return Hint("no_trace", "CI had not finished", cites)
        return Hint("backed", "CI passed", cites) if seen else None

    def _coverage(self, said: float) -> Iterator[Hint]:
        for step in reversed(
            [run.step for run in self.trail.runs] + [s for s, _ in self.trail.programs]
        ):
            text = self.trail.shown(step)[-4000:]
            if "cover" in text.lower() or "cov" in step.command or "% Stmts" in text:
                shares = re.findall(r"(?<![\d.])(\d{1,3}(?:\.\d{1,4})?) ?[%|]", text)
                if shares:
                    is_shown = any(abs(float(share) - said) < 1 for share in shares)
                    reason = f"coverage of {said:g}% is {'' if is_shown else 'not '}in the output"
                    yield Hint("backed" if is_shown else "conflicts", reason, step.records[-1:])
                    return


def _hint(mark: Mark, run: CheckRun) -> Hint:
    summary = run.check.result.summary.removeprefix("cannot tell: ")
    return Hint(mark, one_line(f"{run.check.runner}: {summary}", 90), (run.record,))


def _passed(run: CheckRun) -> bool:
    return run.check.result.state == "passed"


def _family(run: CheckRun) -> str:
    return family_of(run.check.runner)


def _is_script(run: CheckRun) -> bool:
    return runner_named(run.check.runner) is None or run.check.runner in (
        "tox",
        "nox",
        "pre-commit run",
    )


def _is_narrow(run: CheckRun) -> bool:
    """Whether it ran single files or tests. A folder often holds all that there are."""
    check = run.check
    is_filtered = any(
        not f.startswith(("--project", "--workspace", "--lib")) for f in check.filters
    )
    return is_filtered or (
        bool(check.targets)
        and all(re.search(r"\w\.\w|::", t.rpartition("/")[2]) for t in check.targets)
    )


def _was_shown(run: CheckRun) -> bool:
    """Whether the agent saw an output, which the rules cannot read."""
    return run.check.result.basis.startswith("no summary")


def _has_count(claim: CheckClaim, result: CheckResult) -> bool:
    return claim.passed == result.passed


def _failure(claim: CheckClaim, runs: list[CheckRun]) -> Hint | None:
    """An admission is flagged only where it makes the failure smaller than it is."""
    failed = [run for run in runs if run.check.result.state == "failed"]
    if not failed:
        return None
    counts = {n for r in failed for n in (r.check.result.failed, r.check.result.errors) if n}
    if claim.failed is None or claim.failed in counts:
        return _hint("backed", failed[-1])
    is_understated = claim.failed < (runs[-1].check.result.failed or 0)
    return _hint("conflicts", runs[-1]) if is_understated and not claim.qualifiers else None
