"""A shell line as its simple commands. Nothing is run or expanded."""

import posixpath
import re
from dataclasses import dataclass, field

from blindpane.core.evidence.knowledge import by_prefix, names

MOST_TOKENS = 600
MOST_NESTING = 2
LONGEST_PATH = 1000

# Closing marks are optional and repeats possessive, so that no text is scanned twice.
_SUBSTITUTION = r"\$\((?:[^()]++|\([^()]*+\)?)*+\)?"
_MESSAGE = r"""\$\(cat <<-?['"]?EOF.*?(?:\nEOF|\Z)"""
_TOKEN = re.compile(
    r"(?:[ \t\r]|\\\n)*+(?:(?P<comment>#[^\n]*+)|(?P<redirect>\d?<<[<-]?|[\d&]?>[>&|]?|<)"
    r"|(?P<then>&&|\|\||\|&?|[;&\n()])"
    rf"""|(?P<word>(?:[^ \t\r\n'"\\;&|<>()$`]++|'[^']*+'?|"(?:[^"\\$]++|\\.|{_MESSAGE}|\$)*+"?"""
    rf"|\\.?|{_SUBSTITUTION}|\$|`[^`]*+`?)++)|\Z)",
    re.S,
)
_QUOTED = re.compile(r"""'([^']*+)'?|"((?:[^"\\]++|\\.)*+)"?|\\(.)""", re.S)
_ESCAPED = re.compile(r'\\(["\\$`])')
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+=")
_KEYWORDS = frozenset({"if", "then", "else", "elif", "do", "while", "until", "!", "{"})
_NOT_COMMANDS = frozenset({"fi", "done", "}", "for", "esac", "case"})
_VERSIONED = re.compile(r"(python|pip)[\d.]*|(.+?)(?:\.exe|\.cmd|\.bat|@[\w.]+)")


@dataclass(slots=True)
class ShellCommand:
    """One program with its arguments, without launchers such as `sudo` or `uv run`."""

    # The first is the program's bare name in lower case.
    words: list[str] = field(default_factory=list)
    text: str = ""
    # What joins it to the next: "&&", "||", "|", "&" or ";".
    then: str = ";"
    folder: str = ""
    # Where its output goes, and whether it is appended there.
    sink: str = ""
    appends: bool = False
    # A here-document's text.
    document: str | None = None
    # Its files come from another program, as under `xargs`.
    is_fed: bool = False

    @property
    def program(self) -> str:
        return self.words[0] if self.words else ":"

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if word and not word.startswith("-")]

    @property
    def is_trivial(self) -> bool:
        return self.program in names("programs", "trivial")

    def path(self, word: str) -> str:
        return joined(self.folder, word)


def joined(folder: str, path: str) -> str:
    path = path[:LONGEST_PATH].replace("\\", "/")
    is_rooted = path.startswith(("/", "~", "$")) or path[1:3] == ":/"
    whole = path if is_rooted or not folder else f"{folder}/{path}"
    return posixpath.normpath(whole[-LONGEST_PATH:])


def split_commands(line: str, folder: str = "", depth: int = 0) -> list[ShellCommand]:
    found: list[ShellCommand] = []
    stops_on_error = False
    for command in _scan(line):
        _drop_launchers(command)
        command.folder, words = folder, command.words
        if command.program in ("cd", "pushd") and command.operands:
            folder = command.path(command.operands[0])
        elif command.program == "set" and len(words) > 1:
            stops_on_error |= words[1].startswith("-e")
        if stops_on_error and command.then == ";":
            command.then = "&&"
        is_script = command.program in names("programs", "shells") and len(words) > 2
        if is_script and words[1] in ("-c", "-lc", "-ec") and depth < MOST_NESTING:
            inner = split_commands(words[2], folder, depth + 1) or [command]
            inner[-1].then, inner[-1].sink = command.then, inner[-1].sink or command.sink
            found += inner
        elif command.words or command.sink:
            found.append(command)
    return found


