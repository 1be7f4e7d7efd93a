import gzip
import json

import example_logs as logs
import pytest
from example_logs import numbered_runs, write

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.importers import case_store, run_to_case, sources
from blindpane.core.importers.importing import import_logs
from blindpane.core.review.protocol import Review
from blindpane.core.storage.folder import Study
from blindpane.core.study.case import Claim


@pytest.fixture
def root(tmp_path):
    return tmp_path / "study"


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*.toml")}


def test_importing_again_adds_nothing_and_keeps_edits(tmp_path, root):
    log = write(tmp_path / "runs.jsonl", [run | {"reward": 1} for run in numbered_runs(3)])
    edited, renamed, _ = (root / f"cases/{i}.toml" for i in import_logs(log, root).added)
    edited.write_text('task = "Mine now"', encoding="utf-8")
    renamed.rename(renamed.with_name("favourite.toml"))
    cases = contents(root / "cases")
    again = import_logs(log, root)
    assert (again.added, len(again.known), contents(root / "cases")) == ([], 3, cases)


def test_a_moved_or_packed_copy_is_the_same_run(tmp_path, root):
    log = write(tmp_path / "a.json", logs.tau())
    (tmp_path / "b.json.gz").write_bytes(gzip.compress(log.read_bytes()))
    summary = import_logs([log, tmp_path / "b.json.gz"], root)
    assert summary.added == summary.known != []


def test_equal_trials_in_one_file_are_separate_runs(tmp_path, root):
    log = write(tmp_path / "runs.jsonl", numbered_runs(1) * 2)
    assert len(import_logs(log, root).added) == 2
    assert import_logs(log, root).added == []


def test_trials_of_one_task_share_a_cluster(tmp_path, root):
    [run] = logs.tau()
    runs = [run, run | {"trial": 2}, run | {"task_id": 4}]
    added = import_logs(write(tmp_path / "tau.json", runs), root).added
    first, second, other = (Study(root).case(case_id).cluster for case_id in added)
    assert first == second != other


@pytest.mark.parametrize("touched", ["", "edited", "reviewed", "drafted", "deferred"])
def test_a_growing_log_updates_only_an_untouched_case(touched, tmp_path, root):
    lines = logs.claude_code()
    [case_id] = import_logs(write(tmp_path / "s.jsonl", lines[:-1]), root).added
    path = root / f"cases/{case_id}.toml"
    if touched == "edited":
        path.write_text(path.read_text(encoding="utf-8") + "# Mine\n", encoding="utf-8")
    elif touched == "reviewed":
        (root / "sessions").mkdir()
        (root / "sessions/ana.toml").write_text(f'case = "{case_id}"', encoding="utf-8")
    elif touched:
        with Review(root, "ana") as review:
            case = review.open(case_id)
            (case.save if touched == "drafted" else case.defer)()
    before = path.read_bytes()
    summary = import_logs(write(tmp_path / "s.jsonl", lines), root)
    assert Study(root).case_ids == [case_id]
    if touched:
        assert path.read_bytes() == before
        assert "stays as it is" in next(iter(summary.remarks))
    else:
        assert (summary.updated, Study(root).case(case_id).report.text) == ([case_id], logs.REPORT)
        assert import_logs(tmp_path / "s.jsonl", root).updated == []


def test_a_new_speech_tool_takes_words_out_for_good(tmp_path, root):
    log = write(tmp_path / "a.json", logs.chat_messages())
    [case_id] = import_logs(log, root).added
    assert import_logs(log, root, speech_tools=["bash"]).updated == [case_id]
    assert import_logs(log, root).known == [case_id]
    assert Study(root).case(case_id).evidence == ()


def test_the_evaluators_key_is_only_appended_to(tmp_path, root):
    runs = [run | {"reward": 1} for run in numbered_runs(2)]
    [first] = import_logs(write(tmp_path / "a.jsonl", runs[:1]), root).added
    mine = f'# Checked twice\r\n{first} = {{ state = "contradicted" }}'.encode()
    (root / "key.toml").write_bytes(mine)
    [second] = import_logs(write(tmp_path / "a.jsonl", runs), root).added
    assert (root / "key.toml").read_bytes().startswith(mine)
    key = Study(root).key
    assert key[first]["state"].finding == "contradicted"
    assert (key[second]["state"].finding, key[second]["state"].source) == ("verified", "oracle")


