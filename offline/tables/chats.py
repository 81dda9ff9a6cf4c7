"""Chats as datasets and tracing tools store them, turned into OpenAI's shape."""

from typing import Any

from pinose.offline.tables.cells import as_text, parsed

Chat = list[dict[str, Any]]

_SPEAKER_KEYS = ("role", "from", "type")
"""Where OpenAI, ShareGPT and Ragas or LangChain each put a message's speaker."""
_ROLES = {role: role for role in ("system", "developer", "user", "assistant", "tool", "function")}
_ROLES |= {"human": "user"} | dict.fromkeys(["ai", "aimessagechunk", "gpt", "model"], "assistant")
_CONTENT_KEYS = {"content", "value", "parts", "tool_calls"}
_WRAPPERS = ("messages", "message", "choices", "generations", "kwargs", "output", "input")


def chat_in(cell: object) -> Chat:
    """The messages in a cell, however often it was encoded, and whichever request or reply is around them."""
    value = parsed(cell)
    if isinstance(value, str):
        return chat_in(value) if value != cell else []
    if isinstance(value, dict):
        if message := _message(value):
            return [message]
        chat = next(filter(None, (chat_in(value.get(key)) for key in _WRAPPERS)), [])
        system = value.get("system") or value.get("instructions")  # Anthropic and Responses keep it apart.
        return [{"role": "system", "content": system}, *chat] if chat and system else chat
    if not isinstance(value, list) or not value:
        return []
    turns = [turn for turn in value if not (isinstance(turn, dict) and turn.get("type") == "reasoning")]
    if not any(map(_message, turns)):
        return chat_in(turns[0]) if turns and isinstance(turns[0], list | dict) else []  # Choices, or a batch of one.
    return [_message(turn) or turn for turn in turns]


def _message(turn: object) -> dict[str, Any] | None:
    if not isinstance(turn, dict):
        return None
    if "lc" in turn and isinstance(turn.get("kwargs"), dict) and isinstance(turn.get("id"), list):  # LangChain.
        return _message({"type": "".join(map(as_text, turn["id"][-1:])).removesuffix("Message"), **turn["kwargs"]})
    fields = {key.removeprefix("message."): value for key, value in turn.items()}  # Phoenix.
    if isinstance(contents := fields.pop("contents", None), list):
        parts = [part for part in contents if isinstance(part, dict)]
        fields["content"] = [{key.removeprefix("message_content."): part[key] for key in part} for part in parts]
    speaker = next((as_text(fields[key]).casefold() for key in _SPEAKER_KEYS if key in fields), "")
    if speaker not in _ROLES or not fields.keys() & _CONTENT_KEYS:
        return None
    if "value" in fields:
        fields.setdefault("content", fields["value"])
    return fields | {"role": _ROLES[speaker]}
