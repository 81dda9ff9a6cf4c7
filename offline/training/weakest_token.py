"""Fitting a head that judges a sentence both as a whole and by its weakest token.

A false sentence is often a true one with a few words changed, and its row's spans say which.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from pinose.models.probe.features import Features, FeatureSpec
from pinose.models.probe.head import Head
from pinose.offline.training.examples import NEITHER, Example, Mask, check_enough, has_enough, labels_of
from pinose.offline.training.fitting import (
    BandsFit,
    Fitted,
    balanced,
    calibrated,
    cross_fit,
    fit_balanced,
    folds_of,
    targets_and_weights,
)

LAG = 1
"""The model can doubt a change only from its last token, and goes on doubting it for this many more."""


def labelled_tokens(example: Example) -> Mask:
    """Every token of a true sentence, and those that show the fault of a false one."""
    labelled = np.full(len(example.token_ends), example.target > NEITHER)
    for _, end in example.spans:
        last = int(np.searchsorted(example.token_ends, end))
        labelled[last : last + LAG + 1] = True
    return labelled


def fit_weakest_token(
    spec: FeatureSpec, features: Sequence[Features], examples: Sequence[Example], fit_bands: BandsFit | None = None
) -> Fitted:
    """The sum of two linear probes, which count the same: one on the whole sentence, and one on its lowest token."""
    whole_spec = replace(spec, poolings=tuple(pooling for pooling in spec.poolings if pooling != "tokens"))
    with_spans = [example for example in examples if example.spans or example.target > NEITHER]
    if spec.poolings[-1] != "tokens" or not has_enough(labels_of(with_spans)):
        return fit_balanced(whole_spec, features, examples, fit_bands)
    check_enough(labels_of(examples))
    (targets, weights), folds = targets_and_weights(examples), folds_of(examples)
    whole = cross_fit(whole_spec.stacked(features), targets, balanced(targets, weights), folds)

    lengths = [len(example.token_ends) for example in examples]
    is_labelled = np.concatenate([labelled_tokens(example) for example in examples])
    token_targets, token_weights = targets.repeat(lengths), is_labelled * np.float32(len(examples) / is_labelled.sum())
    tokens = replace(spec, poolings=("tokens",)).stacked(features)
    token = cross_fit(tokens, token_targets, balanced(token_targets, token_weights), folds.repeat(lengths))
    by_lowest_token = np.minimum.reduceat(token.unseen, np.cumsum([0, *lengths[:-1]]))

    scale, layers = float(whole.unseen.std() / by_lowest_token.std()), len(spec.layers)
    weight = torch.cat([whole.weight.view(layers, -1), scale * token.weight.view(layers, -1)], dim=1).view(1, -1)
    head = Head(spec, ((weight, whole.bias + scale * token.bias),))
    fitted = calibrated(head, (whole.unseen + scale * by_lowest_token).astype(np.float32), examples, fit_bands)
    return replace(fitted, facts=fitted.facts | {"penalty": whole.penalty, "token_penalty": token.penalty})
