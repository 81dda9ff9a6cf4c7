"""What all the chats of a server share: the model's queue, and the records of what was done."""

import asyncio
from collections.abc import Coroutine, Sequence

from pinose.core.result import Detection
from pinose.service.guard.audit import AuditLog, Entry
from pinose.service.guard.events import Prompt
from pinose.service.guard.policy import Policy
from pinose.service.scheduler import Scheduler


class Guard:
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.settings = settings = scheduler.settings
        self.metrics = scheduler.metrics
        self.audit_log = AuditLog(settings.audit_log, self.metrics) if settings.audit_log else None
        self._unattended: set[asyncio.Task[object]] = set()

    @property
    def policy(self) -> Policy:
        return Policy.of(self.settings)

    async def record(self, prompt: Prompt, entries: Sequence[Entry]) -> None:
        """Counts a chat's answers, and keeps those that are flagged or unscored, and every repair."""
        for entry in entries:
            if entry.attempt:
                self.metrics.repair_attempts.inc()
                continue
            self.metrics.actions.labels(entry.action).inc()
            if isinstance(entry.detection, Detection):
                self.metrics.record_verdict(entry.detection)
            else:
                self.metrics.unscored.inc()
        if self.audit_log and (kept := [entry for entry in entries if entry.is_kept]):
            await self.audit_log.record(prompt.messages, kept)

    def run_unattended(self, work: Coroutine[None, None, object]) -> None:
        """Finishes work that no request waits for."""
        task = asyncio.create_task(work)
        self._unattended.add(task)
        task.add_done_callback(self._unattended.discard)

    async def close(self) -> None:
        for task in self._unattended:
            task.cancel()
        await asyncio.gather(*self._unattended, return_exceptions=True)
        if self.audit_log:
            await self.audit_log.close()
