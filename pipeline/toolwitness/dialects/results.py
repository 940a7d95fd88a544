"""Converting a tool result to text, and recognising the placeholders that frameworks put in place of one."""

from typing import Any

from toolwitness.dialects.fields import Json, compact, mapping, sequence, word
from toolwitness.dialects.shape import Path, Result

ADDED_PREFIX = "[toolwitness: added]"

MEDIA_TYPES = frozenset(
    {"image", "image_url", "input_image", "audio", "audio_url", "input_audio", "video", "video_url", "blob", "uri"}
    | {"document", "document_url", "file", "input_file", "media", "computer_screenshot"}
)
MEDIA_KEYS = frozenset({"image", "video", "audio", "document", "inlineData", "inline_data", "fileData", "file_data"})
_TEXT_TYPES = frozenset({"text", "input_text", "output_text", "text-plain"})
_PAYLOADS = frozenset({"source", "data", "base64", "image_url", "audio_url", "video_url", "input_audio", "file"}) | {
    *("file_id", "file_data", "file_url", "document_url", "modality", "mime_type", "mimeType", "source_type")
}
_PLACEHOLDER_STARTS = (ADDED_PREFIX, "[System: Tool execution skipped/interrupted by user.")  # ours, LiteLLM's
_PLACEHOLDER_PHRASES = (  # LangChain's and deepagents', which follow "Tool call NAME with id ID"
    "could not be executed - arguments were malformed or truncated",
    "did not complete - no result was recorded",
    "was cancelled - another message came in",
)


def result_text(content: Any) -> str | None:
    """Text as it is, content blocks as their text with media left out, and other JSON as compact JSON."""
    if content is None or isinstance(content, str):
        return content
    if isinstance(content, list):
        texts = [_block_text(block) if isinstance(block, dict) else None for block in content]
        if any(text is not None for text in texts):
            pieces = (compact(block) if text is None else text for block, text in zip(content, texts, strict=True))
            return "\n".join(filter(None, pieces))
    elif isinstance(content, dict) and is_media(content):
        return _document_text(content)
    return compact(content)


def is_block_list(content: Any) -> bool:
    """Whether it is a list of typed blocks, and not of a tool's own values."""
    return isinstance(content, list) and all("type" in mapping(block) for block in content)


def is_content_block(value: Any) -> bool:
    """Whether it is a block of text or media, in any dialect."""
    return isinstance(value, dict) and _block_text(value) is not None


def is_placeholder(text: str) -> bool:
    if text.startswith("Tool call "):
        return any(phrase in text[:600] for phrase in _PLACEHOLDER_PHRASES)
    return text.startswith(_PLACEHOLDER_STARTS)


def make_result(path: Path, call_id: str | None, tool: str | None, content: Any, is_error: bool = False) -> Result:
    """Build a result from a provider's history. There, absent content means that the model read an empty result."""
    text = content if isinstance(content, str) else "" if content is None else result_text(content)
    has_media = any(is_media(mapping(each)) for each in sequence(content) or [content])
    return Result(path, call_id, tool, text, is_error, added=is_placeholder(text or ""), has_media=has_media)


def server_result(path: Path, call_id: str | None, tool: str | None, content: Any, is_error: bool = False) -> Result:
    """The result of a tool that the provider ran, without the encrypted and base64 payloads that it carries."""
    text = None if compact(content) is None else result_text(_readable(content))
    return Result(path, call_id, tool, text, is_error, server=True)


def _readable(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_readable, value))
    if not isinstance(value, dict):
        return value
    if value.get("type") == "base64":
        return {"type": "base64"}
    return {key: _readable(item) for key, item in value.items() if not key.startswith("encrypted_")}


def _block_text(block: Json) -> str | None:
    """Return a content block's text, or None for other objects, such as a data row that has a `type` or a `text`."""
    kind, text = word(block.get("type")), block.get("text")
    if isinstance(text, str) and (kind in _TEXT_TYPES or len(block) == 1):
        return text
    if kind == "text" and len(block) == 2 and isinstance(block.get("content"), str):
        return word(block["content"])
    if len(block) == 1 and "json" in block:
        return compact(block["json"])
    if kind == "search_result" or (len(block) == 1 and "searchResult" in block):
        return _joined(mapping(block.get("searchResult", block)).get("content")) or None
    if kind == "resource" and isinstance(block.get("resource"), dict):
        return word(block["resource"].get("text"))
    return _document_text(block) if is_media(block) else None


def is_media(block: Json) -> bool:
    if len(block) == 1:
        ((key, value),) = block.items()
        return key in MEDIA_KEYS and not mapping(value).keys().isdisjoint({"source", "data", "fileUri", "file_uri"})
    kind = word(block.get("type"))
    return kind in MEDIA_TYPES and (not _PAYLOADS.isdisjoint(block) or block.keys() == {"type", "url"})


def _document_text(block: Json) -> str:
    """A document may hold plain text, which the model reads as it does any other."""
    source = mapping(mapping(block.get("document", block)).get("source"))
    if source.get("type") == "text":
        return word(source.get("data"))
    return word(source.get("text")) or word(source.get("content")) or _joined(source.get("content"))


def _joined(blocks: Any) -> str:
    return "\n".join(filter(None, (word(mapping(block).get("text")) for block in sequence(blocks))))
