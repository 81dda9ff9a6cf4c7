"""PiNose's own protocol: /detect and its batch."""

import asyncio
from collections import Counter
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict

from pinose.core.errors import InputError, PinoseError
from pinose.core.request import DetectRequest, Strict
from pinose.core.result import Detection, Failure
from pinose.service.errors import detail_of
from pinose.service.http.admission import check_characters, check_limit, read_item
from pinose.service.logs import note
from pinose.service.routes.common import WORK_ERRORS, AppScheduler, JsonRoute, errors
from pinose.service.scheduler import Scheduler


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


@router.post("/detect")
async def detect(request: DetectRequest, scheduler: AppScheduler) -> Detection:
    """Score a response, or generate one and score it."""
    check_characters(request, scheduler.settings)
    detection = await scheduler.detect(request)
    scheduler.metrics.record_verdict(detection)
    note(verdict=_verdict_of(detection), factuality=detection.factuality)
    return detection


@router.post("/detect/batch")
async def detect_batch(batch: BatchRequest, scheduler: AppScheduler) -> BatchReply:
    """Each item is a body for /detect. Results keep their order, and a bad item fails alone."""
    for limit in ("max_batch_items", "max_queue"):
        check_limit(len(batch.items), "items", scheduler.settings, limit)
    results: dict[int, Detection | Failure] = {}
    requests: dict[int, DetectRequest] = {}
    for index, item in enumerate(batch.items):
        try:
            requests[index] = read_item(item, scheduler.settings)
        except InputError as error:
            results[index] = Failure(error=detail_of(error))
        await asyncio.sleep(0)  # One item's validation is bounded, so others get a turn after each.

    tickets = scheduler.submit(list(requests.values()))
    try:
        for index, ticket in zip(requests, tickets, strict=True):
            outcome = await ticket.outcome
            if isinstance(outcome, PinoseError):
                results[index] = Failure(error=detail_of(outcome))
            else:
                results[index] = outcome.detection
                scheduler.metrics.record_verdict(outcome.detection)
    finally:
        for ticket in tickets:
            scheduler.abandon(ticket)
    note(verdicts=Counter(map(_verdict_of, results.values())))
    return BatchReply(results=[results[index] for index in sorted(results)])


def _verdict_of(result: Detection | Failure) -> str:
    """The verdict; or, where there is none, "skipped" or "error"."""
    return result.verdict if isinstance(result, Detection) and result.verdict else result.status
