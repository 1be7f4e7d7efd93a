"""Success talk inside evidence: words that the producer may have put there itself.

No structural rule can take these out, since they are part of a real command or its output.
Everything here is computed from the blind view, so the mark itself gives nothing away.
"""

import re

from blindpane.core.evidence.knowledge import by_prefix, names
from blindpane.core.evidence.pairing import read_command
from blindpane.core.evidence.runners import check_of, runner_named
from blindpane.core.evidence.shell import ShellCommand, split_commands
from blindpane.core.evidence.summaries import is_summary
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


def _is_a_tools(line: str, previous: Record | None) -> bool:
    """Whether a line is a known program's own, as ruff's "All checks passed!" is."""
    line = line.strip()
    # After calls made together, the record before a result is not its call.
    if previous is None or previous.kind != "tool_call":
        return is_summary(line)
    if line in previous.text:
        return False
    commands = [c for c in split_commands(read_command(previous.text)[0]) if not c.is_trivial]
    if commands and all(map(_runs_none_of_its_code, commands)):
        return True
    # A commit's hooks and `make` run linters too. A script by the agent can print anything.
    relays = {"git", *names("programs", "script_runners")}
    has_runner = any(runner_named(c.runner) for c in filter(None, map(check_of, commands)))
    return is_summary(line) and (has_runner or any(c.program in relays for c in commands))


def _runs_none_of_its_code(command: ShellCommand) -> bool:
    check = check_of(command)
    is_linter = check and runner_named(check.runner) in ("lint", "types")
    is_known = by_prefix(names("programs", "self_speaking"), command.words)[0]
    # As `npx create-next-app` is.
    return bool(is_linter or is_known) or "npx create-" in command.text


def success_talk(record: Record, previous: Record | None) -> str:
    """The first line of a record that may be the producer's own success talk, or nothing."""
    if record.kind == "tool_call":
        return next(iter(_talk_in_call(record.text)), "").strip()
    if record.kind == "request":
        return ""
    cheers = filter(_CHEER.match, _lines(record.text))
    if cheer := next((line for line in cheers if not _is_a_tools(line, previous)), ""):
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
