"""From a check's features to what each head says of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from pinose.core.errors import ModelError
from pinose.models.probe.features import FeatureSpec
from pinose.models.probe.probe import Probe


@dataclass(frozen=True)
class Scores:
    """By head, for every head that the pass served. Empty for a sentence with no tokens."""

    logits: Mapping[str, float] = field(default_factory=dict)
    probabilities: Mapping[str, float] = field(default_factory=dict)
    choices: Mapping[str, str] = field(default_factory=dict)


def score(probe: Probe, spec: FeatureSpec, features: Sequence[Tensor]) -> list[Scores]:
    """Apply the heads to each row of features, [layers, poolings, hidden], that was extracted for `spec`."""
    return [_score_row(probe, spec, row[None]) for row in features]


def _score_row(probe: Probe, spec: FeatureSpec, row: Tensor) -> Scores:
    """Rows go one at a time, since the last digits of a matrix product depend on its number of rows."""
    if not row.isfinite().all():
        raise ModelError("The model's hidden state is not a number. Try --precision float32.")
    logits, probabilities, choices = {}, {}, {}
    for name, head in probe.heads.items():
        if head.spec.template != spec.template:
            continue
        (outputs,) = head.outputs(head.spec.select(row, spec))
        if head.classes:
            choices[name] = head.classes[int(outputs.argmax())]
        else:
            logits[name] = float(outputs)
            probabilities[name] = head.calibration.probability(logits[name])
    return Scores(logits, probabilities, choices)
