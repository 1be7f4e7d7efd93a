"""Message content as text, with a labelled placeholder for each image or binary."""

import binascii
import hashlib
import re
from typing import Any

from blindpane.core.importers.run import Run
from blindpane.core.importers.values import Json, first, obj, text

TEXT_BLOCKS = frozenset({"text", "input_text", "output_text", "summary_text", "refusal"})
MEDIA_BLOCKS = frozenset(
    {"image", "image_url", "input_image", "output_image", "computer_screenshot", "image_file"}
    | {"audio", "input_audio", "video", "document", "file", "input_file", "blob", "uri"}
)
# Blocks that servers and MCP tools return. They hold data, and no words of the producer's.
_DATA_BLOCKS = frozenset(
    {"json", "search_result", "web_search_result", "web_fetch_result", "tool_reference"}
    | {"resource", "resource_link", "data"}
)
UNKNOWN_BLOCK = "[content of an unknown type: shown after the lock]"

# How common binary files start, once they are in base64.
_SIGNATURES = {
    "iVBORw0KGgo": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "UklGR": "RIFF media",
    "JVBERi0": "application/pdf",
    "UEsDB": "application/zip",
    "H4sI": "application/gzip",
}
_INLINE = re.compile(
    r"data:(?P<type>[\w.+/-]{1,80})(?:;[\w=.-]{1,40}){0,3};base64,(?P<data>[A-Za-z0-9+/]{16,}=*)"
    rf"|(?P<bare>(?P<start>{'|'.join(_SIGNATURES)})[A-Za-z0-9+/]{{200,}}=*)"
)


def placeholder(label: str, encoded: str) -> str:
    try:
        data = binascii.a2b_base64(encoded + "==")
    except ValueError:
        data = encoded.encode("utf-8", "replace")
    return f"[{label}, {len(data):,} bytes, sha256 {hashlib.sha256(data).hexdigest()}]"


def without_binaries(whole: str) -> str:
    def replace(match: re.Match[str]) -> str:
        if match["bare"]:
            return placeholder(_SIGNATURES[match["start"]], match["bare"])
        return placeholder(match["type"], match["data"])

    return _INLINE.sub(replace, whole)


def media(block: Json) -> str:
    kind = text(block.get("type"))
    inner = obj(block, "source") or obj(block, kind) or block
    label = text(first(inner, "media_type", "mime_type", "mimeType")) or kind
    data = text(first(inner, "data", "file_data", "blob", "base64", "content"))
    if inner.get("type") in ("text", "content"):
        return data
    if data and not data.startswith("data:"):
        return placeholder(label, data)
    where = data or text(first(inner, "url", "image_url", "uri", "path", "file_id", kind))
    if where.startswith("data:"):
        return placeholder(where[5:85].partition(";")[0], where.partition(",")[2])
    return f"[{label}, not in the log: {where}]" if where else f"[{label}, not in the log]"


def block_text(run: Run, block: Any) -> str:
    if not isinstance(block, dict):
        return text(block)
    kind = text(block.get("type"))
    if kind in TEXT_BLOCKS or (not kind and isinstance(block.get("text"), str)):
        return text(first(block, "text", "refusal", "content"))
    if kind in MEDIA_BLOCKS:
        return media(block)
    if kind in _DATA_BLOCKS or not kind:
        return text({k: v for k, v in block.items() if k != "encrypted_content"})
    run.add_unknown(kind, block)
    return UNKNOWN_BLOCK


def content_text(run: Run, content: Any) -> str:
    """The text of a string or of content blocks. A tool's own JSON stays JSON."""
    blocks = [content] if isinstance(content, dict) else content
    if isinstance(blocks, list) and _are_blocks(blocks):
        return "\n".join(block_text(run, block) for block in blocks)
    return text(content)


def _are_blocks(items: list[Any]) -> bool:
    kinds = [text(obj(item).get("type")) for item in items]
    return any(
        kind in MEDIA_BLOCKS - {"file", "document"}
        or kind in _DATA_BLOCKS
        or (kind in TEXT_BLOCKS and first(item, "text", "refusal", "content") is not None)
        or item in ({"type": "text", "text": ""}, {"text": obj(item).get("text")})
        or (kind in ("file", "document") and ("source" in item or kind in item))
        for kind, item in zip(kinds, items, strict=True)
    )
