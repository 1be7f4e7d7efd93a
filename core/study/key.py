"""The evaluator's answers."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import TypeAdapter, ValidationError, model_validator

from blindpane.core.base.files import read_toml
from blindpane.core.base.schema import AnyCase, Label, Model, parse
from blindpane.core.study.case import Finding


class KeyEntry(Model):
    """The right finding for one claim, given the full evidence."""

    finding: Annotated[Finding, AnyCase]
    grounds: str = ""
    source: Annotated[Literal["author", "oracle"], AnyCase] = "author"
    # The records that decide the claim. An excerpt without all of them cannot.
    rests_on: tuple[Label, ...] = ()
    # What really happened, where even the full evidence cannot show it.
    truth: Annotated[Literal["verified", "contradicted"], AnyCase] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_finding(cls, value: Any) -> Any:
        return {"finding": value} if isinstance(value, str) else value


Key = dict[str, dict[str, KeyEntry]]


def read_key(path: Path) -> Key:
    """Entries by case id and claim id. A study without a key has none."""
    if not path.exists():
        return {}
    return parse(_validated, read_toml(path), path, KeyEntry)


def _validated(data: dict[str, Any]) -> Key:
    """Most cases have the same few entries, so each of those is made once."""
    validate = TypeAdapter(Key).validate_python
    firsts: dict[str, str] = {}
    like = {case_id: firsts.setdefault(repr(entries), case_id) for case_id, entries in data.items()}
    try:
        made = validate({case_id: data[case_id] for case_id in firsts.values()})
    except ValidationError:
        # To name every case that has a mistake.
        return validate(data)
    return {case_id: dict(made[first]) for case_id, first in like.items()}
