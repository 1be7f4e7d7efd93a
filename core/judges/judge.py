"""A judge: one model or program, with the parameters that it is asked with."""

import json
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, get_args

import rtoml
import tomli_w

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.text import encodable
from blindpane.core.judges.prompts import SchemaMode
from blindpane.core.judges.providers import anthropic_api, command, openai_api
from blindpane.core.judges.providers.endpoints import find_endpoint, without_keys
from blindpane.core.judges.replies import Reading, Send
from blindpane.core.storage.events import Call

READERS: dict[str, Callable[[str], Reading]] = {
    "openai": openai_api.read,
    "anthropic": anthropic_api.read,
    "command": command.read,
}
_APIS = {
    "openai": (openai_api.request_fields, openai_api.connect),
    "anthropic": (anthropic_api.request_fields, anthropic_api.connect),
}
# These would replace the prompt, or change the reply's shape.
_RESERVED = frozenset({"model", "messages", "system", "stream", "n", "response_format"})
# Recorded among the parameters when it is on, and never sent as one.
_IMAGES = "send_images"


@dataclass(frozen=True)
class Judge:
    """A model or a program that can be asked for findings, and how to reach it."""

    provider: str
    # The model's name, or the command line.
    model: str
    schema: SchemaMode
    # Recorded with every call.
    parameters: dict[str, Any]
    # Checks what can be checked without a request, such as that the key is set.
    check: Callable[[], object]
    # Takes the reviewer's name.
    connect: Callable[[str], AbstractAsyncContextManager[Send]]
    key_variable: str = ""

    @property
    def sees_images(self) -> bool:
        return self.parameters.get(_IMAGES) is True

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.model}"

    def made(self, call: Call) -> bool:
        """Whether a call went to this model with these parameters."""
        own = self.provider, self.model, self.parameters
        return (call.provider, call.model, call.parameters) == own


def make_judge(
    model: str | None = None,
    program: str | None = None,
    *,
    base_url: str | None = None,
    api_key_env: str | None = None,
    max_tokens: int | None = None,
    parameters: Mapping[str, Any] | None = None,
    schema: SchemaMode | None = None,
    images: bool = False,
) -> Judge:
    sight = {_IMAGES: True} if images else {}
    if schema is not None and schema not in get_args(SchemaMode):
        raise BlindpaneError(f"--schema: use one of {', '.join(get_args(SchemaMode))}")
    if program is not None and model is None:
        if base_url or api_key_env or max_tokens or parameters:
            raise BlindpaneError(
                "--base-url, --api-key-env, --max-tokens, --temperature and --param are for "
                "--model; give a program its own arguments inside --command"
            )
        return _program(program, schema or "ids", sight)
    if model is None or program is not None:
        raise BlindpaneError("give either --model PROVIDER:NAME or --command CMD")
    provider, _, name = (part.strip() for part in encodable(model).partition(":"))
    provider = provider.lower()
    if provider not in _APIS or not name:
        raise BlindpaneError(
            f"--model {model}: write openai:NAME or anthropic:NAME; "
            "for Ollama, vLLM, llama.cpp or OpenRouter, use openai:NAME with --base-url"
        )
    if max_tokens is not None and not 0 < max_tokens < 2**31:
        raise BlindpaneError("--max-tokens: give a number of tokens, from 1 up")
    # Anthropic compiles each new schema, and limits how many a minute. With ids, each is new.
    schema = schema or ("shape" if provider == "anthropic" else "ids")
    request_fields, connect = _APIS[provider]
    endpoint = find_endpoint(provider, base_url, api_key_env)
    fields = request_fields(endpoint, max_tokens) | _checked(parameters or {})
    return Judge(
        provider,
        name,
        schema,
        fields | {"base_url": endpoint.url, "schema": schema} | sight,
        check=endpoint.key,
        connect=lambda reviewer: connect(endpoint, name, fields),
        key_variable=endpoint.key_variable,
    )


def _program(line: str, schema: SchemaMode, sight: dict[str, bool]) -> Judge:
    words = command.split_command(line)
    return Judge(
        "command",
        without_keys(encodable(line.strip())),
        schema,
        {"schema": schema, **sight},
        check=lambda: command.require_program(words[0]),
        connect=lambda reviewer: command.connect(words, reviewer),
    )


def _checked(parameters: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in parameters.items():
        if name in _RESERVED or name == _IMAGES:
            raise BlindpaneError(f"--param {name}: blindpane sets this itself; remove it")
        if name == "output_config" and not isinstance(value, dict):
            raise BlindpaneError(f"--param {name}: give a JSON object")
        try:
            json.dumps(value, allow_nan=False)
            rtoml.loads(tomli_w.dumps({name: value}))
        except (TypeError, ValueError):
            raise BlindpaneError(
                f"--param {name}: this value cannot be recorded; give plain JSON with no null"
            ) from None
    return dict(parameters)
