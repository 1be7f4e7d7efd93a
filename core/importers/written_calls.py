"""Tool calls that a model wrote into its text, where the API gave it no other way."""

from typing import Any

from blindpane.core.importers.values import decoded, first, obj, text

Written = list[tuple[str, Any]]


def split_calls(said: str) -> tuple[str, Written]:
    """The prose, and each call's name and arguments."""
    if "<function=" in said:
        prose, bodies = cut(said, "<function=", "</function>")
        prose = prose.replace("<tool_call>", "").replace("</tool_call>", "")
        return prose.strip(), [_tagged(body) for body in bodies]
    prose, bodies = cut(said, "<tool_call>", "</tool_call>")
    calls = [obj(decoded(body)) for body in bodies]
    if calls and all("name" in call for call in calls):
        return prose, [(text(c["name"]), decoded(first(c, "arguments", "args"))) for c in calls]
    return said, []


def cut(said: str, opening: str, closing: str) -> tuple[str, list[str]]:
    """What lies outside the marks, and inside each pair. A stop sequence may eat the last mark."""
    before, *rest = said.split(opening)
    parts = [part.partition(closing) for part in rest]
    return "".join([before, *(p[2] for p in parts)]).strip(), [p[0] for p in parts]


def _tagged(body: str) -> tuple[str, Any]:
    name, _, rest = body.partition(">")
    loose, parameters = cut(rest, "<parameter=", "</parameter>")
    pairs = (parameter.partition(">") for parameter in parameters)
    return name, {key: value.strip("\n") for key, _, value in pairs} or decoded(loose)
