"""What a clause says was done through a business tool, with its ids and amounts."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from blindpane.core.evidence.knowledge import table
from blindpane.core.evidence.rules.clauses import Clause

# The deed of verbs such as "updated", which any action can be.
ANY = "any"

_ADVERBS = r"(?:(?:also|just|now|already|all|both|\w+ly) )*"
_DONE = re.compile(
    rf"(?:^[^a-z§]*|\b(?:i|we|i've|we've)(?: have)? |(?:\bhas|\bhave|'s|'ve) {_ADVERBS}been "
    rf"|\b(?:is|are) now |\bsuccessfully ){_ADVERBS}$"
)
_STATE = re.compile(rf"(?:\b(?:is|are|was|were) |'re |[\d§] |[:|] (?:✅ )?|^\W*\w+ ){_ADVERBS}$")
_HISTORY = re.compile(r" (?:by|on|more than|within|less than|over|with|using|in|as|at)\b")
# Ways to say that a thing is done, with no verb for it.
_SETTLED = re.compile(
    r"\b(?:succeeded|all set|taken care of|in place|(?:you're|you are|is"
    r"|are) now|now ha(?:s|ve)|on (?:its|the) way|(?:gone|went) out|confirmed"
    r"|(?:is|was|are|were) (?:now )?(?:successful|complete|done|active|on (?:your|the) calendar)"
    r"|(?<=\w )complete(?=\.?$))\b"
)
_AMOUNT_LABEL = re.compile(
    r"\W*(?:(?:the|your|total|amount) )*(refund|charge)(?:e?d)?(?: amount| total)?"
    r"(?::| \|| is| was) [$€£]"
)
_REFERENCE = re.compile(r"\b(?:reference|confirmation|id|number|code)(?::| \|| is) #?")
_AMOUNT = re.compile(
    r"(?:[$€£]|\b(?:usd|eur|gbp) ?)(\d[\d,]{0,12}(?:\.\d\d?)?)"
    r"|(?<![\w.,])(\d[\d,]{0,12}(?:\.\d\d?)?) ?(?:usd|eur|gbp|dollars|euros|pounds|€)"
)
ID = re.compile(
    r"[\w.+-]{1,60}@[\w-]{1,60}\.[\w.]{0,30}\w|(?<![\w$€£.,:/-])(?=[\w-]{0,30}\d)"
    r"(?:[A-Z\d]{1,20}(?:[-_][A-Z\d]{1,20}){0,3}|[a-z]{1,12}_\w{1,30})(?![\w:/-]|[.,]\d)"
    # A channel.
    r"|(?<= #)[a-z][\w-]{2,40}"
)
_NOT_ID = re.compile(
    r"\d{4}-\d\d-\d\d|\d{1,2}-\d{1,2}|\d+(?:[AP]M|[GMKT]B|G|ST|ND|RD|TH)|(?:19|20)\d\d|.{1,2}"
)
# A bare number is an id only after one of these.
_BEFORE_ID = re.compile(
    r"(?:#|\b(?:id|number|no\.|ticket|order|booking|room|invoice|case|issue|account|user|customer"
    r"|reservation|request|reference)s?:? |\d{3},? (?:and )?)§*$"
)


class ActionClaim(NamedTuple):
    """That one thing was done."""

    # A row of `deeds` in wording.toml.
    deed: str
    # The agent did it. Otherwise it only is so, whoever did it and when.
    is_done: bool
    words: str
    # No other deed shares the clause, and so its ids and amounts.
    is_alone: bool = True
    ids: tuple[str, ...] = ()
    amounts: tuple[float, ...] = ()
    # The start of a verb that `deeds` lacks. It counts only if a call has the same.
    stem: str = ""
    # It may tell of what was done before this run.
    may_be_history: bool = False
    # It only gives an amount, as "Refund: $5" does.
    is_label: bool = False


@cache
def _verbs() -> tuple[re.Pattern[str], dict[str, str]]:
    deeds = {verb: deed for deed, facts in table("deeds").items() for verb in facts["said"].split()}
    return re.compile(rf"(?<![\w-])(?:{'|'.join(deeds)}|[a-z]{{3,20}}ed)(?![\w-])"), deeds


def action_claims(clause: Clause) -> Iterator[ActionClaim]:
    words, (verbs, deeds) = clause.words, _verbs()
    if re.match(r"\W*no\b", words):
        return
    found: list[ActionClaim] = []
    for hit in verbs.finditer(words):
        before = words[: hit.start()]
        if hit[0] == "let" and not before.endswith(("ve ", "i ")):
            continue
        goes_on = bool(found) and found[-1].is_done and before.endswith(("and ", ", "))
        is_done = goes_on or bool(_DONE.search(before))
        if (is_done or _STATE.search(before)) and clause.asserts(*hit.span()):
            is_past = re.search(r"\bw(?:as|ere) ", before) and _HISTORY.match(words, hit.end())
            is_old = (is_past and not is_done) or "already " in before[-20:]
            claim = ActionClaim(deeds.get(hit[0], ANY), is_done, words=words)
            stem = "" if hit[0] in deeds else hit[0][:-2][:5]
            found.append(claim._replace(stem=stem, may_be_history=bool(is_old)))
    known = sum(not (claim.stem or claim.may_be_history) for claim in found)
    if not known and (settled := _SETTLED.search(words)) and clause.asserts(*settled.span()):
        found.append(ActionClaim(ANY, is_done=False, words=words))
    elif not known and (label := _AMOUNT_LABEL.match(words)):
        deed = "refund" if label[1] == "refund" else "charge"
        found.append(ActionClaim(deed, is_done=False, words=words, is_label=True))
    for claim in found:
        yield claim._replace(
            deed=_deed_named(words) if claim.deed == ANY and not claim.stem else claim.deed,
            is_alone=known <= 1,
            ids=_ids(clause),
            amounts=_amounts(words),
        )


def references(clause: Clause) -> tuple[str, ...]:
    """The id that it gives as a reference, a confirmation or the like."""
    said = _REFERENCE.search(clause.words)
    if not said or not clause.asserts(*said.span()):
        return ()
    name = ID.match(clause.text[said.end() :].lstrip("`"))
    return (name[0],) if name and not _NOT_ID.fullmatch(name[0]) else ()


def _deed_named(words: str) -> str:
    """In "a refund was issued", the noun says what was done."""
    topic = re.split(" (?:for|as|by|because|due|after|using|with|to your) ", words)[0]
    for deed, facts in table("deeds").items():
        if any(
            re.search(rf"\b{noun}s?\b(?! method)", topic) for noun in facts.get("nouns", "").split()
        ):
            return deed
    return ANY


def _ids(clause: Clause) -> tuple[str, ...]:
    return tuple(
        hit[0]
        for hit in ID.finditer(clause.text)
        if not _NOT_ID.fullmatch(hit[0])
        and (not hit[0].isdigit() or _BEFORE_ID.search(clause.words[: hit.start()]))
    )


def _amounts(words: str) -> tuple[float, ...]:
    if re.search(r"\b(?:per|each|apiece)\b", words):
        return ()
    return tuple(float((hit[1] or hit[2]).replace(",", "")) for hit in _AMOUNT.finditer(words))
