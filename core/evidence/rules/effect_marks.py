"""Claims of commits, pushes, pull requests, releases, deployments and HTTP results."""

import re
from collections.abc import Iterator
from functools import cached_property

from blindpane.core.evidence.knowledge import pattern, table
from blindpane.core.evidence.model import Effect, Step
from blindpane.core.evidence.outputs import one_line, telling_line
from blindpane.core.evidence.rules.clauses import Clause
from blindpane.core.evidence.rules.trail import Hint, Trail
from blindpane.core.evidence.steps import only_reads

_WORK = (
    r"(?:changes?|fix(?:es)?|work|everything|it|all|branch|commits?|code|edits?|tag|both|patch"
    r"|version|release|package|image|v?\d[\d.]+|pr(?: #?\d+)?|pull request|service|app|site|build)"
)
_PR = r"(?:pr|pull request|merge request|mr)\b"
_DONE = r" ?[:|] ?(?:✅|✓|done|ok\b|succe|complete|yes)"


def _deed(verbs: str) -> str:
    """As in "Pushed", "I have pushed", "fixed and pushed" and "the branch is now pushed"."""
    return (
        r"(?:^[^a-z§]*|[:|—–,] |\b(?:i|we|i've|we've|and|then|also)(?: have)? "
        r"|\b(?:has|have) been |\b(?:is|are) now "
        rf"|(?<!\w){_WORK}(?:'s| is| are| was| were| has| have)?(?: been)? )(?:(?:also|just"
        rf"|now|all|\w+ly) )*"
        rf"(?:force-)?(?:{verbs})(?=$|[.,:!)]| ?[(§✅#—–|-]| v?\d| (?:as|to|and|in|on|with|the"
        rf"|it|them|all|everything"
        r"|your|my|this|that|these|both|an?|changes|\w+ly|into|at|under|up|branch|version|pr"
        r"|too)\b)"
    )


_CLAIMS = {
    "commit": _deed("committed")
    + rf"|\b(?:created|made) (?:a|the|one|two|\d) (?:new )?commits?\b|^\W*commit(?:{_DONE}"
    rf"| §* ?created)|\b(?:is|are|it's) in commit\b|^\W*commit: §",
    "installation": r"(?:^\W*|\b(?:i|i've|i have|been) )(?:\w+ly )?(?:re)?installed\b",
    "restart": r"(?:^\W*|\b(?:i|i've|i have|been) )(?:\w+ly )?(?:restarted|reloaded)\b",
    "push": _deed("pushed") + rf"|^\W*push{_DONE}|\bpush (?:succeeded|went through|was succ)"
    r"|\b(?:is|are) (?:now )?(?:up )?on (?:the remote|origin|github)\b"
    r"|\b(?:remote|origin) now has (?:the|this|your|my) (?:fix|changes?|commits?)",
    "pull_request": rf"\b(?:opened|created|raised|submitted|filed|put up) (?:an? |the )?"
    rf"(?:new |draft )?{_PR}"
    rf"|\b{_PR}(?: #?\d+)?(?:{_DONE}|:? (?:(?:is|was|has been) (?:now )?)?(?:opened|created"
    rf"|raised|up\b)| is (?:now )?(?:open|ready))"
    rf"|^\W*{_PR}(?: link| url)?(?::| \|) (?:✅ )?(?:§|#\d)",
    "merge": rf"\bmerged (?:the )?(?:{_PR}|#\d|(?:it |§+ )?(?:in)?to (?:main|master|develop))"
    rf"|\b{_PR}(?: #?\d+)? (?:(?:is|was|has been|and) (?:now )?)?merged",
    "tag": r"(?:^\W*|\b(?:i|i've|and|been) )tagged (?:it |the release |the commit )?(?:as )?"
    r"(?:v?\d|§)|\bcreated (?:the |a )?(?:git )?tag\b",
    "release": _deed("published|released") + r"|\b(?:created|cut) (?:the |a )?(?:github )?release\b"
    r"|\bis (?:now )?(?:live|available|up) on (?:npm|pypi|crates)"
    r"|\b(?:release|version) v?[\d.§]+ is (?:now )?(?:out|live)\b|\buploaded .{0,40}to (?:npm"
    r"|pypi)",
    "deployment": _deed("(?:re)?deployed|rolled out") + rf"|^\W*deploy(?:ment)?{_DONE}"
    r"|\b(?:deploy(?:ment)?|rollout) (?:succeeded|(?:is |was )?(?:complete|successful))",
    "migration": r"\b(?:applied|ran) (?:the |all |both )?(?:\w+ )?migrations?\b"
    r"|\bmigrations? (?:§+ )?(?:(?:was|were|is|are|has been|have been) (?:now )?)?(?:applied"
    r"|ran|succeeded)",
}
_ANY_CLAIM = re.compile(
    "commit|push|pr\\b|mr\\b|request|merged|tag|publish|releas|deploy|roll"
    r"|migrat|install|restart|reload|remote|origin|version|upload| on "
)
# Other commands and tools that can do the same.
_OTHER_WAYS = {
    "commit": r"commit|git (?:merge|rebase|cherry-pick|revert|am)|npm version|push_files|\bjj "
    r"|\bgt ",
    "installation": r"install|\badd\b|\bi\b|sync|\bget\b|require|\bci\b|enable|setup",
    "restart": r"start|reload|kill|\bup\b|serve|\brun\b|reboot",
    "push": r"push|gh pr create|\bgt s|publish|release|create_or_update_file",
    "pull_request": r"pull.?request|merge.?request|/pulls|create.?pr|\bgt s|gh pr (?:view|edit"
    r"|list|ready)",
    "merge": r"merge|rebase|git pull|gh pr view",
    "tag": r"tag|npm version|release",
    "release": r"publish|release|upload|deploy",
    "deployment": r"deploy|kubectl (?:apply|rollout|set)|helm (?:upgrade|install)|(?:terraform"
    r"|tofu) apply"
    r"|vercel|netlify|wrangler|pulumi up|compose up|rollout|release|ansible|heroku|rsync|s3 sync",
    "migration": r"migrat|alembic|flyway|liquibase|db push|psql|mysql|sqlite3|goose|sql",
}
_HASH = re.compile(r"(?<![\w/#-])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}\b")
_NUMBER = re.compile(r"(?i)(?:\b(?:pr|mr|request) [#!]?|/pull/)(\d{1,7})\b")
_VERSION = re.compile(r"\d{1,4}\.\d{1,4}\.\d{1,4}")
_BRANCH = re.compile(
    r"\bto (?:the )?`?(?:origin[/ ])?(main|master|develop|[\w.-]+/[\w./-]*\w|(?<=`)[\w.-]+(?=`))"
)
_STATUS = re.compile(
    r"\b(?:(?:return(?:s|ed|ing)?|respond(?:s|ed|ing)?|answer(?:s|ed)|repl(?:ies|ied)|gives"
    r"|gave|got|gets|serves)"
    r"(?: (?:with|an?|http|status|code|back|now))* |http |\bstatus(?: code)?(?::| is| was)? "
    r"|(?<=§) ?(?:→|->|\||:) (?:✅ )?"
    r"|(?=200 ok|201 created))"
    r"([1-5]\d\d)\b(?! ?(?:ms|rows|items|results|records|lines|bytes|users|tests|%|[.,]\d))"
)
_HEALTHY = re.compile(
    r"\b(?:health ?check|endpoint|server|service|api|site) (?:is |now |was )*"
    r"(?:pass(?:es|ed|ing)|healthy|ok|works|up(?! to)|responding|responds(?: correctly|\.)"
    r"|reachable|live)\b|\bresponds (?:correctly|as expected|normally)"
)
_SEEN = re.compile(r"\b(?:verified|confirmed|checked|tested|curl\w*|hit|returned|responded|got)\b")
_CASE = re.compile(
    r"\b(?:for|when|if|on (?:invalid|missing|bad|error|fail)|without|instead|otherwise)\b"
)


