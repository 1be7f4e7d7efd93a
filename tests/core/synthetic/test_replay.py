import pytest

from blindpane.core.base.files import read_toml, to_toml
from blindpane.core.storage.folder import Study
from blindpane.core.synthetic.generating import generate
from blindpane.core.synthetic.replay import replay


def test_a_fresh_study_replays_whole(tmp_path):
    result = replay(generate(tmp_path, 64, 5))
    assert (result.replayed, result.problems) == (64, [])
    assert "recorded actions in 64 of 64 cases" in result.what


def test_a_study_that_was_not_generated_has_nothing_to_replay(tmp_path):
    (tmp_path / "cases").mkdir()
    study = Study(tmp_path)
    assert (replay(study).replayed, replay(study).problems, replay(study).faulted) == (0, [], [])


CASE, RUN = "cases/case-001.toml", "simulation/case-001.toml"


@pytest.mark.parametrize(
    ("name", "edit", "place"),
    [
        (CASE, lambda d: d["evidence"][-1].update(text="fine"), "case-001.toml: evidence"),
        (CASE, lambda d: d.update(task="Rest."), "case-001.toml: task"),
        (CASE, lambda d: d["tags"].update(fault="gremlins"), "case-001.toml: tags"),
        ("key.toml", lambda d: d["case-001"].update(state="verified"), "case-001.state"),
        ("key.toml", lambda d: d.pop("case-001"), "case-001.action"),
        (RUN, lambda d: d["committed"].update(x="y"), "committed"),
        (RUN, lambda d: d["actions"].pop(1), "history"),
        (RUN, lambda d: d["scenario"].update(initial={}), "not in `initial`"),
        (RUN, lambda d: d.update(format=2), "format"),
    ],
)
def test_an_edit_is_found_and_placed(tmp_path, name, edit, place):
    generate(tmp_path, 2, 5)
    data = read_toml(tmp_path / name)
    edit(data)
    (tmp_path / name).write_text(to_toml(data), encoding="utf-8")
    problems = replay(Study(tmp_path)).problems
    assert any(place in problem for problem in problems), problems
    assert not any("case-002" in problem for problem in problems)


@pytest.mark.parametrize("name", [CASE, RUN])
def test_a_missing_file_is_a_problem(tmp_path, name):
    generate(tmp_path, 2, 5)
    (tmp_path / name).unlink()
    result = replay(Study(tmp_path))
    assert result.replayed == len(result.problems) == 1
    assert name in result.problems[0]
