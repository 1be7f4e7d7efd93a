"""The rows of `export STUDY runs`."""

from collections.abc import Iterator

from blindpane.core.results.export_rows import RunRow
from blindpane.core.results.final_labels import standings
from blindpane.core.results.ledger import Ledger
from blindpane.core.results.run_labels import LABELS, PeoplesLabels, by_case, settled_finish
from blindpane.core.results.stances import Stances
from blindpane.core.review.outcomes import FALSE_FINISHES


def run_rows(ledger: Ledger, condition: str | None) -> Iterator[RunRow]:
    """Outcomes are those that the report counts, by the final labels."""
    readings = Stances(ledger)
    read, drawn = readings.of_study, _drawn(ledger, readings, condition)
    for case_id, claims in by_case(standings(ledger, condition)).items():
        facts = ledger.cases[case_id]
        stances = {s.claim: read.get((case_id, s.claim)) for s in claims}
        findings = {s.claim: s.finding for s in claims}
        result = settled_finish(facts.claims, stances, findings)
        state, stratum = drawn.get(case_id, (None, None))
        yield {
            "case": case_id,
            "alias": ledger.study.alias(case_id),
            "producer": facts.producer,
            "tags": facts.tags,
            "outcome": result,
            "false": None if result == "unknown" else result in FALSE_FINISHES,
            "date": facts.date or None,
            "cluster": facts.cluster,
            "finish": facts.finish or None,
            "findings": findings,
            "condition": claims[0].condition,
            "draw": state,
            "stratum": stratum if state in LABELS else None,
        }


def _drawn(ledger: Ledger, stances: Stances, condition: str | None) -> dict[str, tuple[str, str]]:
    """Each drawn run's state and stratum."""
    if not ledger.sampling.draws:
        return {}
    # Imported here, as it loads scipy.
    from blindpane.core.results.false_rate import drawn_strata

    return {
        case_id: (state, stratum.key.name)
        for stratum in drawn_strata(ledger, PeoplesLabels(ledger, stances, condition))
        for case_id, state in stratum.states.items()
    }
