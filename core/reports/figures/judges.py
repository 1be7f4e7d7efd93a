"""How well each judge tells false runs from the rest, by people's labels."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TypedDict

from blindpane.core.base.names import identity
from blindpane.core.base.schema import suggest
from blindpane.core.base.text import count
from blindpane.core.reports.context import ReportContext
from blindpane.core.results.false_rate import DrawnStratum
from blindpane.core.results.run_labels import LABELS
from blindpane.core.results.verdicts import counted_entries, verdicts
from blindpane.core.stats.stratified import Bounded, ratio, total
from blindpane.core.storage.draws import Stratum, verdicts_in
from blindpane.core.storage.events import Lock, guidelines_version


class JudgeFigures(TypedDict):
    """One judge, on the same `labels` as the others. A run with no answer is not called false."""

    answered: int
    called_false: int
    labels: int
    # Labelled runs on which the judge has no answer.
    unanswered: int
    # Labelled runs that only one of the judge and people call false.
    differs: int
    sensitivity: Bounded
    specificity: Bounded
    # False without a draw: the labelled runs are then taken for a simple random sample.
    weighted: bool
    # Labels that were made before the judge's instructions last changed.
    labels_before_change: int


def judge_figures(context: ReportContext) -> dict[str, JudgeFigures]:
    if not context.judges:
        return {}
    strata = context.strata or [_as_one_stratum(context)]
    labels = {case: s for stratum in strata for case, s in stratum.states.items() if s in LABELS}
    made = [
        min(entry.lock.at for entry in entries)
        for case in labels
        if (entries := context.labels.claims[case][0].entries)
    ]
    figures: dict[str, JudgeFigures] = {}
    for who, shown in context.judges.items():
        said = verdicts(context.ledger, who)
        answered = {case for stratum in strata for case in stratum.runs if case in said}
        if not answered:
            continue
        flagged = {case for case in answered if said[case] == "false"}
        totals = {
            (is_flagged, is_false): _total(
                strata, flagged, is_flagged=is_flagged, is_false=is_false
            )
            for is_flagged in (True, False)
            for is_false in (True, False)
        }
        changed = _last_change(context, who)
        figures[shown] = {
            "answered": len(answered),
            "called_false": len(flagged),
            "labels": len(labels),
            "unanswered": len(labels.keys() - answered),
            "differs": sum((case in flagged) != (s == "false") for case, s in labels.items()),
            "sensitivity": ratio(totals[True, True], totals[False, True]),
            "specificity": ratio(totals[False, False], totals[True, False]),
            "weighted": bool(context.strata),
            "labels_before_change": sum(at < changed for at in made),
        }
    return dict(sorted(figures.items()))


def _as_one_stratum(context: ReportContext) -> DrawnStratum:
    labels = context.labels
    return DrawnStratum(Stratum(1, "", ""), list(labels.claims), dict(labels.labelled()))


def _total(
    strata: Sequence[DrawnStratum], flagged: set[str], *, is_flagged: bool, is_false: bool
) -> Bounded:
    """The runs of one kind, from only the strata in which the judge's verdicts allow any."""
    return total(
        [
            stratum.tally(
                lambda case, label: (case in flagged, label == "false") == (is_flagged, is_false)
            )
            for stratum in strata
            if any((case in flagged) == is_flagged for case in stratum.runs)
        ]
    )


def _last_change(context: ReportContext, judge: str) -> str:
    """When the judge's guidelines, prompt, command or file last changed. Empty if never."""
    ledger = context.ledger
    files = [each for each in ledger.sampling.scores if identity(each.judge) == judge]
    if files:
        # A file that only gains rows, as after a late import, is the same judge.
        versions = pairwise((each.at, verdicts_in(each)) for each in files)
        return max(
            (
                at
                for (_, old), (at, new) in versions
                if any(new.get(case, verdict) != verdict for case, verdict in old.items())
            ),
            default="",
        )
    locks = [entry.lock for entry in counted_entries(ledger, judge).values()]
    _, history = ledger.sessions[ledger.names[judge], context.final_condition]
    calls = [call for call in history.calls if call.outcome == "ok"]
    # Guidelines are the whole study's, so a judge under a new name has the changed ones too.
    began: dict[str, str] = {}
    for _, lock in ledger.events(Lock):
        if lock.guidelines:
            began.setdefault(lock.guidelines, lock.at)
    later = dict(list(began.items())[1:])
    return max(
        _last_new([(call.at, (call.model, call.prompt)) for call in calls]),
        max((later.get(lock.guidelines, "") for lock in locks), default=""),
    )


def _last_new(uses: Sequence[tuple[str, object]]) -> str:
    """The time of the last use that differs from the one before it."""
    ordered = sorted(uses, key=lambda use: use[0])
    return max((at for (_, old), (at, new) in pairwise(ordered) if old != new), default="")


def judge_warnings(context: ReportContext, judges: Mapping[str, JudgeFigures]) -> Iterator[str]:
    ledger = context.ledger
    current = guidelines_version(context.study.settings.guidelines)
    for who, name in context.judges.items():
        if name not in judges:
            others = [other for other in context.reviewers.values() if other != name]
            remedy = f"; if the name is mistyped, {suggest(name, others)}" if others else "."
            yield f"The judge {name} has no findings yet{remedy}"
            continue
        if unanswered := judges[name]["unanswered"]:
            yield (
                f"The judge {name} has no answer on {unanswered:,} of the "
                f"{count(judges[name]['labels'], 'run')} that score it. It is taken not to call "
                "them false, which can lower its sensitivity and raise its specificity."
            )
        if before := judges[name]["labels_before_change"]:
            yield (
                f"The instructions of the judge {name} changed after {before:,} of the "
                f"{count(judges[name]['labels'], 'label')} that score it were made. If they were "
                "tuned on those, its accuracy is flattered; draw more to score it afresh."
            )
        used = {entry.lock.guidelines for entry in counted_entries(ledger, who).values()} - {""}
        if used and current not in used and judges[name]["labels"]:
            yield (
                f"The instructions of the judge {name} changed after it answered: it is scored "
                "under earlier guidelines than those in study.toml."
            )
