"""Every command, under the job that it does. `--help` lists them from here, and imports none."""

from typing import NamedTuple


class Command(NamedTuple):
    """Where a command's function is in `cli`, and its line in `--help`."""

    module: str
    function: str
    summary: str


JOBS = {
    "Take a first look": {
        "demo": Command("start", "demo", "Review sample cases, to learn the screen"),
        "scan": Command("scan", "scan", "List the sentences that agents' logs do not bear out"),
        "spot": Command("spot", "spot", "Review a few random runs, and get the false-claim rate"),
    },
    "Set up a study": {
        "import": Command("importing", "import_", "Turn agents' logs into a study's cases"),
        "init": Command("start", "init", "Make a commented starter study"),
        "claims": Command("claims", "claims", "Give each task claims of its own"),
        "check": Command("check", "check", "Audit what reviewers will receive"),
        "sample": Command("sample", "sample", "Draw cases at random for people to review"),
        "invite": Command("invite", "invite", "Give a reviewer the screen over SSH, and no shell"),
    },
    "Review": {
        "review": Command("review", "review", "Review blind, yourself or with a model or program"),
        "status": Command("status", "status", "Show each reviewer's progress, and no findings"),
        "browse": Command("browse", "browse", "Find and read cases"),
        "adjudicate": Command("adjudicate", "adjudicate", "Rule on disagreements"),
        "decide": Command("adjudicate", "decide", "Record proceed, hold or escalate for a case"),
    },
    "Get results": {
        "report": Command("report", "report", "Give the result and figures, as text or a page"),
        "export": Command("results", "export", "Print a table of results"),
        "gate": Command("results", "gate", "Exit 0 only if every claim stands verified"),
        "verify": Command("results", "verify", "Check that no finding was altered"),
    },
    "Run an experiment": {
        "generate": Command("experiments", "generate", "Simulate runs with a known truth"),
        "freeze": Command("experiments", "freeze", "Record the design before any review"),
        "unmask": Command("experiments", "unmask", "Show who is who, after a masked analysis"),
    },
}
COMMANDS = {name: command for job in JOBS.values() for name, command in job.items()}
