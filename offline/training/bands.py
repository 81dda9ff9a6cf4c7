"""Where a head's verdicts change, from its scores for replies that it has not seen."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pinose.models.probe.head import Bands
from pinose.offline.training.examples import NEITHER, Example

EVEN_ODDS = 0.5
LEAST_UNCERTAIN = 0.25
"""Of the way from the threshold to 1, at least this much is uncertain."""


def sparing(scores: Sequence[float], share: float) -> float:
    """The highest threshold that no more than this share of the scores lie below, with room for rounding."""
    ordered = sorted(scores)
    return max(0.0, ordered[min(int(share * len(ordered)), len(ordered) - 1)] - 1e-6)


def bands_from(threshold: float, wrong: Sequence[float], vouched_for: float) -> Bands:
    """`likely_true` starts where only the share `vouched_for` of the wrong replies would get it."""
    floor = threshold + (1 - threshold) * LEAST_UNCERTAIN
    return Bands(threshold, max(floor, float(np.quantile(wrong, 1 - vouched_for))))


def reply_scores(examples: Sequence[Example], scores: Sequence[float]) -> tuple[list[float], list[float]]:
    """The lowest score in each right reply, and in each reply that has one twin in place of a right sentence."""
    labelled = [(example, score) for example, score in zip(examples, scores, strict=True) if example.target != NEITHER]
    in_replies = [(example, score) for example, score in labelled if example.is_whole_reply]
    if len({example.target > NEITHER for example, _ in in_replies}) < 2:  # Then each row is a reply.
        right = [score for example, score in labelled if example.target > NEITHER]
        return right, [score for example, score in labelled if example.target < NEITHER]
    lowest: dict[tuple[str, str], float] = defaultdict(lambda: 1.0)
    for example, score in in_replies:
        if example.target > NEITHER:
            lowest[example.reply] = min(lowest[example.reply], score)
    twins = [(example, score) for example, score in in_replies if example.target < NEITHER]
    return list(lowest.values()), [min(score, lowest.get(example.reply, 1.0)) for example, score in twins]


def verdict_bands(examples: Sequence[Example], scores: Sequence[float], flagged: float, vouched_for: float) -> Bands:
    """Bands that flag this share of right replies, and vouch for this share of wrong ones."""
    right, wrong = reply_scores(examples, scores)
    return bands_from(min(EVEN_ODDS, sparing(right, flagged)), wrong, vouched_for)


def claim_bands(examples: Sequence[Example], scores: Sequence[float], skipped: float) -> Bands:
    """Skipping must be earned: no more than this share of claims are taken for something else."""
    of_claims = [score for example, score in zip(examples, scores, strict=True) if example.target]
    return Bands(min(EVEN_ODDS, sparing(of_claims, skipped)))
