"""Moving a head's weights towards labels that are mostly for whole answers.

An answer is as right as its worst claim, so a label is fitted by the soft minimum of its claims' logits. A Gaussian
prior pulls the head back to where it began, and cross-validation says how hard.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from pinose.offline.evaluation.metrics import auc
from pinose.offline.tuning.groups import folds_of
from pinose.offline.tuning.rows import Bag, Claim, Row
from pinose.offline.tuning.space import Space, Vector

FREEDOMS = (2.0, 6.0, 20.0)
"""The priors to try: how far each may be expected to move a claim's logit."""
SCALE_FREEDOM, SHIFT_FREEDOM = 0.5, 3.0
AS_GOOD = 0.5
"""Over the root of the rows, a lead in AUC that may be luck. The narrowest prior that is this near the best is kept."""


class _Loss:
    """Binary cross-entropy on bags, with the right and the wrong ones weighing the same in all."""

    def __init__(self, space: Space, bags: Sequence[Bag]) -> None:
        claims, unmoved = [claim for bag in bags for claim in bag.claims], np.zeros_like(space.start)
        self._coordinates = np.array([space.coordinates.get(claim, unmoved) for claim in claims])
        self._offsets = np.array([0.0 if claim in space.coordinates else _fixed_logit(claim) for claim in claims])
        self._bag_of = np.repeat(np.arange(len(bags)), [len(bag.claims) for bag in bags])
        self._starts = np.searchsorted(self._bag_of, np.arange(len(bags)))
        self._labels = np.array([int(bag.label) for bag in bags])
        self._weights = len(bags) / 2 / np.bincount(self._labels)[self._labels]

    def __call__(self, point: Vector) -> tuple[float, Vector]:
        """Its value and its gradient."""
        logits = self._coordinates @ point + self._offsets
        lowest = -np.logaddexp.reduceat(-logits, self._starts)
        losses = np.logaddexp(0, lowest) - self._labels * lowest
        errors = self._weights * (expit(lowest) - self._labels)
        blame = np.exp(lowest[self._bag_of] - logits)
        return self._weights @ losses, (errors[self._bag_of] * blame) @ self._coordinates


def _fixed_logit(claim: Claim) -> float:
    return float(logit(np.clip(claim.scored.factuality, 1e-6, 1 - 1e-6)))


def _bags_for(space: Space, rows: Sequence[Row]) -> list[Bag]:
    """What another head or code settled may explain a wrong answer, and has no bearing on a right one."""
    bags = []
    for bag in (bag for row in rows for bag in row.bags):
        if own := [claim for claim in bag.claims if claim in space.coordinates]:
            bags.append(Bag(own, True) if bag.label else bag)
    return bags


def _points(space: Space, rows: Sequence[Row], freedoms: Sequence[float]) -> list[Vector]:
    """The likeliest point under each prior."""
    bags, start = _bags_for(space, rows), space.start
    if len({bag.label for bag in bags}) < 2:
        return [start for _ in freedoms]
    loss = _Loss(space, bags)

    def likeliest(freedom: float) -> Vector:
        spreads = np.array([SCALE_FREEDOM, SHIFT_FREEDOM, *[freedom] * (len(start) - 2)])

        def objective(moves: Vector) -> tuple[float, Vector]:
            value, gradient = loss(start + spreads * moves)
            return value + float(moves @ moves) / 2, spreads * gradient + moves

        # The old logit's scale stays positive, or a sentence's lowest piece would become its highest.
        bounds = [(-1 / SCALE_FREEDOM, None), *[(None, None)] * (len(start) - 1)]
        found = minimize(objective, 0 * start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-5})
        point: Vector = start + spreads * found.x
        return point

    return list(map(likeliest, freedoms))


@dataclass(frozen=True)
class Move:
    point: Vector
    unseen: Mapping[Claim, float]
    """Each claim's logit, by a fit that left its conversation out."""


def best_move(space: Space, head: str, rows: Sequence[Row]) -> Move | None:
    """None if the head as it is ranks unseen rows perfectly, or clearly better than any move does."""
    rows = [row for row in rows if row.claims_of(head)]
    own = {row: row.claims_of(head) for row in rows}
    judged = [row for row in rows if row.head == head]
    labels, folds = np.array([row.label for row in judged]), folds_of(rows)
    if not folds or len(set(labels)) < 2:
        return None
    unseen: dict[Claim, Vector] = {}
    for held_out in folds:
        points = np.array([*_points(space, list(compress(rows, ~held_out)), FREEDOMS), space.start])
        unseen |= {claim: points @ space.coordinates[claim] for row in compress(rows, held_out) for claim in own[row]}
    lowest = np.array([np.min([unseen[claim] for claim in own[row]], axis=0) for row in judged])
    aucs = np.array([auc(labels, scores) for scores in lowest.T])
    best = int(np.argmax(aucs >= aucs.max() - AS_GOOD / len(judged) ** 0.5))
    if best == len(FREEDOMS) or aucs[-1] == 1:
        return None
    (point,) = _points(space, rows, [FREEDOMS[best]])
    return Move(point, {claim: float(unseen[claim][best]) for claim in unseen})
