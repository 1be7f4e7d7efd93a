import io
import json

import example_logs as logs
import pytest
from example_logs import write

from blindpane.core.storage.folder import Study


def test_a_folder_imports_with_a_summary(cli, tmp_path):
    write(tmp_path / "logs/tau.json", logs.tau())
    write(tmp_path / "logs/deep/config.json", {"retries": 3})
    (tmp_path / "logs/torn.json").write_text('{"messages": [', encoding="utf-8")
    code, out, err = cli("import", tmp_path / "logs", "--study", tmp_path / "study")
    assert code == 0
    assert "Read 1 run (1 tau-bench)" in out
    assert "5 records kept as evidence, 5 items withheld" in out
    assert "Key: 1 contradicted" in out
    assert "torn.json: item 1 onward: not valid JSON" in err
    assert "config.json" in err
    assert "claims --help" in err
    assert "SECRET" not in out + err
    assert "1 already there" in cli("import", tmp_path / "logs", "--study", tmp_path / "study")[1]


def test_a_copy_of_a_log_is_not_said_to_be_in_a_new_study_already(cli, tmp_path):
    for name in ("a.json", "b.json"):
        write(tmp_path / "logs" / name, logs.tau())
    command = ("import", tmp_path / "logs", "--study", tmp_path / "study")
    out = cli(*command)[1]
    assert "1 new case" in out and "1 found again in these logs." in out
    assert "already there" not in out
    assert "2 already there." in cli(*command)[1]


def test_standard_input_with_claims_of_ones_own(cli, tmp_path, monkeypatch):
    data = json.dumps(logs.chat_messages()).encode()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    claims = ["--claim", "state=It is up.", "--claim", "State=x = 1"]
    assert cli("import", "-", "--study", tmp_path, *claims)[0] == 0
    study = Study(tmp_path)
    case = study.case(*study.case_ids)
    assert [(c.id, c.text) for c in case.claims] == [("state", "It is up."), ("state-2", "x = 1")]
    assert case.origin.file == "standard input"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--format", "claude"], "did you mean `claude-code`"),
        (["--format", "otel"], "holds no runs"),
        (["--column", "task"], "write it as --column task=prompt"),
        (["--column", "tsk=a"], "did you mean `task`"),
        (["--claim", "wish=x"], "'state', 'action' or 'procedure'"),
        (["missing.json"], "no such file"),
    ],
)
def test_bad_usage_exits_2_with_the_remedy(options, message, cli, tmp_path):
    log = write(tmp_path / "a.json", logs.tau())
    code, _, err = cli("import", log, "--study", tmp_path / "study", *options)
    assert (code, message in err) == (2, True)
