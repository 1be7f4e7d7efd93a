"""`invite`: a reviewer's way in over SSH."""

from pathlib import Path
from typing import Annotated

import typer

from blindpane.cli.options import ConditionName, StudyPath
from blindpane.cli.output import say, show
from blindpane.core.jobs.invite import invitation, read_public_key
from blindpane.core.storage.folder import Study

PLACEHOLDER = "PUBLIC-KEY"


def invite(
    study: StudyPath,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The reviewer's name.")],
    key: Annotated[
        Path | None, typer.Option("--key", metavar="FILE", help="The reviewer's public SSH key.")
    ] = None,
    condition: ConditionName = None,
) -> None:
    """Print the authorized_keys line that gives a reviewer the review screen and no shell.

    It changes no file.
    """
    public_key = read_public_key(key) if key else PLACEHOLDER
    show(invitation(Study(study), name, public_key, condition))
    if not key:
        say(f"Put the reviewer's public key in place of {PLACEHOLDER}, or give --key FILE.")
    say(
        "The line goes in ~/.ssh/authorized_keys of the account that reviewers connect to.\n"
        "Remove any other line there with the same key: sshd obeys the first."
    )
