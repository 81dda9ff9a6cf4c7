"""Fitting one head's weights to features. Scaling is folded into the first step, so a head stores none."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.neural_network import MLPClassifier
from torch import Tensor

from pinose.models.probe.features import FeatureSpec
from pinose.models.probe.head import Calibration, Head, Steps
from pinose.offline.training.examples import Example, Mask, check_enough, hold_out, shuffled_groups

Array = NDArray[np.float32]

PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0)
"""Ridge penalties to try, for each feature."""
EPOCHS, PATIENCE = 30, 4
PENALTY = 8.0
"""The ridge penalty, for each feature, where none is searched for."""
FOLDS = 4


@dataclass(frozen=True)
class Fitted:
    head: Head
    facts: dict[str, Any]
    """For the probe's card."""


def _standardise(features: Tensor) -> tuple[Array, Tensor, Tensor]:
    flat = features.flatten(1)
    spread, centre = torch.std_mean(flat, dim=0)
    spread = spread.clamp_min(1e-6)
    return (flat - centre).div_(spread).numpy(), centre, spread


def _steps(weights: Sequence[Array], biases: Sequence[Array], centre: Tensor, spread: Tensor) -> Steps:
    (weight, bias), *rest = (
        (torch.tensor(weight, dtype=torch.float32), torch.tensor(bias, dtype=torch.float32))
        for weight, bias in zip(weights, biases, strict=True)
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


def fit_calibration(logits: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None) -> Calibration:
    """Platt scaling. The light penalty keeps it finite where the rows separate perfectly."""
    x = np.asarray(logits, np.float64)[:, None]
    spread = float(x.std()) or 1.0
    model = LogisticRegression(C=10).fit(x / spread, labels, weights)
    return Calibration(float(model.coef_[0, 0]) / spread, float(model.intercept_[0]))


def targets_and_weights(examples: Sequence[Example]) -> tuple[Array, Array]:
    targets = np.array([example.target for example in examples], np.float32)
    return targets, np.array([example.weight for example in examples], np.float32)


def _held_out_facts(labels: Mask, logits: Array) -> dict[str, Any]:
    return {"held_out_rows": len(labels), "held_out_auc": round(float(roc_auc_score(labels, logits)), 4)}


def with_hold_out(
    fit: Callable[[Tensor, Array, Array, Mask], Steps],
) -> Callable[[FeatureSpec, Tensor, Sequence[Example]], Fitted]:
    """Fit on most groups. The rest steer `fit`, and then calibrate the head to how often they are true."""

    def fit_head(spec: FeatureSpec, features: Tensor, examples: Sequence[Example]) -> Fitted:
        targets, weights = targets_and_weights(examples)
        check_enough((targets > 0.5).tolist())
        held_out = hold_out(examples)
        head = Head(spec, fit(features, targets, weights, held_out))
        logits, labels = head.logits(features).numpy()[held_out], targets[held_out] > 0.5
        # Derived answers, which weigh less, are easy to tell apart and would flatter the figure.
        judged = weights[held_out] == 1
        if len(set(labels[judged])) < 2:
            judged[:] = True
        head = replace(head, calibration=fit_calibration(logits, labels))
        return Fitted(head, _held_out_facts(labels[judged], logits[judged]))

    return fit_head


def _ridge(x: Array, targets: Array, weights: Array, penalty: float) -> Ridge:
    return Ridge(penalty * x.shape[1], solver="cholesky").fit(x, targets, weights)


def _calibration_at_even_odds(logits: Array, targets: Array) -> Calibration:
    """Each row counts as true by its target, and as false by the rest. Both sides weigh the same in all."""
    as_true, as_false = targets / targets.mean(), (1 - targets) / (1 - targets).mean()
    labels = np.repeat([True, False], len(logits))
    return fit_calibration(np.tile(logits, 2), labels, np.concatenate([as_true, as_false]) / 2)


def balanced(targets: Array, weights: Array) -> Array:
    """The weights, scaled so that true and false rows weigh the same in all."""
    true, false, scaled = targets > 0.5, targets < 0.5, weights.copy()
    for side in (true, false):
        scaled[side] *= weights[true | false].sum() / 2 / weights[side].sum()
    return scaled


def folds_of(examples: Sequence[Example]) -> NDArray[np.int_]:
    fold_of = {group: number % FOLDS for number, group in enumerate(shuffled_groups(examples))}
    return np.array([fold_of[example.group] for example in examples])


def cross_fit(
    features: Tensor, targets: Array, weights: Array, folds: NDArray[np.int_], penalty: float
) -> tuple[Steps, Array]:
    """A linear probe on the rows that have a weight, and every row's score from a fit that left its fold out."""
    x, centre, spread = _standardise(features)
    used, unseen = weights > 0, np.empty_like(targets)
    for fold in np.unique(folds):
        seen = used & (folds != fold)
        unseen[folds == fold] = _ridge(x[seen], targets[seen], weights[seen], penalty).predict(x[folds == fold])
    model = _ridge(x[used], targets[used], weights[used], penalty)
    return _steps([model.coef_[None]], [np.atleast_1d(model.intercept_)], centre, spread), unseen


def calibrated(head: Head, unseen: Array, targets: Array, prior: float) -> Fitted:
    """Calibrate a head on its scores for rows that it had not seen, to give `prior` where it cannot tell."""
    even = _calibration_at_even_odds(unseen, targets)
    calibration = replace(even, shift=even.shift + math.log(prior / (1 - prior)))
    is_labelled = targets != 0.5
    facts = _held_out_facts(targets[is_labelled] > 0.5, unseen[is_labelled])
    return Fitted(replace(head, calibration=calibration), facts)


def fit_balanced(
    spec: FeatureSpec, features: Tensor, examples: Sequence[Example], penalty: float = PENALTY, prior: float = 0.5
) -> Fitted:
    """A linear probe on all the rows, with true and false ones weighing the same in all."""
    targets, weights = targets_and_weights(examples)
    check_enough((targets[targets != 0.5] > 0.5).tolist())
    steps, unseen = cross_fit(features, targets, balanced(targets, weights), folds_of(examples), penalty)
    return calibrated(Head(spec, steps), unseen, targets, prior)


def fit_classes(spec: FeatureSpec, features: Tensor, examples: Sequence[Example], classes: tuple[str, ...]) -> Fitted:
    """A linear head that chooses among `classes`, each of which weighs the same in all."""
    chosen = np.array([int(example.target) for example in examples])
    weights = len(chosen) / len(classes) / np.bincount(chosen)[chosen]
    x, centre, spread = _standardise(features)
    model = _ridge(x, np.eye(len(classes), dtype=np.float32)[chosen], weights.astype(np.float32), penalty=0.5)
    return Fitted(Head(spec, _steps([model.coef_], [model.intercept_], centre, spread), classes=classes), {})
