"""A head: a small network from hidden states to one probability, or to one of a few classes."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from pinose.models.executors.pooling import Features
from pinose.models.probe.features import FeatureSpec

Steps = tuple[tuple[Tensor, Tensor], ...]
"""Each affine step's weight, [outputs, inputs], and bias."""
Probability = Annotated[float, Field(ge=0, le=1)]
SURE_LOGIT = 20.0


@dataclass(frozen=True)
class Calibration:
    """The probability is sigmoid(scale * logit + shift)."""

    scale: float = 1.0
    shift: float = 0.0

    def probability(self, logit: float) -> float:
        return 0.5 + math.tanh((logit * self.scale + self.shift) / 2) / 2  # The sigmoid, safe from overflow.


@dataclass(frozen=True)
class Bands:
    """Where a head's probabilities change their meaning."""

    threshold: Probability = 0.5
    """Below this the head says no: a claim is flagged, or a sentence is no claim."""
    likely_true_from: Probability = 0.0
    """A claim that is not flagged, but is below this, is uncertain."""


@dataclass(frozen=True, eq=False)
class Head:
    """Affine steps with a ReLU between them: two are the paper's Equation 1, and one is a linear probe.

    A head that reads a sentence in pieces is applied to each, and its logit is the lowest. One wrong detail is then
    not drowned by the rest of a long sentence.
    """

    spec: FeatureSpec
    steps: Steps
    calibration: Calibration = Calibration()
    bands: Bands = Bands()
    classes: tuple[str, ...] = ()
    """A name for each output of a head that chooses. A head that gives a probability has one output, and no names."""

    def apply(self, values: Tensor) -> Tensor:
        """[rows, width] to [rows, outputs], before calibration."""
        for number, (weight, bias) in enumerate(self.steps):
            values = torch.nn.functional.linear(values.relu() if number else values, weight, bias)
        return values

    def outputs(self, features: Features) -> Tensor:
        """One sentence's [pieces, outputs]."""
        return self.apply(self.spec.inputs(features))

    def logit(self, features: Features) -> float:
        return float(self.outputs(features).min())


def constant_head(spec: FeatureSpec, hidden_size: int, answer: bool | str) -> Head:
    """Stands in for a head that a probe never learnt: it always says yes, no, or the one class that it is given."""
    spec = replace(spec, layers=spec.layers[:1], poolings=spec.poolings[:1])
    bias = torch.tensor([SURE_LOGIT if answer else -SURE_LOGIT])
    return Head(spec, ((torch.zeros(1, hidden_size), bias),), classes=(answer,) if isinstance(answer, str) else ())
