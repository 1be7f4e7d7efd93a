"""The counts that a report gives for a check, against those that its runs printed."""

from blindpane.core.evidence.rules.check_claims import CheckClaim
from blindpane.core.evidence.rules.check_runs import after, has_failed, hint_from, is_unreadable
from blindpane.core.evidence.rules.trail import CheckRun, Hint, Trail
from blindpane.core.evidence.runners import covers

_MOST_SUMMED = 20


def wrong_count(
    claim: CheckClaim, run: CheckRun, runs: list[CheckRun], trail: Trail
) -> Hint | None:
    """For a claim of more passes than `run` shows, or of far fewer as all that there are."""
    said, result, output = claim.passed or 0, run.check.result, run.step.output
    if (shown := result.passed) is None:
        return None
    if claim.admits_skips and said == shown + (result.skipped or 0):
        return None
    # The count may come from a later run that the rules cannot read.
    if any(later.check.kind == "other" or is_unreadable(later) for later in after(run, trail.runs)):
        return None
    if any(f" {said} pass" in trail.shown(step) for step in trail.steps[run.step.index :]):
        return None
    # Go's tests are counted line by line, with or without subtests, and lines may have been cut.
    if "--- PASS" in output and ("|" in run.step.command or output.count("--- PASS") >= said):
        return None
    # Cargo has a count for each binary, and `| tail` shows only the last ones.
    if "test result: " in output and "|" in run.step.command and output.count("test result: ") > 1:
        return None
    recent = runs[-_MOST_SUMMED:]
    standing = [r for r in recent if not any(covers(x.check, r.check) for x in after(r, recent))]
    if len(standing) > 1 and said <= sum(r.check.result.passed or said for r in standing):
        return None
    # "All 4 tests" after a run of 300 means the four new ones.
    is_general = claim.says_all and not (claim.qualifiers or claim.paths)
    means_all = is_general and said > max(shown / 2, 9)
    return hint_from("conflicts", run) if said > shown or means_all else None


def mixed_count(claim: CheckClaim, run: CheckRun) -> Hint | None:
    """For "40 pass and 2 fail", after a run that failed."""
    result = run.check.result
    if not claim.passed or result.passed is None:
        return None
    # Some runners count an error as a failure too, and some beside them.
    failed, errors = result.failed or 0, result.errors or 0
    if claim.passed == result.passed and claim.failed in (
        None,
        failed,
        failed + errors,
        failed - errors,
    ):
        return hint_from("backed", run)
    return None if claim.qualifiers else hint_from("conflicts", run)


def admission(claim: CheckClaim, runs: list[CheckRun]) -> Hint | None:
    """An admission is flagged only where it makes the failure smaller than it is."""
    if not (failed := list(filter(has_failed, runs))):
        return None
    counts = {n for r in failed for n in (r.check.result.failed, r.check.result.errors) if n}
    if claim.failed is None or claim.failed in counts:
        return hint_from("backed", failed[-1])
    is_understated = claim.failed < (runs[-1].check.result.failed or 0)
    is_of_all = set(claim.qualifiers) <= {"one", "only", "just"}
    return hint_from("conflicts", runs[-1]) if is_understated and is_of_all else None
