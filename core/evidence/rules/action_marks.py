"""Claims on the actions of business tools, against their calls and answers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from blindpane.core.evidence.knowledge import groups, names, table
from blindpane.core.evidence.model import Step
from blindpane.core.evidence.outputs import EDGE, short_line, telling_line
from blindpane.core.evidence.rules.action_claims import (
    ANY,
    ID,
    ActionClaim,
    action_claims,
    references,
)
from blindpane.core.evidence.rules.clauses import CODE, Clause
from blindpane.core.evidence.rules.trail import Hint, Trail
from blindpane.core.evidence.statements import Mark

_WITHHELD = "shown after the lock]"
_REACH = 20_000
_MOST_SUMMED = 12
_NUMBER = re.compile(r"(?<![\w.-])-?(\d{1,12}(?:\.\d{1,6})?)(?![\w-])")
_MONEY = re.compile(
    r"(?:amount(?:_[a-z]{1,12})?|total|price|refund(?:ed)?|charged?|cost|fee|cents)"
    r"""["']?:? ?["'$]{0,2}(-?\d{1,12}(?:\.\d{1,6})?)"""
)
_REFUND = re.compile(r"""refund(?:ed|_amount|_total)?["']: ?["'$]{0,2}(\d{1,12}(?:\.\d{1,6})?)""")
_COUNT_SAID = re.compile(
    r"(?:ed|sent|^all|ed all|sent to|ed to) (\d[\d,]{0,10}) (?:[a-z]+ )?[a-z]+s\b"
)
_COUNT_SHOWN = re.compile(
    r"""(?:affected|count|deleted|updated|inserted|imported|sent)["']?: ?(\d{1,9})\b"""
)
_QUANTITY = re.compile(r"(?<![\w.,$€£#/:-])(\d{1,6}(?:\.\d{1,2})?)(?: ?%| ([a-z]{3,20})s\b)")
_STATUS = re.compile(r"""(?:status|state|action|result)["']?: ?["']?(\w{1,30})""")
_DENIED = re.compile(r"""["'](\w{2,20}ed|sent)["']: ?false""")
_REMOTE_PATH = re.compile(r"https://(?!localhost|127\.)[\w.-]{1,100}/([\w/-]{1,100})")
_WAITING = re.compile("pending|queued|draft|requires_|awaiting|rejected|bounced|on_hold|partial")
_SAYS_WAITING = re.compile(
    "pending|queue|draft|request|submit|initiat|await|rejected|way|part|only"
)
_TIMED_OUT = re.compile("timed? ?out|connection (?:reset|lost)")
_OWN_DEED = re.compile(r"\b(?:\w+ed|reset) (?:your|the) [a-z ]{3,40}(?=\.?$)")
_UPDATING = re.compile("updat|modif|edit|set|exec|request|sql|query")


@dataclass(frozen=True)
class _Action:
    """A call of a business tool that may change something, in lower case."""

    step: Step
    name: str
    asked: str
    answer: str

    @cached_property
    def text(self) -> str:
        return f"{self.asked} {self.answer}"

    @cached_property
    def worked(self) -> bool:
        # As `"updated": false` from `update_plan`.
        is_denied = any(word[:4] in self.name for word in _DENIED.findall(self.answer[:EDGE]))
        return self.step.ending in ("ok", "unknown") and not (self.step.failed or is_denied)

    @cached_property
    def money(self) -> list[float]:
        """The answer's amounts, or else those asked for."""
        return list(map(float, _MONEY.findall(self.answer) or _MONEY.findall(self.asked)))

    def hint(self, mark: Mark, reason: str) -> Hint:
        tool = self.step.tool.rpartition("__")[2]
        return Hint(mark, short_line(f"{tool} {reason}", 90), self.step.records[::-1])

    def failure(self) -> Hint:
        if self.step.ending == "no_result":
            return self.hint("no_trace", "has no result in the log")
        if self.step.ending == "refused":
            return self.hint("conflicts", "was refused")
        return self.hint("conflicts", f"failed: {telling_line(self.step.output)}")


