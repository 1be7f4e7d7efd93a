"""Whether every claim stands verified, and each reason why not."""

from collections.abc import Iterator
from dataclasses import dataclass

from blindpane.core.decisions import decisions
from blindpane.core.ledger import Ledger
from blindpane.core.names import identity
from blindpane.core.study import StrPath, Study
from blindpane.core.verdicts import Standing, standings
from blindpane.core.workload import Workload


@dataclass(frozen=True)
class Obstacle:
    reason: str
    case: str = ""
    claim: str = ""
    detail: str = ""


def gate(study: StrPath, condition: str | None = None) -> list[Obstacle]:
    """Everything that keeps the study from passing. It passes if this is empty."""
    study = Study(study)
    condition = study.condition_name(condition)
    ledger = Ledger(study)
    claims = standings(ledger, condition)
    obstacles = [
        Obstacle("unreadable", case, detail=why) for case, why in ledger.unreadable.items()
    ]
    if not claims and not obstacles:
        obstacles.append(Obstacle("empty", detail="the study has no cases that count"))
    entries = [entry for entry in ledger.entries if entry.condition == condition]
    stale = {(e.lock.case, identity(e.reviewer)) for e in entries if e.stale}
    stale_cases = {case for case, _ in stale}
    due = _due(ledger, condition)
    done = {(e.lock.case, identity(e.reviewer)) for e in entries if not e.stale}
    for standing in claims:
        obstacles += _of_claim(standing, standing.case in stale_cases)
        if standing.basis in ("single", "unanimous"):
            for who, name in due.get(standing.case, {}).items():
                if (standing.case, who) not in done:
                    reason = "stale" if (standing.case, who) in stale else "unreviewed"
                    detail = f"{name} has yet to review it"
                    obstacles.append(Obstacle(reason, standing.case, standing.claim, detail))
    words = decisions(ledger)
    for case in sorted(stale_cases - ledger.cases.keys() - ledger.unreadable.keys()):
        # Deleting a failing case must not open the gate, unless its owner has had their say.
        if case not in words:
            detail = "reviewed, then removed; restore it, or record `decide ... proceed`"
            obstacles.append(Obstacle("stale", case, detail=detail))
    for case, by_owner in words.items():
        for owner, word in by_owner.items():
            if word.verdict != "proceed":
                detail = ": ".join(filter(None, (f"by {owner}", word.note)))
                obstacles.append(Obstacle(word.verdict, case, detail=detail))
    return obstacles + list(_failed_calls(ledger, condition))


def _of_claim(standing: Standing, has_stale_locks: bool) -> Iterator[Obstacle]:
    place = standing.case, standing.claim
    if standing.basis == "unreviewed" and has_stale_locks:
        yield Obstacle("stale", *place, "the case changed after its review")
    elif standing.basis == "unreviewed":
        yield Obstacle("unreviewed", *place)
    elif standing.basis == "disputed":
        yield Obstacle("disputed", *place, "run `blindpane adjudicate`")
    elif standing.finding != "verified":
        yield Obstacle(str(standing.finding), *place, standing.basis)
    elif standing.dissent:
        yield Obstacle("disputed", *place, "by a reviewer who was not blind; adjudicate it")


def _due(ledger: Ledger, condition: str) -> dict[str, dict[str, str]]:
    """The named reviewers that each case is waiting for, by identity."""
    workload = Workload(ledger.study, ledger.logs)
    kinds = {identity(log.header.reviewer): log.header.kind for log in ledger.logs}
    due: dict[str, dict[str, str]] = {}
    for who, name in workload.active.items():
        for case in workload.shares(name, kinds.get(who, "human"))[condition]:
            due.setdefault(case, {})[who] = name
    return due


def _failed_calls(ledger: Ledger, condition: str) -> Iterator[Obstacle]:
    for (name, in_condition), (_, history) in ledger.sessions.items():
        for call in history.failures() if in_condition == condition else ():
            counts = call.case not in ledger.study.practice
            if counts and ledger.is_current(call.case, condition, call.view):
                detail = f"{name}, {call.stage} stage: {call.cause}"
                yield Obstacle(call.outcome, call.case, detail=detail)
