"""Fitting one head's weights to features. Scaling is folded into the first step, so a head stores none."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.neural_network import MLPClassifier
from torch import Tensor

from pinose.core.errors import InputError
from pinose.models.executors.pooling import Features
from pinose.models.probe.features import FeatureSpec
from pinose.models.probe.head import Bands, Calibration, Head, Steps
from pinose.offline.training.examples import NEITHER, Example, Mask, check_enough, hold_out, labels_of

Array = NDArray[np.float32]

Folds = NDArray[np.int_]
BandsFit = Callable[[Sequence[Example], Sequence[float]], Bands]
"""From each example's probability, by a head that had not seen it."""

PENALTIES = (0.1, 0.4, 1.6, 6.4)
"""Ridge penalties to try, for each feature."""
AS_GOOD = 0.005
"""Of penalties whose AUC is this near the best, the highest is taken, since it carries over best to other text."""
CLASSES_PENALTY = 0.5
EPOCHS, PATIENCE = 30, 4
FOLDS = 4


@dataclass(frozen=True)
class Fitted:
    head: Head
    facts: dict[str, Any]
    """For the probe's card."""


def _standardise(inputs: Tensor) -> tuple[Array, Tensor, Tensor]:
    spread, centre = torch.std_mean(inputs, dim=0)
    spread = spread.clamp_min(1e-6)
    return (inputs - centre).div_(spread).numpy(), centre, spread


def _steps(weights: Sequence[Array], biases: Sequence[Array], centre: Tensor, spread: Tensor) -> Steps:
    (weight, bias), *rest = (
        (torch.tensor(weight, dtype=torch.float32), torch.tensor(bias, dtype=torch.float32))
        for weight, bias in zip(weights, biases, strict=True)
    )
    weight = weight / spread
    return (weight, bias - weight @ centre), *rest


def fit_network(
    inputs: Tensor, targets: Array, weights: Array, held_out: Mask, widths: tuple[int, ...] = (256,)
) -> Steps:
    """Equation 1: a ReLU layer and a sigmoid output, by binary cross-entropy on hard labels.

    The paper prints its loss without the term for false rows, with which calling everything true would be best.
    """
    x, centre, spread = _standardise(inputs)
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


def held_out_facts(labels: Mask, logits: Array) -> dict[str, Any]:
    return {"held_out_rows": len(labels), "held_out_auc": round(float(roc_auc_score(labels, logits)), 4)}


def fit_papers_head(spec: FeatureSpec, features: Sequence[Features], examples: Sequence[Example]) -> Fitted:
    """Fit on most groups. The rest say when to stop, and then calibrate the head to how often they are true."""
    check_enough(labels_of(examples))
    inputs, held_out, (targets, weights) = spec.stacked(features), hold_out(examples), targets_and_weights(examples)
    head = Head(spec, fit_network(inputs, targets, weights, held_out))
    logits, labels = head.apply(inputs)[:, 0].numpy()[held_out], targets[held_out] > NEITHER
    return Fitted(replace(head, calibration=fit_calibration(logits, labels)), held_out_facts(labels, logits))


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


def folds_of(examples: Sequence[Example]) -> Folds:
    """Whole groups, with about the same share of true rows in each fold."""
    labels, groups = [example.target > NEITHER for example in examples], [example.group for example in examples]
    if len(set(groups)) < FOLDS:
        raise InputError(f"The rows come from fewer than {FOLDS} questions or documents, so none can be held out.")
    folds = np.empty(len(examples), int)
    for fold, (_, unseen) in enumerate(StratifiedGroupKFold(FOLDS).split(labels, labels, groups)):
        folds[unseen] = fold
    return folds


def _ridge(x: Array, targets: Array, weights: Array, penalties: Sequence[float]) -> Ridge:
    """One copy of the targets for each penalty lets them share the costly matrix product."""
    copies = np.repeat(targets[:, None], len(penalties), axis=1)
    return Ridge(np.array(penalties, np.float32) * x.shape[1], solver="cholesky").fit(x, copies, weights)