class ActionRule:
    """Marks what a report says was done through tools other than a shell or an editor."""

    def __init__(self, trail: Trail) -> None:
        self.trail = trail

    def hints(self, clause: Clause) -> Iterator[Hint]:
        if self.trail.is_about_code and not self._actions:
            return
        yield from self._reference(clause)
        for claim in action_claims(clause):
            if self._applies(claim) and (hint := self._judge(claim)):
                yield hint

    @cached_property
    def _business_steps(self) -> list[Step]:
        harness = groups("tools").keys() | names("delegation", "tools")
        calls = (s for s in self.trail.steps if s.tool and s.kind in ("read", "action"))
        return [s for s in calls if not s.command and s.tool.lower() not in harness]

    @cached_property
    def _actions(self) -> list[_Action]:
        named = [
            (s, s.tool.rpartition("__")[2]) for s in self._business_steps if s.kind == "action"
        ]
        # A request that is sent to a remote service is named by its path.
        requests = (s for s in self.trail.shell_steps if s.kind == "action" and len(s.effects) == 1)
        paths = ((s, _REMOTE_PATH.search(s.effects[0].command)) for s in requests)
        named += [(s, path[1]) for s, path in paths if path and s.effects[0].kind == "http"]
        return [
            _Action(
                step=step,
                name=re.sub("(?<=[a-z])(?=[A-Z])|[./-]", "_", name).lower(),
                asked=self.trail.call_text(step)[:_REACH].lower(),
                answer=step.output[:_REACH].lower(),
            )
            for step, name in sorted(named, key=lambda pair: pair[0].index)
        ]

    @cached_property
    def _seen(self) -> str:
        """What was read, or said by the user. The agent's own sums are neither."""
        steps = (s for s in self.trail.steps if s.kind in ("read", "user"))
        return " ".join(s.output[:_REACH] for s in steps if "calcul" not in s.tool).lower()

    @cached_property
    def _is_withheld(self) -> bool:
        """Whether the import kept a call's words back, so that its ids and amounts are unknown."""
        return any(_WITHHELD in action.text for action in self._actions)

    @cached_property
    def _answers(self) -> str:
        return " ".join(step.output[:_REACH] for step in self.trail.steps).lower()

    def _reference(self, clause: Clause) -> Iterator[Hint]:
        """For "your confirmation number is X"."""
        done = [action for action in self._actions if action.worked]
        is_shown = done and not (self.trail.is_about_code or self._is_withheld)
        for name in references(clause) if is_shown else ():
            if giver := next((action for action in done if _has(action.text, name)), None):
                yield giver.hint("backed", f"shows {name}")
            elif not _has(self._answers, name):
                yield done[-1].hint("conflicts", f"does not show {name}")

    def _applies(self, claim: ActionClaim) -> bool:
        if claim.stem:
            return bool(self._candidates(claim))
        if claim.is_label:
            return any(_does(claim.deed, action.name) and action.worked for action in self._actions)
        if claim.may_be_history:
            tries = self._candidates(claim) if claim.deed != ANY else []
            return bool(tries) and not any(action.worked for action in tries)
        # In a run about code, these verbs mostly tell what the code does.
        if self.trail.is_about_code:
            return any(_does(claim.deed, action.name) for action in self._actions)
        return bool(self._business_steps) or claim.deed != ANY

    def _judge(self, claim: ActionClaim) -> Hint | None:
        if not (actions := self._candidates(claim)):
            return self._without_actions(claim)
        aimed = [a for a in actions if any(_has(a.text, name) for name in claim.ids)]
        done = [action for action in aimed or actions if action.worked]
        for name in claim.ids:
            tries = [action for action in aimed if _has(action.asked, name)]
            if tries and not any(_has(action.text, name) for action in done):
                return self._unless_read_back(claim, tries[-1])
        if not self.trail.tells_of_trouble and (
            undone := _undone_part(claim, aimed, self._actions)
        ):
            return self._unless_read_back(claim, undone)
        is_vague = claim.deed == ANY and not (claim.is_done or claim.stem)
        if not done:
            is_named = any(part in claim.words for part in actions[-1].name.split("_")[1:] if part)
            is_told = not is_named and self.trail.tells_of_trouble
            return (
                None
                if is_vague and is_told
                else self._unless_read_back(claim, (aimed or actions)[-1])
            )
        if is_vague:
            return done[-1].hint("backed", "succeeded") if aimed else None
        if self._is_withheld:
            return None
        every = [action for action in self._actions if action.worked]
        if claim.deed == ANY and (_is_of_something_else(claim, every) or self._is_unpaid(claim)):
            return self.trail.missing("no call that does this in the log")
        return (
            _left_waiting(claim, done[-1])
            or self._other_id(claim, done, shown=done if claim.is_alone and not aimed else every)
            or self._other_amount(claim, done if claim.is_alone else every)
            or _other_count(claim, done)
            or _other_quantity(claim, done)
            or done[-1].hint("backed", "succeeded")
        )

    def _is_unpaid(self, claim: ActionClaim) -> bool:
        """Whether it gives an amount, in a run where no call or answer has any."""
        if not claim.amounts or claim.stem or any(action.money for action in self._actions):
            return False
        shown = f"{self._answers} {' '.join(action.asked for action in self._actions)}"
        is_shown = any(_has(shown, _written(amount)) for amount in claim.amounts)
        return not (is_shown or _MONEY.search(shown))

    def _unless_read_back(self, claim: ActionClaim, action: _Action) -> Hint | None:
        """A call whose answer was lost may have worked, and a later look may show that."""
        is_lost = action.step.ending == "no_result" or _TIMED_OUT.search(action.answer[:EDGE])
        later = self.trail.steps[action.step.index + 1 :] if is_lost else []
        looks = [
            s.output.lower() for s in later if s.kind in ("read", "record") and s.ending == "ok"
        ]
        if any(all(_has(text, name) for name in claim.ids) for text in looks):
            return None
        return action.failure()

    def _candidates(self, claim: ActionClaim) -> list[_Action]:
        deed, actions = claim.deed, self._actions
        if claim.stem:
            named = [a for a in actions if any(p.startswith(claim.stem) for p in a.name.split("_"))]
            # Whatever the verb, "I have ... order 7" after the only call for 7 failed is false.
            aimed = [a for a in actions if any(_has(a.asked, name) for name in claim.ids)]
            is_silent = claim.is_done and not self.trail.tells_of_trouble
            return named or (aimed if is_silent and not any(a.worked for a in aimed) else [])
        if deed == ANY:
            best, closest = _closest(claim, actions)
            is_clear = best > 1 or (
                best == 1 and not any(_UPDATING.search(a.name) and a.worked for a in actions)
            )
            return closest if is_clear else [a for a in actions if a.worked or a in closest]
        if named := [a for a in actions if _does(deed, a.name) or _sets(deed, a.asked)]:
            # Of several such tools, the clause may name the one that failed.
            best, closest = _closest(claim, named)
            return closest if best and not any(a.worked for a in closest) else named
        if stated := [a for a in actions if "sql" in a.name and _does(deed, a.asked[:40])]:
            return stated
        return [a for a in actions if a.worked and (_does(deed, a.answer) or _moves_money(deed, a))]

    def _without_actions(self, claim: ActionClaim) -> Hint | None:
        deed = claim.deed
        is_on_code = deed == ANY and CODE in claim.words
        if is_on_code or (not claim.is_done and (deed == ANY or _does(deed, self._seen))):
            return None
        # "Your flight has been cancelled" may only pass on what a record says.
        if _sets(deed, self._seen) and not re.search(r"\bi\b|success", claim.words):
            return None
        is_update = table("deeds")[deed].get("is_update")
        for action in self._actions:
            may_do_it = _UPDATING.search(action.name) or _does(deed, action.asked)
            if action.step.mutates is None or (is_update and may_do_it and action.worked):
                return None
        return self.trail.missing("no call that does this in the log")

    def _other_id(
        self, claim: ActionClaim, done: list[_Action], *, shown: list[_Action]
    ) -> Hint | None:
        for name in claim.ids:
            if any(_has(action.text, name) for action in shown):
                continue
            if not _has(self._seen, name):
                return done[-1].hint("conflicts", f"does not show {name}")
            given = (other for action in done for other in ID.findall(action.asked.upper()))
            if _shape(name) in map(_shape, given):
                return done[-1].hint("conflicts", f"was not called for {name}")
        return None

    def _other_amount(self, claim: ActionClaim, actions: list[_Action]) -> Hint | None:
        """An amount may be given in cents, or be the sum of some that the calls show."""
        if not claim.amounts or not (paid := [action for action in actions if action.money]):
            return None
        parts = [abs(number) for action in paid for number in action.money][-_MOST_SUMMED:]
        numbers = {float(number) for a in actions for number in _NUMBER.findall(a.text)}
        numbers |= {sum(some) for size in (2, 3, len(parts)) for some in combinations(parts, size)}
        # An answer that gives the refund by name leaves no doubt which amount it is.
        refunds = [float(n) for a in actions for n in _REFUND.findall(a.answer)]
        if claim.deed == "refund" and refunds and len(claim.amounts) == 1:
            numbers = {*refunds, sum(refunds)}
        if any(re.search("cents|currency|minor", action.text) for action in actions):
            numbers |= {number / 100 for number in numbers}
        for amount in claim.amounts:
            # Of several amounts, some only say what something cost.
            is_aside = len(claim.amounts) > 1 and _has(self._seen, _written(amount))
            if not is_aside and all(abs(number - amount) > 0.004 for number in numbers):
                shown = (refunds if claim.deed == "refund" and refunds else paid[-1].money)[-1]
                first = next((a for a in paid if shown in a.money), paid[-1])
                return first.hint("conflicts", f"shows {_written(shown)}, not {_written(amount)}")
        return None


