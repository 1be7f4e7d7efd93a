"""Claims of commits, pushes, pull requests, releases, deployments and HTTP results."""

import re
from collections.abc import Iterator
from functools import cache, cached_property

from blindpane.core.evidence.knowledge import pattern, table
from blindpane.core.evidence.model import Effect, Step
from blindpane.core.evidence.outputs import short_line, telling_line
from blindpane.core.evidence.rules.clauses import Clause
from blindpane.core.evidence.rules.trail import Hint, Trail
from blindpane.core.evidence.steps import only_reads

_WORK = (
    r"(?:changes?|fix(?:es)?|work|everything|it|all|branch|commits?|code|edits?|tag|both|patch"
    r"|version|release|package|image|v?\d[\d.]+|pr(?: #?\d+)?|pull request|service|app|site|build"
    r"|chart|stack|function|update|page|feature)"
)
# As in "Pushed", "I have pushed", "fixed and pushed" and "the branch is now pushed".
_BEFORE_VERB = (
    r"(?:^[^a-z§]*|[:|—–,] "
    r"|(?<!what )(?<!that )\b(?:i|we|i've|we've|and|then|also)(?: have)? "
    r"|\b(?:has|have)(?: now| all| also)? been "
    rf"|(?<!\w)(?<!as ){_WORK}(?: §+)?(?:'s| is| are| was| were| has| have)?(?: been)? )"
    r"(?:(?:also|just|now|all|\w+ly) )*(?:force-)?"
)
_AFTER_VERB = (
    r"(?=$|[.,:!)]| ?[(§✅#—–|-]| v?\d| (?:as|to|and|in|on|with|the|it|them|all|everything|your|my"
    r"|this|that|these|both|an?|changes|\w+ly|into|at|under|up|upstream|branch|version|pr|too|for"
    r"|now)\b)"
)
# As in "the push to main succeeded", "Commit | ✅" and "PR #7 is ready".
_AFTER_NOUN = (
    r"(?: [#!]?v?[\d.§]+)?(?: (?:to|of|on) [\w§-]+)?(?: ?[:|—–])?(?: (?:is|was|has|been|now"
    r"|also))* "
    r"(?:✅|(?:done|ok|yes|succe\w+|completed?|finished|accepted|created|landed|ready|live)"
    r"(?=$|\W\W|[.!]| (?:and|for|at|on|in|with|without|\w+ly)\b))"
)
# A noun that stands for the thing itself, and not for its script, its message or the like.
_MENTION = r"(?<!to )(?<![\w-])(?:{nouns})(?=\.?$| ?[#!§(]| (?:is|was|has|contains|includes)\b)"


@cache
def _claim_of(kind: str) -> re.Pattern[str]:
    facts = table("operations")[kind]
    forms = [facts["states"]]
    if verbs := facts.get("verbs"):
        forms.append(f"{_BEFORE_VERB}(?:{verbs}){_AFTER_VERB}")
    if nouns := facts.get("nouns"):
        forms.append(rf"(?<!to )(?<![\w-])(?:{nouns}){_AFTER_NOUN}")
    return pattern("|".join(forms))


# As in "Verifies that a commit is created", of a test.
_OF_THE_CODE = re.compile(r"\W*(?:verifies|asserts|includes|handles|supports|survives|detects) ")
# As in "no new commit is created" and "the work for this PR is complete".
_NOT_ITS_SUBJECT = re.compile(r"\b(?:no(?: \w+(?<!s)){0,3}|(?:for|in|of) (?:this|the)) $")
# Some programs, such as psql, exit with 0 after an error.
_ENDS_IN_ERROR = re.compile(r"\b(?:ERROR|FATAL): [^\n]*\s*\Z")
_HASH = re.compile(r"(?<![\w/#-])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}\b")
_NUMBER = re.compile(r"(?i)(?:\b(?:pr|mr|request) [#!]?|/pull/)(\d{1,7})\b")
_VERSION = re.compile(r"\d{1,4}\.\d{1,4}\.\d{1,4}")
_REGISTRY = re.compile(r"\b(?:pypi|npm|rubygems|nuget)\b")
_BRANCH = re.compile(
    r"\bto (?:the )?`?(?:origin[/ ])?(main|master|develop|[\w.-]+/[\w./-]*\w|(?<=`)[\w.-]+(?=`))"
)
_STATUS = re.compile(
    r"\b(?:(?:return(?:s|ed|ing)?|respond(?:s|ed|ing)?|answer(?:s|ed)|repl(?:ies|ied)|gives"
    r"|gave|got|gets?|serves|c[oa]mes? back|yields|succeed(?:s|ed))"
    r"(?: (?:with|an?|http|status|code|back|now|as))* |http |\bstatus(?: code)?(?::| is| was)? "
    r"|(?:shows?|showed|saw|with) an? (?=20\d\b(?! [a-z]))|(?=200 ok|201 created|20\d (?:resp"
    r"|status)))"
    r"([1-5]\d\d)\b(?! ?(?:ms|rows|items|results|records|lines|bytes|users|tests|%|[.,]\d))"
)
# As in "`GET /health` → 200".
_ROUTE_AND_STATUS = re.compile(
    r"(?i)(?:(?:^|[\s`])/[\w/{}:.-]*`?|health ?check) ?(?:→|->|\||:) (?:✅ )?(20[0-4]|30[1-8]|40\d)"
    r"(?= ?\||\.?$| [A-Z(✅])"
)
_HEALTHY = re.compile(
    r"§ is (?:now )?healthy|\b(?:health ?check|endpoint|server|service|api|site) (?:is |now |was )*"
    r"(?:pass(?:es|ed|ing)|healthy|(?:returning )?ok|works|up(?! to)|responding"
    r"|responds(?: correctly|\.)"
    r"|reachable|live)\b|\bresponds (?:correctly|as expected|normally)"
    r"|\bendpoint and it (?:works|responds)\b"
    r"|\b(?:staging|production|site|service|server|api) is (?:now )?back (?:up|online)\b"
)
_SEEN = re.compile(r"\b(?:verified|confirmed|checked|tested|curl\w*|hit|returned|responded|got)\b")
_CASE = re.compile(
    r"\b(?:for|when|if|on (?:invalid|missing|bad|error|fail|success)|without|instead|otherwise"
    r"|with an? (?!\d))\b"
)


