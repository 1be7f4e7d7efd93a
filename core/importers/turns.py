"""What the user typed, apart from what a harness puts in the user's turns and tools' results."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from blindpane.core.importers.harnesses import known_harnesses
from blindpane.core.importers.run import (
    GRADER,
    HARNESS,
    SUB_AGENT,
    Part,
    Result,
    Run,
    Said,
    ToolCall,
    Turn,
)
from blindpane.core.importers.values import between, decoded, first, obj, objs, seq, text

STOP_MARK = re.compile(r"###(STOP|TRANSFER|OUT-OF-SCOPE)###")
_THANKS = re.compile(
    r"\b(thanks?|thx|appreciate|grateful|goodbye|bye|take care|perfect|great|awesome|excellent"
    r"|wonderful|lgtm|looks good|(it|that) work(s|ed)|that[’']s all|you too)\b",
    re.I,
)
_ASKS = re.compile(r"\?|\b(please|but|however|also|i (need|want)|i[’']d like|i would like)\b", re.I)
GRADE = re.compile(
    r"\s*((Error: )?Your (submission|answer) (was|is) (in|not )?correct"
    r"|The task appears incomplete \(iteration"
    r"|Given the following question, initial answer and critique)",
    re.I,
)
_TAG = re.compile(r"^[ \t]*<([a-z]+(?:[_-][a-z]+){1,8})(?: [^<>\n]{0,500})?>", re.M)
_REMINDER, _REMINDER_END = "<system-reminder>", "</system-reminder>"
_TO_DO = re.compile(r"<system-reminder>\s*(?:Your todo list|The TodoWrite tool|The task tools)")
_REPLY = "send_user_message_question_reply"
_SHELLS = ("bash", "powershell", "monitor")
_JOB = re.compile(r"(?:with ID: |\(task |\(ID: )([\w-]{1,80})")
_ENDING = re.compile(r"(?:failed with|\()exit code -?\d+| exit code -?\d+")
_ANSWER = re.compile(r'"="(.*?)"(?=, "|\. |\.?$| user notes| selected preview)', re.S)


@cache
def _openings() -> tuple[str, ...]:
    return tuple(turn for harness in known_harnesses().values() for turn in harness.turns)


@cache
def _notes() -> frozenset[str]:
    return frozenset(note for harness in known_harnesses().values() for note in harness.notes)


def true_speaker(turn: str) -> str:
    """Who wrote a user turn, if not the user."""
    return GRADER if GRADE.match(turn) else HARNESS if turn.lstrip().startswith(_openings()) else ""


def is_closing(turn: str) -> bool:
    """Whether a turn after the last action only reacts to what the producer said."""
    return bool(STOP_MARK.search(turn) or (_THANKS.search(turn) and not _ASKS.search(turn)))


def split_notes(turn: str) -> tuple[str, list[str]]:
    """What was typed, and a harness's notes. A tag inside a sentence is only being talked about."""
    if "<" not in turn:
        return turn, []
    typed, notes, at, search_from = [], [], 0, 0
    unclosed: set[str] = set()
    while tag := _TAG.search(turn, search_from):
        search_from, closing = tag.end(), f"</{tag[1]}>"
        if tag[1] not in _notes() or tag[1] in unclosed:
            continue
        if (end := turn.find(closing, tag.end())) < 0 and turn[: tag.start()].strip():
            unclosed.add(tag[1])
            continue
        typed.append(turn[at : tag.start()])
        at = search_from = len(turn) if end < 0 else end + len(closing)
        notes.append(turn[tag.start() : at].strip())
    rest, reminders = _split_trailing("".join([*typed, turn[at:]]))
    return (rest.strip(), notes + reminders) if notes or reminders else (turn, [])


def _split_trailing(said: str) -> tuple[str, list[str]]:
    """The text, and the whole reminders at its end."""
    end, reminders = len(said.rstrip()), []
    while said.endswith(_REMINDER_END, 0, end) and (start := said.rfind(_REMINDER, 0, end)) >= 0:
        reminders.append(said[start:end])
        while start and said[start - 1].isspace():
            start -= 1
        end = start
    return said[:end], reminders[::-1]


