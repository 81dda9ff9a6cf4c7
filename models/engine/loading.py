"""From a probe's name to an engine that is ready for its first request."""

import os

from pinose.core.request import DetectRequest
from pinose.models.engine.engine import Engine
from pinose.models.engine.events import Failed
from pinose.models.probe.file import choose_probe
from pinose.models.probe.inputs import InputEncoder
from pinose.models.runtime.backbone import Backbone
from pinose.models.runtime.cuda.graphs import BUCKETS
from pinose.models.runtime.prefill import hidden_states


def load_engine(
    probe: str | os.PathLike[str] | None = None,
    model: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    generate: bool = True,
) -> Engine:
    """Load a probe and its model, and warm them up. Without `generate`, only the layers that it reads are loaded."""
    chosen = choose_probe(probe, model)
    name = model or chosen.model.id
    revision = chosen.model.revision if name == chosen.model.id else None
    depth = None if generate else chosen.depth
    backbone = Backbone.load(name, revision, device=device, precision=precision, depth=depth)
    chosen.check_fits(backbone)
    engine = Engine(backbone, chosen)
    warm_up(engine)
    return engine


def warm_up(engine: Engine) -> None:
    """Read each prefix and, on a GPU, record each bucket's graph, so that no request pays for it."""
    backbone = engine.backbone
    filler = backbone.tokenizer.encode("a")[:1]
    for spec in dict.fromkeys(engine.probe.pass_specs.values()):
        prefix = InputEncoder(backbone, spec.template).prefix
        for size in BUCKETS if backbone.graphs else [1]:
            if len(prefix) + size <= backbone.context_length:
                hidden_states(backbone, [(prefix, filler * size)], spec.layers)
    requests = [DetectRequest(response="It is ready.")]
    if backbone.can_generate:
        requests.append(DetectRequest(question="Why?", max_tokens=2))
    for outcome in engine.run(requests):
        if isinstance(outcome, Failed):
            raise outcome.error
