"""The KV cache of text that many requests begin with: templates' prefixes, and documents."""

from collections import OrderedDict
from weakref import WeakKeyDictionary

from pinose.models.executors.local.span import Span
from pinose.models.executors.tokenizer import Tokens

DEFAULT_BYTES = 256 * 2**20


class PrefixCache:
    """Spans that have been read, by their whole history. The least recently used go first."""

    def __init__(self, max_bytes: int = DEFAULT_BYTES) -> None:
        self.max_bytes = max_bytes
        self.bytes = 0
        self._spans: OrderedDict[Span, None] = OrderedDict()
        self._children: dict[tuple[Span | None, Tokens], Span] = {}
        self._twins: WeakKeyDictionary[Span, Span] = WeakKeyDictionary()
        """Requests that come together each read what they share. The first to finish stands for the others."""

    def find(self, parent: Span | None, tokens: Tokens, depth: int) -> Span | None:
        """The span of these tokens after `parent`, if it was read through at least `depth` layers."""
        span = self._children.get((parent, tokens))
        if span is None or len(span.kv_cache) < depth:
            return None
        self._touch(span)
        return span

    def add(self, span: Span) -> None:
        """Keep a span that has been read. One whose parent has gone could never be found, and is not kept."""
        if span.parent is not None:
            span.parent = self._twins.get(span.parent, span.parent)
            if span.parent not in self._spans:
                return
        if (earlier := self._children.get((span.parent, span.tokens))) is not None:
            if len(earlier.kv_cache) >= len(span.kv_cache):
                self._twins[span] = earlier
                return
            self._remove(earlier)
        self._children[span.parent, span.tokens] = span
        self._spans[span] = None
        self.bytes += span.cache_bytes
        self._touch(span)
        while self.bytes > self.max_bytes:
            self._remove(next(iter(self._spans)))

    def _touch(self, span: Span | None) -> None:
        """Parents count as used after their children, since a child keeps its parent's memory alive."""
        while span is not None and span in self._spans:
            self._spans.move_to_end(span)
            span = span.parent

    def _remove(self, span: Span) -> None:
        del self._spans[span], self._children[span.parent, span.tokens]
        self.bytes -= span.cache_bytes
