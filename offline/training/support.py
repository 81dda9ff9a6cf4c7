"""Fitting the support head, which is three probes in one network.

A linear probe judges the sentence as a whole. One wrong word hardly moves a long sentence's mean, so the lowest logit
of a token network is added to it. Both learn most from contradictions, and would let a plausible addition pass, so
a second linear probe learns only what the documents leave out. The head gives the lower of that and the sum.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from pinose.models.executors.pooling import Features
from pinose.models.probe.features import FeatureSpec
from pinose.models.probe.head import Head, Steps
from pinose.offline.training.examples import NEITHER, Example, check_enough, has_enough, labels_of
from pinose.offline.training.fitting import (
    Array,
    BandsFit,
    Fitted,
    Folds,
    LinearFit,
    balanced,
    calibrated,
    cross_fit,
    fit_balanced,
    folds_of,
    on_the_scale_of,
    targets_and_weights,
)
from pinose.offline.training.token_network import WIDTH, Rows, TokenNetwork

SOFT_MINIMUM_GAP = 2.0
"""About how far the soft minimum of a sentence's equal logits lies below them."""
LEFT_OUT_MARGIN = 1.25
"""In standard deviations. The second probe also doubts rewording, so it counts only where it is clearly the lower."""


def _fit_tokens(tokens: TokenNetwork, targets: Array, weights: Array, folds: Folds) -> tuple[Steps, Array]:
    """The network, and each sentence's lowest logit by one that had not seen it."""

    def loss(logits: Tensor, rows: Rows) -> Tensor:
        soft_minimum = -torch.logsumexp(-logits, dim=1)
        wanted, weight = torch.tensor(targets[rows]), torch.tensor(weights[rows])
        return nn.functional.binary_cross_entropy_with_logits(soft_minimum + SOFT_MINIMUM_GAP, wanted, weight)

    lowest = np.empty_like(targets)
    for fold in np.unique(folds):
        unseen = np.flatnonzero(folds == fold)
        lowest[unseen] = tokens.lowest(tokens.fit(np.flatnonzero(folds != fold), loss), unseen)
    return tokens.steps(tokens.fit(np.arange(len(targets)), loss)), lowest


def _token_weight(whole: Array, lowest: Array, targets: Array, weights: Array) -> float:
    """What the lowest token's logit counts for beside the whole sentence's. It is never negative."""
    of_whole, of_lowest = LogisticRegression().fit(np.stack([whole, lowest], 1), targets > NEITHER, weights).coef_[0]
    if of_lowest <= 0:
        return 0.0
    return float(of_lowest / of_whole if of_whole > 0 else whole.std() / lowest.std())


def _as_one_network(spec: FeatureSpec, by_token: Steps, weight_of_token: float, *linear: LinearFit) -> Steps:
    """A value x passes a ReLU as relu(x) - relu(-x), and the lower of a and b is a - relu(a - b)."""
    (weight, bias), (last_weight, last_bias) = by_token
    first = torch.zeros(WIDTH + 4, len(spec.layers), len(spec.poolings), weight.shape[1])
    first[:WIDTH, -1, -1] = weight
    signed = torch.cat([sign * fit.weight for fit in linear for sign in (1, -1)])
    first[WIDTH:, :, :-1] = signed.view(4, len(spec.layers), len(spec.poolings) - 1, -1)
    first_bias = torch.cat([bias, *(sign * fit.bias for fit in linear for sign in (1, -1))])
    summed = torch.cat([weight_of_token * last_weight[0], torch.tensor([1.0, -1.0, 0.0, 0.0])])
    left_out = torch.cat([torch.zeros(WIDTH), torch.tensor([0.0, 0.0, 1.0, -1.0])])
    second = torch.stack([summed, -summed, summed - left_out])
    second_bias = weight_of_token * last_bias * torch.tensor([1.0, -1.0, 1.0])
    return (first.flatten(1), first_bias), (second, second_bias), (torch.tensor([[1.0, -1.0, -1.0]]), torch.zeros(1))


def fit_support(
    spec: FeatureSpec, features: Sequence[Features], examples: Sequence[Example], fit_bands: BandsFit | None = None
) -> Fitted:
    if spec.poolings[-1] != "tokens":  # As in an ablation of the poolings.
        return fit_balanced(spec, features, examples, fit_bands)
    check_enough(labels_of(examples))
    (targets, given_weights), folds = targets_and_weights(examples), folds_of(examples)
    weights = balanced(targets, given_weights)
    inputs = replace(spec, poolings=spec.poolings[:-1]).stacked(features)
    whole = cross_fit(inputs, targets, weights, folds)

    tokens = TokenNetwork(replace(spec, layers=spec.layers[-1:], poolings=("tokens",)), features)
    by_token, lowest = _fit_tokens(tokens, targets, weights, folds)
    weight_of_token = _token_weight(whole.unseen, lowest, targets, weights)
    summed = (whole.unseen + weight_of_token * lowest).astype(np.float32)

    is_used = np.array([example.origin != "contradicted" for example in examples])
    left_out = whole
    if has_enough((targets[is_used] > NEITHER).tolist()):
        left_out = cross_fit(inputs, targets, balanced(targets, given_weights * is_used), folds)
    left_out = on_the_scale_of(summed, left_out, targets > NEITHER, LEFT_OUT_MARGIN)

    head = Head(spec, _as_one_network(spec, by_token, weight_of_token, whole, left_out))
    fitted = calibrated(head, np.minimum(summed, left_out.unseen), examples, fit_bands)
    return replace(fitted, facts=fitted.facts | {"penalty": whole.penalty, "left_out_penalty": left_out.penalty})
