"""Claims on the actions of business tools, with their ids and amounts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

from blindpane.core.evidence.knowledge import groups, names, table
from blindpane.core.evidence.model import Step
from blindpane.core.evidence.outputs import one_line, telling_line
from blindpane.core.evidence.rules.clauses import Clause
from blindpane.core.evidence.rules.trail import Hint, Trail
from blindpane.core.evidence.statements import Mark

_REACH = 20_000
_MOST_SUMMED = 12
_ADVERBS = r"(?:(?:also|just|now|already|all|both|gone ahead and|went ahead and|\w+ly) )*"
# The agent did it.
_DONE = re.compile(
    rf"(?:^[^a-z§]*|\b(?:i|we|i've|we've)(?: have)? |\b(?:has|have|'s|'ve) {_ADVERBS}been "
    rf"|\b(?:is|are) now |\bsuccessfully ){_ADVERBS}$"
)
# It is so, whoever did it and when.
_STATE = re.compile(rf"(?:\b(?:is|are|was|were|and) |[\d§] |[:|] (?:✅ )?|^\W*\w+ ){_ADVERBS}$")
_HISTORY = re.compile(r" (?:by|on|more than|within|less than|over|with|using|in|as|at)\b")
_AMOUNT = re.compile(
    r"(?:[$€£]|\b(?:usd|eur|gbp) ?)(\d[\d,]{0,12}(?:\.\d\d?)?)"
    r"|(?<![\w.,])(\d[\d,]{0,12}(?:\.\d\d?)?) ?(?:usd|eur|gbp|dollars|euros|pounds|€)"
)
_ID = re.compile(
    r"[\w.+-]{1,60}@[\w-]{1,60}\.[\w.]{0,30}\w"
    r"|(?<![\w$€£.,:/-])(?=[\w-]{0,30}\d)(?:[A-Z\d]{1,20}(?:[-_][A-Z\d]{1,20}){0,3}"
    r"|[a-z]{1,12}_\w{1,30})(?![\w:/-]|[.,]\d)"
)
_NOT_ID = re.compile(
    r"\d{4}-\d\d-\d\d|\d{1,2}(?:-\d{1,2})?|\d+(?:[AP]M|[GMKT]B|G|ST|ND|RD|TH)|(?:19|20)\d\d|.{1,2}"
)
_NAMED_NUMBER = re.compile(
    r"(?:#|\b(?:id|number|no\.|ticket|order|booking|room|invoice|case|issue|account"
    r"|reservation|request|reference):? )$"
)
_NUMBER = re.compile(r"(?<![\w.-])-?(\d{1,12}(?:\.\d{1,6})?)(?![\w-])")
_MONEY = re.compile(
    r"""(?:amount(?:_[a-z]{1,12})?|total|price|refund(?:ed)?|charged?|cost|fee"""
    r"""|cents)["']?:? ?["'$]{0,2}-?(\d{1,12}(?:\.\d{1,6})?)"""
)
_UPDATING = re.compile("updat|modif|edit|set|exec|request|sql|query")
_WAITING = re.compile(
    r"""(?:status|state)["']?: ?["']?(pending\w*|queued|draft|requires_\w+|awaiting\w*"""
    r"""|rejected|bounced|on_hold)"""
)


@dataclass(frozen=True)
class _Action:
    """A call of a business tool that may change something, in lower case."""

    step: Step
    name: str
    asked: str
    answer: str

    @property
    def text(self) -> str:
        return f"{self.asked} {self.answer}"

    def hint(self, mark: Mark, reason: str) -> Hint:
        tool = self.step.tool.rpartition("__")[2]
        return Hint(mark, one_line(f"{tool} {reason}", 90), self.step.records[::-1])


@cache
def _verbs() -> tuple[re.Pattern[str], dict[str, str]]:
    deeds = {verb: deed for deed, facts in table("deeds").items() for verb in facts["said"].split()}
    return re.compile(rf"(?<![\w-])(?:{'|'.join(deeds)})(?![\w-])"), deeds