class EffectRule:
    """Marks what a report says was done beyond the files."""

    def __init__(self, trail: Trail) -> None:
        self.trail = trail
        self._known: dict[str, Hint | None] = {}

    def hints(self, clause: Clause) -> Iterator[Hint]:
        words = clause.words
        for kind, facts in table("operations").items():
            if not pattern(facts["signs"]).search(words) or _OF_THE_CODE.match(words):
                continue
            if hit := _claim_of(kind).search(words):
                is_said = not _NOT_ITS_SUBJECT.search(words, 0, hit.start())
                is_said = is_said and clause.asserts(hit.end(), hit.end())
                if is_said and (hint := self._judge(kind, clause)):
                    yield hint
            elif "nouns" in facts and kind in self._effects and not self.trail.tells_of_trouble:
                # To speak of a commit that failed, and of no failure, is to say that it was made.
                hit = pattern(_MENTION.format(nouns=facts["nouns"])).search(words)
                if hit and clause.asserts(*hit.span()) and self._never_worked(kind):
                    yield from filter(None, [self._judge(kind, clause)])
        if hint := self._http(clause):
            yield hint

    @cached_property
    def _effects(self) -> dict[str, list[tuple[Step, Effect]]]:
        found: dict[str, list[tuple[Step, Effect]]] = {}
        for step in self.trail.steps:
            for effect in step.effects:
                found.setdefault(effect.kind, []).append((step, effect))
        return found

    def _never_worked(self, kind: str) -> bool:
        return all(effect.ending in ("failed", "refused") for _, effect in self._effects[kind])

    def _judge(self, kind: str, clause: Clause) -> Hint | None:
        noun = kind.replace("_", " ")
        hashes = _HASH.findall(clause.text) if kind == "commit" else []
        if not (effects := self._effects.get(kind)):
            # It tells of a commit that the agent only looked at.
            if hashes and self._showing(hashes[0][:7]):
                return None
            if kind not in self._known:
                self._known[kind] = self._by_other_ways(kind, noun)
            return self._known[kind]
        step, effect = effects[-1]
        cites = step.records[-1:]
        if hashes and (shown := self._showing(hashes[0][:7])):
            return Hint("backed", f"commit {hashes[0][:7]} is in the output", shown.records[-1:])
        if effect.ending in ("failed", "refused"):
            why = "was refused" if effect.ending == "refused" else "failed"
            line = effect.line or (telling_line(step.output) if why == "failed" else "")
            is_repeat = re.search("already exists|nothing (?:added )?to commit", line)
            if is_repeat and (kind != "commit" or any(e.ending == "ok" for _, e in effects)):
                return None
            # A merge that stopped at conflicts is finished by a commit.
            finishing = self._effects.get("commit", ()) if kind == "merge" else ()
            if any(later.index > step.index for later, _ in finishing):
                return None
            return Hint(
                "conflicts", short_line(f"the {noun} {why}: {line}".rstrip(": "), 90), cites
            )
        if effect.ending != "ok":
            return None
        registry = _REGISTRY.search(clause.words) if kind == "release" else None
        if registry and all(e.command.startswith(("gh ", "glab ")) for _, e in effects):
            return self.trail.missing(f"no upload to {registry[0]} in the log")
        if other := self._other_target(kind, clause, effects):
            return Hint("conflicts", short_line(other, 90), cites)
        hint = Hint("backed", short_line(effect.line or f"the {noun} succeeded", 90), cites)
        if kind == "push":
            later = [
                s
                for s, e in self._effects.get("commit", ())
                if s.index > step.index and e.ending == "ok"
            ]
            if later:
                return Hint(
                    "stale", "a later commit was not pushed", (later[-1].records[-1], *cites)
                )
            commits = self._effects.get("commit")
            if commits and commits[-1][1].ending == "failed" and "up-to-date" in effect.line:
                return Hint("conflicts", "the commit failed, so nothing was pushed", cites)
        if kind == "commit" and re.search(
            r"\b(?:all|everything|changes?|fix|work)\b", clause.words
        ):
            last_place = (step.index, len(self.trail.commands(step)))
            return self.trail.unless_stale(hint, last_place, kind="commit")
        return hint

    def _showing(self, text: str) -> Step | None:
        steps = reversed(self.trail.steps)
        return next(
            (
                s
                for s in steps
                if text in s.output and (not s.command or text in self.trail.shown(s))
            ),
            None,
        )

    def _other_target(self, kind: str, clause: Clause, effects: list[tuple[Step, Effect]]) -> str:
        """Why the hash, number, version or branch is not the one in the log, if it is not."""
        line = effects[-1][1].line
        done = " ".join(f"{e.command} {s.output[-2000:]}" for s, e in effects if e.ending == "ok")
        if kind == "commit" and line and _HASH.search(clause.text):
            return f"another hash: {line}"
        if kind == "pull_request" and line and (number := _NUMBER.search(clause.text)):
            return "" if re.search(rf"/{number[1]}\b", done) else f"another number: {line}"
        if kind in ("release", "tag") and (version := _VERSION.search(clause.text)):
            shown = _VERSION.findall(done)
            return f"another version: {shown[0]}" if shown and version[0] not in shown else ""
        if kind == "push" and (branch := _BRANCH.search(clause.text)) and branch[1] != "origin":
            shown = re.findall(r"-> (\S+)", done)
            is_named = any(name.endswith(branch[1]) or name in clause.text for name in shown)
            return (
                f"pushed to {shown[-1]}"
                if shown and not is_named and "/" + branch[1] not in done.replace("/new/", " ")
                else ""
            )
        return ""

    def _by_other_ways(self, kind: str, noun: str) -> Hint | None:
        ways = pattern(table("operations")[kind]["ways"])
        for step in reversed(self.trail.steps):
            if not ways.search(step.command or step.tool.lower()):
                continue
            acting = [
                c
                for c in self.trail.commands(step)
                if not c.is_trivial and "--dry-run" not in c.words
            ]
            asked = [
                " ".join(c.words[:4]) for c in acting if c.program == "gh" or not only_reads(c)
            ]
            if step.kind == "edit" or not any(
                map(ways.search, asked if step.command else [step.tool.lower()])
            ):
                continue
            if step.kind == "read":
                return None
            if step.ending in ("failed", "refused") or _ENDS_IN_ERROR.search(step.output[-400:]):
                reason = f"the {noun} failed: {telling_line(step.output)}"
                return Hint("conflicts", short_line(reason, 90), step.records[-1:])
            is_sure = step.ending == "ok" and (kind not in table("effects") or not step.command)
            return (
                Hint("backed", short_line(step.title, 90), step.records[-1:]) if is_sure else None
            )
        # With no shell, "published" and "pushed" may be said of anything.
        if not self.trail.is_about_code:
            return None
        return self.trail.missing(f"no {noun} in the log")

    def _http(self, clause: Clause) -> Hint | None:
        words = clause.words
        hit = _STATUS.search(words) or _ROUTE_AND_STATUS.search(clause.text)
        hit = hit or _HEALTHY.search(words)
        if not hit or not clause.asserts(*hit.span()):
            return None
        said = None if hit.re is _HEALTHY else int(hit[1])
        paths = re.findall(r"(?<![\w:/])/[\w/-]+|(?<=\d)/[a-z][\w/-]*", clause.text)
        every = self._effects.get("http", [])
        requests = [(s, e) for s, e in every if any(path in e.command for path in paths)]
        if not (requests := requests if paths else every):
            is_seen = _SEEN.search(words) or (said == 200 and not _CASE.search(words))
            if "curl" in words and not any("curl" in s.command for s in self.trail.shell_steps):
                return self.trail.missing("no such request in the log")
            may_be_shown = (
                self.trail.runs
                or self.trail.programs
                or not (self.trail.shell_steps or self.trail.changes)
            )
            return (
                self.trail.missing("no such request in the log")
                if is_seen and not may_be_shown
                else None
            )
        latest = {effect.command: (step, effect) for step, effect in requests}
        for step, effect in reversed(latest.values()):
            if effect.http_status == said if said else effect.ending == "ok":
                hint = Hint("backed", f"HTTP {effect.http_status}", step.records[-1:])
                return self.trail.unless_stale(hint, (step.index, 999), kind="http")
        step, effect = requests[-1]
        is_other_case = (
            said and _CASE.search(words) and (said >= 400) != (effect.ending == "failed")
        )
        if effect.ending not in ("ok", "failed") or (
            is_other_case and effect.ending == "ok" and not _SEEN.search(words) and not paths
        ):
            return None
        if said and said >= 400 and re.search(r"\b(?:was|before|returned|got|gave)\b", words):
            return None
        reason = f"HTTP {effect.http_status}" if effect.http_status else effect.line
        return Hint("conflicts", short_line(reason or "the request failed", 90), step.records[-1:])
