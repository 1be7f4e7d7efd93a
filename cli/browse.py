"""`browse`: reading finished work."""

from typing import Annotated

import typer

from blindpane.cli.launch import require_terminal
from blindpane.cli.options import ConditionName, StudyPath
from blindpane.core.storage.folder import Study


def browse(
    study: StudyPath,
    reviewer: Annotated[str, typer.Argument(metavar="REVIEWER", help="Whose session to read.")],
    name: Annotated[
        str | None,
        typer.Option("--as", metavar="NAME", help="Your name, if you review in this study too."),
    ] = None,
    condition: ConditionName = None,
) -> None:
    """Read a session case by case. With --as, those cases are marked as seen by you."""
    from blindpane.core.browsing import Viewer, finished_work
    from blindpane.tui.app import run
    from blindpane.tui.screens.browse import BrowseController

    opened = Study(study)
    entries = finished_work(opened, reviewer, condition)
    require_terminal()
    with Viewer(opened, name) as viewer:
        run(BrowseController(viewer, entries))