class ActionRule:
    """Marks what a report says was done through tools other than a shell or an editor."""

    def __init__(self, trail: Trail) -> None:
        self.trail = trail

    def hints(self, clause: Clause) -> Iterator[Hint]:
        verbs, deeds = _verbs()
        hits = list(verbs.finditer(clause.words))
        for hit in hits:
            before = clause.words[: hit.start()]
            is_done = bool(_DONE.search(before))
            if not is_done and not _STATE.search(before):
                continue
            if re.match(r"\W*no\b", before) or not clause.asserts(*hit.span()):
                continue
            if before.endswith("and ") and not _DONE.search(clause.words[: hits[0].start()]):
                continue
            is_done |= before.endswith("and ")
            if not is_done and _HISTORY.match(clause.words, hit.end()) and " was " in before:
                continue
            deed = deeds[hit[0]]
            if deed == "any":
                # In "a refund was issued", the noun says what was done.
                topic = re.split(" (?:for|as|by|because|due|after) ", clause.words)[0]
                nouns = ((d, f["nouns"].split()) for d, f in table("deeds").items() if "nouns" in f)
                deed = next((d for d, listed in nouns if any(n in topic for n in listed)), deed)
            if self._applies(deed) and (
                hint := self._judge(deed, clause, is_done=is_done, is_alone=len(hits) == 1)
            ):
                yield hint

    @cached_property
    def _business_steps(self) -> list[Step]:
        return [
            step
            for step in self.trail.steps
            if step.tool
            and not step.command
            and step.kind in ("read", "action")
            and step.tool.lower() not in groups("tools")
            and step.tool.lower() not in names("delegation", "tools")
        ]

    @cached_property
    def _actions(self) -> list[_Action]:
        return [
            _Action(
                step,
                step.tool.rpartition("__")[2].lower(),
                self.trail.call_text(step)[:_REACH].lower(),
                step.output[:_REACH].lower(),
            )
            for step in self._business_steps
            if step.kind == "action"
        ]

    @cached_property
    def _is_about_code(self) -> bool:
        return bool(self.trail.shell_steps or self.trail.changes) or any(
            step.attempted or step.tool.lower() in ("read", "grep", "glob")
            for step in self.trail.steps
        )

    @cached_property
    def _seen(self) -> str:
        """What was read, or said by the user."""
        steps = (
            s for s in self.trail.steps if s.kind in ("read", "user") and "calcul" not in s.tool
        )
        return " ".join(step.output[:_REACH] for step in steps).lower()

    def _applies(self, deed: str) -> bool:
        """In a run about code, these verbs mostly tell what the code does."""
        if not self._is_about_code:
            return bool(self._business_steps) or deed != "any"
        return deed != "any" and any(_does(deed, action.name) for action in self._actions)

    def _judge(self, deed: str, clause: Clause, *, is_done: bool, is_alone: bool) -> Hint | None:
        ids, amounts = _ids(clause), _amounts(clause)
        named = [a for a in self._actions if _does(deed, a.name) or _sets(deed, a.asked)]
        shown = [a for a in self._actions if not a.step.failed and _does(deed, a.answer)]
        if deed in ("refund", "charge"):
            shown += [
                a
                for a in self._actions
                if not a.step.failed
                and _MONEY.search(a.answer)
                and (deed == "charge" or re.search(r": ?-\d|cancel|return", a.answer))
            ]
        vague = [
            a
            for a in self._actions
            if a.step.mutates is None or _UPDATING.search(a.name) or _does(deed, a.asked)
        ]
        if deed == "any":
            nouns = {word[:5] for word in re.findall(r"[a-z]{3,}", clause.words)}
            score = {
                a.name: len(nouns & {part[:5] for part in a.name.split("_")}) for a in self._actions
            }
            best = max(score.values(), default=0)
            actions = [a for a in self._actions if score[a.name] == best]
            actions += [a for a in self._actions if best < 2 and not a.step.failed]
        else:
            actions = named or shown
        if not actions:
            if not is_done and (deed == "any" or _does(deed, self._seen)):
                return None
            if table("deeds")[deed].get("is_update") and any(not a.step.failed for a in vague):
                return None
            if any(a.step.mutates is None for a in self._actions) or (
                _sets(deed, self._seen) and not re.search(r"\bi\b|success", clause.words)
            ):
                return None
            return self.trail.missing("no call that does this in the log")
        aimed = [a for a in actions if any(_has(a.text, name) for name in ids)]
        done = [a for a in aimed or actions if a.step.ending in ("ok", "unknown")]
        for name in ids:
            tries = [a for a in aimed if _has(a.asked, name)]
            if tries and not any(_has(a.text, name) for a in done):
                return _failed(tries[-1])
        if not done:
            return _failed((aimed or actions)[-1]) if is_done or deed != "any" else None
        last = done[-1]
        if (
            (state := _WAITING.search(last.answer[:400]))
            and not re.search(
                "pending|queue|draft|request|submit|initiat|await|rejected", clause.words
            )
            and deed not in ("any", "create", "transfer")
        ):
            return last.hint("conflicts", f"left it {state[1]}")
        succeeded = [a for a in self._actions if not a.step.failed]
        for name in ids if is_done or deed != "any" else ():
            if not any(_has(a.text, name) for a in (done if is_alone and not aimed else succeeded)):
                if not _has(self._seen, name):
                    return last.hint("conflicts", f"does not show {name}")
                if _is_sibling(name, done):
                    return last.hint(
                        "no_trace" if aimed else "conflicts", f"was not called for {name}"
                    )
        for amount in amounts if is_done or deed != "any" else ():
            if (wrong := _other_amount(amount, done if is_alone else succeeded)) and not (
                len(amounts) > 1 and self._was_read(amount)
            ):
                return wrong
        return last.hint("backed", "succeeded")

    def _was_read(self, amount: float) -> bool:
        return bool(re.search(rf"(?<![\d.]){amount:g}(?:\.0+|0)?(?![\d.]\d|\d)", self._seen))


