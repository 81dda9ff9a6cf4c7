"""Scoring on a GPU, where launching kernels costs more than running them.

Each shape of padded pass is recorded once as a CUDA graph, and then replayed.
"""

import gc
import itertools
import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from pinose.core.errors import first_line
from pinose.models.executors.local.cuda.padded import BUCKETS, PASTS, KvBuffers, Masked, blank_layout, lay_out, past_of
from pinose.models.executors.local.span import Span

log = logging.getLogger(__name__)

MAX_RECORDINGS = 4 * len(BUCKETS) * len(PASTS)
"""Each choice of layers needs its own. Past this many, a new one runs eagerly."""


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    layout: Tensor
    states: Tensor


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
        self._buffers = KvBuffers()
        self.recording = record and device.type == "cuda"
        self.recordings: dict[object, _Recording] = {}
        if self.recording:
            # Captures share a pool's memory only if they also share a stream.
            self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream(device)

    @torch.inference_mode()
    def record_all(self, layers: Sequence[int]) -> None:
        for past, bucket in itertools.product(PASTS, BUCKETS):
            self._recording_for(blank_layout(bucket + past), bucket, layers)

    @torch.inference_mode()
    def states(self, spans: Sequence[Span], layers: Sequence[int], keep: Collection[Span] = ()) -> Tensor | None:
        """[layers, tokens, hidden], or None if any is not a number: no mask keeps that from the other texts."""
        past = past_of(spans)
        layout, bucket = lay_out(spans, past)
        self._buffers.load(past, max(layers))
        if recording := self._recording_for(layout, bucket, layers):
            recording.layout.copy_(layout, non_blocking=True)
            recording.graph.replay()
            padded = recording.states
        else:
            padded = self._run(layout.to(self._device), bucket, layers)
        states = padded[:, : sum(len(span.tokens) for span in spans)].clone()  # The next replay overwrites them.
        if not states.isfinite().all():
            self._buffers.clear()
            return None
        self._buffers.save(spans, keep, bucket, max(layers))
        return states

    def _run(self, layout: Tensor, bucket: int, layers: Sequence[int]) -> Tensor:
        masked = Masked(layout, bucket, self._buffers)
        return self._hidden(layers, input_ids=layout[:1, :bucket], position_ids=layout[1:2, :bucket], packing=masked)

    def _recording_for(self, layout: Tensor, bucket: int, layers: Sequence[int]) -> _Recording | None:
        key = (tuple(layers), bucket, layout.shape[1])
        if self.recording and key not in self.recordings and len(self.recordings) < MAX_RECORDINGS:
            try:
                self.recordings[key] = self._capture(layout.to(self._device), bucket, layers)
            except RuntimeError as error:
                log.warning("CUDA graphs do not work for this model, so it runs eagerly: %s", first_line(error))
                self.recording = False
                self.recordings.clear()  # They share their memory with the capture that failed.
        return self.recordings.get(key)

    def _capture(self, layout: Tensor, bucket: int, layers: Sequence[int]) -> _Recording:
        torch.cuda.synchronize(self._device)  # The capture's stream reads what the current one has written.
        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            self._run(layout, bucket, layers)  # Libraries set up a stream on its first use, which cannot be recorded.
        graph = torch.cuda.CUDAGraph()
        # A failed capture skips torch's own return to the stream that it left; the outer block does not.
        with (
            _without_collection(),
            torch.cuda.device(self._device),
            torch.cuda.stream(torch.cuda.current_stream()),
            torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"),
        ):
            states = self._run(layout, bucket, layers)
        return _Recording(graph, layout, states)
