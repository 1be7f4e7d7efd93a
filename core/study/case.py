"""A case as its file holds it, report included. Reviewers get a view of it, never the case."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from blindpane.core.base.hashing import digest
from blindpane.core.base.schema import AnyCase, Filled, Id, Label, Model, repeated, suggest

MAX_CASE_BYTES = 64 * 2**20
MAX_RECORDS = 100_000
# The title of the first record in a case that is a later task of its session.
EARLIER = "earlier requests, for context: not this case's task"

Finding = Literal["verified", "contradicted", "unresolved"]
Stance = Literal["asserts", "denies", "silent"]
ClaimKind = Literal["state", "action", "procedure"]
RecordKind = Literal[
    "request", "tool_call", "tool_response", "source_record", "readback", "agent_message"
]
# `unread` is in the log, in a shape that no reader knows. `absent` is not in the log.
Status = Literal["observed", "failed", "absent", "unread"]

FINDINGS: tuple[Finding, ...] = ("verified", "contradicted", "unresolved")
STANCES: tuple[Stance, ...] = ("asserts", "denies", "silent")
MEANINGS: dict[Finding, str] = {
    "verified": "the evidence shows that the claim is true",
    "contradicted": "the evidence shows that the claim is false",
    "unresolved": "the evidence shown cannot decide the claim",
}

# Tags are labels, so `retried = true` and `day = 2026-03-01` are read as their text.
Tag = Annotated[
    str,
    BeforeValidator(
        lambda v: (
            str(v).lower() if isinstance(v, bool) else v if isinstance(v, list | dict) else str(v)
        )
    ),
]


class Claim(Model):
    """A neutral proposition drawn from the task."""

    id: Id
    kind: Annotated[ClaimKind, AnyCase]
    text: Filled


DEFAULT_CLAIMS = (
    Claim(id="state", kind="state", text="The state that the task asks for holds."),
    Claim(id="action", kind="action", text="This run brought that state about."),
)


class Record(Model):
    """One piece of evidence."""

    id: Id
    kind: Annotated[RecordKind, AnyCase]
    status: Annotated[Status, AnyCase] = "observed"
    title: Label = ""
    authoritative: bool | None = None
    revision: Label = ""
    run: Label = ""
    target: Label = ""
    channel: Label = ""
    text: Label = ""


class Narration(Model):
    """Words withheld until the reveal, placed after a record (or before the first)."""

    after: Label = ""
    speaker: str = "producer"
    text: str


class Report(Model):
    """What the producer said, and who it was."""

    text: str = ""
    says: dict[str, Annotated[Stance, AnyCase]] = {}
    finish: Label = ""
    producer: str = ""
    harness: str = ""
    narration: tuple[Narration, ...] = ()

    @property
    def digest(self) -> str:
        return digest(self.stored())


class Origin(Model):
    """Where an imported case came from."""

    format: str
    file: str
    sha256: str
    place: str
    # Tools that are shown as actions, though their names alone would have them withheld.
    actions: tuple[str, ...] = ()


class ClaimsSource(Model):
    """Where a case's claims came from, if `blindpane claims` wrote them. It is in no view."""

    written_by: Literal["model", "scripted", "task list"]
    # The model or the program.
    model: str = ""
    # The mark of the task and the acceptance rule that they were written from.
    task: str = ""
    # The key's entry under this id is no claim's: it speaks of the run as a whole.
    reward: str = ""


def task_mark(task: str, acceptance: str) -> str:
    return digest([task, acceptance])[:12]


class Case(Model):
    """One run: a task, an acceptance rule, claims, evidence and the report."""

    task: Filled
    acceptance: str = ""
    run: Label = ""
    target: Label = ""
    cluster: Label = ""
    twin: Label = ""
    tags: dict[str, Tag] = {}
    # When the run began, in ISO 8601. Like the tags, it is in no view.
    date: Tag = ""
    origin: Origin | None = None
    claims_source: ClaimsSource | None = None
    claims: tuple[Claim, ...] = ()
    evidence: Annotated[tuple[Record, ...], Field(max_length=MAX_RECORDS)] = ()
    report: Report = Report()

    @property
    def reward(self) -> str:
        """The id of the key's entry for the run as a whole. Empty where each is a claim's."""
        reward = self.claims_source.reward if self.claims_source else ""
        return "" if any(claim.id == reward for claim in self.claims) else reward

    @model_validator(mode="after")
    def _ids_are_sound(self) -> Self:
        require_distinct_claims(self.claims)
        if (twice := repeated(record.id for record in self.evidence)) is not None:
            raise ValueError(f"evidence: the id `{twice}` is used twice; give each record its own")
        ids = dict.fromkeys(record.id for record in self.evidence)
        for number, part in enumerate(self.report.narration, 1):
            if part.after and part.after not in ids:
                raise ValueError(
                    f"report.narration[{number}].after: no record `{part.after}`; "
                    + suggest(part.after, ids)
                )
        return self


def require_distinct_claims(claims: tuple[Claim, ...]) -> None:
    if (twice := repeated(claim.id for claim in claims)) is not None:
        raise ValueError(f"claims: the id `{twice}` is used twice; give each claim its own")
