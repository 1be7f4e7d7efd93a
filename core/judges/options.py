"""How much a run does, and how fast."""

from collections.abc import Collection
from dataclasses import dataclass

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.storage.events import ReviewerKind
from blindpane.core.storage.folder import Study

MOST_JOBS = 256
RETRIES = 3
TIMEOUT = 600.0


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Which cases a model's run takes, and how often and how fast it asks."""

    condition: str | None = None
    only: Collection[str] | None = None
    limit: int | None = None
    repeats: int = 1
    compare: bool = True
    ask_again: bool = False
    jobs: int = 1
    retries: int = RETRIES
    timeout: float = TIMEOUT
    token_budget: int | None = None
    scripted: bool = False
    takeover: bool = False

    def __post_init__(self) -> None:
        for name, least in {"limit": 1, "repeats": 1, "retries": 0, "token_budget": 1}.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise BlindpaneError(f"--{name.replace('_', '-')}: give {least} or more")
        if not 1 <= self.jobs <= MOST_JOBS:
            raise BlindpaneError(f"--jobs: give a number from 1 to {MOST_JOBS}")
        if not 0 < self.timeout <= 86_400:
            raise BlindpaneError("--timeout: give seconds, above 0 and at most a day's")

    @property
    def kind(self) -> ReviewerKind:
        return "scripted" if self.scripted else "model"

    def conditions(self, study: Study) -> list[str]:
        if self.condition is None:
            return list(study.conditions)
        return [study.condition_name(self.condition)]

    def cases(self, study: Study) -> set[str]:
        """Practice cases are left out: they never count, and a model learns nothing from them."""
        return set(study.case_ids if self.only is None else self.only).difference(study.practice)
