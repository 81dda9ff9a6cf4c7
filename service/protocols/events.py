"""Server-sent events."""

import codecs
import json
import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

DONE = b"data: [DONE]\n\n"
KEEP_ALIVE = b": keep-alive\n\n"

_BLANK_LINE = re.compile(rb"(?:\r\n|\r(?!\n)|\n){2}")
_LONGEST_BLANK_LINE = len(b"\r\n\r\n")


class EventParser:
    """Cuts a stream of bytes into its events' data, in time linear in its length however it arrives."""

    def __init__(self) -> None:
        self._pending = bytearray()
        self._has_begun = False

    def feed(self, data: bytes) -> list[str]:
        """The data of the events that these bytes complete. That of a comment is empty."""
        search_from = max(0, len(self._pending) - _LONGEST_BLANK_LINE + 1)
        self._pending += data
        edges = [0, *(blank_line.end() for blank_line in _BLANK_LINE.finditer(self._pending, search_from))]
        events = [self._data_of(self._pending[start:end]) for start, end in pairwise(edges)]
        del self._pending[: edges[-1]]
        return events

    def close(self) -> str:
        """The data of the last event, if the stream ended before its blank line."""
        return self._data_of(self._pending)

    def _data_of(self, event: bytearray) -> str:
        if not self._has_begun:  # Only the stream's start may have a byte order mark.
            event = event.removeprefix(codecs.BOM_UTF8)
            self._has_begun = True
        fields = [line.partition(b":") for line in event.splitlines()]
        values = [value.removeprefix(b" ") for name, _, value in fields if name == b"data"]
        return b"\n".join(values).decode(errors="replace").strip()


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
