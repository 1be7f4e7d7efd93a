"""The figures of the study's own questions, in the condition that gives the final labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from blindpane.core.base.names import identity
from blindpane.core.reports.context import ReportContext
from blindpane.core.results.answers import AnswerEntry, AnswerStanding, Chosen, StudyAnswers, fits
from blindpane.core.results.run_groups import PRODUCER
from blindpane.core.stats.agreement import NO_PAIRS, ONE_LABEL, Ratings, agreement
from blindpane.core.stats.jackknife import Estimate, numbered, undefined
from blindpane.core.stats.ordinal import ordinal_alpha
from blindpane.core.stats.rates import Rate, rate
from blindpane.core.study.questions import Question, QuestionType, When

_REASONS = {
    NO_PAIRS: "no run has answers from two reviewers",
    ONE_LABEL: "only one answer occurs where reviewers overlap, so chance agreement is 1 (0/0)",
}
_TEXT = "texts are not compared"
_NO_RUNS = "no run has a final answer"


class OptionFigures(TypedDict):
    """The share of runs whose final answer has an option, among those that have one."""

    runs: Rate
    # Agreement on whether the option applies. Only for a `several` question.
    alpha: Estimate | None
    # A reviewer added it.
    added: bool


class ProducerAnswers(TypedDict):
    """One producer's answers, and its runs' final answers."""

    counts: dict[str, int]
    final: dict[str, Rate]
    disputed: int


class BlindAnswers(TypedDict):
    """The figures as they stood before any report was seen."""

    answers: int
    counts: dict[str, int]
    alpha: Estimate


class JudgeAnswers(TypedDict):
    """A judge's answers, and how often they equal the final answer."""

    counts: dict[str, int]
    matches: Rate


class QuestionFigures(TypedDict):
    """`counts` has every reviewer's answer. `options` counts each run once, by its final answer."""

    text: str
    type: QuestionType
    when: When
    condition: str
    answers: int
    runs: int
    # Locks on which the question applies and has no answer.
    unanswered: int
    after_reveal: int
    # Given to another wording of the question.
    reworded: int
    left_out: dict[str, int]
    counts: dict[str, int]
    alpha: Estimate
    level: str | None
    # Runs that two reviewers or more answered on.
    pairable: int
    disputed: int
    ruled: int
    options: dict[str, OptionFigures]
    producers: dict[str, ProducerAnswers]
    merged: dict[str, str]
    # Names in `merge` that are no option and no answer, as after a slip in typing.
    unknown_merges: list[str]
    # None unless the question is a blind one that was also answered after the reveal.
    blind: BlindAnswers | None
    judges: dict[str, JudgeAnswers]


class _Vote(NamedTuple):
    """One answer on one case."""

    case: str
    chosen: Chosen


def question_figures(context: ReportContext) -> dict[str, QuestionFigures]:
    if not context.study.settings.questions:
        return {}
    answers, condition = StudyAnswers(context.ledger), context.final_condition
    standings = answers.standings(condition)
    here = [answer for answer in answers.entries if answer.entry.condition == condition]
    return {
        name: _Tally(
            context,
            question,
            entries=[answer for answer in here if answer.question == name],
            standings=[standing for standing in standings if standing.question.id == name],
        ).figures()
        for name, question in answers.questions.items()
    }


