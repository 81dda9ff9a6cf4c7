"""The one path from tokens to features, for training, evaluation, the library and the server."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pinose.models.executors.base import Executor, Reading, TokenizedInput, read_now
from pinose.models.executors.pooling import Features, Pooling
from pinose.models.probe.template import Template


@dataclass(frozen=True)
class FeatureSpec:
    """Which states a head looks at: every pooling at every layer, side by side."""

    template: Template
    layers: tuple[int, ...]
    poolings: tuple[Pooling, ...]

    @property
    def keys(self) -> list[tuple[int, Pooling]]:
        return [(layer, pooling) for layer in self.layers for pooling in self.poolings]

    def reading(self, inputs: Sequence[TokenizedInput], repeats_question: bool = False) -> Reading:
        """`repeats_question` is for a reply whose sentences come one by one."""
        pools_question = self.template.labels is None and "question" in self.poolings
        return Reading(inputs, self.layers, self.poolings, repeats_question and not pools_question)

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


def extract(executor: Executor, spec: FeatureSpec, inputs: Sequence[TokenizedInput]) -> list[Features]:
    """Read all the inputs now."""
    return read_now(executor, spec.reading(inputs))
