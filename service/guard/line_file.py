"""A private file of JSON Lines, written on a thread of its own, so that a slow or full disk costs rows and no more."""

import asyncio
import json
import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from prometheus_client import Counter
from pydantic import BaseModel

from pinose.core.files import append_line
from pinose.service.guard.events import Json

log = logging.getLogger(__name__)

MAX_WAITING_BYTES = 128_000_000
WAIT_SECONDS = 1.0
"""A request waits this long for its rows to be written. Once the disk is that far behind, no request waits."""
_BYTES_PER_ROW = 2000
"""Counted for each row beyond its text, so that their number is bounded too."""


class LineFile:
    def __init__(self, path: Path, outcomes: Counter) -> None:
        self._path = path
        self._outcomes = outcomes
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="pinose-audit")
        self._waiting_since: dict[asyncio.Future[bool], float] = {}
        self._waiting_bytes = 0

    async def append(self, rows: Sequence[Json], text_bytes: int) -> bool:
        """Whether the rows are in the file by now. If the disk is only slow, they are written later."""
        if self._waiting_bytes > MAX_WAITING_BYTES:
            self._lose(rows, "The disk is too slow")
            return False
        size = text_bytes + _BYTES_PER_ROW * len(rows)

        def forget(writing: asyncio.Future[bool]) -> None:
            del self._waiting_since[writing]
            self._waiting_bytes -= size

        writing = asyncio.get_running_loop().run_in_executor(self._writer, self._write, rows)
        self._waiting_since[writing] = time.monotonic()
        self._waiting_bytes += size
        writing.add_done_callback(forget)
        if time.monotonic() - next(iter(self._waiting_since.values())) < WAIT_SECONDS:
            await asyncio.wait([writing], timeout=WAIT_SECONDS)
        return writing.done() and writing.result()

    async def close(self, seconds: float) -> None:
        """Waits this long for the rows that are still to be written."""
        if self._waiting_since and (await asyncio.wait(self._waiting_since, timeout=seconds))[1]:
            log.error("The last rows for the audit log could not be written (--drain-timeout).")
        self._writer.shutdown(wait=False)

    def _write(self, rows: Sequence[Json]) -> bool:
        are_written = True
        for row in rows:
            line = json.dumps(row, ensure_ascii=False, default=BaseModel.model_dump) + "\n"
            try:
                append_line(self._path, line.encode(errors="replace"))
            except OSError as error:
                self._lose([row], error.strerror)
                are_written = False
            else:
                self._outcomes.labels("written").inc()
        return are_written

    def _lose(self, rows: Sequence[Json], cause: str | None) -> None:
        self._outcomes.labels("lost").inc(len(rows))
        fields = {"request_id": rows[0]["request_id"], "file": self._path.name, "cause": cause}
        log.error("A row of the audit log was lost.", extra={"fields": fields})
