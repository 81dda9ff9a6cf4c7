"""From a probe's name to an engine that is ready for its first request."""

import os
from collections.abc import Sequence
from dataclasses import replace

from pinose.core.request import DetectRequest
from pinose.models.engine.engine import Engine
from pinose.models.engine.events import Failed
from pinose.models.executors.base import Executor
from pinose.models.executors.vllm.server import VllmServer, check_left_to_vllm
from pinose.models.probe.file import choose_probe, load_probe
from pinose.models.probe.inputs import InputEncoder
from pinose.models.probe.probe import Probe


def load_engine(
    probe: str | os.PathLike[str] | None = None,
    model: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    generate: bool = True,
    other_probes: Sequence[str] = (),
    vllm: VllmServer | None = None,
) -> Engine:
    """Load a probe and its model, and warm them up.

    Without `generate`, only the layers are loaded that it reads, or that `other_probes` do. With `vllm`, none is.
    """
    chosen = choose_probe(probe, model)
    name = model or chosen.model.id
    revision = chosen.model.revision if name == chosen.model.id else None
    if vllm:
        check_left_to_vllm(device, precision)
        executor = _on_vllm(vllm, chosen, name, revision, generate)
    else:
        from pinose.models.executors.local.executor import LocalExecutor

        depth = None if generate else max(one.depth for one in (chosen, *map(load_probe, other_probes)))
        executor = LocalExecutor.load(name, revision, device=device, precision=precision, depth=depth)
    engine = Engine(executor, chosen)
    warm_up(engine)
    return engine


def _on_vllm(server: VllmServer, probe: Probe, name: str, revision: str | None, generate: bool) -> Executor:
    from pinose.models.executors.vllm.loading import connect

    executor = connect(server, name, revision, generate)
    probe.check_fits(replace(executor.model, name=executor.served_name))
    return executor


def check_probe_file(name_or_file: str) -> None:
    """Raises `ProbeError` if it is missing or corrupt. Needs no model."""
    load_probe(name_or_file)


def load_other_probe(engine: Engine, name_or_file: str) -> Probe:
    """Another probe of the engine's model, to pass to `Engine.add`."""
    probe = load_probe(name_or_file)
    warm_up(engine, probe)
    return probe


def warm_up(engine: Engine, probe: Probe | None = None) -> None:
    """Check that the probe fits the model, and do what its first request would otherwise pay for."""
    probe = probe or engine.probe
    probe.check_fits(engine.model)
    for spec in dict.fromkeys(probe.pass_specs.values()):
        engine.executor.warm_up(InputEncoder(engine.model, spec.template).prefix, spec.layers)
    requests = [DetectRequest(response="It is ready.")]
    if engine.model.can_generate:
        requests.append(DetectRequest(question="Why?", max_tokens=2))
    for outcome in engine.run(requests, probe):
        if isinstance(outcome, Failed):
            raise outcome.error