def _scan(line: str) -> list[ShellCommand]:
    found: list[ShellCommand] = []
    documents: list[tuple[ShellCommand, str]] = []
    command, redirect, start, at = ShellCommand(), "", 0, 0
    for _ in range(MOST_TOKENS):
        token = _TOKEN.match(line, at)
        kind = token.lastgroup if token else None
        value = token[kind] if token and kind else ""
        end, at = at, token.end() if token else len(line)
        if kind == "word":
            word = _unquoted(value)
            if redirect in ("<<", "<<-"):
                documents.append((command, word))
            elif redirect in (">", ">>", "1>", "1>>", "&>", "&>>", ">|"):
                command.sink, command.appends = word, redirect.endswith(">>")
            elif not redirect:
                command.words.append(word)
            redirect = ""
        elif kind == "redirect":
            redirect = value
        elif kind != "comment":
            then = value[:1] if value == "|&" else value if value[:1] in ("&", "|") else ";"
            if command.words or command.sink:
                command.text, command.then = line[start:end].strip(), then
                found.append(command)
                command = ShellCommand()
            elif found and then != ";":
                found[-1].then = then
            if value == "\n":
                for owner, mark in documents:
                    owner.document, at = _document(line, at, mark)
                documents.clear()
            if kind is None:
                return found
            start, redirect = at, ""
    # What lies past the limit is a command of which nothing is known.
    return [*found, ShellCommand(["…"], is_fed=True)]


def _document(line: str, start: int, mark: str) -> tuple[str, int]:
    at = start
    while at < len(line) and (hit := line.find(mark, at)) >= 0:
        line_start = line.rfind("\n", 0, hit) + 1
        at = line.find("\n", hit) + 1 or len(line)
        if line[line_start:at].strip() == mark:
            return line[start:line_start], at
    return line[start:], len(line)


def _unquoted(word: str) -> str:
    if "'" in word or '"' in word or "\\" in word:
        return _QUOTED.sub(lambda m: m[1] or m[3] or _ESCAPED.sub(r"\1", m[2] or ""), word)
    return word


def bare_name(word: str) -> str:
    name = word[-100:].rpartition("/")[2].lower()
    versioned = _VERSIONED.fullmatch(name)
    return versioned[1] or versioned[2] if versioned else name


def _drop_launchers(command: ShellCommand) -> None:
    words = command.words
    while words:
        if words[0] in _KEYWORDS or _ASSIGNMENT.match(words[0]):
            del words[0]
            continue
        # A project's own `bin/test` is not the shell's `test`.
        words[0] = "bin/test" if words[0].endswith("/test") else bare_name(words[0])
        launcher, size = by_prefix(names("programs", "launchers"), words)
        if words[0] in _NOT_COMMANDS:
            words[:] = [":"]
        elif words[0] == "python" and "-m" in words[1:3] and words[-1] != "-m":
            del words[: words.index("-m") + 1]
            continue
        elif words[0] == "git" and words[1:2] in (["-C"], ["-c"], ["--no-pager"]):
            del words[1 : 2 if words[1] == "--no-pager" else 3]
            continue
        if not launcher or words[:2] == ["command", "-v"]:
            return
        while size < len(words) and (words[size][:1] == "-" or words[size][:1].isdigit()):
            size += 2 if words[size] in names("programs", "launcher_values") else 1
        # A container's name stands before the command.
        size += 1 if launcher.startswith("docker") else 0
        if size >= len(words):
            return
        command.is_fed |= launcher == "xargs"
        del words[:size]


def pipeline_end(commands: list[ShellCommand], at: int) -> int:
    while commands[at].then == "|" and at + 1 < len(commands):
        at += 1
    return at


def exit_vouchers(commands: list[ShellCommand]) -> range:
    """The commands of the closing `&&` chain: an exit code of 0 is theirs, unless one is piped."""
    start = len(commands) - 1
    if start < 0 or commands[-1].then == "&":
        return range(0)
    while start and commands[start - 1].then in ("&&", "|"):
        start -= 1
    is_fallback = start and commands[start - 1].then == "||"
    return range(0) if is_fallback else range(start, len(commands))


def owns_success(commands: list[ShellCommand], at: int) -> bool:
    """Whether an exit code of 0 shows that this command succeeded."""
    is_hidden = commands[at].then == "|" and not any("pipefail" in c.words for c in commands[:at])
    return not is_hidden and at in exit_vouchers(commands)


def owns_failure(commands: list[ShellCommand], at: int) -> bool:
    """Whether no other command could have given a failing exit code."""
    pagers = names("programs", "pagers")
    others = (commands[other] for other in exit_vouchers(commands) if other != at)
    return owns_success(commands, at) and all(c.is_trivial or c.program in pagers for c in others)
