"""Attention over many texts packed into one row, with no padding and with shared beginnings read once.

transformers lets a model call a registered attention function. Ours hands the work to the `Packing` that
the pass was given, so the rest of each architecture runs unchanged.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from pinose.models.executors.local.architecture import attention_window
from pinose.models.executors.local.span import Span

IMPLEMENTATION = "pinose_packed"


@dataclass(frozen=True)
class AttentionSpec:
    """How one layer attends."""

    scale: float | None
    window: int | None = None
    softcap: float | None = None


def attend(query: Tensor, kv: Tensor, visible: Tensor | None, spec: AttentionSpec) -> Tensor:
    """[1, heads, queries, head size] over [2, key-value heads, keys, head size], shaped like the query."""
    key, value = kv[:1], kv[1:]
    groups = query.shape[1] // key.shape[1]
    if groups > 1 and (spec.softcap or query.device.type != "cpu"):
        # A GPU's fused kernel takes a mask or grouped heads, but not both.
        key, value = kv.repeat_interleave(groups, dim=1).split(1)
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


def next_power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def attend_padded(query: Tensor, kv: Tensor, visible: Tensor | None, spec: AttentionSpec) -> Tensor:
    """As `attend`, but computed with a power of two of queries and of keys."""
    queries, keys = query.shape[2], kv.shape[2]
    spare_queries, spare_keys = next_power_of_two(queries) - queries, next_power_of_two(keys) - keys
    pad = nn.functional.pad
    visible = query.new_zeros(queries, keys) if visible is None else visible
    visible = pad(pad(visible, (0, spare_keys), value=-torch.inf), (0, 0, 0, spare_queries))
    return attend(pad(query, (0, 0, 0, spare_queries)), pad(kv, (0, 0, 0, spare_keys)), visible, spec)[:, :, :queries]


class Packing(Protocol):
    """Knows which of a pass's tokens may see which."""

    def attend(self, layer: int, query: Tensor, kv: Tensor, spec: AttentionSpec) -> Tensor:
        """Shapes as for `attend`, but the result is [1, tokens, heads, head size]."""


class SpanBySpan:
    """One attention call for each span.

    A span's arithmetic is then the same, to the bit, whatever else is in the pass. int8 needs that: its
    rounding turns the smallest difference into a visible one.
    """

    def __init__(self, spans: Sequence[Span], keep: Collection[Span], padded: bool = False) -> None:
        """Parents come before their children. Only the spans in `keep` can be followed in a later pass."""
        self._spans = spans
        self._lengths = [len(span.tokens) for span in spans]
        self._keep = keep
        self._attend = attend_padded if padded else attend
        self._masks: dict[tuple[int, int, int | None], Tensor] = {}

    def attend(self, layer: int, query: Tensor, kv: Tensor, spec: AttentionSpec) -> Tensor:
        queries, kvs = query.split(self._lengths, dim=2), kv.split(self._lengths, dim=2)
        parts = [
            self._attend(own_query, span.append_kv(layer, own_kv), self._mask(span, spec.window, query), spec)
            for span, own_query, own_kv in zip(self._spans, queries, kvs, strict=True)
        ]
        for span, own_kv in zip(self._spans, kvs, strict=True):
            if span not in self._keep:
                del span.kv_cache[layer]
            elif not span.growing:
                span.keep_kv(layer, own_kv)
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
    # Some architectures put their window only in the mask, which a packed pass does not have.
    window = attention_window(getattr(module, "config", None), module.layer_idx) or sliding_window
    spec = AttentionSpec(scaling, window, softcap)
    return packing.attend(module.layer_idx, query, torch.cat([key, value]), spec), None


AttentionInterface.register(IMPLEMENTATION, _packed_attention)
