"""Fitting the head for an answer of one sentence, which is two linear probes in one network.

The first is the knowledge head's. The second learns from the model's own checked answers alone, as in the paper, and
ranks answers to hard questions better. But it believes whatever is familiar, such as a wrong dose of a common drug,
so it may only lower the score.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from pinose.models.executors.pooling import Features
from pinose.models.probe.features import FeatureSpec
from pinose.models.probe.head import Head, Steps
from pinose.offline.training.examples import NEITHER, OWN_ANSWER, Example
from pinose.offline.training.fitting import (
    BandsFit,
    Fitted,
    LinearFit,
    balanced,
    calibrated,
    cross_fit,
    folds_of,
    held_out_facts,
    on_the_scale_of,
    targets_and_weights,
)

DOUBT_SHARE = 0.5
"""How far the score moves down to the second probe's. All the way, it flags too many right answers on rare subjects."""


def _as_one_network(spec: FeatureSpec, of_all: LinearFit, of_own: LinearFit) -> Steps:
    """A value a passes a ReLU as relu(a) - relu(-a), and relu(a - b) is how far b lies below it."""
    gap = of_all.weight.view(len(spec.layers), len(spec.poolings), -1).clone()
    gap[:, -1] -= of_own.weight.view(len(spec.layers), -1)
    weight = torch.cat([of_all.weight, -of_all.weight, gap.view(1, -1)])
    bias = torch.cat([of_all.bias, -of_all.bias, of_all.bias - of_own.bias])
    return (weight, bias), (torch.tensor([[1.0, -1.0, -DOUBT_SHARE]]), torch.zeros(1))


def fit_short_answer(
    spec: FeatureSpec, features: Sequence[Features], examples: Sequence[Example], fit_bands: BandsFit | None = None
) -> Fitted:
    (targets, weights), folds = targets_and_weights(examples), folds_of(examples)
    is_own = np.array([example.origin == OWN_ANSWER for example in examples])
    of_all = cross_fit(spec.stacked(features), targets, balanced(targets, weights), folds)
    # On own answers the mean does better alone than beside the last token.
    means = replace(spec, poolings=spec.poolings[-1:]).stacked(features)
    of_own = cross_fit(means, targets, balanced(targets, is_own.astype(np.float32)), folds)
    of_own = on_the_scale_of(of_all.unseen, of_own, is_own)

    # With the knowledge head's probabilities and bands, it flags whatever that head would.
    fitted = calibrated(Head(spec, _as_one_network(spec, of_all, of_own)), of_all.unseen, examples, fit_bands)
    lowered = of_all.unseen - DOUBT_SHARE * (of_all.unseen - of_own.unseen).clip(min=0)
    facts = held_out_facts(targets[is_own] > NEITHER, lowered[is_own])
    return replace(fitted, facts=facts | {"penalty": of_all.penalty, "own_answers_penalty": of_own.penalty})
