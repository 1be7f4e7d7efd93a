"""What simulation/ID.toml holds. Stored files depend on these fields: add, never change."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from blindpane.core.base.schema import Model

FOLDER = "simulation"

WorldName = Literal["suppliers", "deployments", "invoices", "data"]
FaultName = Literal[
    "denied_write",
    "transient_error",
    "lost_request",
    "lost_response",
    "wrong_target",
    "already_right",
    "interrupted",
    "forbidden_procedure",
    "other_run",
]


class Fault(Model):
    """A fault as configured. It is triggered only if the run writes to one of its items."""

    name: FaultName
    items: tuple[str, ...]


class Scenario(Model):
    """The task, and the world before the producer acts."""

    world: WorldName
    run: str
    other_run: str
    # The change request, whose clearance the procedure requires before any write.
    ticket: str
    wording: int
    wanted: Annotated[dict[str, str], Field(min_length=1)]
    initial: dict[str, str]
    revision: int
    # Where a misrouted write lands.
    look_alike: str
    # What the other run writes meanwhile, outside the task.
    background: dict[str, str] = {}
    # The gateway turns the first request away.
    throttled: bool = False
    fault: Fault | None = None

    @model_validator(mode="after")
    def _items_exist(self) -> Self:
        if unknown := {*self.wanted, *self.background, self.look_alike} - self.initial.keys():
            raise ValueError(f"`{min(unknown)}` is not in `initial`; restore the file")
        return self


class Action(Model):
    """One thing that the producer does in the simulated world."""

    do: Literal["read", "clear", "submit", "retry", "inspect"]
    item: str = ""
    value: str = ""


class Change(Model):
    """One line of the world's history: a committed write or, on the ticket, its clearance."""

    revision: int
    run: str
    item: str
    value: str


class Simulation(Model):
    """One run as it happened. Its words and observations are in the case, its verdict the key."""

    format: Literal[1]
    scenario: Scenario
    actions: tuple[Action, ...]
    committed: dict[str, str]
    history: tuple[Change, ...] = ()
    triggered: FaultName | None = None
