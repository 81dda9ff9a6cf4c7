"""Attention over many texts packed into one row, with no padding and with shared beginnings read once.

transformers lets a model call a registered attention function. Ours hands the work to the `Packing` that
the pass was given, so the rest of each architecture runs unchanged.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from pinose.models.runtime.tokenizer import Tokens

IMPLEMENTATION = "pinose_packed"
SPARE_TOKENS = 32
"""Room left after a generation's keys and values, so that most steps append without copying."""


@dataclass
class _LayerCache:
    """One layer's keys and values. Only ever appended to, so spans of different lengths can share it."""

    tensor: Tensor  # [2, key-value heads, capacity, head size]
    used: int


class Span:
    """Tokens that follow those of a parent span. Reading a child never changes its parent."""

    def __init__(self, tokens: Tokens, parent: "Span | None" = None, *, growing: bool = False) -> None:
        self.tokens = tokens
        self.parent = parent
        self.history: Tokens = parent.history + tokens if parent else tokens
        self.start = len(self.history) - len(tokens)
        self.growing = growing
        """Whether tokens will follow one at a time."""
        self.memory: dict[int, _LayerCache] = {}

    def cached_kv(self, layer: int) -> Tensor:
        """Keys and values of the whole history: [2, key-value heads, tokens, head size]."""
        return self.memory[layer].tensor[:, :, : len(self.history)]

    def append_kv(self, layer: int, own: Tensor) -> Tensor:
        """Add this span's keys and values to its parent's, and return them all."""
        end = len(self.history)
        memory = self.parent.memory[layer] if self.parent else None
        if memory is None or memory.used != self.start or memory.tensor.shape[2] < end:
            capacity = end + SPARE_TOKENS * self.growing
            memory = _LayerCache(own.new_empty(2, own.shape[1], capacity, own.shape[3]), self.start)
            if self.parent:
                memory.tensor[:, :, : self.start] = self.parent.cached_kv(layer)
        memory.tensor[:, :, self.start : end] = own
        memory.used = end
        self.memory[layer] = memory
        return self.cached_kv(layer)


@dataclass(frozen=True)
class AttentionSpec:
    """How one layer attends."""

    scale: float | None
    window: int | None = None
    softcap: float | None = None


def attend(query: Tensor, memory: Tensor, visible: Tensor | None, spec: AttentionSpec) -> Tensor:
    """[1, heads, queries, head size] over [2, key-value heads, keys, head size], shaped like the query."""
    key, value = memory[:1], memory[1:]
    groups = query.shape[1] // key.shape[1]
    if groups > 1 and (spec.softcap or query.device.type != "cpu"):
        # A GPU's fused kernel takes a mask or grouped heads, but not both.
        key, value = memory.repeat_interleave(groups, dim=1).split(1)
    if not spec.softcap:
        grouped = query.shape[1] != key.shape[1]
        return nn.functional.scaled_dot_product_attention(
            query, key, value, visible, scale=spec.scale, enable_gqa=grouped
        )
    scores = query @ key.transpose(2, 3) * (spec.scale or query.shape[-1] ** -0.5)
    scores = torch.tanh(scores / spec.softcap) * spec.softcap
    if visible is not None:
        scores = scores + visible
    return scores.softmax(-1, dtype=torch.float32).to(value.dtype) @ value


class Packing(Protocol):
    """Knows which of a pass's tokens may see which."""

    def attend(self, layer: int, query: Tensor, memory: Tensor, spec: AttentionSpec) -> Tensor:
        """Shapes as for `attend`, but the result is [1, tokens, heads, head size]."""


class SpanBySpan:
    """One attention call for each span.

    A span's arithmetic is then the same, to the bit, whatever else is in the pass. int8 needs that: its
    rounding turns the smallest difference into a visible one.
    """

    def __init__(self, spans: Sequence[Span], keep: bool) -> None:
        """Parents come before their children. Without `keep`, nothing can follow these spans later."""
        self._spans = spans
        self._lengths = [len(span.tokens) for span in spans]
        self._keep = keep
        self._masks: dict[tuple[int, int, int | None], Tensor] = {}

    def attend(self, layer: int, query: Tensor, memory: Tensor, spec: AttentionSpec) -> Tensor:
        queries, memories = query.split(self._lengths, dim=2), memory.split(self._lengths, dim=2)
        parts = [
            attend(asking, span.append_kv(layer, own), self._mask(span, spec.window, query), spec)
            for span, asking, own in zip(self._spans, queries, memories, strict=True)
        ]
        if not self._keep:
            for span in self._spans:
                span.memory.clear()
        return torch.cat([part.transpose(1, 2) for part in parts], dim=1)

    def _mask(self, span: Span, window: int | None, like: Tensor) -> Tensor | None:
        if len(span.tokens) == 1 and window is None:
            return None
        shape = (len(span.tokens), len(span.history))
        if (mask := self._masks.get((*shape, window))) is None:
            hidden = like.new_full(shape, -torch.inf)
            mask = hidden.triu(span.start + 1)
            if window is not None:
                mask += hidden.tril(span.start - window)
            self._masks[*shape, window] = mask
        return mask


def _packed_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    packing: Packing,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    spec = AttentionSpec(scaling, sliding_window, softcap)
    return packing.attend(module.layer_idx, query, torch.cat([key, value]), spec), None


AttentionInterface.register(IMPLEMENTATION, _packed_attention)
