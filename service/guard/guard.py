"""What all the chats of a server share: the model's queue, and the records of what was done."""

import asyncio
import logging
from collections.abc import Coroutine, Sequence

from pinose.core.request import CheckFields
from pinose.core.result import Detection
from pinose.service.guard.audit import AuditLog, Entry
from pinose.service.guard.events import Prompt
from pinose.service.http.admission import check_limit
from pinose.service.logs import request_fields
from pinose.service.policy import Policy
from pinose.service.policy_probes import highest_threshold
from pinose.service.scheduler import Scheduler

log = logging.getLogger(__name__)


class Guard:
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.settings = settings = scheduler.settings
        self.metrics = scheduler.metrics
        self.audit_log = AuditLog(settings.audit_log, self.metrics) if settings.audit_log else None
        self._unattended: set[asyncio.Task[object]] = set()
        for policy in settings.policies_by_name.values():
            self.metrics.add_policy(policy.name)
            if policy.audit_sample and not self.audit_log:
                log.warning("audit_sample does nothing without --audit-log.", extra={"fields": {"policy": policy.name}})

    def overridden(self, policy: Policy, asked: CheckFields | None, in_chat: bool = True) -> Policy:
        """The policy for a request that asks for this. Raises `Forbidden` if that is more than it may."""
        if asked is None:
            return policy
        policy.refuse_looser(asked, in_chat, lambda: highest_threshold(self.scheduler.probe_of(policy)))
        characters = sum(map(len, asked.documents))
        check_limit(characters, "characters of documents", self.settings, "max_context_characters")
        return policy.with_overrides(asked)

    async def record(self, policy: Policy, prompt: Prompt, entries: Sequence[Entry]) -> None:
        """Counts a chat's answers, and offers them to the audit log."""
        for entry in entries:
            if entry.attempt:
                self.metrics.repair_attempts.labels(policy.name).inc()
                continue
            self.metrics.actions.labels(policy.name, entry.action).inc()
            if isinstance(entry.detection, Detection):
                self.metrics.record_verdict(policy.name, entry.detection)
            else:
                self.metrics.unscored.labels(policy.name).inc()
        if self.audit_log:
            await self.audit_log.record(str(request_fields.get()["request_id"]), policy, prompt, entries)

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
            await self.audit_log.close(self.settings.drain_timeout)
