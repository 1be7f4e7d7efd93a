"""Opening the terminal screens, and `browse`."""

import os
from collections.abc import Collection
from contextlib import ExitStack
from typing import Annotated

import typer

from blindpane.cli.options import ConditionName, StudyPath
from blindpane.cli.output import say
from blindpane.core.collection import without_collection
from blindpane.core.errors import BlindpaneError
from blindpane.core.events import ReviewerKind
from blindpane.core.protocol import open_reviews
from blindpane.core.study import Study


def require_terminal() -> None:
    if not (os.isatty(0) and os.isatty(2)):
        raise BlindpaneError("this needs a terminal; over SSH, connect with `ssh -t`")


def review_on_screen(
    study: Study,
    name: str,
    *,
    condition: str | None = None,
    only: Collection[str] | None = None,
    takeover: bool = False,
    scripted: bool = False,
) -> None:
    """Run the review screen until the reviewer quits."""
    if not study.case_files:
        raise BlindpaneError(f"{study.cases_dir}: no cases; add some, or run `blindpane import`")
    require_terminal()
    with ExitStack() as stack:
        with without_collection():
            from blindpane.tui.app import run
            from blindpane.tui.screens.review import ReviewController

            kind: ReviewerKind = "scripted" if scripted else "human"
            reviews = open_reviews(study, name, kind, condition, only, takeover)
            controller = ReviewController([stack.enter_context(review) for review in reviews])
        run(controller)
        for label, text in controller.summary():
            say(f"{label}: {text}")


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
    from blindpane.core.viewing import Viewer, finished_work
    from blindpane.tui.app import run
    from blindpane.tui.screens.browse import BrowseController

    opened = Study(study)
    entries = finished_work(opened, reviewer, condition)
    require_terminal()
    with Viewer(opened, name) as viewer:
        run(BrowseController(viewer, entries))