@dataclass(frozen=True)
class LinearFit:
    weight: Tensor
    bias: Tensor
    penalty: float
    unseen: Array
    """Every row's score from a fit that left its fold out."""


def cross_fit(inputs: Tensor, targets: Array, weights: Array, folds: Folds) -> LinearFit:
    """A linear probe on the rows that have a weight, with the penalty that does best on those that it has not seen."""
    x, centre, spread = _standardise(inputs)
    used, unseen = weights > 0, np.empty((len(targets), len(PENALTIES)), np.float32)
    for fold in np.unique(folds):
        seen = used & (folds != fold)
        unseen[folds == fold] = _ridge(x[seen], targets[seen], weights[seen], PENALTIES).predict(x[folds == fold])
    judged = used & (targets != NEITHER)
    aucs = [roc_auc_score(targets[judged] > NEITHER, scores[judged]) for scores in unseen.T]
    best = max(index for index, auc in enumerate(aucs) if auc >= max(aucs) - AS_GOOD)
    model = _ridge(x[used], targets[used], weights[used], [PENALTIES[best]])
    ((weight, bias),) = _steps([np.atleast_2d(model.coef_)], [np.atleast_1d(model.intercept_)], centre, spread)
    return LinearFit(weight, bias, PENALTIES[best], unseen[:, best])


def on_the_scale_of(scores: Array, fit: LinearFit, rows: Mask, margin: float = 0.0) -> LinearFit:
    """The probe, scaled so that on these rows it has the spread of `scores`, and lies `margin` spreads above them."""
    own, theirs = fit.unseen[rows], scores[rows]
    scale = float(theirs.std() / own.std())
    shift = float(theirs.mean() + margin * theirs.std() - scale * own.mean())
    unseen = (scale * fit.unseen + shift).astype(np.float32)
    return replace(fit, weight=scale * fit.weight, bias=scale * fit.bias + shift, unseen=unseen)


def calibrated(head: Head, unseen: Array, examples: Sequence[Example], fit_bands: BandsFit | None) -> Fitted:
    """Give a head its probabilities and its bands, by its scores for rows that it had not seen."""
    targets, _ = targets_and_weights(examples)
    calibration = _calibration_at_even_odds(unseen, targets)
    bands = fit_bands(examples, list(map(calibration.probability, unseen.tolist()))) if fit_bands else Bands()
    facts = held_out_facts(targets[targets != NEITHER] > NEITHER, unseen[targets != NEITHER])
    return Fitted(replace(head, calibration=calibration, bands=bands), facts)


def fit_balanced(
    spec: FeatureSpec, features: Sequence[Features], examples: Sequence[Example], fit_bands: BandsFit | None = None
) -> Fitted:
    """A linear probe on all the rows, with true and false ones weighing the same in all."""
    check_enough(labels_of(examples))
    targets, weights = targets_and_weights(examples)
    fit = cross_fit(spec.stacked(features), targets, balanced(targets, weights), folds_of(examples))
    fitted = calibrated(Head(spec, ((fit.weight, fit.bias),)), fit.unseen, examples, fit_bands)
    return replace(fitted, facts=fitted.facts | {"penalty": fit.penalty})


def fit_classes(
    spec: FeatureSpec, features: Sequence[Features], examples: Sequence[Example], classes: tuple[str, ...]
) -> Fitted:
    """A linear head that chooses among `classes`, each of which weighs the same in all."""
    chosen = np.array([int(example.target) for example in examples])
    weights = len(chosen) / len(classes) / np.bincount(chosen)[chosen]
    x, centre, spread = _standardise(spec.stacked(features))
    model = Ridge(CLASSES_PENALTY * x.shape[1], solver="cholesky").fit(x, np.eye(len(classes))[chosen], weights)
    return Fitted(Head(spec, _steps([model.coef_], [model.intercept_], centre, spread), classes=classes), {})
