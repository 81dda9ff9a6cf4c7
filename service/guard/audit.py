"""The audit log: a line of JSON for each flagged or unscored answer. It is the one place that keeps users' text."""

import asyncio
import errno
import json
import logging
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pinose.core.errors import InputError
from pinose.core.files import PRIVATE, make_private
from pinose.core.result import Detection
from pinose.service.guard.events import Json
from pinose.service.guard.ruling import Action, Unscored
from pinose.service.logs import request_fields, timestamp
from pinose.service.metrics import Metrics

log = logging.getLogger(__name__)

MAX_WAITING_BYTES = 128_000_000
WAIT_SECONDS = 1.0
"""A chat waits this long for its rows to be written, and then goes on without them."""
_BYTES_PER_ROW = 2000
"""Counted for each row beyond its text, so that their number is bounded too."""


@dataclass(frozen=True)
class Entry:
    """One answer, and what became of it."""

    response: str
    tool_messages: list[Json]
    detection: Detection | Unscored
    action: Action
    attempt: int = 0
    """Which attempt at a repair it is, or 0 for the first answer."""

    @property
    def is_kept(self) -> bool:
        return self.attempt > 0 or isinstance(self.detection, Unscored) or bool(self.detection.flagged)


class AuditLog:
    """Writes on a thread of its own, so a slow or full disk costs rows and never chats."""

    def __init__(self, path: Path, metrics: Metrics) -> None:
        """Creates the file, so that a path that cannot be written stops the server at its start."""
        try:
            os.close(_open(path))
        except OSError as error:
            raise InputError(f"Cannot write the audit log {path}: {error.strerror} (--audit-log).") from None
        self._path = path
        self._rows = metrics.audit_rows
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="pinose-audit")
        self._waiting_bytes: dict[asyncio.Future[None], int] = {}

    async def record(self, messages: list[Any], entries: Sequence[Entry]) -> None:
        """Writes a row for each of one chat's answers. They share its messages, which are therefore counted once."""
        heading = {"time": timestamp(time.time()), "request_id": request_fields.get()["request_id"]}
        if sum(self._waiting_bytes.values()) > MAX_WAITING_BYTES:
            self._lose(heading, len(entries), "The disk is too slow")
            return
        own = [(entry.response, entry.tool_messages) for entry in entries]
        writing = asyncio.get_running_loop().run_in_executor(self._writer, self._write, heading, messages, entries)
        self._waiting_bytes[writing] = len(json.dumps([messages, own])) + _BYTES_PER_ROW * len(entries)
        writing.add_done_callback(self._waiting_bytes.pop)
        await asyncio.wait([writing], timeout=WAIT_SECONDS)

    async def close(self) -> None:
        if self._waiting_bytes:
            await asyncio.wait(self._waiting_bytes, timeout=WAIT_SECONDS)
        self._writer.shutdown(wait=False)

    def _write(self, heading: dict[str, object], messages: list[Any], entries: Sequence[Entry]) -> None:
        for entry in entries:
            row = heading | {
                "messages": [*messages, *entry.tool_messages],
                "response": entry.response,
                "detection": entry.detection.model_dump(),
                "action": entry.action,
                "attempt": entry.attempt,
            }
            try:
                _append(self._path, (json.dumps(row, ensure_ascii=False) + "\n").encode(errors="replace"))
            except OSError as error:
                self._lose(heading, 1, error.strerror)
            else:
                self._rows.labels("written").inc()

    def _lose(self, heading: dict[str, object], rows: int, cause: str | None) -> None:
        self._rows.labels("lost").inc(rows)
        fields = {"request_id": heading["request_id"], "cause": cause}
        log.error("A row of the audit log was lost.", extra={"fields": fields})


def _open(path: Path) -> int:
    """Opens it for appending. A file that was there already, or that a rotation has made, becomes private too."""
    if path.is_file():
        make_private(path)
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, PRIVATE)


def _append(path: Path, line: bytes) -> None:
    """Writes the whole line or none of it. The file is opened each time, so it can be rotated by renaming."""
    with os.fdopen(_open(path), "ab", buffering=0) as file:
        written = file.write(line)
        if written < len(line):  # The disk has filled. Half a line would spoil the next one too.
            file.truncate(file.tell() - written)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
