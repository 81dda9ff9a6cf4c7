"""Fitting a head that judges a sentence both as a whole and by its weakest part.

A false sentence is often a true one with a few words changed. Comparing the two shows which of its parts are wrong,
with no further labels.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pinose.models.probe.features import PARTS, FeatureSpec
from pinose.models.probe.head import Head, split_parts
from pinose.models.runtime.tokenizer import shared_length
from pinose.offline.training.examples import Example, Mask, check_enough
from pinose.offline.training.fitting import (
    Fitted,
    balanced,
    calibrated,
    cross_fit,
    fit_balanced,
    folds_of,
    targets_and_weights,
)

LEAST_SHARED = 0.3
"""The share of a false sentence that it must have in common with a true one to count as its twin."""
LAG = (0.04, 0.1)
"""The model shows its doubt a little after a change's start, and after its end. In shares of the sentence."""


def changed_parts(sentence: str, true_sentences: Sequence[str]) -> Mask:
    """Which parts of a false sentence differ from its twin. With no twin, its later half, where the claim is made."""
    ends_in_common = (
        (shared_length(sentence, other), shared_length(sentence[::-1], other[::-1]))
        for other in true_sentences
        if other != sentence
    )
    same_start, same_end = max(ends_in_common, key=sum, default=(0, 0))
    if same_start + same_end < LEAST_SHARED * len(sentence):
        return np.arange(len(PARTS)) >= len(PARTS) // 2
    start = min(same_start / len(sentence) + LAG[0], 0.99)
    end = max(same_start + 1, len(sentence) - same_end) / len(sentence) + LAG[1]
    edges = np.linspace(0, 1, len(PARTS) + 1)
    return (edges[1:] > start) & (edges[:-1] < end)


def _labelled_parts(examples: Sequence[Example]) -> Mask:
    """[examples, parts]: every part of a true sentence, and the changed ones of a false one."""
    true_sentences = defaultdict(list)
    for example in examples:
        if example.target > 0.5:
            true_sentences[example.group].append(example.text.sentence)
    labelled = np.ones((len(examples), len(PARTS)), bool)
    for row, example in enumerate(examples):
        if example.target <= 0.5:
            labelled[row] = changed_parts(example.text.sentence, true_sentences[example.group])
    return labelled


def fit_weakest_part(
    spec: FeatureSpec, features: Tensor, examples: Sequence[Example], penalty: float, prior: float = 0.5
) -> Fitted:
    """The sum of two linear probes, which count the same: one on the whole sentence, and one on its lowest part."""
    if not spec.has_parts:  # As in an ablation of the poolings.
        return fit_balanced(spec, features, examples, penalty, prior)
    targets, weights = targets_and_weights(examples)
    check_enough((targets[targets != 0.5] > 0.5).tolist())
    folds, (whole, parts) = folds_of(examples), split_parts(features)
    ((whole_weight, whole_bias),), by_whole = cross_fit(whole, targets, balanced(targets, weights), folds, penalty)

    part_targets, part_folds = targets.repeat(len(PARTS)), folds.repeat(len(PARTS))
    is_labelled = _labelled_parts(examples).flatten()
    part_weights = balanced(part_targets, (is_labelled * len(examples) / is_labelled.sum()).astype(np.float32))
    part_rows = parts.transpose(1, 2).flatten(0, 1)
    ((part_weight, part_bias),), by_part = cross_fit(part_rows, part_targets, part_weights, part_folds, penalty)
    by_lowest_part = by_part.reshape(-1, len(PARTS)).min(1)

    scale = float(by_whole.std() / by_lowest_part.std())
    layers = len(spec.layers)
    weight = torch.cat([whole_weight.view(layers, -1), scale * part_weight.view(layers, -1)], dim=1).view(1, -1)
    head = Head(spec, ((weight, whole_bias + scale * part_bias),))
    return calibrated(head, by_whole + scale * by_lowest_part, targets, prior)
