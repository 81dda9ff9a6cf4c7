"""Where texts are cut into spans, so that as few tokens as possible are read twice."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pinose.models.executors.local.backbone import Backbone
from pinose.models.executors.tokenizer import Segments, Tokens

LABEL_TOKENS = 2
"""After the prefix, most texts begin with a label such as "Question:". This many tokens are cached there."""


@dataclass(frozen=True)
class Text:
    segments: Segments
    wanted: int
    """How many of its last tokens' states are wanted."""
    document_segments: int = 0
    """How many after the prefix hold documents, which go in the prefix cache."""
    comes_again: bool = False
    """Whether all the other tokens before the wanted ones do too."""


@dataclass(frozen=True)
class Piece:
    tokens: Tokens
    is_cached: bool


_Trie = dict[int | None, "_Trie"]


def _forks(segments: Collection[Tokens]) -> dict[Tokens, list[int]]:
    """For each segment, the offsets at which another parts from it or ends."""
    root: _Trie = {}
    for segment in segments:
        node = root
        for token in (*segment, None):
            node = node.setdefault(token, {})
    forks: dict[Tokens, list[int]] = defaultdict(list)
    for segment in segments:
        node = root
        for offset, token in enumerate(segment):
            if len(node) > 1:
                forks[segment].append(offset)
            node = node[token]
    return forks


class Cutter:
    """Cuts texts that are read together. Their company moves the cuts only if that cannot move their states."""

    def __init__(self, backbone: Backbone, texts: Sequence[Text]) -> None:
        self._backbone = backbone
        followers: dict[Segments, set[Tokens]] = defaultdict(set)
        for text in texts if backbone.cuts_freely else ():
            for number in range(1 + text.document_segments, len(text.segments)):
                followers[text.segments[:number]].add(text.segments[number])
        self._forks = {before: _forks(segments) for before, segments in followers.items() if len(segments) > 1}

    def pieces(self, text: Text) -> Iterator[Piece]:
        """All that follows its prefix. No piece is longer than a pass."""
        backbone, segments = self._backbone, text.segments
        if not backbone.packed:  # With no KV cache, a text is read whole.
            yield Piece(sum(segments[1:], ()), is_cached=False)
            return
        unwanted = sum(map(len, segments[1:])) - text.wanted
        label = min(LABEL_TOKENS, unwanted) if backbone.cuts_freely else 0
        cached = unwanted if text.comes_again else label
        offset = 0
        for number, segment in enumerate(segments[1:], 1):
            is_of_documents = number <= text.document_segments
            size = backbone.short_pass_tokens if is_of_documents or backbone.cuts_freely else backbone.pass_tokens
            cuts = set(range(0, len(segment), size))
            if backbone.cuts_freely:
                cuts.update(self._forks.get(segments[:number], {}).get(segment, ()))
                cuts.update(end - offset for end in (label, cached) if offset < end < offset + len(segment))
            for start, end in pairwise([*sorted(cuts), len(segment)]):
                yield Piece(segment[start:end], is_of_documents or offset + end <= cached)
            offset += len(segment)
