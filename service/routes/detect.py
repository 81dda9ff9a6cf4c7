"""PiNose's own protocol: /detect and its batch."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict

from pinose.core.errors import InputError, PinoseError
from pinose.core.request import DetectRequest, Strict
from pinose.core.result import Detection, Failure
from pinose.service.errors import Forbidden, detail_of
from pinose.service.guard.audit import Entry
from pinose.service.guard.events import Prompt
from pinose.service.guard.guard import Guard
from pinose.service.http.admission import check_characters, check_limit, read_item
from pinose.service.logs import note, request_fields
from pinose.service.policy import Policy
from pinose.service.routes.common import WORK_ERRORS, AppGuard, CallersPolicy, JsonRoute, errors
from pinose.service.scheduler import Scheduler, Ticket
from pinose.service.tracing import note_item, note_metadata


class BatchRequest(Strict):
    model_config = ConfigDict(extra="forbid")

    # Checked one by one later, so that a bad item fails alone.
    items: list[Any]


class BatchReply(BaseModel):
    results: list[Detection | Failure]


class _QueuedRoute(JsonRoute):
    def check_before_parsing(self, scheduler: Scheduler) -> None:
        scheduler.check_room(1)  # A flood of refusals takes its CPU time from the model.


router = APIRouter(route_class=_QueuedRoute, responses=errors(422, *WORK_ERRORS))


@dataclass(frozen=True)
class _Item:
    """A request, and the policy as it has overridden it."""

    asked: DetectRequest
    policy: Policy

    @classmethod
    def of(cls, asked: DetectRequest, guard: Guard, policy: Policy) -> Self:
        if guard.settings.policies:
            return cls(asked, guard.overridden(policy, asked, in_chat=asked.messages is not None))
        return cls(asked, policy.with_overrides(asked))  # Nothing is withheld here, so the flags are only defaults.

    @property
    def request(self) -> DetectRequest:
        return self.policy.applied_to(self.asked)

    async def record(self, detection: Detection, guard: Guard, suffix: str = "") -> None:
        guard.metrics.record_verdict(self.policy.name, detection)
        if guard.audit_log:
            messages = self.asked.messages or []
            # The answer is a field of its own. Its message stays only if it carries tools' results, as Vercel's may.
            if messages and not (self.asked.generates or messages[-1].tool_results):
                messages = messages[:-1]
            as_json = [message.model_dump(exclude_none=True) for message in messages]
            prompt = Prompt(as_json, question=self.asked.question, metadata=self.asked.metadata or {})
            entry = Entry(detection.response, [], detection, "report" if detection.flagged else "allow")
            await guard.audit_log.record(f"{request_fields.get()['request_id']}{suffix}", self.policy, prompt, [entry])

    def reply(self, detection: Detection) -> Detection:
        return detection if self.asked.sentences else detection.model_copy(update={"sentences": None})


@router.post("/detect")
async def detect(request: DetectRequest, guard: AppGuard, policy: CallersPolicy) -> Detection:
    """Score a response, or generate one and score it."""
    note_metadata(request.metadata)
    check_characters(request, guard.settings)
    item = _Item.of(request, guard, policy)
    detection = await guard.scheduler.detect(item.request, policy)
    note(**_fields_of(detection))
    await item.record(detection, guard)
    return item.reply(detection)


@router.post("/detect/batch")
async def detect_batch(batch: BatchRequest, guard: AppGuard, policy: CallersPolicy) -> BatchReply:
    """Each item is a body for /detect. Results keep their order, and a bad item fails alone."""
    for limit in ("max_batch_items", "max_queue"):
        check_limit(len(batch.items), "items", guard.settings, limit)
    results: dict[int, Detection | Failure] = {}
    items: dict[int, _Item] = {}
    for index, body in enumerate(batch.items):
        try:
            items[index] = _Item.of(read_item(body, guard.settings), guard, policy)
        except (InputError, Forbidden) as error:
            results[index] = Failure(error=detail_of(error))
        await asyncio.sleep(0)  # One item's validation is bounded, so others get a turn after each.

    async def settle(index: int, ticket: Ticket) -> None:
        outcome = await ticket.outcome
        if isinstance(outcome, PinoseError):
            results[index] = Failure(error=detail_of(outcome))
        else:
            item = items[index]
            results[index] = item.reply(outcome.detection)
            note_item({"item": index, "metadata": item.asked.metadata, **_fields_of(outcome.detection)})
            await item.record(outcome.detection, guard, suffix=f".{index}")

    tickets = guard.scheduler.submit([item.request for item in items.values()], policy)
    try:
        await asyncio.gather(*map(settle, items, tickets))
    finally:
        for ticket in tickets:
            guard.scheduler.abandon(ticket)
    note(verdicts=Counter(map(_verdict_of, results.values())))
    return BatchReply(results=[results[index] for index in sorted(results)])


def _fields_of(detection: Detection) -> dict[str, object]:
    return {"verdict": _verdict_of(detection), "factuality": detection.factuality}


def _verdict_of(result: Detection | Failure) -> str:
    """The verdict; or, where there is none, "skipped" or "error"."""
    return result.verdict if isinstance(result, Detection) and result.verdict else result.status
