"""The probe: small networks from hidden states to the probability that a response is true."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor

from pinose.core.errors import ProbeError
from pinose.models.probe.features import FeatureSpec
from pinose.models.runtime.backbone import Backbone

Kind = Literal["answer", "statement"]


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

    view: FeatureSpec
    steps: tuple[tuple[Tensor, Tensor], ...]
    """Each step's weight, [outputs, inputs], and bias."""
    calibration: Calibration = Calibration()

    def logits(self, features: Tensor) -> Tensor:
        """[rows, layers, poolings, hidden] to [rows], before calibration."""
        values = features.flatten(1)
        for number, (weight, bias) in enumerate(self.steps):
            values = torch.nn.functional.linear(values.relu() if number else values, weight, bias)
        return values[:, 0]


@dataclass(frozen=True)
class ModelSpec:
    """The model whose states a probe was trained on."""

    id: str
    revision: str | None
    fingerprint: str
    hidden_size: int
    layer_count: int

    @classmethod
    def of(cls, model: Backbone) -> "ModelSpec":
        return cls(model.name, model.revision, model.fingerprint, model.hidden_size, model.layer_count)


@dataclass(frozen=True, eq=False)
class Probe:
    model: ModelSpec
    heads: Mapping[Kind, Head]
    """Always one for answers. Without one for statements, a statement is an answer to an empty question."""
    threshold: float = 0.5
    card: Mapping[str, Any] = field(default_factory=dict)
    """How it was trained and calibrated."""
    name: str = "unsaved"
    """The file's name and the start of its hash."""

    @property
    def depth(self) -> int:
        return max(layer for head in self.heads.values() for layer in head.view.layers)

    def kind_for(self, wanted: Kind) -> Kind:
        return wanted if wanted in self.heads else "answer"

    def check_fits(self, backbone: Backbone) -> None:
        ours, theirs = self.model, ModelSpec.of(backbone)
        if (ours.hidden_size, ours.layer_count) != (theirs.hidden_size, theirs.layer_count):
            cause = f"{theirs.layer_count} layers of {theirs.hidden_size}, not {ours.layer_count} of {ours.hidden_size}"
        elif ours.fingerprint != theirs.fingerprint:
            cause = "other weights"
        else:
            return
        raise ProbeError(
            f"The probe {self.name} was trained on {ours.id} and does not fit {theirs.id}, which has {cause}. "
            f"Make one with: {train_command(theirs.id)}"
        )


def train_command(model: str) -> str:
    return f"pinose train --model {model} -o probe.safetensors"
