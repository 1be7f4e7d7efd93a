from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import make_study, work

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.results.status import status
from blindpane.core.review.protocol import Review
from blindpane.core.study.assignment import assign
from blindpane.core.study.settings import Settings

TEAM = ["ana", "ben", "chen", "dara"]


def ids(number):
    return [f"c{n}" for n in range(number)]


def loads(assigned):
    return Counter(who for chosen in assigned.values() for who in chosen)


@given(st.integers(0, 90), st.integers(2, 4), st.sampled_from([0.25, 0.5, 1, 2]), st.text("ab"))
def test_each_case_gets_its_overlap_and_loads_differ_by_one_at_most(cases, team, overlap, seed):
    settings = Settings(reviewers=TEAM[:team], overlap=overlap, seed=seed)
    assigned = assign(settings, ids(cases), {})
    twice = round(cases * overlap)
    expected = [overlap] * cases if overlap >= 1 else [1] * (cases - twice) + [2] * twice
    assert sorted(map(len, assigned.values())) == expected
    each = [loads(assigned)[who] for who in TEAM[:team]]
    assert max(each) - min(each) <= 1


def test_work_done_as_planned_and_the_order_of_names_change_nothing():
    planned = assign(Settings(reviewers=TEAM, overlap=2), ids(50), {})
    finished = {case: {min(chosen)} for case, chosen in list(planned.items())[::3]}
    assert assign(Settings(reviewers=TEAM[::-1], overlap=2), ids(50), finished) == planned


def test_more_cases_and_reviewers_leave_finished_work_alone():
    before = assign(Settings(reviewers=TEAM[:3], overlap=2), ids(40), {})
    finished = dict(list(before.items())[:25])
    after = assign(Settings(reviewers=TEAM, overlap=2), ids(60), finished)
    assert all(after[case] == finished[case] for case in finished)
    assert set(map(len, after.values())) == {2}
    assert loads(after)["dara"] > 10


def test_an_absent_reviewers_unfinished_work_moves_and_is_still_done_twice():
    before = assign(Settings(reviewers=TEAM, overlap=2), ids(40), {})
    bens = [case for case, chosen in before.items() if "ben" in chosen]
    finished = {case: {"ben"} for case in bens[:5]}
    settings = Settings(reviewers=TEAM, overlap=2, reassign={"Ben": "ana"})
    after = assign(settings, ids(40), finished)
    assert loads(after)["ben"] == 5
    assert set(map(len, after.values())) == {2}
    assert all("ana" in after[case] for case in bens[5:])
    assert all(after[case] == before[case] for case in before if case not in bens[5:])


def test_a_mistyped_name_is_refused_and_an_unnamed_model_reviews_everything(tmp_path):
    study = make_study(tmp_path, 8, reviewers=TEAM, overlap=1)
    with pytest.raises(BlindpaneError, match="did you mean `ana`"):
        Review(study, "anna")
    with Review(study, "judge", kind="model") as review:
        assert len(review.order) == 8


def test_status_shows_progress_for_those_who_have_not_begun_too(tmp_path, cli):
    study = make_study(tmp_path, 4, reviewers=["ana", "ben"])
    work(study, "ana", {"c0": "vc"})
    with Review(study, "ana") as review:
        review.open("c1").defer()
    rows = [(r.reviewer, r.locked, r.assigned, r.deferred, r.median_seconds) for r in status(study)]
    assert rows == [("ana", 1, 4, 1, 5), ("ben", 0, 4, 0, None)]
    code, out, _ = cli("status", tmp_path)
    assert code == 0
    assert "1 of 4" in out
    assert "verified" not in out and "contradicted" not in out
