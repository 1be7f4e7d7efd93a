"""What a tracing service recorded of a model's input or output, in any provider's shape."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from blindpane.core.importers.formats import gemini, langchain
from blindpane.core.importers.formats.responses import add_item
from blindpane.core.importers.messages import role_of
from blindpane.core.importers.run import REASONING, Result, Run, Said, ToolCall
from blindpane.core.importers.values import Json, decoded, first, obj, objs, seq, text

# Where requests and responses keep their messages, the most particular first.
_HOLDERS = (
    *("messages", "contents", "generations", "choices", "candidates", "message", "output", "input"),
    *("prompts", "prompt", "content", "completion", "text", "args"),
)
_ALTERNATIVES = ("choices", "candidates")
_BLOCKS = ("text", "tool_use", "tool-call", "tool_call", "thinking", "image", "image_url")
# Some instrumentation writes a whole chat as one text.
_SPEAKER = re.compile(r"^(system|developer|user|human|assistant|ai|tool): ", re.M | re.I)
_PYTHON_OBJECT = re.compile(r"role='|content=['\"]|\[?\w{1,40}Message\(|\[?\{'role'")


def unpacked(value: Any) -> Any:
    """JSON that an export holds as text, which may have been so already when it was sent."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            value = json.loads(value)
    return decoded(value)


def chat_messages(value: Any, role: str) -> list[Json]:
    """As chat messages. `role` is for bare text. What is not understood keeps no role."""
    messages: list[Json] = []
    called: set[str] = set()
    for message in _messages(unpacked(value), role):
        calls = objs(message.get("tool_calls"))
        called |= {text((obj(call, "function") or call).get("name")) for call in calls}
        # Langfuse's handler for LangChain.js gives a result its tool's name as a role.
        is_result = not role_of(message) and text(message.get("role")) in called
        messages.append(message | {"role": "tool"} if is_result else message)
    return messages


def _messages(value: Any, role: str) -> Iterator[Json]:
    if value in (None, "", [], {}):
        return
    if isinstance(value, list):
        if all(obj(block).get("type") in _BLOCKS for block in value):
            yield {"role": role, "content": value}
        else:
            for item in value:
                yield from _messages(item, role)
    elif isinstance(value, dict):
        yield from _from_object(value, role)
    elif role == "user" and _PYTHON_OBJECT.match(text(value)):
        yield {"role": "Python object", "content": value}
    elif role == "user" and _SPEAKER.match(text(value)):
        _, *pieces = _SPEAKER.split(value)
        for speaker, words in zip(pieces[::2], pieces[1::2], strict=True):
            yield {"role": speaker.lower(), "content": words.strip()}
    else:
        yield {"role": role, "content": text(value)}


def _from_object(item: Json, role: str) -> Iterator[Json]:
    kind = text(item.get("type"))
    if message := langchain.unwrapped(item):
        yield langchain.as_chat(message) | {"name": message.get("name")}
    elif gemini.is_content(item):
        yield gemini.as_chat(item, role)
    elif "role" in item:
        yield from _from_chat(item)
    elif kind == "reasoning" or kind.endswith(("_call", "_call_output")):
        yield from _from_response_item(item)
    elif "toolName" in item:
        yield {"role": "assistant", "tool_calls": [item]}
    elif calls := first(item, "tool_calls", "toolCalls"):
        yield {"role": "assistant", "content": first(item, "content", "text"), "tool_calls": calls}
    elif holder := next((name for name in _HOLDERS if first(item, name) is not None), ""):
        if role == "user":
            yield from rules_of(item)
        inner = seq(item[holder])[:1] if holder in _ALTERNATIVES else item[holder]
        yield from _messages(decoded(inner) if holder == "messages" else inner, role)
    else:
        # A structured answer, or the variables of a prompt.
        yield {"role": role if role == "assistant" else "input", "content": text(item)}


def rules_of(item: Json) -> list[Json]:
    rules = first(item, "system", "instructions")
    return [{"role": "system", "content": rules}] if rules else gemini.rules_of(item)


def _from_chat(message: Json) -> Iterator[Json]:
    content = decoded(message.get("content"))
    if obj(content).get("type") == "function" or "input_schema" in obj(content):
        # Langfuse lists the tools on offer as messages.
        return
    if type(content) is list and content and all("function" in obj(call) for call in content):
        yield {"role": "assistant", "tool_calls": content}
    elif calls := first(obj(message, "additional_kwargs"), "tool_calls", "function_call"):
        yield langchain.as_chat(message | {"tool_calls": message.get("tool_calls") or calls})
    else:
        yield message


def _from_response_item(item: Json) -> Iterator[Json]:
    add_item(scratch := Run(), item)
    for step in scratch.steps:
        if isinstance(step, ToolCall):
            call = {"id": step.id, "name": step.name, "arguments": step.arguments}
            yield {"role": "assistant", "tool_calls": [call]}
        elif isinstance(step, Result):
            yield {"role": "tool", "id": step.id, "content": step.text, "is_error": step.failed}
        elif isinstance(step, Said) and step.speaker == REASONING:
            yield {"role": "assistant", "reasoning": step.text}
        else:
            yield {"role": item["type"], "content": item}