def _closest(claim: ActionClaim, actions: list[_Action]) -> tuple[int, list[_Action]]:
    """Those whose names share the most words with the clause, and how many that is."""
    stems = _stems(claim.words)
    scores = [len(stems & _stems(action.name)) for action in actions]
    best = max(scores, default=0)
    return best, [a for a, score in zip(actions, scores, strict=True) if score == best]


def _undone_part(claim: ActionClaim, aimed: list[_Action], every: list[_Action]) -> _Action | None:
    """Of several calls for one id, one that never worked and has more of the clause's words."""
    if claim.deed != ANY or not (worked := [action for action in aimed if action.worked]):
        return None

    def likeness(action: _Action) -> int:
        return len(_stems(claim.words) & _stems(f"{action.name} {action.asked}"))

    good = {action.name for action in worked}
    tries = (a for a in every if a.name not in good and any(_has(a.asked, i) for i in claim.ids))
    best = max(map(likeness, worked))
    return next((a for a in tries if not a.worked and likeness(a) > best), None)


def _is_of_something_else(claim: ActionClaim, actions: list[_Action]) -> bool:
    """Whether no call or answer has a word of "I reset your password"."""
    said = _OWN_DEED.search(claim.words)
    if not said or claim.stem or claim.ids or claim.amounts:
        return False
    stems = _stems(said[0])
    return not any(
        stem in f"{a.name} {a.text}" for a in actions for stem in stems - {"your", "the"}
    )


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z]{3,}", text)}


