"""The directions in which a head can be changed, and the head that a change gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from pinose.models.engine.engine import Engine
from pinose.models.executors.pooling import Features
from pinose.models.probe.features import FeatureSpec, extract
from pinose.models.probe.head import Calibration, Head, Steps
from pinose.models.probe.inputs import InputEncoder
from pinose.offline.tuning.rows import Claim, Row

Vector = NDArray[np.float64]

COMPONENTS = 768
"""Shrinkage leaves little weight for any others, and with a fixed number a fit's cost is linear in the rows."""
WHITENING = 0.4
"""From 0 to 1: how far the components' spreads are evened out. The largest are mostly about a sentence's topic."""
_BY_PIECE = ("parts", "tokens")


def whole_sentence(spec: FeatureSpec) -> FeatureSpec:
    """What a head reads of a sentence as a whole. Changing only that moves the logits of all its pieces alike."""
    return replace(spec, poolings=tuple(pooling for pooling in spec.poolings if pooling not in _BY_PIECE))


def _components(standard: Vector) -> Vector:
    """The principal components, partly whitened, and with the same variance in all as before."""
    _, spreads, components = randomized_svd(standard, min(COMPONENTS, *standard.shape), n_iter=2, random_state=0)
    spreads = np.maximum(spreads, 1e-2)
    gains = spreads**-WHITENING
    gains *= np.linalg.norm(spreads) / np.linalg.norm(gains * spreads)
    whitened: Vector = gains[:, None] * components
    return whitened


@dataclass(frozen=True)
class Space:
    """A claim's coordinates are its logit, 1, and the principal components of its features. No label shapes them.

    A point gives each claim a new logit, as their dot product. The point (1, 0, 0...) is the head as it was.
    """

    head: Head
    coordinates: Mapping[Claim, Vector]
    directions: Vector
    """[components, features]"""
    centre: Vector

    @classmethod
    def of(cls, head: Head, features: Mapping[Claim, Features]) -> "Space":
        inputs = whole_sentence(head.spec).stacked(list(features.values())).numpy()
        centre, spread = inputs.mean(0), np.maximum(inputs.std(0), 1e-3) * inputs.shape[1] ** 0.5
        standard = (inputs - centre) / spread
        components = _components(standard)
        logits = [head.calibration.scale * claim.scored.logit + head.calibration.shift for claim in features]
        coordinates = np.column_stack([logits, np.ones(len(logits)), standard @ components.T])
        return cls(head, dict(zip(features, coordinates, strict=True)), components / spread, centre)

    @property
    def start(self) -> Vector:
        return np.eye(1, 2 + len(self.directions)).ravel()

    def head_at(self, point: Vector) -> Head:
        """The head whose logits, before any calibration, are those that the point gives."""
        spec, calibration = self.head.spec, self.head.calibration
        slopes = point[2:] @ self.directions
        bias = point[0] * calibration.shift + point[1] - slopes @ self.centre
        is_read = torch.tensor([pooling not in _BY_PIECE for _, pooling in spec.keys])
        by_key = torch.from_numpy(slopes).float().view(int(is_read.sum()), -1)
        weight = torch.zeros(len(spec.keys), by_key.shape[1]).index_put_((is_read,), by_key).view(1, -1)
        steps = _scaled_plus_linear(self.head.steps, float(point[0] * calibration.scale), weight, float(bias))
        return replace(self.head, steps=steps, calibration=Calibration())


def space_of(engine: Engine, name: str, rows: Sequence[Row]) -> Space:
    """For the claims that this head of the engine's probe scored."""
    head = engine.probe.heads[name]
    encoder = InputEncoder(engine.model, head.spec.template)
    texts = ((claim, claim.scored.text) for row in rows for claim in row.claims_of(name))
    inputs = {claim: tokenized for claim, text in texts if text and (tokenized := encoder.encode(text))}
    features = extract(engine.executor, whole_sentence(head.spec), list(inputs.values()))
    return Space.of(head, dict(zip(inputs, features, strict=True)))


def _scaled_plus_linear(steps: Steps, scale: float, weight: torch.Tensor, bias: float) -> Steps:
    """One network for scale * steps(x) + weight @ x + bias. A value v passes a ReLU as relu(v) - relu(-v)."""
    (first_weight, first_bias), (last_weight, last_bias) = steps[0], steps[-1]
    if len(steps) == 1:
        return ((scale * last_weight + weight, scale * last_bias + bias),)
    first = (torch.cat([first_weight, weight, -weight]), torch.cat([first_bias, torch.tensor([bias, -bias])]))
    middle = [(torch.block_diag(own, torch.eye(2)), torch.cat([added, torch.zeros(2)])) for own, added in steps[1:-1]]
    last = (torch.cat([scale * last_weight, torch.tensor([[1.0, -1.0]])], dim=1), scale * last_bias)
    return (first, *middle, last)
