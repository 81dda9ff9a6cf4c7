"""Reading texts a bounded pass at a time. What several of them begin with is read once."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor

from pinose.models.executors.local.backbone import Backbone
from pinose.models.executors.local.span import Span
from pinose.models.executors.tokenizer import Segments, Tokens

Share = tuple["Prefill", Sequence[Span]]
"""Some spans from the front of a prefill's queue."""


class Prefill:
    """The work of getting some texts' hidden states: a queue of spans, none longer than a pass.

    Spans are cut the same way whatever else is being read, so a text's states do not depend on its company.
    """

    def __init__(
        self, backbone: Backbone, texts: Sequence[Segments], layers: Sequence[int], cached_segments: Sequence[int] = ()
    ) -> None:
        """`cached_segments` says, for each text, how many segments after its prefix go in the prefix cache."""
        self.layers = tuple(layers)
        self.queue: deque[Span] = deque()
        self.started = False
        self._backbone = backbone
        self._to_cache: set[Span] = set()
        self._paths: dict[int, list[Span]] = {}
        self._states: dict[Span, Tensor] = {}
        spans: dict[tuple[Span | None, Tokens], Span] = {}
        # In sorted order the tree is read depth first, so that few spans wait for their children.
        for index in sorted(range(len(texts)), key=texts.__getitem__):
            self._paths[index] = self._add_path(texts[index], cached_segments[index] if cached_segments else 0, spans)
        self._unread_children = Counter(span.parent for span in self.queue)
        self._readers = Counter(span for path in self._paths.values() for span in path)

    def _add_path(self, text: Segments, cached: int, spans: dict[tuple[Span | None, Tokens], Span]) -> list[Span]:
        """Queue the spans of a text that are new. Returns those whose states the text will get."""
        backbone, (prefix, *segments) = self._backbone, text
        if not backbone.packed:  # With no KV cache, a text is read whole.
            segments, cached = [sum(segments, ())], 0
        parent, path = backbone.prefix(prefix), []
        for number, segment in enumerate(segments):
            for tokens in backbone.chunks(segment, backbone.pass_tokens):
                span = backbone.prefix_cache.find(parent, tokens, max(self.layers)) if number < cached else None
                span = span or spans.get((parent, tokens))
                if span is None:
                    span = spans[parent, tokens] = Span(tokens, parent)
                    self.queue.append(span)
                if number < cached:
                    self._to_cache.add(span)
                else:
                    path.append(span)
                parent = span
        return path

    @property
    def tokens_left(self) -> int:
        return sum(len(span.tokens) for span in self.queue)

    def next_spans(self, room: int) -> list[Span]:
        """The spans at the front of the queue that fit in `room` tokens. A whole pass always takes at least one."""
        taken: list[Span] = []
        whole_pass = room >= self._backbone.pass_tokens
        for span in self.queue:
            room -= len(span.tokens)
            if room < 0 and (taken or not whole_pass):
                break
            taken.append(span)
        return taken

    def spans_to_keep(self, spans: Sequence[Span]) -> set[Span]:
        """Those whose keys and values are needed after the pass that reads `spans`."""
        keep = {span for span in spans if span in self._to_cache}
        children_here = Counter(span.parent for span in spans)
        for span in reversed(spans):
            if self._unread_children[span] > children_here[span]:
                keep.add(span)
            if span in keep and span.parent is not None:
                keep.add(span.parent)
        return keep

    def record(self, spans: Sequence[Span], states: Mapping[Span, Tensor]) -> dict[int, Tensor]:
        """Take a pass's results. Returns the texts that it completed: [layers, uncached tokens, hidden] by index."""
        self.started = True
        for span in spans:
            self.queue.popleft()
            self._unread_children[span.parent] -= 1
            if self._readers[span]:
                self._states[span] = states[span]
            if span in self._to_cache:
                self._backbone.prefix_cache.add(span)
        completed = {}
        for index, path in list(self._paths.items()):
            if path[-1] in self._states:
                completed[index] = torch.cat([self._states[span] for span in path], dim=1)
                self._forget(index)
        return completed

    def _forget(self, index: int) -> None:
        for span in self._paths.pop(index):
            self._readers[span] -= 1
            if not self._readers[span]:
                del self._states[span]


def run_pass(backbone: Backbone, shares: Sequence[Share]) -> list[dict[int, Tensor]]:
    """Read the shares together, which must want the same layers. Returns what `Prefill.record` gives for each."""
    spans = [span for _, own in shares for span in own]
    keep = {span for prefill, own in shares for span in prefill.spans_to_keep(own)}
    states = dict(zip(spans, backbone.read(spans, shares[0][0].layers, keep), strict=True))
    return [prefill.record(own, states) for prefill, own in shares]


def read_all(backbone: Backbone, prefill: Prefill) -> Iterator[tuple[int, Tensor]]:
    """Run a prefill by itself to its end. Gives each text's index and states as soon as they are complete."""
    while prefill.queue:
        (completed,) = run_pass(backbone, [(prefill, prefill.next_spans(backbone.pass_tokens))])
        yield from completed.items()


def hidden_states(backbone: Backbone, texts: Sequence[Segments], layers: Sequence[int]) -> list[Tensor]:
    """Each text's states after its prefix, [layers, tokens, hidden], in as many passes as that takes."""
    found = dict(read_all(backbone, Prefill(backbone, texts, layers)))
    return [found[index] for index in range(len(texts))]
