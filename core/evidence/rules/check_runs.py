"""Which runs of a check bear on a claim, and what is plain of one run."""

import posixpath
import re

from blindpane.core.evidence.outputs import short_line
from blindpane.core.evidence.rules.check_claims import CheckClaim
from blindpane.core.evidence.rules.trail import CheckRun, Hint
from blindpane.core.evidence.runners import covers, family_of, runner_named
from blindpane.core.evidence.statements import Mark

_COMPILED = ("go", "rust", "jvm", "")
# Runners that only start others.
_WRAPPERS = ("tox", "nox", "pre-commit run")
_WIDE_FILTERS = ("--project", "--workspace", "--lib")
_E2E = "e2e|end.to.end|playwright|cypress"
_LEVELS = {"integration": "integ", "e2e": _E2E, "end-to-end": _E2E}
_ONE_FILE = re.compile(r"\w\.\w|::")


def runs_for(claim: CheckClaim, every: list[CheckRun]) -> list[CheckRun]:
    """In their order."""
    runs = [run for run in every if run.check.kind == claim.kind]
    if claim.runner:
        return _of_runner(claim, every, runs)
    names = [*(posixpath.basename(path.rstrip("/.")) for path in claim.paths), *claim.qualifiers]
    names = [name for name in names if len(name) > 2 and name not in ("one", "new", "some")]
    if aimed := [run for run in runs if any(name in run.check.command for name in names)]:
        # A later, wider run speaks for the part only if it passed.
        later = filter(has_passed, after(aimed[-1], runs))
        return aimed + [run for run in later if covers(run.check, aimed[-1].check)]
    if claim.kind == "build" and not (runs and claim.denies_warnings):
        typed = [run for run in every if run.check.kind == "types"]
        runs = runs or [
            r
            for r in typed
            if claim.only_compiles or r.check.command.endswith("tsc") or family(r) == "rust"
        ]
        # Tests of a compiled language build it first.
        built = [r for r in every if r.check.kind == "tests" and family(r) in _COMPILED]
        built = [r for r in built if has_passed(r) or not runs]
        return sorted(runs + built, key=lambda run: run.check.place)
    if claim.kind == "types" and not runs:
        return [run for run in every if run.check.kind == "build" and has_passed(run)]
    return runs


def _of_runner(claim: CheckClaim, every: list[CheckRun], alike: list[CheckRun]) -> list[CheckRun]:
    named = [r for r in every if claim.runner in f"{r.check.runner} {r.check.command}"]
    named = [r for r in named if r.check.kind == claim.kind] or named
    if claim.command and (
        same := [r for r in named if r.check.command.endswith(claim.command.command)]
    ):
        # Other options, such as `-race`, make another check of it.
        named = [
            r for r in named if r in same or has_passed(r) or r.check.place < same[-1].check.place
        ]
    if claim.command and (wider := [r for r in named if covers(r.check, claim.command)]):
        exact = [r for r in wider if covers(claim.command, r.check)]
        return exact if exact and not has_passed(wider[-1]) else wider
    # A script such as `npm run lint` may be the named runner under another name.
    wanted = family_of(claim.runner)
    scripts = [r for r in alike if is_script(r) and (not wanted or family(r) in ("", wanted))]
    scripts = [r for r in scripts if not r.check.runner.endswith((" fmt", " format"))]
    chosen = {id(run) for run in named + scripts}
    return [run for run in every if id(run) in chosen]


def level_not_run(claim: CheckClaim, runs: list[CheckRun]) -> str:
    """As "integration", where it speaks of those tests and only other parts were run."""
    level = next((word for word in claim.qualifiers if word in _LEVELS), "")
    texts = (f"{run.check.command} {run.step.output[-8000:]}".lower() for run in runs)
    is_apart = level and all(map(is_part, runs))
    return level if is_apart and not any(re.search(_LEVELS[level], t) for t in texts) else ""


def after(run: CheckRun, runs: list[CheckRun]) -> list[CheckRun]:
    return [later for later in runs if later.check.place > run.check.place]


def hint_from(mark: Mark, run: CheckRun) -> Hint:
    summary = run.check.result.summary.removeprefix("cannot tell: ")
    return Hint(mark, short_line(f"{run.check.runner}: {summary}", 90), (run.record,))


def has_passed(run: CheckRun) -> bool:
    return run.check.result.state == "passed"


def has_failed(run: CheckRun) -> bool:
    return run.check.result.state == "failed"


def is_unreadable(run: CheckRun) -> bool:
    """Whether the agent saw an output that the rules cannot read."""
    result = run.check.result
    return result.state == "unknown" and result.basis.startswith("no summary")


def family(run: CheckRun) -> str:
    return family_of(run.check.runner)


def package_of(run: CheckRun) -> str:
    """The one package of a workspace that it was told to check."""
    named = re.search(
        r"(?:pnpm|turbo|yarn|npm) .{0,40}?--(?:filter|workspace)[ =](\S+)", run.check.command
    )
    return named[1].strip("'\"").rpartition("/")[2] if named else ""


def is_script(run: CheckRun) -> bool:
    return runner_named(run.check.runner) is None or run.check.runner in _WRAPPERS


def is_narrow(run: CheckRun) -> bool:
    """Whether it ran single files or tests. A folder often holds all that there are."""
    check = run.check
    if any(not option.startswith(_WIDE_FILTERS) for option in check.filters):
        return True
    # Cargo takes a part of tests' names.
    files = (family(run) == "rust" or _ONE_FILE.search(t.rpartition("/")[2]) for t in check.targets)
    return bool(check.targets) and all(files)


def is_part(run: CheckRun) -> bool:
    """Whether it plainly left tests out, as a folder inside `tests` and `test:unit` do."""
    folder = r"\w/\w" if family(run) == "go" else r"(?:^|/)(?:tests?|spec)/\w"
    inner = [re.search(folder, target) for target in run.check.targets]
    return is_narrow(run) or (bool(inner) and all(inner)) or run.check.runner.endswith(":unit")
