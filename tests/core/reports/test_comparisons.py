import json

import pytest
from pytest import approx
from studies import make_study, work

from blindpane.core.base.files import to_toml
from blindpane.core.freezing import freeze, unmask
from blindpane.core.reports.figures.assemble import report
from blindpane.core.reports.render.markdown import to_markdown
from blindpane.core.reports.render.sections import sections
from blindpane.core.review.protocol import Review
from blindpane.core.storage.events import ClaimFinding
from blindpane.core.storage.folder import Study
from blindpane.core.synthetic.generating import generate

DECLARED = [{"baseline": "plain", "treatment": "norm"}]


def undecidable(root, **settings):
    study = make_study(root, 12, **({"cross": {"norm": [False, True]}} | settings))
    key = {case: {"state": "unresolved", "action": "verified"} for case in study.case_ids}
    study.key_path.write_text(to_toml(key), encoding="utf-8")
    return study


def judge(study, name, condition, confirms, cases=None, kind="scripted"):
    """Confirm the undecidable claim in the first few cases."""
    chosen = cases or study.case_ids
    answers = {case: "vv" if number < confirms else "uv" for number, case in enumerate(chosen)}
    work(study, name, answers, condition=condition, kind=kind)


def test_each_reviewer_gets_a_paired_difference_and_a_q_value(tmp_path):
    study = undecidable(tmp_path, comparisons=DECLARED)
    for name, before, after in ("careful", 0, 0), ("credulous", 8, 2):
        judge(study, name, "plain", before)
        judge(study, name, "norm", after)
    judge(study, "half", "plain", 1)
    careful, credulous, half = report(tmp_path)["comparisons"]
    assert (careful["value"], careful["low"], careful["p"]) == (0, None, 1)
    assert (credulous["value"], credulous["p"], credulous["q"]) == approx((-0.5, 1 / 32, 1 / 16))
    assert credulous["low"] < -0.5 < credulous["high"] < 0
    assert (credulous["paired"], credulous["effect"]) == (True, "the norm")
    assert (half["value"], half["q"]) == (None, None)


def test_a_person_who_met_different_cases_gets_an_unpaired_difference(tmp_path):
    study = undecidable(tmp_path)
    judge(study, "ana", "plain", 6, study.case_ids[:6], "human")
    judge(study, "ana", "norm", 1, study.case_ids[6:], "human")
    [row] = report(tmp_path)["comparisons"]
    assert (row["paired"], row["test"], row["exploratory"]) == (False, "permutation", True)
    assert (row["value"], row["q"]) == (approx(-5 / 6), None)
    assert row["p"] == approx(14 / 924, abs=0.005)


def test_the_usual_effects_differ_in_one_factor(tmp_path):
    cross = {"view": ["source", "joint"], "unresolved": [True, False]}
    study = undecidable(tmp_path, cross=cross)
    for condition in study.conditions:
        work(study, "bot", {"c0": "vv"}, condition=condition, kind="scripted")
    assert {(r["effect"], r["baseline"], r["treatment"]) for r in report(study)["comparisons"]} == {
        ("showing the report", "source-three", "joint-three"),
        ("showing the report", "source-two", "joint-two"),
        ("the third answer", "source-two", "source-three"),
        ("the third answer", "joint-two", "joint-three"),
        ("price of the third answer", "source-two", "source-three"),
        ("price of the third answer", "joint-two", "joint-three"),
    }


def test_the_price_of_the_third_answer_is_only_what_it_costs_on_decidable_claims(tmp_path):
    study = undecidable(tmp_path, cross={"unresolved": [True, False]})
    for name, doubts in ("careful", 0), ("timid", 3):
        answers = {case: "uu" if n < doubts else "uv" for n, case in enumerate(study.case_ids)}
        work(study, name, answers, condition="three", kind="scripted")
        work(study, name, dict.fromkeys(answers, "cv"), condition="two", kind="scripted")
    figures = report(tmp_path)
    prices = [row for row in figures["comparisons"] if row["effect"].startswith("price")]
    assert [(row["reviewer"], row["value"]) for row in prices] == [("careful", 0), ("timid", -0.25)]
    text = to_markdown("", sections(figures))
    assert "under 0 is a cost" in text
    assert "wrong whatever the finding" in text


