"""From labelled rows to a probe: each head's weights, then its probabilities, then the bands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm

from pinose.models.probe.head import Head
from pinose.models.probe.probe import Probe
from pinose.offline.evaluation.metrics import auc
from pinose.offline.training.bands import EVEN_ODDS
from pinose.offline.training.fitting import fit_calibration
from pinose.offline.tuning.bands import bands_above, threshold_for, usual_threshold
from pinose.offline.tuning.rows import Claim, Row
from pinose.offline.tuning.space import Space, Vector
from pinose.offline.tuning.weights import best_move


@dataclass(frozen=True)
class Goal:
    false_alarm_rate: float | None = None
    keeps_weights: bool = False
    """As `pinose calibrate` does."""


@dataclass(frozen=True)
class HeadFit:
    head: Head
    probabilities: Mapping[Claim, float]
    """Of its claims, each by weights that had not seen it."""
    has_moved: bool
    p_value: float
    """The chance that labels given at random would be ranked as well, before or after."""


def _lowest(logits: Mapping[Claim, float], head: str, rows: Sequence[Row]) -> Vector:
    return np.array([min(logits[claim] for claim in row.claims_of(head)) for row in rows])


def _p_value(labels: NDArray[np.bool_], scores: Vector, is_cross_validated: bool) -> float:
    """The Mann-Whitney test. In cross-validation two rows help to score each other, which doubles its variance."""
    variance = (len(labels) + 1) / (12 * labels.sum() * (~labels).sum()) * (2 if is_cross_validated else 1)
    return float(norm.sf(auc(labels, scores), loc=0.5, scale=variance**0.5))


def fit_head(probe: Probe, name: str, rows: Sequence[Row], space: Space | None) -> HeadFit | None:
    """Without a space, it keeps its weights. None if the rows have one label, or if wrong ones score higher."""
    judged = [row for row in rows if row.head == name]
    labels, weights = np.array([row.label for row in judged]), np.array([row.weight for row in judged])
    if len(set(labels)) < 2:
        return None
    head = probe.heads[name]
    logits: Mapping[Claim, float] = {claim: claim.scored.logit for row in rows for claim in row.claims_of(name)}
    p_value = _p_value(labels, _lowest(logits, name, judged), is_cross_validated=False)
    move = best_move(space, name, rows) if space else None
    if space and move:
        head, logits = space.head_at(move.point), move.unseen
        p_value = min(p_value, _p_value(labels, _lowest(logits, name, judged), is_cross_validated=True))
    calibration = fit_calibration(_lowest(logits, name, judged), labels, weights / weights.mean())
    if calibration.scale <= 0:
        return None
    probabilities = {claim: calibration.probability(logit) for claim, logit in logits.items()}
    return HeadFit(replace(head, calibration=calibration), probabilities, move is not None, p_value)


def probe_with(probe: Probe, fits: Mapping[str, HeadFit], rows: Sequence[Row], goal: Goal) -> Probe:
    """The fitted heads' probabilities all mean the same, so one threshold catches the most for its false alarms."""
    if not fits:
        return probe
    new = {claim: probability for fit in fits.values() for claim, probability in fit.probabilities.items()}
    rows = [row for row in rows if any(claim in new for claim in row.claims)]
    if goal.false_alarm_rate is not None:
        threshold = threshold_for(goal.false_alarm_rate, rows, new)
    else:
        threshold = EVEN_ODDS if goal.keeps_weights else usual_threshold(rows, new)
    bands = bands_above(threshold, rows, new)
    return replace(probe, heads={**probe.heads, **{name: replace(fit.head, bands=bands) for name, fit in fits.items()}})
