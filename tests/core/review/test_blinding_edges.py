"""Where the seal and the record of exposure could give way, or hold when they should not."""

import os
import time
import traceback

import pytest
from studies import REPORT, findings, make_study, work, write_case

from blindpane import BlindpaneError, Review, export
from blindpane.core.review import sealed_case

LONG_REPORT = {"text": "I refunded the order in full, " * 3 + "and told the customer so."}


def seen_before(root, case_id):
    with Review(root, "ana") as review:
        return review.open(case_id).seen_before


def test_a_summary_shows_no_evidence(tmp_path):
    make_study(tmp_path, 1, conditions={"told": {"view": "summary"}})
    with Review(tmp_path, "ana") as review:
        view = review.open("c0").view
    assert (view.evidence, view.report) == ((), REPORT)


def test_the_error_of_an_unreadable_case_has_neither_its_name_nor_the_cause(tmp_path):
    path = write_case(tmp_path, "refund-fails")
    with Review(tmp_path, "ana") as review:
        case_id = path.stem
        path.write_text(f"report = {REPORT}", "utf-8")
        with pytest.raises(BlindpaneError, match="unreadable") as caught:
            review.open(case_id)
    assert case_id not in "".join(traceback.format_exception(caught.value))


def test_the_reveal_gives_the_report_as_it_is_at_the_lock(tmp_path):
    write_case(tmp_path, "c0")
    with Review(tmp_path, "ana") as review:
        case = review.open("c0")
        write_case(tmp_path, "c0", report={"text": "It failed."})
        case.lock(findings("vv"))
        assert case.reveal().text == "It failed."


def test_an_edit_that_keeps_the_files_size_and_time_is_noticed(tmp_path, monkeypatch):
    """As `cp -p` and `rsync --inplace --times` can make."""
    monkeypatch.setattr(sealed_case, "_SETTLED_NS", -(10**9))
    path = write_case(tmp_path, "c0", task="Refund order 1.")
    before = path.stat()
    with Review(tmp_path, "ana") as review:
        case = review.open("c0")
        while path.stat().st_ctime_ns == before.st_ctime_ns:
            time.sleep(0.01)
            write_case(tmp_path, "c0", task="Refund order 2.")
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        with pytest.raises(BlindpaneError, match="edited while it was open"):
            case.lock(findings("vv"))


def test_a_lock_that_unseals_the_report_ends_blindness_by_itself(tmp_path):
    write_case(tmp_path, "c0")
    with Review(tmp_path, "ana") as review:
        review.open("c0").lock(findings("vv"))
    write_case(tmp_path, "c0", task="Reworded.")
    assert seen_before(tmp_path, "c0")


def test_a_lock_with_no_reveal_spoils_no_other_case_with_its_view(tmp_path):
    make_study(tmp_path, 0, reveal="end")
    for case_id in ("first", "second"):
        write_case(tmp_path, case_id, twin="pair", report={"text": f"The {case_id}."})
    work(tmp_path, "ana", {"first": "vv"})
    write_case(tmp_path, "first", task="Reworded.")
    assert not seen_before(tmp_path, "second")


def test_a_short_report_of_a_removed_case_spoils_no_other_run(tmp_path):
    make_study(tmp_path, 2)
    work(tmp_path, "ana", {"c0": "vv"})
    (tmp_path / "cases" / "c0.toml").unlink()
    assert not seen_before(tmp_path, "c1")


@pytest.mark.parametrize(("removed", "blind"), [("c0", True), ("c1", False)])
def test_a_long_report_marks_a_run_as_seen_only_if_its_case_is_gone(tmp_path, removed, blind):
    make_study(tmp_path, 1)
    write_case(tmp_path, "c1", target="order-1", report=LONG_REPORT)
    work(tmp_path, "ana", {"c0": "vv", "c1": "vv"})
    (tmp_path / "cases" / f"{removed}.toml").unlink()
    write_case(tmp_path, "later", task="Reworded.", report=LONG_REPORT)
    work(tmp_path, "ana", {"later": "vv"})
    rows = export(tmp_path, "findings")
    assert {row["blind"] for row in rows if row["case"] == "later"} == {blind}
