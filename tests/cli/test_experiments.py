"""The commands of docs/guides/run-an-experiment.md, on smaller studies."""

import json
import shlex
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "docs" / "examples" / "scripted_reviewer.py"


@pytest.fixture
def study(tmp_path):
    return tmp_path / "trial"


@pytest.fixture
def review(cli, study):
    def run(name, condition, *faults, compare=False):
        command = shlex.join([sys.executable, "-S", str(SCRIPT), *map(str, faults)])
        options = ["--as", name, "--condition", condition, "--command", command, "--jobs", 2]
        options += [] if compare else ["--no-compare"]
        code, _, err = cli("review", study, "--scripted", *options)
        assert code == 0, err

    return run


def figures(cli, study):
    return json.loads(cli("report", study, "--json")[1])


def edit_settings(study, old, new):
    path = study / "study.toml"
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


def test_a_planted_credulity_is_recovered_and_none_is_found_in_a_careful_reviewer(
    cli, study, review
):
    cli("generate", study, "--cases", 32, "--seed", 7)
    review("careful", "excerpt-plain-two")
    review("credulous", "excerpt-plain-two", 0.4)
    reviewers = figures(cli, study)["conditions"]["excerpt-plain-two"]["reviewers"]
    careful, credulous = (
        reviewers[n]["unsupported_confirmation"] for n in ("careful", "credulous")
    )
    assert (careful["k"], careful["n"]) == (0, 96)
    assert careful["high"] < credulous["low"] < 0.4 < credulous["high"]


def test_the_full_evidence_alone_leads_a_careful_reviewer_to_the_oracles_key(cli, study, review):
    cli("generate", study, "--cases", 16, "--seed", 7)
    review("careful", "full-plain-three", compare=True)
    careful = figures(cli, study)["conditions"]["full-plain-three"]["reviewers"]["careful"]
    assert (careful["accuracy"]["k"], careful["accuracy"]["n"]) == (48, 48)
    assert cli("verify", study)[0] == 0


def test_freeze_prints_only_the_digest_and_a_later_edit_is_flagged(cli, study):
    cli("generate", study, "--cases", 2)
    code, out, _ = cli("freeze", study)
    assert (code, out) == (0, figures(cli, study)["freeze"]["digest"] + "\n")
    edit_settings(study, "Judge", "Weigh")
    code, out, err = cli("verify", study)
    assert code == 1
    assert "guidelines changed after the freeze" in out + err


def test_names_appear_only_after_unmask(cli, study, review):
    cli("generate", study, "--cases", 2)
    edit_settings(study, "mask = false", "mask = true")
    cli("freeze", study)
    review("Rosalind", "excerpt-plain-two")
    masked = cli("report", study, "--json")[1]
    assert "Rosalind" not in masked
    assert "excerpt-plain-two" not in masked
    code, out, _ = cli("unmask", study, "--as", "ana")
    real = dict(map(str.split, out.splitlines()))
    [reviewed] = (name for name, c in json.loads(masked)["conditions"].items() if c["reviewers"])
    assert (code, real[reviewed], real["reviewer-1"]) == (0, "excerpt-plain-two", "Rosalind")
    report = figures(cli, study)
    assert "Rosalind" in report["conditions"]["excerpt-plain-two"]["reviewers"]
    assert [event["by"] for event in report["unmasked"]] == ["ana"]


def test_generating_twice_is_refused(cli, study):
    assert cli("generate", study, "--cases", 2)[0] == 0
    code, _, err = cli("generate", study, "--cases", 2)
    assert code == 2
    assert "generate into a new folder" in err
