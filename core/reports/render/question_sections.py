"""The study's own questions: what was answered, of which producer, and how far reviewers agree."""

from collections.abc import Iterator

from blindpane.core.base.text import clipped, count, listed
from blindpane.core.reports.render.document import (
    MOST_ROWS,
    Passage,
    Plot,
    Table,
    estimates,
    in_words,
)
from blindpane.core.reports.render.outline import Figures, Outline

MOST_PRODUCERS = 6
MOST_IN_BRIEF = 2
_LONGEST_LABEL = 48
_WHY_LEFT_OUT = {
    "case missing": "on a case that is gone",
    "stale": "with a stale lock",
    "practice": "on a practice case",
    "repeat": "with a repeated lock",
    "not asked": "where no claim was contradicted",
    "does not fit": "no longer among the options (list it again, or merge it)",
}


def questions(outline: Outline) -> Iterator[Passage]:
    for name, figures in outline.figures["questions"].items():
        yield f"“{figures['text']}” ({name}): {_extent(figures)}"
        if figures["answers"] and figures["type"] != "text":
            yield from _counts(figures)
            yield from _by_producer(figures)
            yield from _agreement(figures)
        yield from _caveats(outline, figures)
        for judge, own in figures["judges"].items():
            yield f"{outline.title(judge)} gave the final answer in {in_words(own['matches'])}."


def in_brief(figures: Figures) -> Iterator[str]:
    """A sentence on each of the first questions that have answers, for the top of the report."""
    answered = [own for own in figures["questions"].values() if own["answers"]]
    for own in answered[:MOST_IN_BRIEF]:
        disputed = f"; {own['disputed']:,} disputed" if own["disputed"] else ""
        yield f"“{_label(own['text'])}” {_commonest(own)}{disputed}."
    if more := len(answered[MOST_IN_BRIEF:]):
        yield f"The full report has {count(more, 'more question')}."


def _commonest(figures: Figures) -> str:
    runs = {option: own["runs"] for option, own in figures["options"].items()}
    if not (most := max((rate["k"] for rate in runs.values()), default=0)):
        return count(figures["answers"], "answer")
    first, *tied = (option for option, rate in runs.items() if rate["k"] == most)
    tie = f" (level with {count(len(tied), 'other')})" if tied else ""
    return f"Most often “{_label(first)}”{tie}, in {most:,} of {count(runs[first]['n'], 'run')}"


def _extent(figures: Figures) -> str:
    if not figures["answers"]:
        return "nobody has answered it yet."
    extent = f"{count(figures['answers'], 'answer')} on {count(figures['runs'], 'run')}"
    if figures["unanswered"]:
        extent += f"; unanswered in {count(figures['unanswered'], 'review')}"
    is_text = figures["type"] == "text"
    return extent + (". The export's table of answers has the texts." if is_text else ".")


def _shown_options(figures: Figures) -> list[str]:
    """In the study's order. Of a long list, the commonest."""
    counts = figures["counts"]
    kept = sorted(figures["options"], key=lambda option: -counts[option])[:MOST_ROWS]
    return [option for option in counts if option in kept or figures["type"] == "scale"]


def _label(option: str) -> str:
    return clipped(option, _LONGEST_LABEL)


def _counts(figures: Figures) -> Iterator[Passage]:
    options, rows = _shown_options(figures), []
    counts_differ = any(figures["counts"][o] != figures["options"][o]["runs"]["k"] for o in options)
    for option in options:
        own, given = figures["options"][option], figures["counts"][option]
        runs = own["runs"]
        words = f"{runs['k']:,} of {count(runs['n'], 'run')}"
        if counts_differ:
            words += f", {count(given, 'answer')}"
        rows.append((option + (" (added)" if own["added"] else ""), words, runs))
    yield Plot("Runs by their final answer", rows, "share")
    if counts_differ:
        yield "A run counts once, by its final answer. The answers count every reviewer's own."
    if more := len(figures["options"]) - len(options):
        yield f"And {count(more, 'rarer option')}, in --json."
    if figures["disputed"]:
        yield (
            f"Reviewers differ on {count(figures['disputed'], 'more run')}, with no final answer "
            "until it is adjudicated."
        )
    if figures["ruled"]:
        yield f"On {count(figures['ruled'], 'run')}, the final answer is an adjudicator's."


def _by_producer(figures: Figures) -> Iterator[Passage]:
    producers = {name or "(not named)": own for name, own in figures["producers"].items()}
    if len(producers) < 2:
        return
    options = _shown_options(figures)
    shown = sorted(producers, key=lambda name: -sum(producers[name]["counts"].values()))
    shown, more = sorted(shown[:MOST_PRODUCERS]), len(shown) - MOST_PRODUCERS
    rows = [
        [_label(o), *(f"{producers[name]['final'][o]['k']:,}" for name in shown)] for o in options
    ]
    if figures["disputed"]:
        rows.append(["(disputed)", *(f"{producers[name]['disputed']:,}" for name in shown)])
    notes = [f"And {count(more, 'more producer')}, in --json."] if more > 0 else []
    yield Table("Runs by producer", ["Answer", *shown], rows, notes)
    shares = (([name, _label(o)], producers[name]["final"][o]) for name in shown for o in options)
    yield estimates("Shares of each producer's runs", ["Producer", "Answer"], shares, detail=True)


def _agreement(figures: Figures) -> Iterator[Passage]:
    alpha = in_words(figures["alpha"], "coefficient")
    over = f" on {count(figures['pairable'], 'run')}" if figures["pairable"] else ""
    whole = ", on the whole set of options" if figures["type"] == "several" else ""
    yield f"Agreement{over}{whole}: {figures['level']} alpha is {alpha}."
    if figures["type"] == "several" and figures["pairable"]:
        rows = (([_label(o)], figures["options"][o]["alpha"]) for o in _shown_options(figures))
        yield estimates("Alpha for each option", ["Option"], rows, "coefficient")


def _caveats(outline: Outline, figures: Figures) -> Iterator[str]:
    if blind := figures["blind"]:
        told = f"It is a blind question, but {count(figures['after_reveal'], 'answer')} came after "
        told += "the reveal."
        if blind["alpha"]["value"] is not None:
            alpha = in_words(blind["alpha"], "coefficient")
            told += f" On the {blind['answers']:,} given before it, alpha is {alpha}."
        yield told
    if merged := [f"“{old}” as “{new}”" for old, new in figures["merged"].items()]:
        yield f"Merged by study.toml, which can raise agreement: {listed(merged, 5)}."
    if unknown := [f"“{name}”" for name in figures["unknown_merges"]]:
        yield f"Not merged, as nobody gave this answer: {listed(unknown, 5)}. Check its spelling."
    if figures["reworded"]:
        yield f"Given to an earlier wording: {count(figures['reworded'], 'answer')}."
    if left_out := [f"{n:,} {_WHY_LEFT_OUT[why]}" for why, n in figures["left_out"].items()]:
        yield f"Answers left out: {'; '.join(left_out)}."
    if figures["answers"] and outline.figures["success_claims"].get("estimate"):
        yield "These are counts of the reviewed runs, and are not weighted for the draw."
    if figures["answers"] and outline.several:
        yield f"Only answers in the condition {figures['condition']} are counted."


def method(figures: Figures) -> Iterator[str]:
    if any(own["answers"] and own["level"] for own in figures["questions"].values()):
        yield (
            "On the study's own questions, each reviewer's latest answer counts, and a run's final "
            "answer is unanimous or an adjudicator's; agreement is Krippendorff's alpha, ordinal "
            "for scales and nominal otherwise."
        )
