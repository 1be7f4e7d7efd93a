"""OpenTelemetry spans, out of each envelope and each convention for naming their attributes."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from blindpane.core.importers.values import Json, decoded, first, obj, objs, seq, text

_ENVELOPES = (
    *("resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans"),
    *("instrumentationLibrarySpans", "spans", "data", "trace", "traces"),
)
_PREFIXES = ("gen_ai.", "openinference.", "llm.", "traceloop.", "ai.", "gcp.vertex.agent.")
_MOST_PARTS = 12
_OTHER_KINDS = frozenset(
    {"llm", "chat", "call_llm", "generate_content", "text_completion", "agent", "invoke_agent"}
    | {"create_agent", "chain", "workflow", "task", "guardrail", "evaluator"}
)
# Attributes that are read, that repeat those, or that describe the model, the tool or the program.
_ACCOUNTED = re.compile(
    r"(?:llm|openinference|input|output|metadata|tag|session|user|code|thread|otel|telemetry|error"
    r"|exception|http|url|server|service|process|host|logfire|traceloop|langfuse|langsmith|graph"
    r"|gcp|ai|smolagents|retrieval|embedding|reranker|agent|operation|resource|span|events"
    r"|gen_ai\.(?:request|response|usage|agent|prompt|completion|(?:in|out)put\.messages|system\w*|provider"
    r"|operation|conversation|event|openai))(?:\.|$)"
    r"|.*[._](?:name|description|definitions?|schema|parameters|type|id|version|time|tools)$"
)


@dataclass(frozen=True)
class Span:
    """One span, in the same shape whichever exporter wrote it."""

    trace: str
    id: str
    parent: str
    name: str
    start: float
    end: float
    # The status message, if the span ended in an error.
    error: str | None
    attributes: Json
    events: list[Json]

    def get(self, *names: str) -> Any:
        return first(self.attributes, *names)

    def event(self, name: str) -> Json:
        return next((event for event in self.events if event["event.name"] == name), {})

    def rest(self, read: Collection[str]) -> Json:
        """The attributes that no convention accounts for."""
        names = (n for n in self.attributes if n not in read and not _ACCOUNTED.match(n[:200]))
        return {name: self.attributes[name] for name in names}

    @property
    def is_about_a_model(self) -> bool:
        return any(name.startswith(_PREFIXES) for name in self.attributes)

    @property
    def kind(self) -> str:
        """`tool`, `agent`, `chain`, `evaluator` or, for any other span, `llm`."""
        kind = self.get("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind")
        kind = text(kind).lower()
        if kind in ("tool", "execute_tool", "retriever") or self.get("ai.toolCall.name"):
            return "tool"
        if kind not in _OTHER_KINDS and self.get("gen_ai.tool.name", "tool.name"):
            return "tool"
        if kind in ("agent", "invoke_agent"):
            return "agent"
        if kind == "evaluator":
            return kind
        return "chain" if kind in ("chain", "workflow", "guardrail") else "llm"


def raw_spans(value: Any, resource: Json | None = None) -> Iterator[Json]:
    """Each span, with the resource that its envelope names."""
    for item in objs(value):
        context = obj(item, "context")
        if first(item | context, "spanId", "span_id", "spanID", "context.span_id") is not None:
            yield {"resource": resource} | item if resource else item
        else:
            for name in _ENVELOPES:
                yield from raw_spans(item.get(name), obj(item, "resource") or resource)


def span_of(raw: Json) -> Span:
    raw = raw | obj(raw, "context")
    attributes = _attributes(first(raw, "attributes", "tags"))
    attributes |= _attributes({n[11:]: v for n, v in raw.items() if n.startswith("attributes.")})
    if service := _attributes(obj(raw, "resource").get("attributes")).get("service.name"):
        attributes.setdefault("service.name", service)
    events = [
        {"event.name": event.get("name")} | _attributes(event.get("attributes"))
        for event in objs(first(raw, "events", "span_events"))
    ]
    events += [{"event.name": ""} | e for e in objs(decoded(attributes.get("events")))]
    for event in events:
        # Newer instrumentation puts the same attributes on an event.
        attributes = {n: v for n, v in event.items() if n.endswith("put.messages")} | attributes
    status = obj(raw, "status") or raw
    code = text(first(status, "code", "status_code")).upper()
    failed = (
        code == "2" or "ERROR" in code or attributes.get("error.type") or attributes.get("error")
    )
    causes = [first(status, "message", "description", "status_message")]
    causes += [event.get("exception.message") for event in events] + [attributes.get("error.type")]
    start = _time(
        first(raw, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")
    )
    end = _time(first(raw, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"))
    return Span(
        trace=text(first(raw, "traceId", "trace_id", "traceID", "context.trace_id")),
        id=text(first(raw, "spanId", "span_id", "spanID", "context.span_id")),
        parent=text(
            first(raw, "parentSpanId", "parent_span_id", "parent_id", "parentId")
            or obj(raw, "parent").get("span_id")
        ),
        name=text(first(raw, "name", "operationName")),
        start=start,
        end=max(start, end),
        error=text(next(filter(None, causes), "")) if failed else None,
        attributes=attributes,
        events=events,
    )


def _time(value: Any) -> float:
    with suppress(ValueError, OverflowError):
        # Kept whole, as a float would round nanoseconds. It must still mix with floats.
        number = int(value) if type(value) in (int, float, str) else 0
        return number if abs(number) < 2**64 else 0
    with suppress(ValueError, OverflowError, TypeError):
        moment = datetime.fromisoformat(value)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e9
    return 0


def _attributes(given: Any) -> Json:
    """One flat map, from OTLP's list of typed values or from a plain or nested map."""
    given = decoded(given)
    if isinstance(given, list):
        return {text(pair.get("key")): _value(pair.get("value")) for pair in objs(given)}
    flat: Json = {}
    for name, value in obj(given).items():
        if isinstance(value, dict) and not name.endswith(("arguments", "result", "value", "args")):
            flat |= {f"{name}.{inner}": v for inner, v in _attributes(value).items()}
        elif value is not None:
            flat[name] = value
    return flat


