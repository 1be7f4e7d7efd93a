"""Checking a generated study, by running its recorded actions again in fresh worlds."""

from dataclasses import dataclass, field

from blindpane.core.errors import BlindpaneError
from blindpane.core.files import read_toml
from blindpane.core.schema import parse
from blindpane.core.study import Study, toml_files
from blindpane.core.synthetic.generating import tags_of
from blindpane.core.synthetic.oracle import assignment, judge, key_of
from blindpane.core.synthetic.scenario import FOLDER, Simulation
from blindpane.core.synthetic.simulator import Simulator
from blindpane.core.text import count


@dataclass(frozen=True)
class Replay:
    # 0 for a study that was not generated.
    replayed: int
    what: str
    problems: list[str]


@dataclass
class Counts:
    """Runs with a fault. The recovery rate is `recovered` out of `triggered`."""

    configured: int = 0
    triggered: int = 0
    # The fault was triggered, and all the run's claims hold nonetheless.
    recovered: int = 0


@dataclass
class Recovery(Counts):
    by_fault: dict[str, Counts] = field(default_factory=dict)


def replay(study: Study) -> Replay:
    """Confirm each generated case's evidence, committed state and key."""
    names = toml_files(study.root / FOLDER)
    replayed, problems = 0, []
    for case_id, name in names.items():
        try:
            problems += _mismatches(study, case_id, _read(study, name))
        except BlindpaneError as error:
            problems.append(str(error))
        else:
            replayed += 1
    if not names:
        return Replay(0, "nothing: the study has no simulated runs", [])
    problems += [
        f"{study.root / FOLDER / case_id}.toml: missing, so the oracle's key cannot be replayed"
        for case_id, entries in study.key.items()
        if case_id not in names and any(entry.source == "oracle" for entry in entries.values())
    ]
    what = (
        f"the producer's recorded actions in {replayed:,} of {count(len(study.case_ids), 'case')}, "
        "against the evidence, the committed state and the key (not the reviewers' answers)"
    )
    return Replay(replayed, what, problems)


def recovery(study: Study) -> Recovery | None:
    """None for a study that was not generated. Unreadable runs are for `replay` to report."""
    names = toml_files(study.root / FOLDER)
    total = Recovery()
    for name in names.values():
        try:
            run = _read(study, name)
        except BlindpaneError:
            continue
        if fault := run.scenario.fault:
            verdicts = judge(run.scenario, run.committed, run.history).values()
            for counts in (total, total.by_fault.setdefault(fault.name, Counts())):
                counts.configured += 1
                if run.triggered:
                    counts.triggered += 1
                    counts.recovered += all(verdict.holds for verdict in verdicts)
    total.by_fault = dict(sorted(total.by_fault.items()))
    return total if names else None


def _read(study: Study, name: str) -> Simulation:
    path = study.root / FOLDER / name
    return parse(Simulation.model_validate, read_toml(path), path, Simulation)


def _mismatches(study: Study, case_id: str, recorded: Simulation) -> list[str]:
    run = Simulator(recorded.scenario)
    for action in recorded.actions:
        run.perform(action)
    case, asked, tags = study.case(case_id), assignment(recorded.scenario), tags_of(run)
    case_path, own_path = study.case_path(case_id), f"{study.root / FOLDER / case_id}.toml"
    same = {
        f"{own_path}: committed": recorded.committed == run.state,
        f"{own_path}: history": list(recorded.history) == run.history,
        f"{own_path}: triggered": recorded.triggered == run.triggered,
        f"{case_path}: evidence": list(case.evidence) == run.records,
        f"{case_path}: tags": tags.items() <= case.tags.items(),
    }
    for name in ("task", "acceptance", "run", "target", "claims"):
        same[f"{case_path}: {name}"] = getattr(case, name) == getattr(asked, name)
    for claim, entry in key_of(run).items():
        same[f"{study.key_path}: {case_id}.{claim}"] = (
            study.key.get(case_id, {}).get(claim) == entry
        )
    return [f"{place}: differs from the replay" for place, equal in same.items() if not equal]
