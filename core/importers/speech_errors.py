"""Telling an error from words, in what comes back from a tool that may carry an agent's words."""

import re

from blindpane.core.importers import speech, turns
from blindpane.core.importers.records import has_exit_code, has_failed, words_text
from blindpane.core.importers.run import Purpose, Result, ToolCall
from blindpane.core.importers.values import decoded, obj

_ERROR = re.compile(r'\s*(?:\w{0,40}(?:error|exception):|<tool_use_error>|\{\s*"error")', re.I)
_HARNESS_ERROR = re.compile(r"(?:API Error|Error|Agent type '[^'\n]{1,80}' not found)[:.] .{1,300}")


def is_error(result: Result, call: ToolCall, purpose: Purpose) -> bool:
    return (_is_refusal if purpose in ("finish", "speech") else _is_plain_error)(result, call)


def is_harness_error(result: Result) -> bool:
    """Whether a delegation failed in the harness's words. An agent may say how far it got."""
    return result.text.startswith("<tool_use_error>") or bool(
        result.failed and _HARNESS_ERROR.fullmatch(result.text.strip())
    )


def _is_plain_error(result: Result, call: ToolCall) -> bool:
    """Whether a tool that may answer in prose failed. Prose may well begin with "Failed"."""
    if turns.GRADE.match(result.text) or result.text.strip() == words_text(call.arguments).strip():
        return False
    if result.failed is not None:
        return result.failed
    is_plain = _ERROR.match(result.text) or result.text.startswith("Traceback (most recent")
    return bool(is_plain or has_exit_code(result)) and has_failed(result)


def _is_refusal(result: Result, call: ToolCall) -> bool:
    """Whether a tool that takes the agent's words failed. It has no prose but their echo."""
    if result.failed is not None or turns.GRADE.match(result.text):
        return _is_plain_error(result, call)
    asked = obj(call.arguments)
    is_echo = (
        speech.echoes(result.text, call.arguments)
        or result.text.strip() == words_text(call.arguments).strip()
        or obj(decoded(result.text)).keys() & asked.keys() & {"success", "status", "ok"}
    )
    return _is_plain_error(result, call) or (not is_echo and has_failed(result))
