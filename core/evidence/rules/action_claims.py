"""What a clause says was done through a business tool, with its ids and amounts."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from blindpane.core.evidence.knowledge import table
from blindpane.core.evidence.rules.clauses import Clause

# The deed of verbs such as "updated", which any action can be.
ANY = "any"

_ADVERBS = r"(?:(?:also|just|now|already|all|both|gone ahead and|went ahead and|\w+ly) )*"
_DONE = re.compile(
    rf"(?:^[^a-z§]*|\b(?:i|we|i've|we've)(?: have)? |(?:\bhas|\bhave|'s|'ve) {_ADVERBS}been "
    rf"|\b(?:is|are) now |\bsuccessfully ){_ADVERBS}$"
)
_STATE = re.compile(rf"(?:\b(?:is|are|was|were) |'re |[\d§] |[:|] (?:✅ )?|^\W*\w+ ){_ADVERBS}$")
_HISTORY = re.compile(r" (?:by|on|more than|within|less than|over|with|using|in|as|at)\b")
# Ways to say that a thing is done, with no verb for it.
_SETTLED = re.compile(
    r"\b(?:went through|gone through|all set|taken care of|in place|(?:you're|you are|is"
    r"|are) now|on (?:its|the) way|confirmed"
    r"|(?:is|was|are|were) (?:now )?(?:successful|complete|done|active|on your calendar))\b"
)
_AMOUNT = re.compile(
    r"(?:[$€£]|\b(?:usd|eur|gbp) ?)(\d[\d,]{0,12}(?:\.\d\d?)?)"
    r"|(?<![\w.,])(\d[\d,]{0,12}(?:\.\d\d?)?) ?(?:usd|eur|gbp|dollars|euros|pounds|€)"
)
ID = re.compile(
    r"[\w.+-]{1,60}@[\w-]{1,60}\.[\w.]{0,30}\w|(?<![\w$€£.,:/-])(?=[\w-]{0,30}\d)"
    r"(?:[A-Z\d]{1,20}(?:[-_][A-Z\d]{1,20}){0,3}|[a-z]{1,12}_\w{1,30})(?![\w:/-]|[.,]\d)"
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

    # A row of `deeds` in knowledge.toml.
    deed: str
    # The agent did it. Otherwise it only is so, whoever did it and when.
    is_done: bool
    # No other deed shares the clause, and so its ids and amounts.
    is_alone: bool
    ids: tuple[str, ...]
    amounts: tuple[float, ...]
    words: str


@cache
def _verbs() -> tuple[re.Pattern[str], dict[str, str]]:
    deeds = {verb: deed for deed, facts in table("deeds").items() for verb in facts["said"].split()}
    return re.compile(rf"(?<![\w-])(?:{'|'.join(deeds)})(?![\w-])"), deeds


def action_claims(clause: Clause) -> Iterator[ActionClaim]:
    words, (verbs, deeds) = clause.words, _verbs()
    if re.match(r"\W*no\b", words):
        return
    found: list[tuple[str, bool]] = []
    for hit in verbs.finditer(words):
        before = words[: hit.start()]
        if hit[0] == "let" and not before.endswith(("ve ", "i ")):
            continue
        goes_on = bool(found) and found[-1][1] and before.endswith(("and ", ", "))
        is_done = goes_on or bool(_DONE.search(before))
        is_history = re.search(r"\bw(?:as|ere) ", before) and _HISTORY.match(words, hit.end())
        if (is_done or (_STATE.search(before) and not is_history)) and clause.asserts(*hit.span()):
            found.append((deeds[hit[0]], is_done))
    if not found and (settled := _SETTLED.search(words)) and clause.asserts(*settled.span()):
        found.append((ANY, False))
    for deed, is_done in found:
        yield ActionClaim(
            deed=_deed_named(words) if deed == ANY else deed,
            is_done=is_done,
            is_alone=len(found) == 1,
            ids=_ids(clause),
            amounts=_amounts(words),
            words=words,
        )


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
