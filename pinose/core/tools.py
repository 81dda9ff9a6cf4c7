"""Tool calls and their results, read from OpenAI's, Anthropic's and Vercel's shapes into one."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Json = Mapping[str, Any]

_FAILED_STATES = ("output-error", "output-denied")
_FAILED_OUTPUTS = ("error-text", "error-json", "execution-denied")


@dataclass(frozen=True)
class ToolCall:
    id: str | None
    name: str
    arguments: Any
    """A JSON value, or the text of one."""


@dataclass(frozen=True)
class ToolResult:
    call_id: str | None
    text: str
    failed: bool = False
    has_other_media: bool = False


def as_text(value: object) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def id_of(value: object) -> str | None:
    return str(value) if isinstance(value, str | int) and value != "" else None


def openai_call(call: object) -> ToolCall | None:
    """From an item of `tool_calls`, a `function_call`, or a call item of the Responses API."""
    if not isinstance(call, Mapping):
        return None
    function = call.get("function") or call.get("custom") or call
    if not isinstance(function, Mapping):
        return None
    arguments = function.get("arguments", function.get("input", function.get("args")))
    return _call(call.get("call_id") or call.get("id"), function.get("name"), arguments)


def call_in(part: Json) -> ToolCall | None:
    """The call that a part of a message holds."""
    kind = part["type"]
    if kind.endswith("tool_use"):  # Anthropic's, also with "server_" or "mcp_" in front.
        return _call(part.get("id"), part.get("name"), part.get("input"))
    if kind == "tool-call" or _is_vercel_ui(part):
        name = part.get("toolName") or kind.removeprefix("tool-")
        return _call(part.get("toolCallId"), name, part.get("input"))
    return None


def result_in(part: Json) -> ToolResult | None:
    """The result that a part of a message holds."""
    kind, output = part["type"], part.get("output")
    if kind.endswith("tool_result"):
        return _from_blocks(id_of(part.get("tool_use_id")), part.get("content"), part.get("is_error") is True)
    call_id = id_of(part.get("toolCallId"))
    if kind == "tool-result":
        return _from_vercel_output(call_id, output)
    if _is_vercel_ui(part) and part.get("state") in _FAILED_STATES:
        return ToolResult(call_id, as_text(part.get("errorText") or ""), failed=True)
    if _is_vercel_ui(part) and (output is not None or part.get("state") == "output-available"):
        return ToolResult(call_id, "" if output is None else as_text(output))
    return None


def _call(call_id: object, name: object, arguments: object) -> ToolCall | None:
    return ToolCall(id_of(call_id), name, arguments) if isinstance(name, str) and name else None


def _is_vercel_ui(part: Json) -> bool:
    """Such a part is named after its tool, and holds the call and, once there is one, its result."""
    kind = part["type"]
    is_of_a_model_message = kind in ("tool-call", "tool-result") or kind.startswith("tool-approval-")
    return kind == "dynamic-tool" or (kind.startswith("tool-") and not is_of_a_model_message)


def _from_vercel_output(call_id: str | None, output: object) -> ToolResult:
    if isinstance(output, Mapping) and output.get("type") == "content":
        return _from_blocks(call_id, output.get("value"), failed=False)
    failed = False
    if isinstance(output, Mapping) and output.get("type") in ("text", "json", *_FAILED_OUTPUTS):
        output, failed = output.get("value", output.get("reason")), output["type"] in _FAILED_OUTPUTS
    return ToolResult(call_id, "" if output is None else as_text(output), failed)


def _from_blocks(call_id: str | None, content: object, failed: bool) -> ToolResult:
    """The content is a string, a list of typed blocks, or else a plain JSON value."""
    if not isinstance(content, list) or not all(map(_is_block, content)):
        return ToolResult(call_id, "" if content is None else as_text(content), failed)
    blocks: list[Any] = []
    for block in content:
        is_nested = block["type"] == "search_result" and isinstance(block.get("content"), list)
        blocks += block["content"] if is_nested else [block]
    texts = [block["text"] for block in blocks if _is_block(block) and isinstance(block.get("text"), str)]
    return ToolResult(call_id, "\n".join(texts), failed, has_other_media=len(texts) < len(blocks))


def _is_block(value: object) -> bool:
    kinds = ("text", "image", "file", "media", "document", "search_result", "web_search_result")
    return isinstance(value, Mapping) and str(value.get("type")).startswith(kinds)
