"""What an import did, and the remarks that it makes on cases."""

from collections import Counter
from dataclasses import dataclass, field

BEHIND = (
    "would import differently now, but was edited or its review has begun, so it stays as it is"
)
DIFFERS = (
    "would now show a tool whose words it withholds, so it stays as it is; "
    "if that is right, delete its file and import again"
)
STAYS_WHOLE = "is not split, as its run would count twice: it is reviewed, edited or in use"
STAYS_SPLIT = "stays split by task, as its run would otherwise count twice"
KEEPS_SECRETS = (
    "holds a secret, but was edited or its review has begun, so it is not masked; "
    "`blindpane check` says where"
)
KEEPS_LABELS = (
    "was edited or its review has begun, so it keeps its tags and producer; "
    "change them in its file, which makes no lock stale"
)
LABELLED_ELSEWHERE = (
    "is the same run as one from another log, and keeps the tags and producer that it got then"
)


@dataclass
class ImportSummary:
    """What an import did. `records`, `withheld` and `unknown` count the cases that it wrote."""

    # Runs read, by format.
    runs: Counter[str] = field(default_factory=Counter)
    # Ids of the cases written, brought up to date, and already in the study.
    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    known: list[str] = field(default_factory=list)
    records: int = 0
    withheld: int = 0
    # New entries of the key, by finding.
    key: Counter[str] = field(default_factory=Counter)
    # Content that no reader understands, by its type. Reviewers see that it was not read.
    unknown: Counter[str] = field(default_factory=Counter)
    # Calls of a harness's own tools that are not known, by tool. Their prose is withheld.
    unknown_tools: Counter[str] = field(default_factory=Counter)
    # What could not be imported, each with its file, place and cause.
    skipped: list[str] = field(default_factory=list)
    # Files in the folders that are in no known format.
    passed_over: list[str] = field(default_factory=list)
    # Ids of the cases that each remark is about.
    remarks: dict[str, list[str]] = field(default_factory=dict)
    # Different secrets in the cases written, by kind: masked, or else kept at the user's wish.
    secrets: Counter[str] = field(default_factory=Counter)
    # With `sample`, how many runs there were to choose from.
    sampled_from: int | None = None
    # Images that were new to the study, those of its earlier cases included.
    images: int = 0
