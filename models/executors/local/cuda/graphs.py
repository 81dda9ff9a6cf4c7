"""Scoring on a GPU, where launching kernels costs more than running them.

A pass is padded to one of a few sizes, so that its whole run can be recorded once as a CUDA graph and
replayed. A mask keeps its texts apart.
"""

import gc
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from pinose.core.errors import first_line
from pinose.models.executors.local.attention import AttentionSpec, attend
from pinose.models.executors.local.span import Span

log = logging.getLogger(__name__)

BUCKETS = (1024, 512, 256, 128, 64, 32)
"""In the order in which to record them: the smaller then fit in the memory that the largest took."""
MAX_RECORDINGS = 48
"""Each prefix needs its own. Past this many, a new one runs eagerly."""
NO_SPAN = -1


def _prefix(spans: Sequence[Span]) -> Span | None:
    return spans[0].parent


def fits_a_bucket(spans: Sequence[Span]) -> bool:
    """Whether they are few enough tokens, and follow nothing outside the pass but one template's prefix."""
    prefix, inside = _prefix(spans), set(spans)
    if prefix is not None and prefix.parent is not None:
        return False
    self_contained = all(span.parent is prefix or span.parent in inside for span in spans)
    return self_contained and sum(len(span.tokens) for span in spans) <= max(BUCKETS)


def _subtrees(spans: Sequence[Span]) -> dict[Span, range]:
    """Number the spans depth first. A span's range starts with its own number, and holds its descendants'."""
    sizes = dict.fromkeys(spans, 1)
    for span in reversed(spans):
        if span.parent in sizes:
            sizes[span.parent] += sizes[span]
    subtrees, next_free = {}, {_prefix(spans): 0}
    for span in spans:
        number = next_free[span.parent]
        subtrees[span] = range(number, number + sizes[span])
        next_free[span.parent] += sizes[span]
        next_free[span] = number + 1
    return subtrees


def lay_out(spans: Sequence[Span]) -> Tensor:
    """[4, bucket]: each token's id, its position, and the ends of its span's subtree. Padding is a span to itself."""
    subtrees = _subtrees(spans)
    columns = [
        (token, span.start + offset, subtrees[span].start, subtrees[span].stop)
        for span in spans
        for offset, token in enumerate(span.tokens)
    ]
    bucket = min(size for size in BUCKETS if size >= len(columns))
    padding = [(0, 0, NO_SPAN, NO_SPAN + 1)] * (bucket - len(columns))
    return torch.tensor(columns + padding).T.contiguous()


class Masked:
    """One attention call for the whole pass. Nothing here reads a value back from the device."""

    def __init__(self, layout: Tensor, prefix: Span | None) -> None:
        _, self._positions, span, subtree_end = layout
        self._prefix = prefix
        before = torch.arange(len(prefix.history) if prefix else 0, device=layout.device)
        related = ((span <= span[:, None]) & (span[:, None] < subtree_end)).tril()
        self._visible = torch.cat([related.new_ones(len(span), len(before)), related], dim=1)
        self._key_positions = torch.cat([before, self._positions])
        self._masks: dict[int | None, Tensor] = {}

    def attend(self, layer: int, query: Tensor, kv: Tensor, spec: AttentionSpec) -> Tensor:
        if spec.window not in self._masks:
            visible = self._visible
            if spec.window is not None:
                visible = visible & (self._positions[:, None] - self._key_positions < spec.window)
            self._masks[spec.window] = query.new_zeros(visible.shape).masked_fill_(~visible, -torch.inf)
        if self._prefix:
            kv = torch.cat([self._prefix.cached_kv(layer), kv], dim=2)
        return attend(query, kv, self._masks[spec.window], spec).transpose(1, 2)


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    layout: Tensor
    states: Tensor
    prefix: Span | None
    """The graph reads this span's keys and values by address, so it must outlive the backbone's cache."""


@contextmanager
def _without_collection() -> Iterator[None]:
    """A garbage collection that freed another graph would spoil the capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Graphs:
    """Runs padded passes: from a recording on CUDA, and directly elsewhere or if recording fails."""

    def __init__(self, hidden: Callable[..., Tensor], device: torch.device, record: bool = True) -> None:
        self._hidden, self._device = hidden, device
        self.recording = record and device.type == "cuda"
        self.recordings: dict[object, _Recording] = {}
        if self.recording:
            # Captures share a pool's memory only if they also share a stream.
            self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream(device)

    def states(self, spans: Sequence[Span], layers: Sequence[int]) -> Tensor:
        """[layers, tokens, hidden], valid until the next call."""
        layout, prefix = lay_out(spans), _prefix(spans)
        tokens = sum(len(span.tokens) for span in spans)
        key = (prefix and prefix.tokens, tuple(layers), layout.shape[1])
        if self.recording and key not in self.recordings and len(self.recordings) < MAX_RECORDINGS:
            self._record(key, layout.to(self._device), prefix, layers)
        if (recording := self.recordings.get(key)) is None:
            return self._run(layout.to(self._device), prefix, layers)[:, :tokens]
        recording.layout.copy_(layout, non_blocking=True)
        recording.graph.replay()
        return recording.states[:, :tokens]

    def _run(self, layout: Tensor, prefix: Span | None, layers: Sequence[int]) -> Tensor:
        return self._hidden(layers, input_ids=layout[:1], position_ids=layout[1:2], packing=Masked(layout, prefix))

    def _record(self, key: object, layout: Tensor, prefix: Span | None, layers: Sequence[int]) -> None:
        torch.cuda.synchronize(self._device)  # The capture's stream reads what the current one has written.
        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            self._run(layout, prefix, layers)  # Libraries set up a stream on its first use, which cannot be recorded.
        graph = torch.cuda.CUDAGraph()
        try:
            # A failed capture skips torch's own return to the stream that it left; the outer block does not.
            with (
                _without_collection(),
                torch.cuda.device(self._device),
                torch.cuda.stream(torch.cuda.current_stream()),
                torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"),
            ):
                states = self._run(layout, prefix, layers)
        except RuntimeError as error:
            log.warning("CUDA graphs do not work for this model, so it runs eagerly: %s", first_line(error))
            self.recording = False
        else:
            self.recordings[key] = _Recording(graph, layout, states, prefix)
