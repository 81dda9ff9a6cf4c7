"""An engine with random weights, and requests to time it with."""

import torch

from pinose.core.memory import explaining_out_of_memory
from pinose.models.engine.engine import Engine
from pinose.models.engine.loading import warm_up
from pinose.models.executors.base import Model
from pinose.models.executors.local import hardware
from pinose.models.executors.local.executor import LocalExecutor
from pinose.models.executors.local.loading import Checkpoint
from pinose.models.executors.local.random_model import random_config, random_model, small_tokenizer
from pinose.models.probe.head import Bands, Head
from pinose.models.probe.probe import CLAIM_HEADS, ModelSpec, Probe, completed
from pinose.offline.labelling.corpus import NO_CLAIM_KINDS, read_corpus
from pinose.offline.training.recipes import recipe_for

RANDOM_BANDS = Bands(0.27, 0.7)
VOCABULARY = 3000
"""At this size a tokenizer cuts the corpus into about as many tokens as the real ones do."""


def sample_items() -> list[dict[str, str]]:
    """One full-sentence answer to each question of the shipped corpus, so that no two requests share any work."""
    rows = [row for row in read_corpus(None) if row.kind in ("answer", "sentence") and row.question]
    rows = [row for row in rows if not (row.lead_in or row.how)]
    first = {row.question: row.response for row in reversed(rows) if len(row.response.split()) > 3}
    return [{"question": question, "response": response} for question, response in first.items()]


def random_probe(model: Model, recipe_name: str = "default") -> Probe:
    """Has the recipe's heads, and reads what they read. It takes every sentence for a claim."""
    draw, recipe, heads = torch.Generator().manual_seed(0), recipe_for(recipe_name, model), {}
    for name, head in recipe.heads.items():
        classes = NO_CLAIM_KINDS if name.endswith("skip_reason") else ()
        outputs, width = len(classes) or 1, len(head.spec.keys) * model.hidden_size
        weight = torch.randn(outputs, width, generator=draw) / width**0.5 / 4
        bands = RANDOM_BANDS if name in CLAIM_HEADS else Bands(0.0 if name.endswith("claim") else 0.5)
        heads[name] = Head(head.spec, ((weight, torch.zeros(outputs)),), bands=bands, classes=classes)
    return Probe(ModelSpec.of(model), completed(heads, model.hidden_size))


def random_executor(shape: str, device: str, precision: str, depth: int | None = None) -> LocalExecutor:
    """`shape` is one of `random_model.SHAPES`."""
    with explaining_out_of_memory():
        model = random_model(shape, hardware.choose_device(device))
    tokenizer = small_tokenizer((f"{item['question']} {item['response']}" for item in sample_items()), VOCABULARY)
    return LocalExecutor.of(Checkpoint(f"random {shape}", None, model, tokenizer), device, precision, depth)


def random_engine(shape: str, device: str, precision: str, generate: bool = True) -> Engine:
    """The default recipe on a random model, warmed up."""
    depth = None if generate else random_config(shape).num_hidden_layers // 2
    executor = random_executor(shape, device, precision, depth)
    engine = Engine(executor, random_probe(executor.model))
    warm_up(engine)
    return engine
