"""A pass of one of a few fixed shapes, whose keys and values are at fixed addresses, so that it can be recorded.

Its own tokens are padded to a bucket. So is its *past*: the spans that it follows, which earlier passes have read.
A mask keeps its texts apart.
"""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor

from pinose.models.executors.local.attention import AttentionSpec, attend
from pinose.models.executors.local.span import Span

BUCKETS = (1024, 512, 256, 128, 64, 32)
PASTS = (4096, 1024, 256)
"""Both in the order in which to record them: the smaller then fit in the memory that the largest took."""
NO_SPAN = -1
_JOIN = max(BUCKETS)


def _tokens(spans: Sequence[Span]) -> int:
    return sum(len(span.tokens) for span in spans)


def past_of(spans: Sequence[Span]) -> list[Span]:
    """Their ancestors outside the pass, parents first."""
    past: dict[Span, None] = {}
    inside = set(spans)
    for span in spans:
        ancestor = span.parent
        while ancestor is not None and ancestor not in inside and ancestor not in past:
            past[ancestor] = None
            ancestor = ancestor.parent
    return sorted(past, key=lambda span: span.start)


def fits_a_bucket(spans: Sequence[Span]) -> bool:
    return _tokens(spans) <= max(BUCKETS) and _tokens(past_of(spans)) <= max(PASTS)


def _subtrees(spans: Sequence[Span]) -> dict[Span, range]:
    """Number the spans depth first. A span's range starts with its own number, and holds its descendants'."""
    sizes = dict.fromkeys(spans, 1)
    for span in reversed(spans):
        if span.parent is not None:
            sizes[span.parent] += sizes[span]
    subtrees = {}
    next_free: dict[Span | None, int] = {None: 0}
    for span in spans:
        number = next_free[span.parent]
        subtrees[span] = range(number, number + sizes[span])
        next_free[span.parent] += sizes[span]
        next_free[span] = number + 1
    return subtrees


def blank_layout(columns: int) -> Tensor:
    """All padding, which is a span to itself."""
    return torch.tensor([[0], [0], [NO_SPAN], [NO_SPAN + 1]]).repeat(1, columns)


def lay_out(spans: Sequence[Span], past: Sequence[Span]) -> tuple[Tensor, int]:
    """[4, tokens]: each one's id, its position, and the ends of its span's subtree. Also where the past begins."""
    bucket = min(size for size in BUCKETS if size >= _tokens(spans))
    layout = blank_layout(bucket + min(size for size in PASTS if size >= _tokens(past)))
    ids, positions, firsts, ends = layout.numpy()
    subtrees = _subtrees([*past, *spans])
    for start, part in ((0, spans), (bucket, past)):
        for span in part:
            columns = slice(start, start := start + len(span.tokens))
            ids[columns], positions[columns] = span.tokens, np.arange(span.start, len(span.history))
            firsts[columns], ends[columns] = subtrees[span].start, subtrees[span].stop
    return layout, bucket


class KvBuffers:
    """For each layer, [2, key-value heads, tokens, head size]. A pass's own tokens end where its past begins."""

    def __init__(self) -> None:
        self._layers: dict[int, Tensor] = {}

    def _of(self, layer: int, like: Tensor) -> Tensor:
        if layer not in self._layers:
            self._layers[layer] = like.new_zeros(2, like.shape[1], _JOIN + max(PASTS), like.shape[3])
        return self._layers[layer]

    def load(self, past: Sequence[Span], depth: int) -> None:
        for layer in range(depth if past else 0):
            kv = torch.cat([span.kv_cache[layer].tensor for span in past], dim=2)
            self._of(layer, kv)[:, :, _JOIN : _JOIN + kv.shape[2]] = kv

    def joined(self, layer: int, own: Tensor, columns: int) -> Tensor:
        """Store a pass's own keys and values, and return those of all its layout's columns."""
        start = _JOIN - own.shape[2]
        kv = self._of(layer, own)[:, :, start : start + columns]
        kv[:, :, : own.shape[2]] = own
        return kv

    def save(self, spans: Sequence[Span], keep: Collection[Span], bucket: int, depth: int) -> None:
        """Give the spans in `keep` their part of the last pass."""
        start = _JOIN - bucket
        for span in spans:
            columns = slice(start, start := start + len(span.tokens))
            for layer in range(depth if span in keep else 0):
                span.keep_kv(layer, self._layers[layer][:, :, columns])

    def clear(self) -> None:
        for kv in self._layers.values():
            kv.zero_()


class Masked:
    """One attention call for the whole pass. Nothing here reads a value back from the device."""

    def __init__(self, layout: Tensor, bucket: int, buffers: KvBuffers) -> None:
        _, positions, span, subtree_end = layout
        own_span = span[:bucket, None]
        self._distances = positions[:bucket, None] - positions
        self._visible = (span <= own_span) & (own_span < subtree_end) & (self._distances >= 0)
        self._buffers = buffers
        self._masks: dict[int | None, Tensor] = {}

    def attend(self, layer: int, query: Tensor, kv: Tensor, spec: AttentionSpec) -> Tensor:
        if spec.window not in self._masks:
            visible = self._visible if spec.window is None else self._visible & (self._distances < spec.window)
            self._masks[spec.window] = query.new_zeros(visible.shape).masked_fill_(~visible, -torch.inf)
        kv = self._buffers.joined(layer, kv, self._visible.shape[1])
        return attend(query, kv, self._masks[spec.window], spec).transpose(1, 2)
