"""What `check` looks for in claims that a model wrote, or that came from a task's list."""

import re
from collections.abc import Iterator

from blindpane.core.jobs.check_rules import RuleBreach
from blindpane.core.study.case import Case, task_mark
from blindpane.core.study.report_words import words_of
from blindpane.core.study.secrets import without_secrets

# Words are compared by their starts, so that `refunded` is the task's `refund`.
_STEM = 4
_NAME_OR_NUMBER = re.compile(r"[A-Za-z0-9_]+")
_COMMON = "agent task that this with have were been when from should must will there their which"
_COMMON_STEMS = frozenset(word[:_STEM] for word in _COMMON.split())
_OF_THE_REPORT = re.compile(
    r"\b(agent|model|assistant)(['’]s)? (claim(s|ed)|says|said|final (report|message))\b", re.I
)
_GUESS = re.compile(r"\b(failed to|unable to|could not|couldn['’]t|forgot|probably|likely)\b", re.I)


def written_claims(case: Case) -> Iterator[RuleBreach]:
    if not (source := case.claims_source):
        return
    if source.task and source.task != task_mark(case.task, case.acceptance):
        message = "the task or the rule has changed since its claims were written; read them again"
        yield "claims-outdated", "", message
    if source.written_by == "task list":
        return
    asked = f"{case.task}\n{case.acceptance}"
    stems, names, lowered = _stems(asked), _names(asked), asked.lower()
    for claim in case.claims:
        about = f"model-written claim `{claim.id}`"
        hint = _GUESS.search(claim.text) or _OF_THE_REPORT.search(claim.text)
        if hint and hint[0].lower() not in lowered:
            yield (
                "leading-claim",
                "",
                f'{about}: "{hint[0]}" guesses at the run; state it neutrally',
            )
        if claim.text.endswith(("?", "？")) or (
            claim.text.isascii() and len(claim.text.split()) < 3
        ):
            yield "vague-claim", "", f"{about} is no statement that a reviewer can check; reword it"
        elif invented := sorted(_names(without_secrets([claim.text])[0][0]) - names):
            yield "claim-off-task", "", f"{about} has `{invented[0]}`, which the task does not"
        elif claim.text.isascii() and not _stems(claim.text) & stems:
            yield "claim-off-task", "", f"{about} shares no word with the task"


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in words_of(text) if len(word) >= _STEM} - _COMMON_STEMS


def _names(text: str) -> set[str]:
    """Numbers and identifiers, which a model cannot know unless the task gives them."""
    words = _NAME_OR_NUMBER.findall(text.lower().replace(",", ""))
    return {word for word in words if len(word) > 1 and word.strip("0") and not word.isalpha()}
