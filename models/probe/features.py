"""The one path from tokens to features, for training, evaluation, the library and the server."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from pinose.models.probe.inputs import TokenizedInput
from pinose.models.probe.template import Template
from pinose.models.runtime.backbone import Backbone
from pinose.models.runtime.prefill import Prefill, read_all

Pooling = Literal["last", "mean", "max", "question", "parts", "tokens"]
"""The sentence's last token; the mean or the maximum over its tokens; the token before it; the mean of each of its
eighths; or each of its tokens."""
PARTS = 8

Features = Mapping[tuple[int, Pooling], Tensor]
"""One sentence's vectors by layer and pooling, each float32 [pieces, hidden] on the CPU."""


@dataclass(frozen=True)
class FeatureSpec:
    """Which states a head looks at: every pooling at every layer, side by side."""

    template: Template
    layers: tuple[int, ...]
    poolings: tuple[Pooling, ...]

    @property
    def keys(self) -> list[tuple[int, Pooling]]:
        return [(layer, pooling) for layer in self.layers for pooling in self.poolings]

    def inputs(self, features: Features) -> Tensor:
        """[pieces, width]. What is pooled over the whole sentence stands beside each piece."""
        vectors = [features[key] for key in self.keys]
        return vectors[0] if len(vectors) == 1 else torch.cat(torch.broadcast_tensors(*vectors), dim=1)

    def stacked(self, rows: Sequence[Features]) -> Tensor:
        """The inputs of many sentences, one after another."""
        return torch.cat([self.inputs(features) for features in rows])


def union(specs: Sequence[FeatureSpec]) -> FeatureSpec:
    """The spec that serves all of these, which share a template, from one pass."""
    layers = dict.fromkeys(layer for spec in specs for layer in spec.layers)
    poolings = dict.fromkeys(pooling for spec in specs for pooling in spec.poolings)
    return FeatureSpec(specs[0].template, tuple(layers), tuple(poolings))


Extractor = Callable[[Backbone, FeatureSpec, Sequence[TokenizedInput]], Sequence[Features]]
"""`extract`, or something that gives the same from a cache or another machine."""


def _part(sentence: Tensor, number: int) -> Tensor:
    """In a short sentence, neighbouring parts share a token."""
    tokens_a_part = len(sentence) / PARTS
    return sentence[math.floor(number * tokens_a_part) : math.ceil((number + 1) * tokens_a_part)]


def _pooled(before: Tensor, sentence: Tensor, pooling: Pooling) -> Tensor:
    match pooling:
        case "last":
            return sentence[-1:]
        case "mean":
            return sentence.mean(0, keepdim=True)
        case "max":
            return sentence.amax(0, keepdim=True)
        case "question":
            return before[-1:]
        case "parts":
            return torch.stack([_part(sentence, number).mean(0) for number in range(PARTS)])
        case "tokens":
            return sentence


def pool(states: Tensor, text: TokenizedInput, spec: FeatureSpec) -> Features:
    """`states` are [layers, tokens, hidden], and end with the sentence."""
    length = len(text.segments[-1])
    by_layer = dict(zip(spec.layers, states[:, -length - 1 :].float().cpu(), strict=True))
    return {
        (layer, pooling): _pooled(by_layer[layer][:-length], by_layer[layer][-length:], pooling).clone()
        for layer, pooling in spec.keys
    }


def start_prefill(
    backbone: Backbone, spec: FeatureSpec, inputs: Sequence[TokenizedInput], cache_question: bool = False
) -> Prefill:
    """Documents go in the prefix cache. So does the question if asked, for a reply whose sentences come one by one."""
    with_question = cache_question and (spec.template.labels is not None or "question" not in spec.poolings)
    cached = [text.document_segments + with_question for text in inputs]
    return Prefill(backbone, [text.segments for text in inputs], spec.layers, cached)


def extract(backbone: Backbone, spec: FeatureSpec, inputs: Sequence[TokenizedInput]) -> list[Features]:
    """Read all the inputs now."""
    completed = read_all(backbone, start_prefill(backbone, spec, inputs))
    features = {index: pool(states, inputs[index], spec) for index, states in completed}
    return [features[index] for index in range(len(inputs))]
