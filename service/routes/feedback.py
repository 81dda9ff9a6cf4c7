"""The route on which an application says whether an answer was right."""

from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel

from pinose.core.feedback import Feedback
from pinose.service.errors import NotFound
from pinose.service.routes.common import AppGuard, CallersPolicy, JsonRoute, errors

router = APIRouter(route_class=JsonRoute)


class FeedbackReply(BaseModel):
    status: Literal["recorded"]


@router.post("/feedback", responses=errors(401, 404, 408, 413, 422, 429, 503))
async def feedback(given: Feedback, request: Request, guard: AppGuard, policy: CallersPolicy) -> FeedbackReply:
    """Label one of this policy's answers. The label is appended beside the audit log."""
    if guard.audit_log is None:
        raise NotFound("This route needs --audit-log, beside which feedback is kept.")
    request.app.state.request_ids.refuse_foreign(given.request_id, policy.name)
    await guard.audit_log.label(policy, given)
    guard.metrics.feedback.labels(policy.name, "right" if given.label else "wrong").inc()
    return FeedbackReply(status="recorded")
