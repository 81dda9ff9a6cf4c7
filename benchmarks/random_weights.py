"""Serves a model with random weights: `python -m benchmarks.random_weights SHAPE DEVICE PRECISION [--no-generate]`."""

import functools
import sys

from pinose.models.executors.local.random_model import small_tokenizer
from pinose.offline.random_engine import random_engine, random_probe

__all__ = ["random_probe", "serve", "small_tokenizer"]


def serve(shape: str, device: str, precision: str, *flags: str) -> None:
    from pinose.service import scheduler, server, settings
    from pinose.service.http import listener

    load = functools.partial(random_engine, shape, device, precision, "--no-generate" not in flags)
    server.serve(scheduler.Scheduler(settings.Settings(), load), listener.listen("127.0.0.1", 0))


if __name__ == "__main__":
    serve(*sys.argv[1:])
