"""A probe's figures on labelled rows before and after, weighed by traffic, with 95% intervals."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import beta

from pinose.core.result import Verdict
from pinose.offline.evaluation.metrics import auc, resamplings
from pinose.offline.evaluation.verdicts import Outcome
from pinose.offline.tuning.rows import Row

ENDS = (0.025, 0.975)
SMALLEST_GAIN = 0.05
"""A smaller gain of AUC is not worth asking for the labels that would prove it."""

Positions = NDArray[np.int_]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Figures:
    auc: Estimate
    right_flagged: Estimate
    wrong_flagged: Estimate
    right_vouched_for: Estimate
    wrong_vouched_for: Estimate


@dataclass(frozen=True)
class Comparison:
    before: Figures
    after: Figures
    gain: Estimate
    """Of AUC, on the same draws of rows."""
    rows: int

    @property
    def more_rows(self) -> int:
        """To tell the gain from none, as an interval narrows with the root of the rows. Under double does little."""
        reach = (self.gain.high - self.gain.low) / 2
        needed = self.rows * (reach / max(abs(self.gain.value), SMALLEST_GAIN)) ** 2
        return 10 * math.ceil(max(needed - self.rows, self.rows) / 10)


class _Sample:
    """The rows, and draws of their whole conversations."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._labels, self._weights = np.array([row.label for row in rows]), np.array([row.weight for row in rows])
        self._draws = list(resamplings(self._labels, [row.group for row in rows]))

    def estimate(self, measure: Callable[[Positions], float]) -> Estimate:
        low, high = np.quantile(list(map(measure, self._draws)), ENDS)
        return Estimate(measure(np.arange(len(self._labels))), float(low), float(high))

    def auc_of(self, outcomes: Sequence[Outcome]) -> Callable[[Positions], float]:
        """A skipped answer passes at any threshold, so it ranks highest."""
        scores = np.array([outcome.factuality if outcome.claims else 1.0 for outcome in outcomes])
        return lambda drawn: auc(self._labels[drawn], scores[drawn], self._weights[drawn])

    def _share(self, outcomes: Sequence[Outcome], verdict: Verdict, label: bool) -> Estimate:
        """Draws give no width to a share of 0 or 1, so the interval also covers Jeffreys's."""
        has_it = np.array([outcome.verdict == verdict for outcome in outcomes])
        weights = self._weights * (self._labels == label)
        share = self.estimate(lambda drawn: float(np.average(has_it[drawn], weights=weights[drawn])))
        rows = weights.sum() ** 2 / (weights**2).sum()  # How many equal rows they are worth.
        low, high = beta.ppf(ENDS, rows * share.value + 0.5, rows * (1 - share.value) + 0.5)
        return Estimate(share.value, min(share.low, float(low)), max(share.high, float(high)))

    def figures(self, outcomes: Sequence[Outcome]) -> Figures:
        return Figures(
            self.estimate(self.auc_of(outcomes)),
            right_flagged=self._share(outcomes, "likely_false", True),
            wrong_flagged=self._share(outcomes, "likely_false", False),
            right_vouched_for=self._share(outcomes, "likely_true", True),
            wrong_vouched_for=self._share(outcomes, "likely_true", False),
        )


def compared(rows: Sequence[Row], after: Sequence[Outcome]) -> Comparison:
    sample, before = _Sample(rows), [row.outcome for row in rows]
    old, new = sample.auc_of(before), sample.auc_of(after)
    gain = sample.estimate(lambda drawn: new(drawn) - old(drawn))
    return Comparison(sample.figures(before), sample.figures(after), gain, len(rows))