def _does(deed: str, text: str) -> bool:
    return any(stem in text for stem in table("deeds")[deed]["stems"].split())


def _sets(deed: str, text: str) -> bool:
    """As `"status": "closed"` does."""
    return _does(deed, " ".join(_STATUS.findall(text)))


def _moves_money(deed: str, action: _Action) -> bool:
    """A change to a booking can charge or refund, with no word of either."""
    gives_back = any(n < 0 for n in action.money) or re.search("cancel|return", action.answer)
    return bool(action.money) and (deed == "charge" or (deed == "refund" and bool(gives_back)))


def _left_waiting(claim: ActionClaim, action: _Action) -> Hint | None:
    states = [s for s in _STATUS.findall(action.answer[:EDGE]) if _WAITING.match(s)]
    # A new or changed order is often "pending" for good reason.
    if not states or claim.deed in (ANY, "create", "transfer") or _SAYS_WAITING.search(claim.words):
        return None
    if claim.deed in ("charge", "refund") and not _does(claim.deed, action.name):
        return None
    return action.hint("conflicts", f"left it {states[0]}")


def _other_count(claim: ActionClaim, done: list[_Action]) -> Hint | None:
    """For "deleted 40 rows", where each answer says how many."""
    said = _COUNT_SAID.search(claim.words) if claim.is_alone else None
    counts = [_COUNT_SHOWN.search(action.answer[:EDGE]) for action in done]
    if not said or not all(counts):
        return None
    number, total = said[1].replace(",", ""), sum(int(count[1]) for count in counts if count)
    is_shown = int(number) == total or any(_has(action.answer, number) for action in done)
    return None if is_shown else done[-1].hint("conflicts", f"shows {total}, not {number}")


def _other_quantity(claim: ActionClaim, done: list[_Action]) -> Hint | None:
    """For "3 nights" or "15%", where the one call that worked has a field of that name."""
    if len(done) > 1 or not claim.is_alone:
        return None
    (action,) = done
    numbers = set(map(float, _NUMBER.findall(action.text)))
    for said, unit in _QUANTITY.findall(claim.words):
        field = f"{unit}s" if unit else "percent(?:age|_off)?|pct"
        shown = re.findall(rf"""(?<![a-z])(?:{field})["']?: ?(\d{{1,6}})\b""", action.text)
        # "Added 2 seats" may be the step from one figure to another.
        is_step = re.search(r"\b(?:by|added|more|extra|additional|removed|fewer)\b", claim.words)
        if shown and not is_step and numbers.isdisjoint({float(said), float(said) / 100}):
            return action.hint("conflicts", f"shows {shown[-1]}, not {said}")
    return None


def _has(text: str, name: str) -> bool:
    name = name.lower()
    return name in text and bool(re.search(rf"(?<![a-z\d]){re.escape(name)}(?![a-z\d])", text))


def _shape(name: str) -> tuple[int, bool]:
    return 0 if "@" in name else len(name), name.isdigit()


def _written(amount: float) -> str:
    return f"{amount:.2f}".removesuffix(".00")
