"""The bands that the refitted heads share. A verdict is on a whole answer, so they are fitted on answers."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pinose.models.probe.head import Bands
from pinose.offline.training.bands import EVEN_ODDS, LEAST_UNCERTAIN
from pinose.offline.tuning.rows import Claim, Row

Probabilities = Mapping[Claim, float]
"""The new ones. Any other claim keeps its verdict."""

VOUCHED_FOR = 0.1
"""The share of wrong answers that may be `likely_true`."""
USUAL_FALSE_ALARMS = 0.05
ROUNDING = 1e-6


def _sparing(scores: ArrayLike, weights: ArrayLike, spared: float) -> float:
    """The highest threshold that scores with no more than this weight in all lie below."""
    order = np.argsort(scores)
    passed = int(np.searchsorted(np.asarray(weights)[order].cumsum(), spared + ROUNDING, side="right"))
    return float(np.asarray(scores)[order[min(passed, len(order) - 1)]]) - ROUNDING


def _weight(rows: Sequence[Row]) -> float:
    return sum(row.weight for row in rows)


def _lowest(row: Row, new: Probabilities) -> float:
    return min(new[claim] for claim in row.claims if claim in new)


def threshold_for(rate: float, rows: Sequence[Row], new: Probabilities) -> float:
    """The highest that flags no more than this share of right rows, counting those that it has no say in."""
    right = [row for row in rows if row.label]
    free = [row for row in right if not any(claim.sentence.flagged for claim in row.claims if claim not in new)]
    if not free:
        return EVEN_ODDS
    spared = rate * _weight(right) - (_weight(right) - _weight(free))
    return max(0.0, _sparing([_lowest(row, new) for row in free], [row.weight for row in free], spared))


def usual_threshold(rows: Sequence[Row], new: Probabilities) -> float:
    """Flags a row that is likelier to be wrong than the average one, but raises no more false alarms than before."""
    right = [row for row in rows if row.label]
    before = _weight([row for row in right if row.outcome.verdict == "likely_false"]) / _weight(right)
    return min(_weight(right) / _weight(rows), threshold_for(max(before, USUAL_FALSE_ALARMS), rows, new))


def _may_be_vouched_for(row: Row, new: Probabilities) -> bool:
    return all(
        claim.scored.may_be_vouched_for if claim in new else claim.sentence.verdict == "likely_true"
        for claim in row.claims
    )


def bands_above(threshold: float, rows: Sequence[Row], new: Probabilities) -> Bands:
    """`likely_true` starts where few wrong rows would get it, and leaves room for `uncertain`."""
    wrong = [row for row in rows if not row.label]
    highest_first = [-_lowest(row, new) * _may_be_vouched_for(row, new) for row in wrong]
    start = -_sparing(highest_first, [row.weight for row in wrong], VOUCHED_FOR * _weight(wrong))
    return Bands(threshold, min(1.0, max(start, threshold + (1 - threshold) * LEAST_UNCERTAIN)))
