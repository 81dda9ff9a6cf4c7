"""Runs of tokens, linked into trees, each with its part of the KV cache."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pinose.models.executors.tokenizer import Tokens

SPARE_TOKENS = 32
"""Room left after a generation's keys and values, so that most steps append without copying."""


@dataclass
class _LayerCache:
    """One layer's keys and values for positions `first` to `end`. It is only appended to, so spans can share it."""

    tensor: Tensor  # [2, key-value heads, capacity, head size]
    first: int
    end: int


class Span:
    """Tokens that follow those of a parent span. Reading a child never changes its parent."""

    def __init__(self, tokens: Tokens, parent: "Span | None" = None, *, growing: bool = False) -> None:
        self.tokens = tokens
        self.parent = parent
        self.history: Tokens = parent.history + tokens if parent else tokens
        self.start = len(self.history) - len(tokens)
        self.growing = growing
        """Whether tokens will follow one at a time. Its cache then holds its whole history, in one piece."""
        self.kv_cache: dict[int, _LayerCache] = {}

    @property
    def cache_bytes(self) -> int:
        return sum(cache.tensor.nbytes for cache in self.kv_cache.values())

    def cached_kv(self, layer: int) -> Tensor:
        """Keys and values of the whole history: [2, key-value heads, tokens, head size]."""
        parts: list[Tensor] = []
        span: Span | None = self
        while span is not None:
            cache = span.kv_cache[layer]
            parts.append(cache.tensor[:, :, : len(span.history) - cache.first])
            span = span.parent if cache.first else None
        return parts[0] if len(parts) == 1 else torch.cat(parts[::-1], dim=2)

    def append_kv(self, layer: int, own: Tensor) -> Tensor:
        """Store this span's keys and values, and return those of its whole history."""
        end = len(self.history)
        if self.growing:
            cache = self._cache_with_room(layer, own)
            cache.tensor[:, :, self.start : end] = own
            cache.end = end
        else:
            cache = _LayerCache(own, self.start, end)
        self.kv_cache[layer] = cache
        return self.cached_kv(layer)

    def keep_kv(self, layer: int, own: Tensor) -> None:
        """Store a copy of this span's keys and values, so that the pass's tensors can be freed."""
        copy = own.clone(memory_format=torch.contiguous_format)
        self.kv_cache[layer] = _LayerCache(copy, self.start, len(self.history))

    def _cache_with_room(self, layer: int, own: Tensor) -> _LayerCache:
        """The parent's cache if this span can go on its end, or else a roomier copy."""
        end = len(self.history)
        cache = self.parent.kv_cache[layer] if self.parent else None
        if cache and cache.first == 0 and cache.end == self.start and cache.tensor.shape[2] >= end:
            return cache
        tensor = own.new_empty(2, own.shape[1], end + SPARE_TOKENS, own.shape[3])
        if self.parent:
            tensor[:, :, : self.start] = self.parent.cached_kv(layer)
        return _LayerCache(tensor, 0, self.start)
