"""A probe: the heads that were trained on one model."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pinose.core.errors import ProbeError
from pinose.models.executors.base import Model
from pinose.models.probe.features import FeatureSpec, union
from pinose.models.probe.head import Bands, Head, constant_head


@dataclass(frozen=True)
class ClaimHeads:
    """The names of the heads that judge a sentence from one pass."""

    factuality: str
    claim: str
    """Whether the sentence can be true or false at all."""
    skip_reason: str
    """What it is if it cannot."""


KNOWLEDGE_HEADS = ClaimHeads("knowledge", "claim", "skip_reason")
SHORT_ANSWER_HEADS = replace(KNOWLEDGE_HEADS, factuality="short_answer")
"""A probe that has this head uses it, in place of the knowledge head, for a question's answer of one sentence."""
STATEMENT_HEADS = ClaimHeads("statement", "statement_claim", "statement_skip_reason")
"""A probe that has these uses them, in place of the knowledge heads, where there is no question."""
CONTEXT_HEADS = ClaimHeads("support", "context_claim", "context_skip_reason")
CLAIM_HEADS = {
    heads.factuality: heads for heads in (KNOWLEDGE_HEADS, SHORT_ANSWER_HEADS, STATEMENT_HEADS, CONTEXT_HEADS)
}
"""By the name of the head that gives the factuality."""

CONTRADICTION_HEAD = "contradiction"
"""Of a sentence that the documents do not support: whether they contradict it, or leave it out."""
GENERAL_HEAD = "general"
"""Of a sentence that they leave out: whether it is general knowledge, and not about their own subject."""
FAULT_HEAD = "fault"
"""Of a sentence that they do not support: which of its tokens are to blame."""
IN_QUESTION_HEAD = "in_question"
"""Whether the user asks if the text that they pasted is true."""

_STAND_INS: dict[str, dict[str, bool | str]] = {
    name: {heads.claim: True, heads.skip_reason: "not_a_claim"} for name, heads in CLAIM_HEADS.items()
}
_STAND_INS[CONTEXT_HEADS.factuality] |= {
    CONTRADICTION_HEAD: True,
    GENERAL_HEAD: True,
    IN_QUESTION_HEAD: False,
    FAULT_HEAD: True,
}


def completed(heads: Mapping[str, Head], hidden_size: int) -> dict[str, Head]:
    """The heads, with a constant one for each that a factuality head needs beside it and lacks."""
    stand_ins = {
        name: constant_head(heads[factuality].spec, hidden_size, answer)
        for factuality in heads.keys() & _STAND_INS.keys()
        for name, answer in _STAND_INS[factuality].items()
    }
    return {**heads, **{name: stand_ins[name] for name in sorted(stand_ins.keys() - heads.keys())}}


def check_heads(heads: Mapping[str, Head]) -> None:
    """Heads that judge a sentence together must all be there, and read the same text."""
    if KNOWLEDGE_HEADS.factuality not in heads:
        raise ValueError("it has no head for answers")
    for factuality in heads.keys() & _STAND_INS.keys():
        names = (factuality, *_STAND_INS[factuality])
        if len({heads[name].spec.template for name in names}) > 1:
            raise ValueError(f"its heads {', '.join(names)} have different templates")


@dataclass(frozen=True)
class ModelSpec:
    """The model whose states a probe was trained on."""

    id: str
    revision: str | None
    fingerprint: str
    """Of its embeddings."""
    hidden_size: int
    layer_count: int
    layers_fingerprint: str | None = None
    """Of all its matrices, which tells a fine-tune from its base."""

    @classmethod
    def of(cls, model: Model) -> "ModelSpec":
        shape = (model.hidden_size, model.layer_count)
        return cls(model.name, model.revision, model.fingerprint, *shape, model.layers_fingerprint)


@dataclass(frozen=True, eq=False)
class Probe:
    model: ModelSpec
    heads: Mapping[str, Head]
    """By name. There are always the knowledge heads."""
    card: Mapping[str, Any] = field(default_factory=dict)
    """How it was trained and calibrated."""
    name: str = "unsaved"
    """The file's name and the start of its hash."""

    @property
    def depth(self) -> int:
        return max(layer for head in self.heads.values() for layer in head.spec.layers)

    @property
    def threshold(self) -> float:
        """The knowledge head's."""
        return self.heads[KNOWLEDGE_HEADS.factuality].bands.threshold

    @property
    def reads_documents(self) -> bool:
        return CONTEXT_HEADS.factuality in self.heads

    @functools.cached_property
    def pass_specs(self) -> dict[str, FeatureSpec]:
        """For each head, the features of the pass that serves it and every other head with its template."""
        specs = [head.spec for head in self.heads.values()]
        return {
            name: union([spec for spec in specs if spec.template == head.spec.template])
            for name, head in self.heads.items()
        }

    def with_bands(self, threshold: float, likely_true_from: float) -> "Probe":
        """The same probe, with these bands for every head that gives a factuality."""
        bands = Bands(threshold, likely_true_from)
        changed = {name: replace(head, bands=bands) for name, head in self.heads.items() if name in CLAIM_HEADS}
        return replace(self, heads={**self.heads, **changed})

    def check_fits(self, model: Model) -> None:
        ours, theirs = self.model, ModelSpec.of(model)
        if (ours.hidden_size, ours.layer_count) != (theirs.hidden_size, theirs.layer_count):
            cause = f"{theirs.layer_count} layers of {theirs.hidden_size}, not {ours.layer_count} of {ours.hidden_size}"
        elif ours.fingerprint != theirs.fingerprint or ours.layers_fingerprint not in (None, theirs.layers_fingerprint):
            cause = "other weights"
        else:
            return
        raise ProbeError(
            f"The probe {self.name} was trained on {ours.id} and does not fit {theirs.id}, which has {cause}. "
            f"Make one with: {train_command(theirs.id)}"
        )


def train_command(model: str) -> str:
    return f"pinose train --model {model} -o probe.safetensors"
