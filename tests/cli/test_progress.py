"""Long commands show progress on a terminal, and nowhere else."""

import os
import sys

import pytest
from example_logs import numbered_runs, write
from studies import make_study, work

from blindpane.cli.output import ProgressLine

COMMANDS = [
    ("status", "study"),
    ("report", "study"),
    ("verify", "study"),
    ("gate", "study"),
    ("check", "study"),
    ("freeze", "fresh"),
    ("scan", "study"),
    ("export", "study", "findings"),
    ("sample", "study", "-n", "1", "--by", "marks"),
    ("import", "runs.jsonl", "--study", "other"),
    ("generate", "made", "--cases", "2"),
]


@pytest.fixture(autouse=True)
def _slow_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ProgressLine, "WAIT_SECONDS", 0)
    work(make_study(tmp_path / "study").root, "ana", {"c0": "vc", "c1": "vv"})
    make_study(tmp_path / "fresh")
    write(tmp_path / "runs.jsonl", numbered_runs(2))


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_terminal_gets_a_line_that_is_wiped(cli, monkeypatch, command):
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda stream: stream is sys.stderr)
    monkeypatch.setattr(type(sys.stderr), "fileno", lambda _: 2)
    monkeypatch.setattr(os, "get_terminal_size", lambda _: os.terminal_size((30, 24)))
    _, out, err = cli(*command)
    *drawn, wiped = [part for part in err.split("\r")[:-1] if part and "\n" not in part]
    assert drawn and max(map(len, drawn)) < 30
    assert wiped.isspace() and "\r" not in out


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_pipe_gets_none(cli, command):
    _, out, err = cli(*command)
    assert "\r" not in out + err and "..." not in err and "[ " not in err
