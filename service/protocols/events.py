"""Server-sent events. An event keeps its bytes, so that it can be relayed exactly as it came."""

import codecs
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

DONE = b"data: [DONE]\n\n"
KEEP_ALIVE = b": keep-alive\n\n"

_BLANK_LINE = re.compile(rb"(?:\r\n|\r(?!\n)|\n){2}")
_LONGEST_BLANK_LINE = len(b"\r\n\r\n")


@dataclass(frozen=True)
class ServerEvent:
    raw: bytes

    @property
    def data(self) -> str:
        """Its `data` lines, joined and stripped. Empty for a comment."""
        fields = [line.partition(b":") for line in self.raw.splitlines()]
        values = [value.removeprefix(b" ") for name, _, value in fields if name == b"data"]
        return b"\n".join(values).decode(errors="replace").strip()


class EventParser:
    """Cuts a stream of bytes into events, in time linear in its length however it arrives."""

    def __init__(self) -> None:
        self._pending = bytearray()
        self._has_begun = False

    def feed(self, data: bytes) -> list[ServerEvent]:
        """The events that these bytes complete."""
        search_from = max(0, len(self._pending) - _LONGEST_BLANK_LINE + 1)
        self._pending += data
        ends = [blank_line.end() for blank_line in _BLANK_LINE.finditer(self._pending, search_from)]
        events = []
        start = 0
        for end in ends:
            events.append(self._event(self._pending[start:end]))
            start = end
        del self._pending[:start]
        return events

    def close(self) -> list[ServerEvent]:
        """The last event, if the stream ended before its blank line."""
        return [self._event(self._pending + b"\n\n")] if self._pending.strip() else []

    def _event(self, raw: bytearray) -> ServerEvent:
        if not self._has_begun:  # Only the stream's start may have a byte order mark.
            raw = raw.removeprefix(codecs.BOM_UTF8)
            self._has_begun = True
        return ServerEvent(bytes(raw))


def encode_event(data: object, name: str | None = None) -> bytes:
    heading = f"event: {name}\n" if name else ""
    return f"{heading}data: {json.dumps(data)}\n\n".encode()


def json_object(text: str | bytes) -> dict[str, Any] | None:
    """The JSON object in the text, or None if it holds anything else."""
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def is_event_stream(headers: Mapping[str, str]) -> bool:
    return headers.get("content-type", "").lower().startswith("text/event-stream")
