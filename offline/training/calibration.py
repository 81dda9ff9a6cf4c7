"""Refitting a probe's probabilities and threshold to labelled rows. Its weights stay as they are."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pinose.core.errors import InputError
from pinose.models.engine.decide import Scored
from pinose.models.probe.probe import FACTUALITY_HEADS, Probe
from pinose.offline.training.fitting import fit_calibration

FEWEST_ROWS = 10
ROW_NAMES = {"answer": "answers", "statement": "statements", "knowledge": "replies", "support": "replies to documents"}
"""What users call the rows that each head scores."""


@dataclass(frozen=True)
class ScoredRow:
    claims: Sequence[Scored]
    label: bool

    @property
    def weakest(self) -> Scored:
        return min(self.claims, key=lambda claim: claim.factuality)

    def factuality(self, probe: Probe) -> float:
        """What it would be with another calibration."""
        return min(probe.heads[claim.head].calibration.probability(claim.logit) for claim in self.claims)


def label_counts(probe: Probe, rows: Sequence[ScoredRow]) -> dict[str, Counter[bool]]:
    """For each head that gives a factuality, the true and false rows whose weakest claim it scored."""
    heads = [name for name in probe.heads if name in FACTUALITY_HEADS]
    return {name: Counter(row.label for row in rows if row.weakest.head == name) for name in heads}


def share_flagged(probe: Probe, rows: Sequence[ScoredRow], label: bool) -> float:
    """Of the rows with this label."""
    return statistics.fmean(row.factuality(probe) < probe.threshold for row in rows if row.label == label)


def _threshold_for(false_alarm_rate: float, probe: Probe, rows: Sequence[ScoredRow]) -> float:
    """Just under the first true row that must pass, so that rounding cannot flag it."""
    true_scores = sorted(row.factuality(probe) for row in rows if row.label)
    may_be_flagged = min(int(false_alarm_rate * len(true_scores)), len(true_scores) - 1)
    return max(0.0, true_scores[may_be_flagged] - 1e-6)


def calibrate(probe: Probe, rows: Sequence[ScoredRow], source: dict[str, Any], false_alarm_rate: float | None) -> Probe:
    """Refit each head on the rows whose weakest claim it scored. A head with too few is left as it was."""
    heads, refitted_on, counts = dict(probe.heads), {}, label_counts(probe, rows)
    for name, count in counts.items():
        if min(count[True], count[False]) < FEWEST_ROWS:
            continue
        own = [row for row in rows if row.weakest.head == name]
        calibration = fit_calibration([row.weakest.logit for row in own], [row.label for row in own])
        if calibration.scale <= 0:
            raise InputError(
                f"The probe ranks these {ROW_NAMES[name]} no better than chance. Check that true means correct."
            )
        heads[name], refitted_on[name] = replace(heads[name], calibration=calibration), len(own)
    if not refitted_on:
        found = "; ".join(
            f"{ROW_NAMES[name]}, {count[True]} true and {count[False]} false" for name, count in counts.items()
        )
        raise InputError(
            f"Calibration needs {FEWEST_ROWS} true and {FEWEST_ROWS} false rows of one kind, and works best with 100 "
            f"rows or more. The rows with something to score are: {found}."
        )
    card = {**probe.card, "calibration": {**source, "rows": refitted_on, "false_alarm_rate": false_alarm_rate}}
    refitted = replace(probe, heads=heads, threshold=0.5, card=card)
    if false_alarm_rate is None:
        return refitted
    return replace(refitted, threshold=_threshold_for(false_alarm_rate, refitted, rows))
