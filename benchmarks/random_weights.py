"""Models and probes of the right shape that need no download. They take as long as real ones, and mean nothing."""

import functools
import sys
from collections.abc import Iterable
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

from benchmarks.harness import real_items
from pinose.models.engine.engine import Engine
from pinose.models.engine.loading import warm_up
from pinose.models.probe.head import Head
from pinose.models.probe.probe import ModelSpec, Probe
from pinose.models.runtime.backbone import Backbone
from pinose.models.runtime.loading import Checkpoint
from pinose.offline.training.recipes import recipe_for
from pinose.offline.training.sentence_examples import SKIP_REASONS

SHAPES: dict[str, dict[str, Any]] = {
    "llama2-7b": {
        "hidden_size": 4096,
        "intermediate_size": 11008,
        "num_hidden_layers": 32,
        "vocab_size": 32000,
    },
    "smollm2-1.7b": {
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "num_hidden_layers": 24,
        "vocab_size": 49152,
    },
}


def small_tokenizer(texts: Iterable[str] = (), size: int = 257) -> PreTrainedTokenizerFast:
    """A byte-level tokenizer that learns `size` tokens from `texts`. With none, each byte is a token."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=["<end>"], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>")


def random_model(shape: str, device: str) -> Any:
    config = LlamaConfig(**SHAPES[shape], max_position_embeddings=4096)
    with torch.device(device):
        return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def random_probe(backbone: Backbone, recipe_name: str = "default") -> Probe:
    """Has the recipe's heads, and reads what they read. It takes every sentence for a claim."""
    draw, recipe, heads = torch.Generator().manual_seed(0), recipe_for(recipe_name, backbone), {}
    for name, head in recipe.heads.items():
        classes = SKIP_REASONS if name.endswith("skip_reason") else ()
        outputs, width = len(classes) or 1, backbone.hidden_size * len(head.spec.layers) * len(head.spec.poolings)
        weight = torch.randn(outputs, width, generator=draw) / width**0.5 / 4
        heads[name] = Head(head.spec, ((weight, torch.zeros(outputs)),), classes=classes)
    return Probe(ModelSpec.of(backbone), heads, recipe.threshold, recipe.likely_true_from, claim_threshold=0.0)


def random_engine(shape: str, device: str, precision: str, generate: bool = True) -> Engine:
    # At this size the tokenizer cuts the corpus into about as many tokens as the real ones do.
    tokenizer = small_tokenizer((f"{one['question']} {one['response']}" for one in real_items()), 3000)
    model = random_model(shape, device)
    depth = None if generate else model.config.num_hidden_layers // 2
    backbone = Backbone(Checkpoint(f"random {shape}", None, model, tokenizer), device, precision, depth)
    engine = Engine(backbone, random_probe(backbone))
    warm_up(engine)
    return engine


def serve(shape: str, device: str, precision: str, *flags: str) -> None:
    from pinose.service import listener, scheduler, server, settings

    load = functools.partial(random_engine, shape, device, precision, "--no-generate" not in flags)
    server.serve(scheduler.Scheduler(settings.Settings(), load), listener.listen("127.0.0.1", 0))


if __name__ == "__main__":
    serve(*sys.argv[1:])
