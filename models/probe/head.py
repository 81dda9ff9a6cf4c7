"""A head: a small network from hidden states to one probability, or to one of a few classes."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pinose.models.probe.features import FeatureSpec

Steps = tuple[tuple[Tensor, Tensor], ...]
"""Each affine step's weight, [outputs, inputs], and bias."""


@dataclass(frozen=True)
class Calibration:
    """The probability is sigmoid(scale * logit + shift)."""

    scale: float = 1.0
    shift: float = 0.0

    def probability(self, logit: float) -> float:
        return 0.5 + math.tanh((logit * self.scale + self.shift) / 2) / 2  # The sigmoid, safe from overflow.


@dataclass(frozen=True, eq=False)
class Head:
    """Affine steps with a ReLU between them: two are the paper's Equation 1, and one is a linear probe."""

    spec: FeatureSpec
    steps: Steps
    calibration: Calibration = Calibration()
    classes: tuple[str, ...] = ()
    """A name for each output of a head that chooses. A head that gives a probability has one output, and no names."""

    def outputs(self, features: Tensor) -> Tensor:
        """[rows, layers, poolings, hidden] to [rows, outputs], before calibration."""
        values = features.flatten(1)
        for number, (weight, bias) in enumerate(self.steps):
            values = torch.nn.functional.linear(values.relu() if number else values, weight, bias)
        return values

    def logits(self, features: Tensor) -> Tensor:
        """[rows], for a head that gives a probability."""
        return self.outputs(features)[:, 0]
