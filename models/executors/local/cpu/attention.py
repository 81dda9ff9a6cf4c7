"""A pass's attention in one call to a compiled kernel, which c/attention.h explains."""

import ctypes
import itertools
from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor

from pinose.models.executors.local.attention import AttentionSpec
from pinose.models.executors.local.cpu.native import NativeKernel, fields
from pinose.models.executors.local.span import Span

NO_WINDOW = 2**30


class _Arguments(ctypes.Structure):
    """`Attention` in c/attention.h."""

    _fields_ = (
        *fields(ctypes.c_int64, "heads key_heads head_size window task_count threads token_stride"),
        *fields(ctypes.c_void_p, "queries spans tasks result"),
        *fields(ctypes.c_float, "scale"),
    )


def _with_ancestors(spans: Sequence[Span]) -> dict[Span | None, int]:
    """A number for each, from 0. The spans themselves come first."""
    numbers: dict[Span | None, int] = {span: number for number, span in enumerate(spans)}
    for span in spans:
        ancestor = span.parent
        while ancestor and ancestor not in numbers:
            numbers[ancestor] = len(numbers)
            ancestor = ancestor.parent
    return numbers


class CompiledAttention:
    """A `Packing` for the fused block, and for spans that are not growing."""

    def __init__(self, kernel: NativeKernel, spans: Sequence[Span], keep: Collection[Span]) -> None:
        """Parents come before their children. Only the spans in `keep` can be followed in a later pass."""
        self._attend, self._queries_a_task = kernel.function("attention"), kernel.panel
        self._keep, self._numbers = keep, _with_ancestors(spans)
        first_rows = itertools.accumulate((len(span.tokens) for span in spans), initial=0)
        self._first_rows = dict(zip(spans, first_rows, strict=False))

    def attend(self, layer: int, query: Tensor, kv: Tensor, spec: AttentionSpec) -> Tensor:
        _, heads, tokens, head_size = query.shape
        queries, kv = query[0].transpose(0, 1).flatten(1), kv.contiguous()
        spans = np.array([self._describe(span, layer, kv) for span in self._numbers if span], np.int64)
        tasks = np.array(self._tasks(heads // kv.shape[1]), np.int64)
        result = query.new_empty(1, tokens, heads, head_size)
        arguments = _Arguments(
            heads=heads,
            key_heads=kv.shape[1],
            head_size=head_size,
            window=spec.window or NO_WINDOW,
            task_count=len(tasks),
            threads=torch.get_num_threads(),
            token_stride=queries.stride(0),
            queries=queries.data_ptr(),
            spans=spans.ctypes.data,
            tasks=tasks.ctypes.data,
            result=result.data_ptr(),
            scale=spec.scale or head_size**-0.5,
        )
        self._attend(ctypes.byref(arguments))
        for span, row in self._first_rows.items():
            if span in self._keep:
                span.keep_kv(layer, kv[:, :, row : row + len(span.tokens)])
        return result

    def _describe(self, span: Span, layer: int, kv: Tensor) -> tuple[int, int, int, int]:
        """A `Span` of c/attention.h. `kv` is the pass's own."""
        row = self._first_rows.get(span)
        if row is None:
            kv, row = span.kv_cache[layer].tensor, 0
        address = kv.data_ptr() + row * kv.stride(2) * kv.element_size()
        return self._numbers.get(span.parent, -1), span.start, kv.stride(1), address

    def _tasks(self, heads_a_key: int) -> list[tuple[int, int, int, int]]:
        """Each is a `Task` of c/attention.h."""
        tasks, most = [], self._queries_a_task
        for number, (span, row) in enumerate(self._first_rows.items()):
            queries = len(span.tokens) * heads_a_key
            tasks += [(number, first, min(most, queries - first), row) for first in range(0, queries, most)]
        return tasks
