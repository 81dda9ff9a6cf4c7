"""From a check's features to what each head says of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pinose.core.errors import ModelError
from pinose.models.executors.pooling import Features
from pinose.models.probe.probe import Probe
from pinose.models.probe.template import Template


@dataclass(frozen=True)
class Scores:
    """By head, for every head that the pass served. Empty for a sentence with no tokens."""

    logits: Mapping[str, float] = field(default_factory=dict)
    probabilities: Mapping[str, float] = field(default_factory=dict)
    choices: Mapping[str, str] = field(default_factory=dict)
    pieces: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The logit of each piece of the sentence, of which `logits` has the lowest."""
    token_ends: Sequence[int] = ()
    """Where in the sentence each of its tokens ends."""


def score(probe: Probe, template: Template, features: Features, token_ends: Sequence[int] = ()) -> Scores:
    """Apply the heads that read this template. Sentences go one at a time, so that none sways another's last digits."""
    if not all(vectors.isfinite().all() for vectors in features.values()):
        raise ModelError("The model's hidden state is not a number. Try --precision float32.")
    logits, probabilities, choices, pieces = {}, {}, {}, {}
    for name, head in probe.heads.items():
        if head.spec.template != template:
            continue
        outputs = head.outputs(features)
        if head.classes:
            choices[name] = head.classes[int(outputs[0].argmax())]
        else:
            pieces[name] = outputs[:, 0].tolist()
            logits[name] = min(pieces[name])
            probabilities[name] = head.calibration.probability(logits[name])
    return Scores(logits, probabilities, choices, pieces, token_ends)
