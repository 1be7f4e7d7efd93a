"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's folder.")]
Name = Annotated[str, typer.Option("--as", metavar="NAME", help="Your name.")]
ConditionName = Annotated[
    str | None, typer.Option("--condition", metavar="NAME", help="A condition in study.toml.")
]
Takeover = Annotated[
    bool, typer.Option("--takeover", help="Take over your session from another terminal.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Scripted = Annotated[bool, typer.Option("--scripted", help="Mark the session as a script's.")]