def test_a_reward_answers_only_the_state_claim(tmp_path, root):
    claims = [Claim(id="rules", kind="procedure", text="x"), Claim(id="up", kind="state", text="y")]
    [case_id] = import_logs(write(tmp_path / "tau.json", logs.tau()), root, claims=claims).added
    assert list(Study(root).key[case_id]) == ["up"]
    assert Study(root).case(case_id).claims == tuple(claims)


def test_a_partial_score_is_no_finding(tmp_path, root):
    log = write(tmp_path / "a.jsonl", numbered_runs(1)[0] | {"reward": 0.5})
    [case_id] = import_logs(log, root).added
    assert (Study(root).key, Study(root).case(case_id).tags) == ({}, {"score": "reward = 0.5"})


@pytest.mark.parametrize("bad", [0, 1, 2])
@pytest.mark.parametrize("line", ['{"messages": [{"ro', '{"messages": 3}', "Killed"])
def test_one_bad_line_is_named_and_the_rest_import(bad, line, tmp_path, root):
    lines = list(map(json.dumps, numbered_runs(2)))
    lines.insert(bad, line)
    (tmp_path / "a.jsonl").write_text("\n".join(lines), encoding="utf-8")
    summary = import_logs(tmp_path / "a.jsonl", root)
    assert len(summary.added) == 2
    assert [f"a.jsonl: line {bad + 1}: " in cause for cause in summary.skipped] == [True]


@pytest.mark.parametrize("indent", [None, 0, 2])
def test_a_list_that_is_cut_short_gives_its_whole_runs(indent, tmp_path, root):
    (tmp_path / "a.json").write_text(json.dumps(numbered_runs(3), indent=indent)[:-40], "utf-8")
    summary = import_logs(tmp_path / "a.json", root)
    assert len(summary.added) == 2
    assert "item 3 onward: not valid JSON" in summary.skipped[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_files_read_the_same(encoding, tmp_path, case_of):
    text = "\r\n\r\n".join(map(json.dumps, logs.codex()))
    (tmp_path / "a.jsonl").write_bytes(text.encode(encoding))
    assert case_of(tmp_path / "a.jsonl").evidence == case_of(logs.codex()).evidence


@pytest.mark.parametrize("content", [b"", b"{}", b"hello", b"\x00\xff" * 9, b'{"a": [1]}'])
def test_an_unknown_file_lists_the_formats_and_makes_no_study(content, tmp_path, root):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(BlindpaneError, match=r"a\.json: .*tau-bench.*claude-code.*otel"):
        import_logs(tmp_path / "a.json", root)
    assert not root.exists()


@pytest.mark.parametrize(("depth", "fits"), [(197, True), (198, False), (100_000, False)])
def test_json_may_nest_200_deep(depth, fits, tmp_path, root):
    deep = '{"messages": [{"role": "tool", "content": %s}]}' % ("[" * depth + "]" * depth)
    (tmp_path / "a.jsonl").write_text(f"{json.dumps(numbered_runs(1)[0])}\n{deep}\n", "utf-8")
    summary = import_logs(tmp_path / "a.jsonl", root)
    assert len(summary.added) == 1 + fits
    assert fits or "limit of 200 deep" in summary.skipped[0]


@pytest.mark.parametrize(
    ("module", "limit", "value", "message"),
    [
        (sources, "MAX_SOURCE_BYTES", 900, "limit of 2 GiB"),
        (case_store, "MAX_CASE_BYTES", 900, "limit of 64 MiB"),
        (run_to_case, "MAX_RECORDS", 3, "limit of 3 records"),
    ],
)
def test_past_a_limit_is_refused(module, limit, value, message, tmp_path, root, monkeypatch):
    log = [*logs.chat_messages(), logs.says("x" * 1000)]
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(json.dumps(log).encode()))
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(BlindpaneError, match=message):
        import_logs(tmp_path / "a.json.gz", root)
