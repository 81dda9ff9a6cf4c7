"""The audit log: a line of JSON for each flagged or unscored answer. It is the one place that keeps users' text."""

import asyncio
import errno
import json
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pinose.core.errors import InputError
from pinose.service.metrics import Metrics

log = logging.getLogger(__name__)

MAX_WAITING_ROWS = 64
WAIT_SECONDS = 1.0
"""A chat waits this long for its row to be written, and then goes on without it."""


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
        self._waiting: set[asyncio.Future[None]] = set()

    async def record(self, row: dict[str, object]) -> None:
        if len(self._waiting) >= MAX_WAITING_ROWS:
            self._lose(row, "The disk is too slow")
            return
        writing = asyncio.get_running_loop().run_in_executor(self._writer, self._write, row)
        self._waiting.add(writing)
        writing.add_done_callback(self._waiting.discard)
        await asyncio.wait([writing], timeout=WAIT_SECONDS)

    async def close(self) -> None:
        if self._waiting:
            await asyncio.wait(self._waiting, timeout=WAIT_SECONDS)
        self._writer.shutdown(wait=False)

    def _write(self, row: dict[str, object]) -> None:
        try:
            _append(self._path, (json.dumps(row, ensure_ascii=False) + "\n").encode(errors="replace"))
        except OSError as error:
            self._lose(row, error.strerror)
        else:
            self._rows.labels("written").inc()

    def _lose(self, row: dict[str, object], cause: str | None) -> None:
        self._rows.labels("lost").inc()
        log.error(
            "A row of the audit log was lost.", extra={"fields": {"request_id": row["request_id"], "cause": cause}}
        )


def _open(path: Path) -> int:
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)


def _append(path: Path, line: bytes) -> None:
    """Writes the whole line or none of it. The file is opened each time, so it can be rotated by renaming."""
    with os.fdopen(_open(path), "ab", buffering=0) as file:
        written = file.write(line)
        if written < len(line):  # The disk has filled. Half a line would spoil the next one too.
            file.truncate(file.tell() - written)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
