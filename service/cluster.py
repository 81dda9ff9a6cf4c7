"""Replicas of the server on Ray Serve: `serve run pinose.service.cluster:application replicas=2`."""

from typing import Any

from fastapi import FastAPI
from ray import serve

from pinose.core.errors import InputError
from pinose.service.app import create_app
from pinose.service.http.access import check_exposure
from pinose.service.http.listener import resolve
from pinose.service.scheduler import Scheduler
from pinose.service.settings import Settings, read_settings


@serve.ingress()
class Replica:
    def __init__(self, settings: Settings) -> None:
        self._scheduler = Scheduler(settings)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return create_app(self._scheduler)

    async def check_health(self) -> None:
        """Ray sends no traffic until the first check passes, and replaces a replica whose check raises."""
        await self._scheduler.loaded.wait()
        if self._scheduler.failure:
            raise self._scheduler.failure


def application(arguments: dict[str, Any]) -> serve.Application:
    """Takes `replicas`, the `gpus` and `cpus` of each, and any setting of `pinose serve`."""
    given = dict(arguments)
    try:
        replicas = int(given.pop("replicas", 1))
        gpus = float(given.pop("gpus", 1))
        cpus = float(given.pop("cpus", 1))
    except ValueError:
        raise InputError("replicas, gpus and cpus must be numbers.") from None
    settings = read_settings(**given)
    if given.keys() & {"host", "port"}:
        # The port is Serve's and not the application's, and it is fixed by whoever starts Serve first.
        check_exposure(settings, resolve(settings.host, settings.port)[1][0])
        serve.start(http_options={"host": settings.host, "port": settings.port})
    deployment = serve.deployment(
        name="pinose",
        num_replicas=replicas,
        ray_actor_options={"num_gpus": gpus, "num_cpus": cpus},
        # Ray's default of 5 would starve the batcher. With room beyond our queue, our own 429 answers a burst.
        max_ongoing_requests=2 * settings.max_queue,
        max_queued_requests=settings.max_queue,
        graceful_shutdown_timeout_s=settings.drain_timeout,
    )
    bound: serve.Application = deployment(Replica).bind(settings)
    return bound