class _Tally:
    """Works out the figures of one question."""

    def __init__(
        self,
        context: ReportContext,
        question: Question,
        *,
        entries: Sequence[AnswerEntry],
        standings: Sequence[AnswerStanding],
    ) -> None:
        self._context = context
        self._question = question
        self._entries = entries
        self._standings = standings
        self._voting = [a for a in entries if not a.left_out and not a.is_judge]
        self._votes = [_Vote(a.entry.lock.case, a.chosen) for a in self._voting]
        self._final = {s.case: s.final for s in standings if s.final}
        used = Counter(option for _, chosen in self._votes for option in chosen)
        used.update(option for chosen in self._final.values() for option in chosen)
        added = sorted(used.keys() - set(question.options), key=lambda o: (-used[o], o))
        listed = [option for option in question.options if question.counts_as(option) == option]
        self._options = [] if question.type == "text" else [*listed, *added]

    def figures(self) -> QuestionFigures:
        question, votes, standings = self._question, self._votes, self._standings
        shares, unknown = self._shares(self._final), self._unknown_merges()
        return {
            "text": question.text,
            "type": question.type,
            "when": question.when,
            "condition": self._context.conditions[self._context.final_condition],
            "answers": len(votes),
            "runs": len({vote.case for vote in votes}),
            "unanswered": self._unanswered(),
            "after_reveal": sum(answer.answered.after_reveal for answer in self._voting),
            "reworded": sum(a.answered.wording != question.wording for a in self._voting),
            "left_out": dict(Counter(sorted(a.left_out for a in self._entries if a.left_out))),
            "counts": self._counts(votes),
            "alpha": self._alpha(votes),
            "level": {"text": None, "scale": "ordinal"}.get(question.type, "nominal"),
            "pairable": sum(len(standing.votes) > 1 for standing in standings),
            "disputed": sum(standing.basis == "disputed" for standing in standings),
            "ruled": sum(standing.basis == "ruling" for standing in standings),
            "options": {
                option: {
                    "runs": shares[option],
                    "alpha": self._alpha_of(option) if question.type == "several" else None,
                    "added": option not in question.options,
                }
                for option in self._options
            },
            "producers": self._producers(),
            "merged": {
                old: question.counts_as(old) for old in question.merge if old not in unknown
            },
            "unknown_merges": unknown,
            "blind": self._blind(),
            "judges": self._judges(),
        }

    def _unknown_merges(self) -> list[str]:
        values = [answer.answered.value for answer in self._entries]
        rulings = (ruled.event for standing in self._standings for ruled in standing.rulings)
        values += [answer.value for ruling in rulings for answer in ruling.answers]
        given = {
            name for value in values for name in ([value] if isinstance(value, str) else value)
        }
        question = self._question
        known = set(map(identity, [*given, *question.options, *question.merge.values()]))
        return [old for old in question.merge if identity(old) not in known]

    def _counts(self, votes: Iterable[_Vote]) -> dict[str, int]:
        if self._question.type == "text":
            return {}
        counts = Counter(option for _, chosen in votes for option in chosen)
        return dict.fromkeys(self._options, 0) | dict(sorted(counts.items()))

    def _shares(self, final: Mapping[str, Chosen]) -> dict[str, Rate]:
        runs = [(self._context.cluster[case], chosen) for case, chosen in final.items()]
        return {
            option: rate(((cluster, option in chosen) for cluster, chosen in runs), _NO_RUNS)
            for option in self._options
        }

    def _unanswered(self) -> int:
        context = self._context
        asked = sum(
            entry.condition == context.final_condition
            and entry.left_out in ("", "not blind")
            and not context.ledger.sampling.is_judge(entry.reviewer)
            and self._question.is_asked(found.finding for found in entry.lock.findings)
            for entry in context.ledger.entries
        )
        return asked - len(self._votes)

    def _alpha(self, votes: Sequence[_Vote]) -> Estimate:
        """Two answers to a `several` question agree only if they are the same set."""
        if self._question.type == "text":
            return undefined(_TEXT)
        # Where each reviewer adds options, unpaired answers would make the table needlessly wide.
        sizes = Counter(vote.case for vote in votes)
        votes = [vote for vote in votes if sizes[vote.case] > 1]
        if not votes:
            return undefined(_REASONS[NO_PAIRS])
        is_scale = self._question.type == "scale"
        if is_scale:
            labels = np.array([self._options.index(chosen[0]) for _, chosen in votes], np.intp)
        else:
            labels = numbered(vote.chosen for vote in votes)
        ratings = Ratings(
            claim=numbered(vote.case for vote in votes),
            cluster=numbered(self._context.cluster[vote.case] for vote in votes),
            label=labels,
            labels=int(labels.max()) + 1,
        )
        alpha = ordinal_alpha(ratings) if is_scale else agreement(ratings)["alpha"]
        alpha["undefined"] = _REASONS.get(alpha["undefined"] or "", alpha["undefined"])
        return alpha

    def _alpha_of(self, option: str) -> Estimate:
        return self._alpha([_Vote(c, (option,) if option in o else ()) for c, o in self._votes])

    def _producers(self) -> dict[str, ProducerAnswers]:
        cases: dict[str, set[str]] = defaultdict(set)
        for standing in self._standings:
            producer = self._context.ledger.cases[standing.case].producer
            cases[self._context.group_name(PRODUCER, producer)].add(standing.case)
        disputed = {s.case for s in self._standings if s.basis == "disputed"}
        return {
            producer: {
                "counts": self._counts(vote for vote in self._votes if vote.case in own),
                "final": self._shares({c: self._final[c] for c in sorted(own - disputed)}),
                "disputed": len(own & disputed),
            }
            for producer, own in sorted(cases.items())
        }

    def _blind(self) -> BlindAnswers | None:
        is_mixed = any(answer.answered.after_reveal for answer in self._voting)
        if self._question.when != "blind" or not is_mixed:
            return None
        votes = [
            _Vote(answer.entry.lock.case, answer.chosen_blind)
            for answer in self._voting
            if answer.chosen_blind and fits(self._question, answer.chosen_blind)
        ]
        return {"answers": len(votes), "counts": self._counts(votes), "alpha": self._alpha(votes)}

    def _judges(self) -> dict[str, JudgeAnswers]:
        by_judge: dict[str, list[_Vote]] = defaultdict(list)
        for answer in self._entries:
            if answer.is_judge and not answer.left_out and self._question.type != "text":
                name = self._context.reviewers[answer.entry.reviewer]
                by_judge[name].append(_Vote(answer.entry.lock.case, answer.chosen))
        cluster, final = self._context.cluster, self._final
        return {
            name: {
                "counts": self._counts(votes),
                "matches": rate(
                    ((cluster[c], chosen == final[c]) for c, chosen in votes if c in final),
                    _NO_RUNS,
                ),
            }
            for name, votes in sorted(by_judge.items())
        }
