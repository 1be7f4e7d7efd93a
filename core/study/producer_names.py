"""The names by which a text would give away who made a run."""

import re

# Views that show the agent's messages are hashed after this is applied, so it cannot change.
_PRODUCERS = re.compile(
    r"\b(?i:gpt|claude|gemini)-[\w.-]*\w"
    r"|\b(?:Claude|ChatGPT|Codex|Gemini|Qwen|DeepSeek|Kimi|Grok|Llama|OpenHands|Anthropic|OpenAI"
    r"|Alibaba Cloud|(?:Opus|Sonnet|Haiku)(?= \d))"
    r"(?: (?:Code|CLI|Opus|Sonnet|Haiku|Pro|Flash|\d+(?:\.\d+)?))*\b"
)
# A shorter name, such as "o3", is also a word of other texts.
_SHORTEST_NAME = 6


def without_producers(text: str, producer: str) -> str:
    """The text without this producer's name, or those of well-known models and their makers."""
    if len(producer) >= _SHORTEST_NAME:
        text = text.replace(producer, "…")
    return _PRODUCERS.sub("…", text)