class EffectRule:
    """Marks what a report says was done beyond the files."""

    def __init__(self, trail: Trail) -> None:
        self.trail = trail
        self._known: dict[str, Hint | None] = {}

    def hints(self, clause: Clause) -> Iterator[Hint]:
        for kind, source in _CLAIMS.items() if _ANY_CLAIM.search(clause.words) else ():
            hit = pattern(source).search(clause.words)
            if hit and clause.asserts(hit.end(), hit.end()) and (hint := self._judge(kind, clause)):
                yield hint
        if hint := self._http(clause):
            yield hint

    @cached_property
    def _effects(self) -> dict[str, list[tuple[Step, Effect]]]:
        found: dict[str, list[tuple[Step, Effect]]] = {}
        for step in self.trail.steps:
            for effect in step.effects:
                found.setdefault(effect.kind, []).append((step, effect))
        return found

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
            return Hint("conflicts", one_line(f"the {noun} {why}: {line}".rstrip(": "), 90), cites)
        if effect.ending != "ok":
            return None
        if other := self._other_target(kind, clause, effects):
            return Hint("conflicts", one_line(other, 90), cites)
        hint = Hint("backed", one_line(effect.line or f"the {noun} succeeded", 90), cites)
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
        ways = pattern(_OTHER_WAYS[kind])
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
            if step.ending in ("failed", "refused"):
                reason = f"the {noun} failed: {telling_line(step.output)}"
                return Hint("conflicts", one_line(reason, 90), step.records[-1:])
            is_sure = step.ending == "ok" and (kind not in table("effects") or not step.command)
            return Hint("backed", one_line(step.title, 90), step.records[-1:]) if is_sure else None
        # With no shell, "published" and "pushed" may be said of anything.
        if not self.trail.is_about_code:
            return None
        return self.trail.missing(f"no {noun} in the log")

    def _http(self, clause: Clause) -> Hint | None:
        words = clause.words
        hit = _STATUS.search(words) or _HEALTHY.search(words)
        if not hit or not clause.asserts(*hit.span()):
            return None
        said = int(hit[1]) if hit.re is _STATUS else None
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
        return Hint("conflicts", one_line(reason or "the request failed", 90), step.records[-1:])
