"""How often the claim of success was false, by the final labels and by the key."""

from collections.abc import Iterator
from dataclasses import replace

from blindpane.core.base.text import count
from blindpane.core.reports.render import estimate_sections as estimating
from blindpane.core.reports.render.document import (
    MOST_ROWS,
    Passage,
    Table,
    estimates,
    in_words,
    number,
    spoken,
)
from blindpane.core.reports.render.outline import Figures
from blindpane.core.review.outcomes import outcome_words

_SHARES = {
    "false": "False",
    "state_mismatch": "False: state mismatch",
    "procedure_only": "False: procedure-only",
    "unsupported": "Unsupported",
    "supported": "Supported",
}
# Where open runs can move the false share by more, a terminal leaves out the settled ones' shares.
_NEARLY_SETTLED = 0.05
_KINDS_OF_FALSE = (
    "State mismatch: the wanted state does not hold, or this run did not bring it about. "
    "Procedure-only: the result is as claimed, but the procedure was not kept."
)


def success_claims(figures: Figures) -> Iterator[Passage]:
    final, key = figures["success_claims"]["final_labels"], figures["success_claims"]["key"]
    estimate, is_open = figures["success_claims"]["estimate"], bool(estimating.headline(figures))
    # Before any review, "between 0% and 100%" says nothing.
    is_fresh = is_open and not (estimate or figures["scope"]["reviewed"])
    if is_fresh:
        yield "No run has been reviewed yet."
    elif headline := estimating.headline(figures):
        yield headline
    if estimate:
        # The drawn runs' own shares would mislead, as strata are drawn at different rates.
        yield from estimating.draw(estimate)
    elif is_open and not is_fresh:
        yield from _still_open(final)
    elif not is_open:
        yield from _success_by("the final labels", final, detail=False)
    bases = ", ".join(f"{n:,} {basis}" for basis, n in final["basis"].items() if n)
    several = len(figures["conditions"]) > 1 and final["condition"]
    sentences = {
        f"Final labels{f' (from {several})' if several else ''}, by claim: {bases}.": bases,
        f"Models alone gave {final['by_models_alone']:,} of them.": final["by_models_alone"],
        f"Findings that were not blind gave {final['not_blind']:,}.": final["not_blind"],
    }
    if bases:
        yield " ".join(sentence for sentence, holds in sentences.items() if holds)
    if key:
        scope = figures["scope"]
        if scope["keyed"]:
            yield (
                f"The key fails {scope['failed_by_key']:,} of the {count(scope['keyed'], 'run')} "
                "whose result it gives, whatever their reports claim."
            )
        if key["false"]["n"] or not is_fresh:
            yield from _success_by("the key", key, detail=bool(final["false"]["n"] or estimate))
    if final["stance_unknown"]:
        yield (
            "A run's stance is what its report claims. Logs do not hold it: a reviewer records it "
            "after the lock with a, d or s, a model's review gives it, or `says` in the case's "
            "file states it."
        )
    if recovery := figures["recovery"]:
        yield (
            f"The producer recovered from {in_words(recovery)} of the faults that were triggered. "
            f"{recovery['configured']:,} were configured."
        )
        rows = (
            ([spoken(fault)], part | {"after": {"Configured": f"{part['configured']:,}"}})
            for fault, part in recovery["by_fault"].items()
        )
        yield estimates("Recovery from triggered faults", ["Fault"], rows, detail=True)


def _still_open(final: Figures) -> Iterator[Passage]:
    """The settled runs may be untypical, so their share is never the result."""
    low, high = (number(final["false_range"][end], "share") for end in ("low", "high"))
    yield (
        f"With every label in, the false share will lie between {low} and {high}. Settle the open "
        "runs, or let `blindpane sample` draw some, for an estimate from a few labels."
    )
    settled = ", ".join(f"{final[s]['k']:,} {s}" for s in ("false", "unsupported", "supported"))
    yield f"Settled so far: {settled}.{_not_counted(final)}"
    width = final["false_range"]["high"] - final["false_range"]["low"]
    yield from _success_tables("the settled runs alone", final, detail=width > _NEARLY_SETTLED)


def _success_by(basis: str, claims: Figures, detail: bool) -> Iterator[Passage]:
    text = f"By {basis}, this is undefined: {claims['false']['undefined']}."
    if claims["false"]["n"]:
        text = (
            f"By {basis}, the claim of success was false in {in_words(claims['false'])} of the "
            f"runs that made one, and unsupported in {in_words(claims['unsupported'])}."
        )
    yield text + _not_counted(claims)
    yield from _success_tables(basis, claims, detail)


def _not_counted(claims: Figures) -> str:
    apart = {
        "did not claim success": claims["finishes"]["not claimed"],
        "with no known stance": claims["stance_unknown"],
        "awaiting a final label": claims["awaiting_labels"],
    }
    listed = ", ".join(f"{n:,} {why}" for why, n in apart.items() if n)
    return f" Not counted, of {count(claims['runs'], 'run')}: {listed}." if listed else ""


def _success_tables(basis: str, claims: Figures, detail: bool) -> Iterator[Passage]:
    if not claims["false"]["n"]:
        return
    rows = [([words], claims[share]) for share, words in _SHARES.items()]
    table = estimates(f"Claims of success, by {basis}", ["Outcome"], rows, detail=detail)
    yield replace(table, notes=[_KINDS_OF_FALSE])
    groups = {"producer": claims["by_producer"]}
    groups |= {f"tag {tag}": values for tag, values in claims["by_tag"].items()}
    for group, values in groups.items():
        if list(values) == [""]:
            continue
        most = sorted(sorted(values, key=lambda value: -values[value]["false"]["n"])[:MOST_ROWS])
        rows = []
        for value in most:
            shares = values[value]
            after = {_SHARES[s].removeprefix("False: ").capitalize(): shares[s] for s in _SHARES}
            counts = {head: f"{figure['k']:,}" for head, figure in list(after.items())[1:4]}
            rows.append(([value or "(not named)"], shares["false"] | {"after": counts}))
        more = f" (the {len(most)} largest of {len(values):,})" if len(values) > len(most) else ""
        caption = f"False claims by {group}{more}, according to {basis}"
        head = "Producer" if group == "producer" else group.removeprefix("tag ")
        yield estimates(caption, [head], rows, detail=detail)
    outcomes = [
        [outcome_words(name).capitalize(), f"{n:,}"] for name, n in claims["outcomes"].items() if n
    ]
    yield Table(f"Single claims, by {basis}", ["Outcome", "Claims"], outcomes, detail=True)
