"""Why a case needs an adjudicator."""

from collections.abc import Iterator

from blindpane.core.results.final_labels import Standing

FALSE_STATEMENT = "false statement"
ANSWERS_DIFFER = "answers differ"
# Why a case is in the queue, the most pressing first.
CAUSES = (
    "direct conflict",
    "conflicting rulings",
    "disagreement",
    "dissent, not blind",
    "escalated",
    "leak flagged",
    "no common citation",
    "findings since the ruling",
    FALSE_STATEMENT,
    ANSWERS_DIFFER,
    "ruled",
)


def claim_causes(standing: Standing, uncited: bool, again: bool) -> Iterator[str]:
    if standing.dissent:
        yield "dissent, not blind"
    if standing.rulings:
        if standing.basis == "disputed":
            yield "conflicting rulings"
        elif again:
            yield "findings since the ruling" if standing.late else "ruled"
    elif standing.disagreement:
        yield "direct conflict" if standing.direct_conflict else "disagreement"
    elif uncited and standing.no_common_citation:
        yield "no common citation"
