"""`review`: a person on the screen, or a model."""

from typing import Annotated

import typer

from blindpane.cli.options import ConditionName, Name, StudyPath, Takeover
from blindpane.cli.screen import review_on_screen as review_on_screen
from blindpane.core.study import Study

Scripted = Annotated[
    bool, typer.Option("--scripted", help="Mark the session as a script's, not a person's.")
]


def review(
    study: StudyPath,
    name: Name,
    condition: ConditionName = None,
    takeover: Takeover = False,
    scripted: Scripted = False,
) -> None:
    """Review cases blind: lock a finding for each claim, then see the report."""
    review_on_screen(Study(study), name, condition=condition, takeover=takeover, scripted=scripted)