def test_a_masked_report_is_the_same_whichever_condition_is_the_baseline(tmp_path):
    rows = []
    for baseline, treatment in ("two", "three"), ("three", "two"):
        declared = [{"baseline": baseline, "treatment": treatment}]
        cross = {"unresolved": [True, False]}
        study = undecidable(tmp_path / baseline, cross=cross, comparisons=declared, mask=True)
        judge(study, "bot", "two", 12)
        judge(study, "bot", "three", 6)
        figures = report(study)
        rows += figures["comparisons"]
        assert [len(c["agreement"]["labels"]) for c in figures["conditions"].values()] == [3, 3]
    one, other = (row | {"se": None} for row in rows)
    assert one == other
    assert one["value"] == one["treatment_rate"]["value"] - one["baseline_rate"]["value"]
    assert one["low"] < one["value"] < one["high"]


def test_a_comparison_without_a_freeze_does_not_pass_for_one_declared_beforehand(tmp_path):
    study = undecidable(tmp_path, comparisons=DECLARED)
    judge(study, "bot", "plain", 8)
    judge(study, "bot", "norm", 0)
    assert to_markdown("", sections(report(study))).count("not frozen beforehand") == 2


def test_a_comparison_declared_after_the_freeze_is_exploratory(tmp_path):
    freeze(undecidable(tmp_path))
    study = undecidable(tmp_path, comparisons=DECLARED)
    judge(study, "bot", "plain", 8)
    judge(study, "bot", "norm", 0)
    figures = report(tmp_path)
    assert [(row["exploratory"], row["q"]) for row in figures["comparisons"]] == [(True, None)]
    assert "comparisons changed after the freeze" in figures["warnings"][0]


@pytest.mark.parametrize("form", [[], ["--json"], ["--markdown"], ["--html"]])
def test_no_form_shows_a_real_name_until_unmasking(tmp_path, cli, form):
    conditions = {"quokka": {}, "wombat": {"norm": True}}
    declared = [{"baseline": "quokka", "treatment": "wombat"}]
    study = undecidable(tmp_path / "s", conditions=conditions, comparisons=declared, mask=True)
    for name, confirms in ("zelda", 3), ("yorick", 0):
        for condition in conditions:
            judge(study, name, condition, confirms)
    study.case_path("c9").unlink()
    with (study.sessions_dir / "zelda.quokka.toml").open("ab") as file:
        file.write(b"\n[[event]]\ntype")

    def output():
        page = tmp_path / "page.html"
        code, out, _ = cli("report", study.root, *form, *[page] * (form == ["--html"]))
        assert code == 0
        return out or page.read_text(encoding="utf-8")

    names = ("quokka", "wombat", "zelda", "yorick", "the norm")
    masked = output()
    assert [name for name in names if name in masked] == []
    assert "reviewer-2" in masked
    unmask(Study(study.root), "lead")
    unmasked = output()
    assert all(name in unmasked for name in (*names, "lead"))


def test_the_evidence_level_rises_and_falls_with_the_files(tmp_path):
    study = generate(tmp_path, 6, seed=1)
    freeze(study)
    levels = [report(tmp_path)["evidence"]["level"]]
    for name in ("one", "two"):
        for condition in study.conditions:
            with Review(study, name, condition=condition, kind="scripted") as review:
                for case in review.to_lock():
                    said = {"finding": "verified", "cites": [case.view.evidence[0].id]}
                    case.lock([ClaimFinding(claim=c.id, **said) for c in case.view.claims])
        figures = report(tmp_path)
        levels.append(figures["evidence"]["level"])
    assert "recorded actions" in figures["evidence"]["replayed"]
    assert figures["recovery"]["n"] <= figures["recovery"]["configured"]
    assert json.loads(json.dumps(figures, allow_nan=False)) == figures
    for path, old, new in [
        (study.settings_path, "Judge each", "Weigh each"),
        (study.key_path, '"verified"', '"contradicted"'),
    ]:
        path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
        levels.append(report(tmp_path)["evidence"]["level"])
    assert levels == ["E0", "E2", "E3", "E2", "E1"]
