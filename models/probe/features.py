"""The one path from tokens to features, for training, evaluation, the library and the server."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import torch
from torch import Tensor

from pinose.models.probe.inputs import TokenizedInput
from pinose.models.probe.template import Template
from pinose.models.runtime.backbone import Backbone
from pinose.models.runtime.prefill import Prefill, read_all

Part = Literal["part1", "part2", "part3", "part4", "part5", "part6", "part7", "part8"]
"""The mean over one eighth of the sentence's tokens. In a short sentence, neighbouring parts share a token."""
PARTS: tuple[Part, ...] = get_args(Part)

Pooling = Literal["last", "mean", "max", "question", Part]
"""The sentence's last token; the mean or the maximum over its tokens; the token before it; or one of its parts."""


@dataclass(frozen=True)
class FeatureSpec:
    """Which states a head looks at: every pooling at every layer, side by side."""

    template: Template
    layers: tuple[int, ...]
    poolings: tuple[Pooling, ...]

    @property
    def has_parts(self) -> bool:
        """Whether its poolings end with all of PARTS."""
        return self.poolings[-len(PARTS) :] == PARTS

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


def _part(sentence: Tensor, number: int) -> Tensor:
    tokens_a_part = sentence.shape[1] / len(PARTS)
    return sentence[:, math.floor(number * tokens_a_part) : math.ceil((number + 1) * tokens_a_part)]


def pool(states: Tensor, text: TokenizedInput, poolings: Sequence[Pooling]) -> Tensor:
    """[layers, tokens, hidden], ending with the sentence, to float32 [layers, poolings, hidden] on the CPU."""
    start = states.shape[1] - len(text.segments[-1])
    pooled = []
    for pooling in poolings:
        if pooling == "mean":
            pooled.append(states[:, start:].mean(1, dtype=torch.float32))
        elif pooling == "max":
            pooled.append(states[:, start:].amax(1).float())
        elif pooling in PARTS:
            pooled.append(_part(states[:, start:], PARTS.index(pooling)).mean(1, dtype=torch.float32))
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
