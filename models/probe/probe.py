"""A probe: the heads that were trained on one model, and the thresholds that turn their scores into verdicts."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pinose.core.errors import ProbeError
from pinose.models.probe.features import FeatureSpec, union
from pinose.models.probe.head import Head
from pinose.models.runtime.backbone import Backbone


@dataclass(frozen=True)
class ClaimHeads:
    """The names of the heads that judge a sentence from one pass."""

    factuality: str
    claim: str
    """Whether the sentence can be true or false at all."""
    skip_reason: str
    """What it is if it cannot."""


KNOWLEDGE_HEADS = ClaimHeads("knowledge", "claim", "skip_reason")
CONTEXT_HEADS = ClaimHeads("support", "context_claim", "context_skip_reason")
CONTRADICTION_HEAD = "contradiction"
"""Of a sentence that the documents do not support: whether they contradict it, or leave it out."""
ANSWER_HEAD, STATEMENT_HEAD = "answer", "statement"
"""Format 1's heads. Without the second, a statement is an answer to an empty question."""
FACTUALITY_HEADS = (ANSWER_HEAD, STATEMENT_HEAD, KNOWLEDGE_HEADS.factuality, CONTEXT_HEADS.factuality)


@dataclass(frozen=True)
class ModelSpec:
    """The model whose states a probe was trained on."""

    id: str
    revision: str | None
    fingerprint: str
    hidden_size: int
    layer_count: int

    @classmethod
    def of(cls, model: Backbone) -> "ModelSpec":
        return cls(model.name, model.revision, model.fingerprint, model.hidden_size, model.layer_count)


@dataclass(frozen=True, eq=False)
class Probe:
    model: ModelSpec
    heads: Mapping[str, Head]
    """By name. There is always one for knowledge or, in format 1, for answers."""
    threshold: float = 0.5
    """A claim below this is flagged."""
    likely_true_from: float = 0.0
    """A claim that is not flagged, but is below this, is uncertain."""
    claim_threshold: float = 0.5
    """A sentence that is less likely than this to be a claim is skipped."""
    card: Mapping[str, Any] = field(default_factory=dict)
    """How it was trained and calibrated."""
    name: str = "unsaved"
    """The file's name and the start of its hash."""

    @property
    def depth(self) -> int:
        return max(layer for head in self.heads.values() for layer in head.spec.layers)

    @property
    def has_claim_head(self) -> bool:
        """Without one, as in format 1, patterns choose the sentences to skip."""
        return KNOWLEDGE_HEADS.claim in self.heads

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

    def check_fits(self, backbone: Backbone) -> None:
        ours, theirs = self.model, ModelSpec.of(backbone)
        if (ours.hidden_size, ours.layer_count) != (theirs.hidden_size, theirs.layer_count):
            cause = f"{theirs.layer_count} layers of {theirs.hidden_size}, not {ours.layer_count} of {ours.hidden_size}"
        elif ours.fingerprint != theirs.fingerprint:
            cause = "other weights"
        else:
            return
        raise ProbeError(
            f"The probe {self.name} was trained on {ours.id} and does not fit {theirs.id}, which has {cause}. "
            f"Make one with: {train_command(theirs.id)}"
        )


def train_command(model: str) -> str:
    return f"pinose train --model {model} -o probe.safetensors"
