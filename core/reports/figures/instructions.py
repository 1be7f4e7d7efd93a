"""Which guidelines and which wording of the prompts the findings that count were made under."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NotRequired, TypedDict

from blindpane.core.base.text import count, listed
from blindpane.core.reports.context import ReportContext
from blindpane.core.storage.events import FIRST_PROMPT, Lock
from blindpane.core.storage.history import History

MOST_NAMED = 10


class VersionUse(TypedDict):
    """The locks made under one version, by reviewer. Only guidelines have a `text`."""

    version: str | int | None
    locks: int
    reviewers: dict[str, int]
    text: NotRequired[str | None]


class VersionFigures(TypedDict):
    """The versions in use. `mixed` is None where the logs cannot tell."""

    mixed: bool | None
    versions: list[VersionUse]


class InstructionFigures(TypedDict):
    """What reviewers were told, by the study and by the prompts."""

    guidelines: VersionFigures
    prompts: VersionFigures


def instruction_figures(context: ReportContext) -> InstructionFigures:
    """A version of None was not recorded, so it is never taken for the same as another."""
    guidelines: list[tuple[str, str | None, str]] = []
    prompts: list[tuple[str, int | None, str]] = []
    texts: dict[str | int | None, str] = {}
    for (name, condition), entries in context.counted.items():
        history = context.ledger.sessions[name, condition][1]
        texts.update(history.guidelines.items())
        reviewer = context.reviewers[name]
        for entry in entries:
            guidelines.append((entry.lock.at, entry.lock.guidelines or None, reviewer))
            if prompt := _prompt_of(entry.lock, history):
                prompts.append((entry.lock.at, prompt, reviewer))
    figures: InstructionFigures = {
        "guidelines": _versions(guidelines),
        "prompts": _versions(prompts),
    }
    for version in figures["guidelines"]["versions"]:
        # Guidelines can name reviewers and conditions.
        version["text"] = None if context.masked else texts.get(version["version"])
    return figures


def _prompt_of(lock: Lock, history: History) -> int | None:
    predates_versions = bool(history.calls) and not lock.guidelines
    return FIRST_PROMPT if predates_versions else lock.prompt


def _versions(locks: Sequence[tuple[str, str | int | None, str]]) -> VersionFigures:
    """From each lock's time, version and reviewer: the versions, in the order of first use."""
    counts: dict[str | int | None, Counter[str]] = {}
    for _, version, reviewer in sorted(locks, key=lambda lock: lock[0]):
        counts.setdefault(version, Counter())[reviewer] += 1
    mixed: bool | None = len(counts.keys() - {None}) > 1
    if not mixed and None in counts:
        mixed = None
    return {
        "mixed": mixed,
        "versions": [
            {"version": version, "locks": by.total(), "reviewers": dict(sorted(by.items()))}
            for version, by in counts.items()
        ],
    }


def instruction_warnings(context: ReportContext, instructions: InstructionFigures) -> Iterator[str]:
    titles = {
        context.reviewers[name]: titled(context.reviewers[name], header.kind)
        for (name, _), (header, _) in context.ledger.sessions.items()
    }
    parts = {"guidelines": instructions["guidelines"], "prompts' wording": instructions["prompts"]}
    for noun, part in parts.items():
        versions = part["versions"]
        if len(versions) > 1:
            verb = "mix" if part["mixed"] else "may mix"
            uses = "; ".join(_use(version, titles) for version in versions)
            yield f"The figures {verb} versions of the {noun}: {uses}."
    if repeats := _repeats_under_others(context):
        by = [f"{n:,} by {titles[reviewer]}" for reviewer, n in sorted(repeats.items())]
        yield (
            "Repeats that were asked under other instructions than their lock, and still count "
            f"towards self-consistency ({repeats.total():,}): {listed(by, MOST_NAMED)}"
        )


def titled(name: str, kind: str | None) -> str:
    """A reviewer's name, marked unless it is a person's."""
    return f"{name} ({kind})" if kind in ("model", "scripted") else name


def _use(version: VersionUse, titles: dict[str, str]) -> str:
    name = "not recorded" if version["version"] is None else f"version {version['version']}"
    by = [f"{count(n, 'lock')} by {titles[who]}" for who, n in version["reviewers"].items()]
    return f"{name} for {listed(by, MOST_NAMED)}"


def _repeats_under_others(context: ReportContext) -> Counter[str]:
    found: Counter[str] = Counter()
    for (name, condition), entries in context.counted.items():
        locks = {(e.lock.case, e.lock.view): e.lock for e in entries if e.lock.guidelines}
        for call in context.ledger.sessions[name, condition][1].calls:
            lock = locks.get((call.case, call.view))
            is_repeat = call.repeat > 1 and call.outcome == "ok" and bool(call.guidelines)
            if (
                lock
                and is_repeat
                and (call.guidelines, call.prompt) != (lock.guidelines, lock.prompt)
            ):
                found[context.reviewers[name]] += 1
    return found