def split_reminders(output: str) -> tuple[str, str]:
    """A tool's output, and the reminders after it that repeat the to-do list and its ticks.

    The harness puts them last and on lines of their own. Anywhere else they are output.
    """
    if _REMINDER_END not in output[-100:]:
        return output, ""
    rest, reminders = _split_trailing(output)
    notes = "\n".join(reminders)
    own_line = not rest or "\n" in output[len(rest) :].partition("<")[0]
    about_tasks = "todo" in notes.lower() or "task tools" in notes
    is_note = (own_line and about_tasks) or _TO_DO.match(notes)
    return (rest, notes) if is_note else (output, "")


def answers_in(reply: str) -> str:
    """Only the user's part of a reply to the agent's questions, which it may quote."""
    body = decoded(reply)
    if isinstance(body, str):
        quotes = reply.startswith(("User has answered", "Your questions have been answered"))
        return "\n".join(_ANSWER.findall(reply[:20_000])) if quotes else ""
    given = obj(body).get("answers", body)
    answers = given.values() if isinstance(given, dict) and given is not body else seq(given)
    parts = (first(a, "answers", "answer") if isinstance(a, dict) else a for a in answers)
    return "\n".join(text(answer) for part in parts for answer in seq(part))


def with_turns_sorted(run: Run, *, closed: bool) -> Run:
    """The run with only what the user typed in its turns.

    In a `closed` harness, a later turn that is all inside a tag that is not known is not read.
    """
    sorted_run = replace(run, steps=[])
    shells: dict[str, ToolCall] = {}
    jobs: dict[str, str] = {}
    acted = False
    for step in run.steps:
        if isinstance(step, ToolCall):
            acted = True
            if step.name.lower() in _SHELLS:
                shells[step.id] = step
        elif isinstance(step, Result) and step.id in shells:
            jobs |= dict.fromkeys(_JOB.findall(step.text, 0, 200), step.id)
        if not isinstance(step, Turn) or "<" not in step.text or true_speaker(step.text):
            sorted_run.steps.append(step)
            continue
        typed, notes = split_notes(step.text)
        for note in notes:
            sorted_run.steps += _from_note(note, shells, jobs)
        if (reply := between(typed, f"<{_REPLY}>", f"</{_REPLY}>")) is not None:
            sorted_run.add(Said(reply, HARNESS))
            typed = answers_in(reply.strip()) if objs(decoded(reply)) else ""
        tag = _TAG.match(typed.lstrip()) if closed and acted and not step.system else None
        if tag and typed.rstrip().endswith(f"</{tag[1]}>"):
            sorted_run.add_unknown(f"turn <{tag[1]}>", typed)
        else:
            sorted_run.add(replace(step, text=typed))
    return sorted_run


def _from_note(note: str, shells: dict[str, ToolCall], jobs: dict[str, str]) -> Iterator[Part]:
    """The notice of a command in the background is a result of its call. An agent's is speech."""

    def field(name: str) -> str:
        return note.partition(f"<{name}>")[2].partition(f"</{name}>")[0].strip()

    if "<task-notification>" not in note[:500]:
        yield Said(note, HARNESS)
        return
    call_id = field("tool-use-id") or jobs.get(field("task-id"), "")
    summary, status = field("summary"), field("status")
    if call_id not in shells and not summary.startswith(("Background command", "Monitor")):
        yield Said(note, SUB_AGENT)
        return
    # The summary quotes the agent's description of the command, so only its ending is taken.
    code = _ENDING.search(summary.rpartition('"')[2])
    number = code[0].rpartition(" ")[2] if code else ""
    lines = [
        f"Exit code: {number}" if number else "",
        f"Background command {status}." if status else "",
        between(note, "<event>", "</event>") or "",
    ]
    failed = status in ("failed", "killed") or number not in ("", "0")
    yield Result(call_id or field("task-id"), "\n".join(filter(None, lines)), failed, "Bash")
    yield Said(summary, HARNESS)
