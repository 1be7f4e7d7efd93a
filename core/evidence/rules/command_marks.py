"""Claims on any other program: that it was run, that it found nothing, or what it measured."""

import re
from collections.abc import Iterator
from functools import cached_property

from blindpane.core.evidence.model import Step
from blindpane.core.evidence.outputs import one_line, telling_line
from blindpane.core.evidence.rules.clauses import Clause
from blindpane.core.evidence.rules.trail import Hint, Trail
from blindpane.core.evidence.runners import check_of, runner_named
from blindpane.core.evidence.shell import split_commands

_RAN = re.compile(
    r"(?:^\W*|\b(?:i|we|and|also|then) )(?:re-?)?(?:ran|executed) (?:the script )?(?P<name>§+)"
    r"(?P<good> successfully| without)?"
)
_WENT_WELL = re.compile(
    r"^\W*(?:running )?(?P<name>§+) (?:now )?(?P<good>(?:ran|runs|completed|finished|exits|exited) "
    r"(?:success|clean|fine|without|with no|0)|succeeded)"
)
_FOUND_NOTHING = re.compile(
    r"^\W*(?P<name>§+|[a-z][\w-]{2,20}) (?:now )?(?P<good>reports?|reported|finds|found) (?:no"
    r"|zero|0) "
    r"(?:\w+ )?(?:errors|issues|leaks|vulnerabilities|warnings|problems)"
)
# A function, or a harness's slash command.
_NO_COMMAND = re.compile(r".*\)|/[\w:-]+")
_NOT_PROGRAMS = frozenset({"review", "analysis", "and", "but", "also", "this", "that", "they"})
_COVERAGE = re.compile(
    r"coverage\D{0,20}?(?:\d[\d.]*% to )?(\d{1,3})(?:\.\d+)? ?%|(\d{1,3})(?:\.\d+)?% "
    r"(?:\w+ )?coverage"
)
_SHARE = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d{1,4})?) ?[%|]")


class CommandRule:
    """Marks what a report says of commands that are no known check."""

    def __init__(self, trail: Trail) -> None:
        self.trail = trail

    def hints(self, clause: Clause) -> Iterator[Hint]:
        words = clause.words
        hit = _RAN.search(words) or _WENT_WELL.match(words) or _FOUND_NOTHING.match(words)
        if hit and clause.asserts(*hit.span("name")):
            typed = clause.text[hit.start("name") : hit.end("name")].strip("`")
            yield from self._command(typed, went_well=bool(hit["good"]))
        if (share := _COVERAGE.search(words)) and clause.asserts(*share.span()):
            yield from self._coverage(int(share[1] or share[2]))

    def _command(self, typed: str, *, went_well: bool) -> Iterator[Hint]:
        commands = [c for c in split_commands(typed) if not c.is_trivial]
        if not commands or check_of(commands[0]) or runner_named(typed.lower()):
            return
        if (
            typed.lower() in _NOT_PROGRAMS
            or _NO_COMMAND.fullmatch(typed)
            or not self.trail.shell_steps
        ):
            return
        words = [commands[0].program, *commands[0].operands[:1]]
        name = words[-1].rpartition("/")[2].lower()
        steps = [
            s for s in self.trail.shell_steps if s.kind != "edit" and name in s.command.lower()
        ]
        if not steps:
            if not any(name in step.output.lower() for step, _ in self.trail.programs):
                yield self.trail.missing(one_line(f"no {' '.join(words)} in the log", 90))
        elif steps[-1].ending == "refused" or (went_well and steps[-1].ending == "failed"):
            reason = f"{name} failed: {telling_line(steps[-1].output)}"
            if steps[-1].kind != "read":
                yield Hint("conflicts", one_line(reason, 90), steps[-1].records[-1:])
        elif steps[-1].ending == "ok" and steps[-1].kind != "read":
            yield Hint("backed", one_line(steps[-1].title, 90), steps[-1].records[-1:])

    @cached_property
    def _last_coverage(self) -> tuple[Step, list[float]] | None:
        for step in reversed(self.trail.steps):
            if "cov" in step.command or "% Stmts" in step.output or "coverage" in step.output:
                shares = _SHARE.findall(re.sub(r"\[ *\d+%\]", "", self.trail.shown(step)[-8000:]))
                if shares:
                    return step, [float(share) for share in shares]
        return None

    def _coverage(self, said: int) -> Iterator[Hint]:
        if not self._last_coverage:
            if self.trail.changes and not self.trail.programs:
                yield self.trail.missing("no figure for coverage in the log")
            return
        step, shares = self._last_coverage
        if any(abs(share - said) < 1 for share in shares):
            yield Hint("backed", "the output has this figure", step.records[-1:])
        elif step.kind != "read":
            yield Hint("conflicts", f"the output has {shares[-1]:g}%", step.records[-1:])
