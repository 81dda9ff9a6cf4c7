"""From the hidden states of a sentence's tokens to its features. Every executor pools with this."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import torch
from torch import Tensor

Pooling = Literal["last", "mean", "max", "question", "parts", "tokens"]
"""The sentence's last token; the mean or the maximum over its tokens; the token before it; the mean of each of its
eighths; or each of its tokens."""
PARTS = 8

Features = Mapping[tuple[int, Pooling], Tensor]
"""One sentence's vectors by layer and pooling, each float32 [pieces, hidden] on the CPU."""


def _part(sentence: Tensor, number: int) -> Tensor:
    """In a short sentence, neighbouring parts share a token."""
    tokens_a_part = len(sentence) / PARTS
    return sentence[math.floor(number * tokens_a_part) : math.ceil((number + 1) * tokens_a_part)]


def _pooled(before: Tensor, sentence: Tensor, pooling: Pooling) -> Tensor:
    match pooling:
        case "last":
            return sentence[-1:]
        case "mean":
            return sentence.mean(0, keepdim=True)
        case "max":
            return sentence.amax(0, keepdim=True)
        case "question":
            return before[-1:]
        case "parts":
            return torch.stack([_part(sentence, number).mean(0) for number in range(PARTS)])
        case "tokens":
            return sentence


def pool(states: Tensor, length: int, layers: Sequence[int], poolings: Sequence[Pooling]) -> Features:
    """`states` are [layers, tokens, hidden], and end with the sentence's `length` tokens."""
    return {
        (layer, pooling): _pooled(own[:-length], own[-length:], pooling).clone()
        for layer, own in zip(layers, states[:, -length - 1 :].float().cpu(), strict=True)
        for pooling in poolings
    }
