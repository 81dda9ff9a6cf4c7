"""Logs as one JSON object a line. An exception's text may quote a user, so only its type and place go in."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

request_fields: ContextVar[dict[str, object]] = ContextVar("request_fields")
"""What the log line of the request in hand will say, beginning with its `request_id`. Never the user's text."""


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": timestamp(record.created),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            entry["error"] = type(error).__name__
            entry["stack"] = [f"{frame.filename}:{frame.lineno}" for frame in frames]
        return json.dumps(entry)


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def note(**fields: object) -> None:
    """Adds to the log line of the request in hand."""
    request_fields.get().update(fields)


def configure_logging(level: str) -> None:
    """`level` is for PiNose's own lines. Libraries say only warnings, since their details may quote a user."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    own_level = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(handlers=[handler], level=max(own_level, logging.WARNING), force=True)
    logging.getLogger("pinose").setLevel(own_level)