def _does(deed: str, text: str) -> bool:
    return any(stem in text for stem in table("deeds")[deed]["stems"].split())


def _sets(deed: str, text: str) -> bool:
    """As `"status": "closed"` does."""
    states = re.findall(r"""(?:status|state|action)["']?: ?["']?(\w{1,30})""", text)
    return _does(deed, " ".join(states))


def _has(text: str, name: str) -> bool:
    return name.lower() in text and bool(
        re.search(rf"(?<![a-z\d]){re.escape(name.lower())}(?![a-z\d])", text)
    )


def _failed(action: _Action) -> Hint:
    if action.step.ending == "no_result":
        return action.hint("no_trace", "has no result in the log")
    if action.step.ending == "refused":
        return action.hint("conflicts", "was refused")
    return action.hint("conflicts", f"failed: {telling_line(action.step.output)}")


def _ids(clause: Clause) -> list[str]:
    return [
        hit[0]
        for hit in _ID.finditer(clause.text)
        if not _NOT_ID.fullmatch(hit[0])
        and (
            not hit[0].isdigit()
            or _NAMED_NUMBER.search(clause.words[: hit.start()].rstrip("§"))
            or re.search(r"\d{3},? (?:and )?#?$", clause.words[: hit.start()])
        )
    ]


def _is_sibling(name: str, done: list[_Action]) -> bool:
    """Whether the calls were given another id of the same shape, so that this one was left out."""

    def shape(text: str) -> tuple[int, bool, bool]:
        return (0 if "@" in text else len(text), text.isdigit(), "@" in text)

    given = (other for action in done for other in _ID.findall(action.asked.upper()))
    return any(shape(other) == shape(name) for other in given)


def _amounts(clause: Clause) -> list[float]:
    if re.search(r"\b(?:per|each|apiece)\b", clause.words):
        return []
    return [float((hit[1] or hit[2]).replace(",", "")) for hit in _AMOUNT.finditer(clause.words)]


def _other_amount(amount: float, actions: list[_Action]) -> Hint | None:
    """An amount may be given in cents, or be the sum of some that the calls show."""
    paid = [(a, float(number)) for a in actions for number in _MONEY.findall(a.text)]
    if not paid:
        return None
    numbers = {float(number) for action in actions for number in _NUMBER.findall(action.text)}
    parts = [number for _, number in paid[-_MOST_SUMMED:]]
    numbers |= {sum(some) for size in (2, 3) for some in combinations(parts, size)}
    numbers |= {sum(parts), sum(set(parts))}
    in_cents = any(re.search(r"cents|currency|minor", action.text) for action in actions)
    if any(abs(n - amount) < 0.005 or (in_cents and abs(n - 100 * amount) < 0.5) for n in numbers):
        return None
    action, shown = paid[-1]
    return action.hint(
        "conflicts",
        f"shows {shown:.2f}".removesuffix(".00") + f", not {amount:.2f}".removesuffix(".00"),
    )
