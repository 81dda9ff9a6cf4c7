"""How good a set of scores is. A higher score always means more likely true."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score, roc_curve

from pinose.offline.llm.completions import stable_seed

Scores = NDArray[np.float64]
Labels = NDArray[np.bool_]

SET_ASIDE = 100
RESAMPLES = 500
BINS = 10


@dataclass(frozen=True)
class Quality:
    rows: int
    true_share: float
    auc: float
    auc_low: float
    auc_high: float
    """A 95% interval."""
    accuracy: float | None
    """None if there are too few rows to set some aside."""
    recall_at_5: float
    recall_at_20: float
    """The share of false rows caught when 5% or 20% of true rows are flagged."""
    calibration_error: float | None
    true_flagged: float | None
    false_flagged: float | None
    """These three only for probabilities, at the probe's threshold."""


def _members(groups: Sequence[str]) -> list[list[int]]:
    """Each group's rows, in an order that is arbitrary but always the same."""
    rows: defaultdict[str, list[int]] = defaultdict(list)
    for at, group in enumerate(groups):
        rows[group].append(at)
    return [rows[group] for group in sorted(rows, key=lambda group: stable_seed("set aside", group))]


def auc(labels: Labels, scores: Scores, weights: Scores | None = None) -> float:
    """Ties count half. scikit-learn's checks of its input would take most of a bootstrap's time."""
    ranks, counted = np.unique(scores, return_inverse=True)[1], 1.0 if weights is None else weights
    true, false = np.bincount(ranks, labels * counted), np.bincount(ranks, ~labels * counted)
    return float(true @ (false.cumsum() - false / 2) / true.sum() / false.sum())


def resamplings(labels: Labels, groups: Sequence[str]) -> Iterator[NDArray[np.int_]]:
    """The rows of each draw of whole groups that has both labels."""
    members, draw = _members(groups), np.random.default_rng(0)
    for _ in range(RESAMPLES):
        rows = np.array([row for at in draw.integers(len(members), size=len(members)) for row in members[at]])
        if labels[rows].any() and not labels[rows].all():
            yield rows


def auc_interval(labels: Labels, scores: Scores, groups: Sequence[str]) -> tuple[float, float]:
    low, high = np.quantile([auc(labels[rows], scores[rows]) for rows in resamplings(labels, groups)], [0.025, 0.975])
    return float(low), float(high)


def accuracy(labels: Labels, scores: Scores, groups: Sequence[str]) -> float | None:
    """On the other rows, at the threshold that is best on 100 set aside (a third, in a small set)."""
    aside = np.zeros(len(labels), bool)
    for rows in _members(groups):
        if aside.sum() < min(SET_ASIDE, len(labels) // 3):
            aside[rows] = True
    if aside.sum() < 10 or aside.all():
        return None
    values = np.unique(scores[aside])
    thresholds = np.concatenate([[-np.inf], (values[1:] + values[:-1]) / 2, [np.inf]])
    best = thresholds[((scores[aside] >= thresholds[:, None]) == labels[aside]).mean(1).argmax()]
    return float(((scores[~aside] >= best) == labels[~aside]).mean())


def recall_at(labels: Labels, scores: Scores, false_alarms: float) -> float:
    alarms, caught, _ = roc_curve(~labels, -scores, drop_intermediate=False)
    return float(caught[alarms <= false_alarms].max())


def reliability(labels: Labels, scores: Scores) -> list[tuple[float, float, int]]:
    """For each tenth of the scale that has rows: their mean score, the share that is true, and their count."""
    bins = np.minimum((scores * BINS).astype(int), BINS - 1)
    return [
        (float(scores[bins == at].mean()), float(labels[bins == at].mean()), int((bins == at).sum()))
        for at in np.unique(bins)
    ]


def calibration_error(labels: Labels, scores: Scores) -> float:
    return sum(abs(said - seen) * count for said, seen, count in reliability(labels, scores)) / len(labels)


def quality(labels: Labels, scores: Scores, groups: Sequence[str], threshold: float | None) -> Quality:
    """Needs both labels. `threshold` is None for scores that are not probabilities."""
    return Quality(
        len(labels),
        float(labels.mean()),
        float(roc_auc_score(labels, scores)),
        *auc_interval(labels, scores, groups),
        accuracy(labels, scores, groups),
        recall_at(labels, scores, 0.05),
        recall_at(labels, scores, 0.20),
        None if threshold is None else calibration_error(labels, scores),
        None if threshold is None else float((scores[labels] < threshold).mean()),
        None if threshold is None else float((scores[~labels] < threshold).mean()),
    )
