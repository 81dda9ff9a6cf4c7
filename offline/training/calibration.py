"""Refitting a probe's probabilities and bands to labelled rows. Its weights stay as they are."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pinose.core.errors import InputError
from pinose.models.engine.judge import Scored
from pinose.models.probe.head import Head
from pinose.models.probe.probe import CLAIM_HEADS, Probe
from pinose.offline.training.bands import EVEN_ODDS, bands_from, sparing
from pinose.offline.training.fitting import fit_calibration

FEWEST_ROWS = 10
FOLDS = 5
VOUCHED_FOR = 0.1
"""The share of wrong rows that may be `likely_true`."""
ROW_NAMES = {"statement": "statements", "knowledge": "answers", "support": "replies to documents"}
"""What users call the rows that each head scores."""


@dataclass(frozen=True)
class ScoredRow:
    claims: Sequence[Scored]
    label: bool

    @property
    def weakest(self) -> Scored:
        return min(self.claims, key=lambda claim: claim.factuality)

    def is_flagged_by(self, probe: Probe) -> bool:
        """Whether it would be with another calibration."""
        heads = [(probe.heads[claim.head], claim) for claim in self.claims]
        return any(_factuality(head, claim) < head.bands.threshold for head, claim in heads)


def _factuality(head: Head, claim: Scored) -> float:
    return claim.factuality if claim.is_settled_by_code else head.calibration.probability(claim.logit)


def _rows_of(head: str, rows: Sequence[ScoredRow]) -> list[ScoredRow]:
    return [row for row in rows if row.weakest.head == head and not row.weakest.is_settled_by_code]


def label_counts(probe: Probe, rows: Sequence[ScoredRow]) -> dict[str, Counter[bool]]:
    """For each head that gives a factuality, the true and false rows whose weakest claim it scored."""
    return {name: Counter(row.label for row in _rows_of(name, rows)) for name in probe.heads if name in CLAIM_HEADS}


def _refitted(head: Head, rows: Sequence[ScoredRow], false_alarm_rate: float | None) -> Head:
    calibration = fit_calibration([row.weakest.logit for row in rows], [row.label for row in rows])
    right, wrong = (
        [calibration.probability(row.weakest.logit) for row in rows if row.label == label] for label in (True, False)
    )
    threshold = EVEN_ODDS if false_alarm_rate is None else sparing(right, false_alarm_rate)
    return replace(head, calibration=calibration, bands=bands_from(threshold, wrong, VOUCHED_FOR))


def _with_refitted(probe: Probe, names: Sequence[str], rows: Sequence[ScoredRow], rate: float | None) -> Probe:
    heads = {name: _refitted(probe.heads[name], _rows_of(name, rows), rate) for name in names}
    return replace(probe, heads={**probe.heads, **heads})


def calibrate(probe: Probe, rows: Sequence[ScoredRow], source: dict[str, Any], false_alarm_rate: float | None) -> Probe:
    """Refit each head on the rows whose weakest claim it scored. A head with too few keeps all that it had."""
    counts = label_counts(probe, rows)
    refitted_on = {
        name: count.total() for name, count in counts.items() if min(count[True], count[False]) >= FEWEST_ROWS
    }
    if not refitted_on:
        found = "; ".join(
            f"{ROW_NAMES[name]}, {count[True]} true and {count[False]} false" for name, count in counts.items()
        )
        raise InputError(
            f"Calibration needs {FEWEST_ROWS} true and {FEWEST_ROWS} false rows of one kind, and works best with 100 "
            f"rows or more. The rows with something to score are: {found}."
        )
    refitted = _with_refitted(probe, list(refitted_on), rows, false_alarm_rate)
    for name in refitted_on:
        if refitted.heads[name].calibration.scale <= 0:
            raise InputError(
                f"The probe ranks these {ROW_NAMES[name]} no better than chance. Check that true means correct."
            )
    card = {**probe.card, "calibration": {**source, "rows": refitted_on, "false_alarm_rate": false_alarm_rate}}
    return replace(refitted, card=card)


def unseen_rates(
    probe: Probe, names: Sequence[str], rows: Sequence[ScoredRow], false_alarm_rate: float | None
) -> tuple[float, float]:
    """The shares of right and of wrong rows flagged, each by a calibration of these heads that left it out."""
    ordered = sorted(rows, key=lambda row: (row.weakest.head, row.label))  # So that each fold has its share of each.
    flagged: dict[bool, list[bool]] = {True: [], False: []}
    for fold in range(FOLDS):
        seen = [row for number, row in enumerate(ordered) if number % FOLDS != fold]
        refitted = _with_refitted(probe, names, seen, false_alarm_rate)
        for row in ordered[fold::FOLDS]:
            flagged[row.label].append(row.is_flagged_by(refitted))
    return statistics.fmean(flagged[True]), statistics.fmean(flagged[False])
