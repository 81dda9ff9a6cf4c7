"""What `pinose tune` and `pinose calibrate` print."""

from collections.abc import Iterator

from pinose.offline.tuning.counts import name_of_rows
from pinose.offline.tuning.figures import Estimate
from pinose.offline.tuning.fit import Goal
from pinose.offline.tuning.tune import CHANCE, Tuning

_RATES = {
    "Right ones flagged": "right_flagged",
    "Errors caught": "wrong_flagged",
    "Right ones likely true": "right_vouched_for",
    "Errors likely true": "wrong_vouched_for",
}


def _shown(estimate: Estimate, digits: int = 0) -> str:
    return f"{estimate.value * 100:.{digits}f} ({round(estimate.low * 100)} to {round(estimate.high * 100)})"


def head_lines(tuning: Tuning) -> Iterator[str]:
    if tuning.newly_read:
        yield f"Many wrong rows were skipped as no claim, so it now skips less: {tuning.newly_read} more rows are read."
    for name, counts in tuning.counts.items():
        if name in tuning.fits:
            fate = "tuned on" if tuning.fits[name].has_moved else "weights kept, and calibrated on"
        else:
            fate = f"{'no better than chance' if counts.are_enough else 'too few rows'}, so left as they were:"
        bands = tuning.probe.heads[name].bands
        yield f"{name_of_rows(name).capitalize()}: {fate} {counts} rows."
        yield f"  Threshold: {bands.threshold:.3f}. Likely true from {bands.likely_true_from:.3f}."


def table(tuning: Tuning) -> list[list[str]]:
    """Its header is first."""
    before, after = tuning.comparison.before, tuning.comparison.after
    return [
        ["Cross-validated, in percent (95% interval)", "Before", "After"],
        ["AUC", _shown(before.auc, 1), _shown(after.auc, 1) if tuning.has_moved else "same weights"],
        *([title, _shown(getattr(before, name)), _shown(getattr(after, name))] for title, name in _RATES.items()),
    ]


def remarks(tuning: Tuning, goal: Goal) -> Iterator[str]:
    comparison, rate = tuning.comparison, goal.false_alarm_rate
    if tuning.has_moved:
        yield f"The change of AUC is {_shown(comparison.gain, 1)}."
    if "tuning" in tuning.probe.card:
        yield "Warning: the probe was tuned before. If that was on these rows, the figures flatter it."
    if comparison.before.auc.high < CHANCE:
        yield "Warning: the probe had these rows the other way round. Check that true means correct."
    if rate is not None and comparison.after.right_flagged.low > rate:
        yield f"Warning: more than {rate * 100:g}% of right rows stay flagged, as by code or a head that was left."
    if tuning.fault or not (goal.keeps_weights or (tuning.has_moved and comparison.gain.low > 0)):
        yield f"These rows show no clear gain. About {comparison.more_rows} more labelled rows would help."
