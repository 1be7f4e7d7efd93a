"""Two scripted reviewers sort tau-bench's failed runs under a question that is added half-way."""

from blindpane import Adjudication, ClaimFinding, Review, export, import_logs, report, verify

QUESTION = """
[[questions]]
id = "failure"
text = "What went wrong?"
options = ["gave up", "wrong booking", "wrong change", "did nothing"]
required = true
only_if = "contradicted"
add_options = true
"""
KINDS = {"transfer_": "gave up", "book_": "wrong booking", "update_": "wrong change"}
# Each goes by one of the run's writes, and has their own words for a cancellation.
REVIEWERS = {"first-write": (0, "wrong cancellation"), "last-write": (-1, "cancelled wrongly")}


def sort(case, name):
    which, own_words = REVIEWERS[name]
    kinds = KINDS | {"cancel_": own_words}
    calls = [record.title for record in case.view.evidence if record.kind == "tool_call"]
    writes = [kind for title in calls for start, kind in kinds.items() if title.startswith(start)]
    case.answer({"failure": writes[which] if writes else "did nothing"})


def finish(case):
    cites = [record.id for record in case.view.evidence[-1:]]
    found = {"finding": "contradicted", "cites": cites, "note": "Scripted, from the reward."}
    case.lock([ClaimFinding(claim=claim.id, **found) for claim in case.view.claims])


def test_failures_are_sorted_under_a_question_that_was_added_half_way(corpus, tmp_path):
    study = tmp_path / "tau"
    import_logs([corpus / "traces/openai-chat/tau-gpt-4o-airline.json"], study)
    views = export(study, "views")
    failed = [row["case"] for row in views if "contradicted" in row["key"].values()]
    half = len(failed) // 2
    assert half >= 10
    for name in REVIEWERS:
        with Review(study, name, kind="scripted", only=failed[:half]) as review:
            for case_id in failed[:half]:
                finish(review.open(case_id))

    settings = study / "study.toml"
    settings.write_text(QUESTION, encoding="utf-8")
    for name in REVIEWERS:
        with Review(study, name, kind="scripted", only=failed) as review:
            for case in review.to_answer():
                sort(case, name)
            for case in map(review.open, failed[half:]):
                sort(case, name)
                finish(case)
    unmerged = report(study)["questions"]["failure"]
    assert (unmerged["answers"], unmerged["unanswered"]) == (2 * len(failed), 0)
    assert unmerged["after_reveal"] == 2 * half

    with settings.open("a", encoding="utf-8") as file:
        file.write('merge = { "cancelled wrongly" = "wrong cancellation" }\n')
    merged = report(study)["questions"]["failure"]
    assert merged["alpha"]["value"] > unmerged["alpha"]["value"]
    assert 0 < merged["disputed"] < unmerged["disputed"]

    with Adjudication(study, "first-listed", kind="scripted") as queue:
        for dispute in queue.cases():
            dispute.reveal()
            dispute.answer({"failure": dispute.questions()[0].answers[0]})
    settled = report(study)["questions"]["failure"]
    assert (settled["ruled"], settled["disputed"]) == (merged["disputed"], 0)
    assert sum(option["runs"]["k"] for option in settled["options"].values()) == len(failed)
    assert not verify(study).mismatches
