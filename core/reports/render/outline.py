"""How a report names its reviewers and conditions."""

from collections.abc import Iterator, Mapping
from typing import Any

from blindpane.core.base.text import count

# Any part of a report's figures. Renderers pick parts by name, across studies and label files.
Figures = Mapping[str, Any]


class Outline:
    """Conditions are named only if there are several. A model or a script is always marked."""

    def __init__(self, figures: Figures) -> None:
        self.figures = figures
        self.conditions = {name: c for name, c in figures["conditions"].items() if c["reviewers"]}
        self.several = len(figures["conditions"]) > 1
        self.heads = ["Condition"] if self.several else []
        sessions = [pair for c in self.conditions.values() for pair in c["reviewers"].items()]
        self.findings: int = sum(reviewer["findings"] for _, reviewer in sessions)
        self.kinds = {name: reviewer["kind"] for name, reviewer in sessions}
        self.titles = {
            name: f"{name} ({kind})" if kind in ("model", "scripted") else name
            for name, kind in sorted(self.kinds.items())
        }
        self.designs = [c["design"] for c in self.conditions.values() if c.get("design")]
        self.two_answers = not all(design["unresolved"] for design in self.designs)
        # A file of labels has neither a mask nor a freeze.
        self.masked = bool(figures.get("masked"))
        freeze = figures.get("freeze")
        self.frozen_beforehand = bool(freeze and freeze["before_any_review"])

    def title(self, reviewer: str) -> str:
        return self.titles.get(reviewer, reviewer)

    def place(self, condition: str) -> list[str]:
        """The cells under `heads`."""
        return [condition] if self.several else []

    def caption(self, text: str, condition: str) -> str:
        return f"{text}, in {condition}" if self.several else text

    def about(self, condition: str, sentence: str) -> str:
        return f"{condition}: {sentence}" if self.several else sentence

    def has_model(self, condition: str) -> bool:
        return any(self.kinds[name] == "model" for name in self.conditions[condition]["reviewers"])

    def reviewers(self) -> Iterator[tuple[list[str], Figures]]:
        """Each reviewer's figures in each condition, with the cells that name both."""
        for name, condition in self.conditions.items():
            for reviewer, figures in condition["reviewers"].items():
                yield [*self.place(name), self.title(reviewer)], figures

    def extent(self) -> str:
        """Such as `40 cases in 20 clusters, 80 claims and 2 reviewers`."""
        cases, claims, clusters = (self.figures[name] for name in ("cases", "claims", "clusters"))
        return (
            count(cases, "case")
            + (f" in {count(clusters, 'cluster')}" if clusters != cases else "")
            + (f", {count(claims, 'claim')}" if claims != cases else "")
            + f" and {count(len(self.titles), 'reviewer')}"
        )
