"""`pinose doctor`."""

import time
from collections.abc import Iterable
from typing import Annotated

from typer import BadParameter, Option

from pinose.cli import options


def _show(lines: Iterable[tuple[str, str]]) -> None:
    for label, finding in lines:
        print(f"{label + ':':<10}{finding}", flush=True)


def doctor(
    probe: options.Probe = None,
    model: options.ProbeModel = None,
    random_weights: Annotated[
        str | None,
        Option(help="Instead of a probe, a random model that needs no download: llama2-7b, smollm3-3b or tiny."),
    ] = None,
    requests: Annotated[int, Option(min=1, max=200, help="How many requests to time.")] = 10,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Show the device, check the fast path on it, and time a request. Put the output in a bug report."""
    if random_weights and (probe or model):
        raise BadParameter("--random-weights takes the place of --probe and --model.")
    from pinose.models.engine.loading import load_engine
    from pinose.models.executors.local.executor import require_local
    from pinose.offline import diagnosis
    from pinose.offline.random_engine import random_engine

    _show(diagnosis.machine_lines(device))
    began = time.perf_counter()
    if random_weights:
        engine = random_engine(random_weights, device, precision, generate=False)
    else:
        engine = load_engine(probe, model, device, precision, generate=False)
    _show(diagnosis.model_lines(require_local(engine.executor), time.perf_counter() - began))
    _show([diagnosis.latency_line(engine, requests)])