def _value(typed: Any) -> Any:
    if not isinstance(typed, dict):
        return typed
    kind, value = next(iter(typed.items()), ("", None))
    if kind in ("arrayValue", "array_value"):
        return list(map(_value, seq(obj(value).get("values"))))
    return _attributes(obj(value).get("values")) if kind.startswith("kvlist") else value


def messages_of(span: Span) -> tuple[list[Json], list[Json]]:
    """What went into a model and what came out, as chat messages."""
    inputs = (
        objs(decoded(span.get("gen_ai.input.messages", "ai.prompt.messages", "gen_ai.prompt")))
        or _indexed(span, "llm.input_messages")
        or _indexed(span, "gen_ai.prompt")
        or [_from_event(e) for e in span.events if text(e["event.name"]).endswith(".message")]
    )
    outputs = (
        objs(decoded(span.get("gen_ai.output.messages", "gen_ai.completion")))
        or _indexed(span, "llm.output_messages")
        or _indexed(span, "gen_ai.completion")
        or [_from_event(e) for e in span.events if e["event.name"] == "gen_ai.choice"]
    )
    if not outputs and (reply := span.get("ai.response.text", "gen_ai.output")):
        asked = [call for call in objs(decoded(reply)) if "tool.name" in call]
        calls = [{"name": call["tool.name"], "arguments": call.get("tool.args")} for call in asked]
        outputs = [{"tool_calls": calls} if calls else {"content": text(reply)}]
    if rules := decoded(span.get("gen_ai.system_instructions")):
        inputs = [{"role": "system", "content": rules}, *inputs]
    return inputs, [{"role": "assistant"} | message for message in outputs]


def _from_event(event: Json) -> Json:
    role = text(event["event.name"]).removeprefix("gen_ai.").removesuffix(".message")
    body = decoded(first(event, "content", "message", "gen_ai.event.content"))
    named = {name: event[name] for name in ("content", "id", "tool_calls") if name in event}
    is_message = obj(body).keys() & {"content", "message", "tool_calls"}
    if type(body) is list and any(
        obj(block).keys() & {"text", "toolUse", "toolResult"} for block in body
    ):
        named["content"] = body
    fields = body if is_message else named or {"content": body}
    return {"role": role.replace("choice", "assistant")} | (obj(fields, "message") or fields)


def _indexed(span: Span, prefix: str) -> list[Json]:
    """Rebuild messages from names such as PREFIX.0.message.tool_calls.1.tool_call.id."""
    tree: Json = {}
    for name, value in span.attributes.items():
        if name == prefix and isinstance(value, list):
            return [_plain(message) for message in objs(value)]
        if name.startswith(prefix + "."):
            *path, leaf = name[len(prefix) + 1 :].split(".", _MOST_PARTS)
            node = tree
            for part in path:
                if not isinstance(node.get(part), dict):
                    node[part] = {}
                node = node[part]
            node[leaf] = value
    return objs(_plain(tree)) if tree else []


def _plain(node: Any) -> Any:
    """Numbered fields become lists, and OpenInference's wrappers go."""
    if isinstance(node, list):
        return list(map(_plain, node))
    if not isinstance(node, dict):
        return node
    if node and all(name.isdecimal() and len(name) < 10 for name in node):
        return [_plain(node[name]) for name in sorted(node, key=int)]
    inner = obj(node, "message") or obj(node, "message_content") or obj(node, "tool_call") or node
    return {"content" if n == "contents" else n: _plain(v) for n, v in inner.items()}


def gemini_messages(span: Span) -> tuple[list[Json], list[Json]]:
    """Google ADK logs each request and response whole, in the Gemini API's shape."""
    request = obj(decoded(span.get("gcp.vertex.agent.llm_request")))
    reply = objs(obj(decoded(span.get("gcp.vertex.agent.llm_response"))).get("content"))
    return objs(request.get("contents")), reply
