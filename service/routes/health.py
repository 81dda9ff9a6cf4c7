"""What an operator asks of a server: whether it lives, what it has loaded, and its metrics."""

from importlib import metadata
from typing import Any, Literal

from fastapi import APIRouter
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field
from starlette.responses import PlainTextResponse, Response

from pinose.service.errors import NotReady
from pinose.service.routes.common import AppScheduler, CallersPolicy, errors
from pinose.service.scheduler import STOPPED
from pinose.service.settings import Limits

VERSION = metadata.version("pinose")

router = APIRouter()


class Health(BaseModel):
    status: Literal["loading", "ready", "draining"]


class Info(BaseModel):
    version: str
    model: str
    revision: str | None
    layer: int = Field(description="The deepest layer that the probe reads, where a pass stops.")
    device: str
    precision: str
    generate: bool
    policy: str
    probe: str
    threshold: float = Field(description="The one in force: the policy's, or else the probe's own.")
    on_flag: str
    on_error: str
    probe_card: dict[str, Any]
    limits: Limits


@router.get("/healthz", responses=errors(503))
async def healthz(scheduler: AppScheduler) -> Health:
    """Alive, even while loading. A 503 means that only a restart will help."""
    if scheduler.state == "failed":
        raise NotReady(STOPPED)
    return Health(status=scheduler.state)


@router.get("/readyz", responses=errors(503))
async def readyz(scheduler: AppScheduler) -> Health:
    """Loaded, warmed and taking work. With --vllm, that server is well too."""
    scheduler.ready_engine()
    if outage := scheduler.outage:
        raise NotReady(str(outage))
    return Health(status="ready")


@router.get("/info", responses=errors(401, 503))
async def info(scheduler: AppScheduler, policy: CallersPolicy) -> Info:
    """What is loaded, the caller's policy, and the limits."""
    engine, settings = scheduler.ready_engine(), scheduler.settings
    probe = scheduler.probe_of(policy)
    return Info(
        version=VERSION,
        model=engine.model.name,
        revision=engine.model.revision,
        layer=probe.depth,
        device=engine.model.device,
        precision=engine.model.precision,
        generate=engine.model.can_generate,
        policy=policy.name,
        probe=probe.name,
        threshold=probe.threshold if policy.threshold is None else policy.threshold,
        on_flag=policy.on_flag,
        on_error=policy.on_error,
        probe_card=dict(probe.card),
        limits=settings.limits,
    )


@router.get("/metrics", response_class=PlainTextResponse, responses=errors(401))
async def metrics(scheduler: AppScheduler) -> Response:
    """For Prometheus. With --policies it needs the key of --api-key, except on loopback."""
    return Response(generate_latest(scheduler.metrics.registry), media_type=CONTENT_TYPE_LATEST)
