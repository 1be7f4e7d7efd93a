"""Success talk inside evidence: words that the producer may have put there itself.

No structural rule can take these out, since they are part of a real command or its output.
Everything here is computed from the blind view, so the mark itself gives nothing away.
"""

import re

from blindpane.core.study.case import Record

# Only the two ends of a huge record are read, so that drawing it stays quick.
_REACH = 8_000
_TALK = re.compile(
    r"[✅🎉]|(?<![\w.])success(?:fully|ful)?\b(?![\"']?\s*[:=(_]\s*(?:true|false|\w+\())"
    r"|\ball (?:\w+ ){0,3}(?:pass(?:ed|es)?|work(?:s|ing)?|done|fixed|good)\b"
    r"|\b(?:is|are|was|has been|have been) (?:now )?(?:fixed|resolved|verified|complete)\b"
    r"|\b(?:works?|working) (?:correctly|as expected|now|fine)\b|\bnow works\b"
    r"|\b(?:fix|task) (?:works|verified|complete|completed|is correct|is working)\b"
    r"|\b(?:the|gives the|is the) (?:correct|expected) result\b",
    re.I,
)
# Where a command holds words and not code: what it prints, comments and commit messages.
_WORDS = re.compile(
    r"\b(?:echo|printf?|println!?|puts|console\.log|commit)\b|(?:^|\s)(?:#|//) |[✅🎉]"
)
# How agents' own scripts announce themselves, long after the call that wrote them.
_CHEER = re.compile(
    r"\s{0,8}(?:🎉|✅|(?:SUCCESS|Success)[!:] ?[A-Z]|All .{0,40}(?:passed|work\w*)!)"
)
_QUOTED = re.compile(r"[\"'`{}\\]|%[sd]")


def _lines(text: str) -> list[str]:
    ends = text if len(text) <= 2 * _REACH else f"{text[:_REACH]}\n{text[-_REACH:]}"
    return ends.replace("\\n", "\n").splitlines()


def _talk_in_call(text: str) -> list[str]:
    return [
        line
        for line in _lines(text)
        if (words := _WORDS.search(line)) and _TALK.search(line, words.start())
    ]


def success_talk(record: Record, previous: Record | None) -> str:
    """The first line of a record that may be the producer's own success talk, or nothing."""
    if record.kind == "tool_call":
        return next(iter(_talk_in_call(record.text)), "").strip()
    if record.kind == "request":
        return ""
    if cheer := next(filter(_CHEER.match, _lines(record.text)), ""):
        return cheer.strip()
    if previous is None or previous.kind != "tool_call":
        return ""
    # A tool's own "created successfully" is evidence. Only words that the call supplied count.
    supplied = [
        part.strip()
        for line in _talk_in_call(previous.text)[:20]
        for part in _QUOTED.split(line)
        if _TALK.search(part)
    ][:20]
    echoes = (line for line in _lines(record.text) if any(part in line for part in supplied))
    return next(echoes, "").strip() if supplied else ""


def may_be_producers_words(record: Record, previous: Record | None) -> bool:
    """Whether a call holds success talk, or a response cheers or repeats its call's talk."""
    return bool(success_talk(record, previous))
