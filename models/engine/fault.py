"""Which words of a sentence a head holds against it."""

import re

from pinose.models.engine.score import Scores
from pinose.models.probe.features import tokens_of_piece
from pinose.models.probe.probe import CONTEXT_HEADS

_WORD = re.compile(r"[$£€]?\w+(?:[.,:'\u2019-]\w+)*%?")


def words_at_fault(sentence: str, scores: Scores) -> tuple[int, int]:
    """The whole words under the support head's lowest piece."""
    pieces, edges = scores.pieces[CONTEXT_HEADS.factuality], [0, *scores.token_ends]
    tokens = tokens_of_piece(pieces.index(min(pieces)), len(pieces), len(scores.token_ends))
    start, end = edges[tokens.start], edges[tokens.stop]
    words = [word for word in _WORD.finditer(sentence) if word.start() < end and start < word.end()]
    return (words[0].start(), words[-1].end()) if words else (0, len(sentence))
