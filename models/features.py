"""The one path from text to features, for training, evaluation, the library and the server."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from pinose.models.backbone import Backbone, Pieces
from pinose.models.errors import TooLongError
from pinose.models.template import Template

Pooling = Literal["last", "mean", "question"]
"""The response's last token; its mean; the token before the response."""


@dataclass(frozen=True)
class View:
    """Which states a head looks at: every pooling at every layer, side by side."""

    template: Template
    layers: tuple[int, ...]
    poolings: tuple[Pooling, ...]


@dataclass(frozen=True)
class Reading:
    """A question and its response as tokens."""

    pieces: Pieces
    """The template's opening, the question with its bridge, and the response."""

    def __len__(self) -> int:
        return sum(map(len, self.pieces[1:]))


def _tidy(text: str) -> str:
    text = " ".join(re.sub(r"\*\*|`", "", text).split()) or text
    return text[:1].upper() + text[1:] + ("" if re.search(r"[.!?:][\"'”)]*$", text) else ".")


def prepare(backbone: Backbone, template: Template, question: str, response: str) -> Reading | None:
    """None if the tokenizer finds nothing to read in the response."""
    response = response.strip()
    if not (answer := backbone.encode(response)):
        return None
    if template.tidy:
        answer = backbone.encode(_tidy(response))
    asked = backbone.encode(question.strip() + template.bridge)
    pieces = (backbone.encode_opening(template.opening), asked, answer)
    if (total := sum(map(len, pieces))) > backbone.context_length:
        raise TooLongError(f"The text has {total} tokens, and the model reads at most {backbone.context_length}.")
    return Reading(pieces)


def _pool(states: Tensor, reading: Reading, pooling: Pooling) -> Tensor:
    start = len(reading.pieces[1])
    if pooling == "mean":
        return states[:, start:].mean(1, dtype=torch.float32)
    return states[:, start - 1 if pooling == "question" else -1].float()


def extract(backbone: Backbone, view: View, readings: Sequence[Reading]) -> Tensor:
    """float32 [readings, layers, poolings, hidden], on the CPU."""
    order = sorted(range(len(readings)), key=lambda index: readings[index].pieces)  # Joins equal questions.
    texts = [readings[index].pieces for index in order]
    pooled = {}
    for part in backbone.batches(texts):
        for index, states in zip(order[part], backbone.states(texts[part], view.layers), strict=True):
            pooled[index] = torch.stack([_pool(states, readings[index], one) for one in view.poolings], dim=1)
    return torch.stack([pooled[index] for index in range(len(readings))]).cpu()
