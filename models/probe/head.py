"""A head: a small network from hidden states to one probability, or to one of a few classes."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pinose.models.probe.features import PARTS, FeatureSpec

Steps = tuple[tuple[Tensor, Tensor], ...]
"""Each affine step's weight, [outputs, inputs], and bias."""


def split_parts(features: Tensor) -> tuple[Tensor, Tensor]:
    """The poolings of the whole sentence and those of its parts, each as [rows, layers, poolings, hidden]."""
    return features[:, :, : -len(PARTS)], features[:, :, -len(PARTS) :]


def input_width(spec: FeatureSpec, hidden_size: int) -> int:
    """How many values a head's first step takes."""
    poolings = len(spec.poolings) - len(PARTS) + 1 if spec.has_parts else len(spec.poolings)
    return len(spec.layers) * poolings * hidden_size


@dataclass(frozen=True)
class Calibration:
    """The probability is sigmoid(scale * logit + shift)."""

    scale: float = 1.0
    shift: float = 0.0

    def probability(self, logit: float) -> float:
        return 0.5 + math.tanh((logit * self.scale + self.shift) / 2) / 2  # The sigmoid, safe from overflow.


@dataclass(frozen=True, eq=False)
class Head:
    """Affine steps with a ReLU between them: two are the paper's Equation 1, and one is a linear probe.

    If its spec has parts, it is applied to each in turn, beside the other poolings, and gives its lowest output. One
    wrong detail is then not drowned by the rest of a long sentence.
    """

    spec: FeatureSpec
    steps: Steps
    calibration: Calibration = Calibration()
    classes: tuple[str, ...] = ()
    """A name for each output of a head that chooses. A head that gives a probability has one output, and no names."""

    def outputs(self, features: Tensor) -> Tensor:
        """[rows, layers, poolings, hidden] to [rows, outputs], before calibration."""
        if not self.spec.has_parts:
            return self._apply(features)
        whole, parts = split_parts(features)
        by_part = [self._apply(torch.cat([whole, part], dim=2)) for part in parts.split(1, dim=2)]
        return torch.stack(by_part).amin(0)

    def _apply(self, features: Tensor) -> Tensor:
        values = features.flatten(1)
        for number, (weight, bias) in enumerate(self.steps):
            values = torch.nn.functional.linear(values.relu() if number else values, weight, bias)
        return values

    def logits(self, features: Tensor) -> Tensor:
        """[rows], for a head that gives a probability."""
        return self.outputs(features)[:, 0]
