"""What the user says of the runs in an import: their tags, and who produced them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.text import encodable
from blindpane.core.study.case import Case


@dataclass(frozen=True)
class RunLabels:
    """No blind view shows them. They take the place of what the log says."""

    tags: dict[str, str] = field(default_factory=dict)
    producer: str = ""

    @classmethod
    def checked(cls, tags: Mapping[str, object] | None, producer: str | None) -> Self:
        clean = {_text(name): _text(value) for name, value in (tags or {}).items()}
        for name, value in clean.items():
            if not name or not value:
                raise BlindpaneError(f"--tag {name}={value}: write it as --tag prompt=v2")
            if name.lower() == "producer":
                raise BlindpaneError(f"--tag {name}={value}: use --producer {value}")
        if producer is not None and not producer.strip():
            raise BlindpaneError("--producer: give a name, or leave the option out")
        return cls(clean, _text(producer or ""))

    def __bool__(self) -> bool:
        return bool(self.tags or self.producer)

    def on(self, case: Case) -> Case:
        if not self:
            return case
        report = case.report.model_copy(update={"producer": self.producer or case.report.producer})
        return case.model_copy(update={"tags": case.tags | self.tags, "report": report})

    def are_in(self, held: "RunLabels") -> bool:
        return self.tags.items() <= held.tags.items() and self.producer in ("", held.producer)

    def contradict(self, held: "RunLabels") -> bool:
        tags = any(held.tags.get(name, value) != value for name, value in self.tags.items())
        return tags or bool(held.producer and self.producer not in ("", held.producer))


def _text(value: object) -> str:
    """As in a case's file, `True` is "true"."""
    return str(value).lower() if isinstance(value, bool) else encodable(str(value)).strip()
