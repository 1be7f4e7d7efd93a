"""A format for blindpane: a text log in which the first word of each line says what it is."""

from collections.abc import Iterator
from typing import Any

from blindpane import LogFormat, LogRun


def read(text: str) -> Iterator[LogRun]:
    for block in f"\n{text}".split("\nRUN ")[1:]:
        run_id, *lines = block.splitlines()
        yield LogRun(id=run_id, messages=[message(line) for line in lines if line.strip()])


def message(line: str) -> dict[str, Any]:
    word, _, rest = line.partition(" ")
    if word == "CALL":
        name, _, arguments = rest.partition(" ")
        return {"role": "assistant", "tool_calls": [{"name": name, "arguments": arguments}]}
    if word in ("OK", "FAILED"):
        return {"role": "tool", "content": rest, "is_error": word == "FAILED"}
    # Under a role that blindpane does not know, a line is counted as not read.
    return {"role": {"ASK": "user", "SAY": "assistant"}.get(word, "other"), "content": rest}


FORMAT = LogFormat(recognises=lambda text: text.startswith("RUN "), read=read, suffixes=(".log",))
