"""The one path from text to features, for training, evaluation, the library and the server."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from pinose.core.errors import TooLongError
from pinose.models.probe.template import Template
from pinose.models.runtime.backbone import Backbone
from pinose.models.runtime.tokenizer import Segments

Pooling = Literal["last", "mean", "question"]
"""The response's last token; its mean; the token before the response."""


@dataclass(frozen=True)
class FeatureSpec:
    """Which states a head looks at: every pooling at every layer, side by side."""

    template: Template
    layers: tuple[int, ...]
    poolings: tuple[Pooling, ...]


@dataclass(frozen=True)
class TokenizedInput:
    """A question and its response as tokens."""

    segments: Segments
    """The template's opening, the question with its bridge, and the response."""

    def __len__(self) -> int:
        return sum(map(len, self.segments[1:]))


def _tidy(text: str) -> str:
    text = " ".join(re.sub(r"\*\*|`", "", text).split()) or text
    return text[:1].upper() + text[1:] + ("" if re.search(r"[.!?:][\"'”)]*$", text) else ".")


def prepare(backbone: Backbone, template: Template, question: str, response: str) -> TokenizedInput | None:
    """None if the tokenizer finds nothing to read in the response."""
    response = response.strip()
    if not (answer := backbone.tokenizer.encode(response)):
        return None
    if template.tidy:
        answer = backbone.tokenizer.encode(_tidy(response))
    asked = backbone.tokenizer.encode(question.strip() + template.bridge)
    segments = (backbone.tokenizer.encode_prefix(template.opening), asked, answer)
    if (total := sum(map(len, segments))) > backbone.context_length:
        raise TooLongError(f"The text has {total} tokens, and the model reads at most {backbone.context_length}.")
    return TokenizedInput(segments)


def _pool(states: Tensor, reading: TokenizedInput, pooling: Pooling) -> Tensor:
    start = len(reading.segments[1])
    if pooling == "mean":
        return states[:, start:].mean(1, dtype=torch.float32)
    return states[:, start - 1 if pooling == "question" else -1].float()


def extract(backbone: Backbone, view: FeatureSpec, readings: Sequence[TokenizedInput]) -> Tensor:
    """float32 [readings, layers, poolings, hidden], on the CPU."""
    order = sorted(range(len(readings)), key=lambda index: readings[index].segments)  # Joins equal questions.
    texts = [readings[index].segments for index in order]
    pooled = {}
    for part in backbone.batches(texts):
        for index, states in zip(order[part], backbone.states(texts[part], view.layers), strict=True):
            pooled[index] = torch.stack([_pool(states, readings[index], one) for one in view.poolings], dim=1)
    return torch.stack([pooled[index] for index in range(len(readings))]).cpu()
