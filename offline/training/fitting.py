"""Fitting one head's weights to features. Scaling is folded into the first step, so a head stores none."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from torch import Tensor

Array = NDArray[np.float32]
Mask = NDArray[np.bool_]
Steps = tuple[tuple[Tensor, Tensor], ...]

PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0)
"""Ridge penalties to try, for each feature."""
EPOCHS, PATIENCE = 30, 4


def _standardise(features: Tensor) -> tuple[Array, Tensor, Tensor]:
    flat = features.flatten(1)
    spread, centre = torch.std_mean(flat, dim=0)
    spread = spread.clamp_min(1e-6)
    return (flat - centre).div_(spread).numpy(), centre, spread


def _steps(weights: Sequence[Array], biases: Sequence[Array], centre: Tensor, spread: Tensor) -> Steps:
    (weight, bias), *rest = (
        (torch.tensor(one, dtype=torch.float32), torch.tensor(other, dtype=torch.float32))
        for one, other in zip(weights, biases, strict=True)
    )
    weight = weight / spread
    return (weight, bias - weight @ centre), *rest


def fit_ridge(features: Tensor, targets: Array, weights: Array, held_out: Mask) -> Steps:
    """A linear probe on soft labels. The held-out rows choose the penalty."""
    x, centre, spread = _standardise(features)
    # One copy of the targets for each penalty lets them share the costly matrix product.
    copies = np.repeat(targets[~held_out, None], len(PENALTIES), axis=1)
    model = Ridge(np.array(PENALTIES) * x.shape[1], solver="cholesky", copy_X=False)
    model.fit(x[~held_out], copies, weights[~held_out])
    best = (weights[held_out] @ np.square(model.predict(x[held_out]) - targets[held_out, None])).argmin(keepdims=True)
    return _steps([model.coef_[best]], [model.intercept_[best]], centre, spread)


def fit_network(
    features: Tensor, targets: Array, weights: Array, held_out: Mask, widths: tuple[int, ...] = (256,)
) -> Steps:
    """Equation 1: a ReLU layer and a sigmoid output, by binary cross-entropy on hard labels.

    The paper prints its loss without the term for false rows, with which calling everything true would be best.
    """
    x, centre, spread = _standardise(features)
    labels, training = targets > 0.5, x[~held_out]
    model = MLPClassifier(
        widths,
        learning_rate_init=1e-4,
        batch_size=min(64, len(training)),
        random_state=np.random.RandomState(0),
    )
    best, best_loss, waited = model, np.inf, 0
    for _ in range(EPOCHS):
        model.partial_fit(training, labels[~held_out], weights[~held_out], classes=[False, True])
        loss = log_loss(labels[held_out], model.predict_proba(x[held_out]), labels=[False, True])
        best, best_loss, waited = (copy.deepcopy(model), loss, 0) if loss < best_loss else (best, best_loss, waited + 1)
        if waited == PATIENCE:
            break
    return _steps([weight.T for weight in best.coefs_], best.intercepts_, centre, spread)
