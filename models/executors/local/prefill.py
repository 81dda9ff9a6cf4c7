"""Reading texts a bounded pass at a time. What several of them begin with is read once."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor

from pinose.models.executors.local.backbone import Backbone
from pinose.models.executors.local.cutting import Cutter, Piece, Text
from pinose.models.executors.local.span import Span
from pinose.models.executors.tokenizer import Segments

Share = tuple["Prefill", Sequence[Span]]
"""Some spans from the front of a prefill's queue."""


def _depth_first(texts: Sequence[Segments]) -> list[int]:
    """Their indices, with those that begin alike together, so that few spans wait for their children.

    Otherwise they stay in order, since a stream's sentences are released in order.
    """
    first_with: dict[Segments, int] = {}
    branches = [
        [first_with.setdefault(text[: end + 1], index) for end in range(len(text))] for index, text in enumerate(texts)
    ]
    return sorted(range(len(texts)), key=branches.__getitem__)


class Prefill:
    """The work of getting some texts' hidden states: a queue of spans, none longer than a pass."""

    def __init__(self, backbone: Backbone, texts: Sequence[Text], layers: Sequence[int]) -> None:
        self.layers = tuple(layers)
        self.queue: deque[Span] = deque()
        self.started = False
        self.wanted: dict[Span, int] = {}
        """How many of a span's last tokens' states some text wants."""
        self._backbone, self._texts = backbone, texts
        self._to_cache: set[Span] = set()
        self._paths: dict[int, list[Span]] = {}
        self._states: dict[Span, Tensor] = {}
        cutter = Cutter(backbone, texts)
        spans: dict[tuple[Span | None, Piece], Span] = {}
        for index in _depth_first([text.segments for text in texts]):
            self._paths[index] = self._add_path(texts[index], cutter, spans)
        self._unread_children = Counter(span.parent for span in self.queue)
        self._readers = Counter(span for path in self._paths.values() for span in path)

    def _add_path(self, text: Text, cutter: Cutter, spans: dict[tuple[Span | None, Piece], Span]) -> list[Span]:
        """Queue the spans of a text that are new. Returns those whose states the text will get."""
        cache, first_wanted = self._backbone.prefix_cache, sum(map(len, text.segments)) - text.wanted
        parent, path = self._backbone.prefix(text.segments[0]), []
        for piece in cutter.pieces(text):
            span = spans.get((parent, piece))
            if span is None and piece.is_cached:
                span = cache.find(parent, piece.tokens, max(self.layers))
            if span is None:
                span = Span(piece.tokens, parent)
                self.queue.append(span)
                if piece.is_cached:
                    self._to_cache.add(span)
            if (wanted := min(len(span.tokens), len(span.history) - first_wanted)) > 0:
                self.wanted[span] = max(wanted, self.wanted.get(span, 0))
                path.append(span)
            spans[parent, piece] = span
            parent = span
        return path

    @property
    def tokens_left(self) -> int:
        return sum(len(span.tokens) for span in self.queue)

    def next_spans(self, room: int, at_least_one: bool = True) -> list[Span]:
        """The spans at the front of the queue that fit in `room` tokens."""
        taken: list[Span] = []
        for span in self.queue:
            room -= len(span.tokens)
            if room < 0 and (taken or not at_least_one):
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
        """Take a pass's results. Returns the texts that it completed: [layers, wanted tokens, hidden] by index."""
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
                joined = torch.cat([self._states[span] for span in path], dim=1)
                completed[index] = joined[:, -self._texts[index].wanted :]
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
    wanted = {span: prefill.wanted.get(span, 0) for prefill, own in shares for span in own}
    states = dict(zip(spans, backbone.read(spans, shares[0][0].layers, keep, wanted), strict=True))
    return [prefill.record(own, states) for prefill, own in shares]


def read_all(backbone: Backbone, prefill: Prefill) -> Iterator[tuple[int, Tensor]]:
    """Run a prefill by itself to its end. Gives each text's index and states as soon as they are complete."""
    while prefill.queue:
        (completed,) = run_pass(backbone, [(prefill, prefill.next_spans(backbone.pass_tokens))])
        yield from completed.items()


def hidden_states(backbone: Backbone, texts: Sequence[Segments], layers: Sequence[int]) -> list[Tensor]:
    """Each text's states after its prefix, [layers, tokens, hidden], in as many passes as that takes."""
    whole = [Text(segments, wanted=sum(map(len, segments[1:]))) for segments in texts]
    found = dict(read_all(backbone, Prefill(backbone, whole, layers)))
    return [found[index] for index in range(len(texts))]
