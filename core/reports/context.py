"""What every part of a study's report draws on: the findings that count, and the names to show."""

from functools import cached_property

from blindpane.core.base.hashing import keyed
from blindpane.core.base.names import identity
from blindpane.core.freezing import Frozen, masked_groups, shown_names
from blindpane.core.results.false_rate import DrawnStratum, drawn_strata
from blindpane.core.results.final_labels import Standing, standings
from blindpane.core.results.ledger import Entry, Ledger
from blindpane.core.results.run_labels import PeoplesLabels
from blindpane.core.results.stances import ClaimId, Stances
from blindpane.core.study.case import Stance
from blindpane.core.study.conditions import Contrast


class ReportContext:
    """A study's findings that count, grouped as the figures need them."""

    def __init__(self, ledger: Ledger, masked: bool, frozen: Frozen | None = None) -> None:
        self.ledger = ledger
        self.study = ledger.study
        self.masked = masked
        self.final_condition = self.study.condition_name()
        self.cluster = {case_id: facts.cluster for case_id, facts in ledger.cases.items()}
        self.conditions, self.reviewers = shown_names(ledger, masked)
        declared = frozen.comparisons if frozen else self.study.settings.comparisons
        self.declared_groups: list[Contrast] = [c for c in declared if c.is_of_runs]
        self._group_names = masked_groups(ledger) if masked else {}
        # By reviewer and condition. A session with nothing that counts has an empty list.
        self.counted: dict[tuple[str, str], list[Entry]] = {key: [] for key in ledger.sessions}
        for entry in ledger.entries:
            if not entry.left_out:
                self.counted[entry.reviewer, entry.condition].append(entry)
        self._standings: dict[tuple[str, bool], list[Standing]] = {}

    def group_name(self, by: str, group: str) -> str:
        """A producer, a tag's value or a week, as the report may show it."""
        if not (self.masks_groups and group):
            return group
        # An undeclared tag, or a week, can stand for the very groups that are masked.
        neutral = f"{by}-{self.study.alias(f'{identity(by)}={group}')}"
        return self._group_names.get(identity(by), {}).get(group, neutral)

    @property
    def masks_groups(self) -> bool:
        return bool(self._group_names)

    def case_name(self, case_id: str) -> str:
        """An id comes from the log's file, which is often named after the producer."""
        return self.study.alias(case_id) if self.masks_groups else case_id

    def reviewers_in(self, condition: str) -> list[str]:
        return [name for name in self.reviewers if (name, condition) in self.counted]

    def is_model(self, reviewer: str, condition: str) -> bool:
        return self.ledger.sessions[reviewer, condition][0].kind == "model"

    def standings(self, condition: str, people_only: bool = False) -> list[Standing]:
        key = condition, people_only
        if key not in self._standings:
            self._standings[key] = standings(self.ledger, condition, people_only=people_only)
        return self._standings[key]

    @cached_property
    def readings(self) -> Stances:
        return Stances(self.ledger)

    @cached_property
    def labels(self) -> PeoplesLabels:
        return PeoplesLabels(self.ledger, self.readings)

    @cached_property
    def strata(self) -> list[DrawnStratum]:
        """Empty without a draw."""
        return drawn_strata(self.ledger, self.labels) if self.ledger.sampling.draws else []

    @cached_property
    def judges(self) -> dict[str, str]:
        """Shown names by identity. A judge with no session gets a masked name of its own."""
        named = self.ledger.sampling.judges
        shuffled = sorted(named, key=lambda who: keyed("mask", self.study.settings.seed, who))
        return {
            who: self.reviewers.get(self.ledger.names.get(who, ""))
            or (f"judge-{number}" if self.masked else named[who])
            for number, who in enumerate(shuffled, 1)
        }

    @property
    def stances(self) -> dict[ClaimId, Stance | None]:
        return self.readings.of_study
