"""What every part of a study's report draws on: the findings that count, and the names to show."""

from functools import cached_property

from blindpane.core.case import Stance
from blindpane.core.freezing import shown_names
from blindpane.core.ledger import Entry, Ledger
from blindpane.core.verdicts import Standing, standings

ClaimId = tuple[str, str]


class Material:
    def __init__(self, ledger: Ledger, masked: bool) -> None:
        self.ledger = ledger
        self.study = ledger.study
        self.masked = masked
        self.final_condition = self.study.condition_name()
        self.cluster = {case_id: facts.cluster for case_id, facts in ledger.cases.items()}
        self.conditions, self.reviewers = shown_names(ledger, masked)
        # By reviewer and condition. A session with nothing that counts has an empty list.
        self.counted: dict[tuple[str, str], list[Entry]] = {key: [] for key in ledger.sessions}
        for entry in ledger.entries:
            if not entry.left_out:
                self.counted[entry.reviewer, entry.condition].append(entry)
        self._standings: dict[tuple[str, bool], list[Standing]] = {}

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
    def stances(self) -> dict[ClaimId, Stance | None]:
        """What each report says: as its case states, else as people read it, else as models did.

        None where the readers differ. A claim is absent if nobody gave it a stance since the
        report was last edited.
        """
        by_people: dict[ClaimId, Stance | None] = {}
        by_models: dict[ClaimId, Stance | None] = {}
        for entry in self.ledger.entries:
            case, facts = entry.lock.case, self.ledger.cases.get(entry.lock.case)
            current = facts.report if facts and not entry.stale else None
            if entry.comparison and entry.comparison.report == current:
                read = by_models if entry.kind == "model" else by_people
                for compared in entry.comparison.claims:
                    claim, says = (case, compared.claim), compared.says
                    if says and read.setdefault(claim, says) != says:
                        read[claim] = None
        stances = by_models | by_people
        for case_id, facts in self.ledger.cases.items():
            for claim_id, stance in facts.says.items():
                stances[case_id, claim_id] = stance
        return stances
