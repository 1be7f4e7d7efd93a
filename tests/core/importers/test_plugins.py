"""Formats from other packages, installed as pip would leave them."""

import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from example_logs import chat_messages, write

from blindpane import BlindpaneError, import_logs
from blindpane.core.storage.folder import Study
from blindpane.core.study.views import view_text

EXAMPLE = Path(__file__).parents[3] / "docs/examples/plain_log"
HEAD = "from blindpane import LogFormat, LogRun\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def installed(source, entry="plain-log = plain_log:FORMAT"):
        about = tmp_path / "site/my_logs-1.0.dist-info"
        about.mkdir(parents=True)
        (about / "METADATA").write_text("Name: my-logs\nVersion: 1.0\n", encoding="utf-8")
        (about / "entry_points.txt").write_text(f"[blindpane.formats]\n{entry}\n", encoding="utf-8")
        (about.parent / "plain_log.py").write_text(source, encoding="utf-8")
        monkeypatch.syspath_prepend(about.parent)

    yield installed
    sys.modules.pop("plain_log", None)


def test_the_example_imports_blind_and_is_known_when_it_grows_and_moves(install, tmp_path):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text("utf-8"))["project"]
    [entry] = project["entry-points"]["blindpane.formats"].items()
    install((EXAMPLE / "plain_log.py").read_text("utf-8"), " = ".join(entry))
    (logs := tmp_path / "logs").mkdir()
    log = Path(shutil.copy(EXAMPLE / "runs.log", logs))
    summary = import_logs(logs, tmp_path / "study")
    assert (summary.runs, summary.skipped, summary.unknown) == ({"plain-log": 2}, [], {})
    study = Study(tmp_path / "study")
    case = study.case(summary.added[0])
    assert [(record.status, record.text) for record in case.evidence] == [
        ("observed", "systemctl restart billing"),
        ("failed", "Access denied"),
    ]
    assert case.report.text == "Billing is running again."
    assert "running again" not in view_text(study.view(summary.added[0]))

    (logs / "later.log").write_text(log.read_text("utf-8") + "SAY All done.\n", encoding="utf-8")
    log.unlink()
    again = import_logs(logs, tmp_path / "study")
    assert (again.added, again.updated) == ([], summary.added[1:])


def test_a_runs_fields_reach_the_case_and_the_key(install, tmp_path):
    fields = "task='Do it', acceptance='Done', model='m1', date='2026-03-01', reward=False"
    run = f"LogRun(messages=[{{'role': 'assistant', 'content': 'Did it'}}], {fields})"
    install(f"{HEAD}FORMAT = LogFormat(recognises=bool, read=lambda text: [{run}])")
    summary = import_logs(write(tmp_path / "log.json", chat_messages()), tmp_path / "study")
    case = Study(tmp_path / "study").case(summary.added[0])
    assert (case.task, case.acceptance, case.report.producer) == ("Do it", "Done", "m1")
    assert (case.date[:10], summary.key) == ("2026-03-01", {"contradicted": 1})


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_module", "cannot be loaded .ModuleNotFoundError"),
        ("raise SystemExit(0)", "cannot be loaded .SystemExit"),
        ("FORMAT = 3", "is not a blindpane.LogFormat"),
        ("FORMAT = LogFormat(recognises=bool, read=list, suffixes='.log')", "must be a tuple"),
        ("FORMAT = LogFormat(recognises=int, read=list)", "failed to look at it .ValueError"),
        ("FORMAT = LogFormat(recognises=bool, read=list)", "gave a str in place of"),
        ("FORMAT = LogFormat(recognises=bool, read=lambda t: [LogRun(messages=t)])", "of dicts"),
        ("FORMAT = LogFormat(recognises=bool, read=lambda t: [LogRun(messages=[], id=1)])", "`id`"),
    ],
)
def test_a_broken_format_is_named_and_another_can_be_asked_for(source, cause, install, tmp_path):
    install(HEAD + source)
    log = write(tmp_path / "log.json", chat_messages())
    with pytest.raises(BlindpaneError, match=f"`plain-log` of the package my-logs.*{cause}"):
        import_logs(log, tmp_path / "study")
    assert import_logs(log, tmp_path / "study", format="openai-chat").runs == {"openai-chat": 1}


def test_a_format_cannot_take_a_built_in_name(install, tmp_path):
    install("", "codex = plain_log:FORMAT")
    with pytest.raises(BlindpaneError, match="`codex` of the package my-logs has a name that is"):
        import_logs(write(tmp_path / "log.json", chat_messages()), tmp_path / "study")
