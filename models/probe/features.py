"""The one path from tokens to features, for training, evaluation, the library and the server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from pinose.models.probe.inputs import TokenizedInput
from pinose.models.probe.template import Template
from pinose.models.runtime.backbone import Backbone
from pinose.models.runtime.prefill import Prefill, read_all

Pooling = Literal["last", "mean", "max", "question"]
"""The sentence's last token; the mean or the maximum over its tokens; the token before it."""


@dataclass(frozen=True)
class FeatureSpec:
    """Which states a head looks at: every pooling at every layer, side by side."""

    template: Template
    layers: tuple[int, ...]
    poolings: tuple[Pooling, ...]

    def select(self, features: Tensor, source: "FeatureSpec") -> Tensor:
        """This spec's part of [rows, layers, poolings, hidden] features that were extracted for a wider one."""
        if self == source:
            return features
        layers = [source.layers.index(layer) for layer in self.layers]
        poolings = [source.poolings.index(pooling) for pooling in self.poolings]
        return features[:, layers][:, :, poolings]


def union(specs: Sequence[FeatureSpec]) -> FeatureSpec:
    """The spec that serves all of these, which share a template, from one pass."""
    layers = dict.fromkeys(layer for spec in specs for layer in spec.layers)
    poolings = dict.fromkeys(pooling for spec in specs for pooling in spec.poolings)
    return FeatureSpec(specs[0].template, tuple(layers), tuple(poolings))


Extractor = Callable[[Backbone, FeatureSpec, Sequence[TokenizedInput]], Tensor]
"""`extract`, or something that gives the same from a cache or another machine."""


def pool(states: Tensor, text: TokenizedInput, poolings: Sequence[Pooling]) -> Tensor:
    """[layers, tokens, hidden], ending with the sentence, to float32 [layers, poolings, hidden] on the CPU."""
    start = states.shape[1] - len(text.segments[-1])
    pooled = []
    for pooling in poolings:
        if pooling == "mean":
            pooled.append(states[:, start:].mean(1, dtype=torch.float32))
        elif pooling == "max":
            pooled.append(states[:, start:].amax(1).float())
        else:
            pooled.append(states[:, start - 1 if pooling == "question" else -1].float())
    return torch.stack(pooled, dim=1).cpu()


def start_prefill(
    backbone: Backbone, spec: FeatureSpec, inputs: Sequence[TokenizedInput], cache_question: bool = False
) -> Prefill:
    """Documents go in the prefix cache. So does the question if asked, for a reply whose sentences come one by one."""
    with_question = cache_question and "question" not in spec.poolings
    cached = [text.document_segments + with_question for text in inputs]
    return Prefill(backbone, [text.segments for text in inputs], spec.layers, cached)


def extract(backbone: Backbone, spec: FeatureSpec, inputs: Sequence[TokenizedInput]) -> Tensor:
    """Read all the inputs now. Returns float32 [inputs, layers, poolings, hidden]."""
    completed = read_all(backbone, start_prefill(backbone, spec, inputs))
    features = {index: pool(states, inputs[index], spec.poolings) for index, states in completed}
    return torch.stack([features[index] for index in range(len(inputs))])
