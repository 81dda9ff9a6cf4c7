"""Refitting a probe's probabilities and threshold to labelled rows. Its weights stay as they are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression

from pinose.core.errors import InputError
from pinose.models.engine.job import Claim
from pinose.models.probe.probe import Calibration, Kind, Probe

FEWEST_ROWS = 10


def fit_calibration(logits: ArrayLike, labels: ArrayLike) -> Calibration:
    """Platt scaling. The light penalty keeps it finite where the rows separate perfectly."""
    x = np.asarray(logits, np.float64)[:, None]
    spread = float(x.std()) or 1.0
    model = LogisticRegression(C=10).fit(x / spread, labels)
    return Calibration(float(model.coef_[0, 0]) / spread, float(model.intercept_[0]))


def calibrate(
    probe: Probe,
    rows: Sequence[tuple[Sequence[Claim], bool]],
    source: dict[str, Any],
    false_alarm_rate: float | None,
) -> Probe:
    """`rows` are each response's scored claims and its label. A head with too few rows is left as it was."""
    weakest = [(min(claims, key=lambda claim: claim.factuality), label) for claims, label in rows]
    heads, counts = dict(probe.heads), dict[Kind, int]()
    for kind, head in probe.heads.items():
        own = [(claim.logit, label) for claim, label in weakest if claim.kind == kind]
        labels = [label for _, label in own]
        if min(labels.count(True), labels.count(False)) >= FEWEST_ROWS:
            calibration = fit_calibration([logit for logit, _ in own], labels)
            if calibration.scale <= 0:
                raise InputError(
                    f"The probe ranks these {kind}s no better than chance. Check that true means a correct {kind}."
                )
            heads[kind], counts[kind] = replace(head, calibration=calibration), len(own)
    if not counts:
        true = sum(label for _, label in rows)
        raise InputError(
            f"There are {true} true and {len(rows) - true} false rows with something to score. Calibration needs "
            f"{FEWEST_ROWS} of each among the answers, or among the statements, and works best with 100 rows or more."
        )
    threshold = 0.5
    if false_alarm_rate is not None:
        true_scores = sorted(
            min(heads[claim.kind].calibration.probability(claim.logit) for claim in claims)
            for claims, label in rows
            if label
        )
        # Just under the first true row that must pass, so that rounding cannot flag it.
        threshold = max(0.0, true_scores[min(int(false_alarm_rate * len(true_scores)), len(true_scores) - 1)] - 1e-6)
    card = {**probe.card, "calibration": {**source, "rows": counts, "false_alarm_rate": false_alarm_rate}}
    return replace(probe, heads=heads, threshold=threshold, card=card)
