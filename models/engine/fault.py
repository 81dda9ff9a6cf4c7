"""Which words of a sentence the fault head holds against it."""

import bisect
import math
import re
from collections.abc import Sequence

from pinose.models.engine.score import Scores
from pinose.models.probe.probe import FAULT_HEAD
from pinose.models.text.words import WRITTEN_WORD

ENOUGH_BLAME = 0.7
"""Words are marked, the likeliest first, until they bear this share of the blame."""
MOST_MARKED = 0.4
"""Or until one more would take them past this share of the sentence."""


def _blame_by_word(words: Sequence[re.Match[str]], scores: Scores) -> list[float]:
    """A token's share goes to the word that it ends in, and a space's or a comma's to the word before it."""
    logits, starts = scores.pieces[FAULT_HEAD], [word.start() for word in words]
    lowest, blame = min(logits), [0.0] * len(words)
    for logit, end in zip(logits, scores.token_ends, strict=True):
        blame[max(0, bisect.bisect_left(starts, end) - 1)] += math.exp(lowest - logit)
    total = sum(blame)
    return [share / total for share in blame]


def words_at_fault(sentence: str, scores: Scores) -> list[tuple[int, int]]:
    """Runs of whole words. A probe whose head cannot tell them apart gives the whole sentence."""
    words = list(WRITTEN_WORD.finditer(sentence))
    if not words or len(scores.pieces[FAULT_HEAD]) != len(scores.token_ends):
        return [(0, len(sentence))]
    blame = _blame_by_word(words, scores)
    marked: set[int] = set()
    borne = length = 0.0
    for number in sorted(range(len(words)), key=lambda number: -blame[number]):
        length += len(words[number][0]) + 1
        if marked and (borne >= ENOUGH_BLAME or length > MOST_MARKED * len(sentence)):
            break
        marked.add(number)
        borne += blame[number]
    starts = [words[number].start() for number in sorted(marked) if number - 1 not in marked]
    ends = [words[number].end() for number in sorted(marked) if number + 1 not in marked]
    return list(zip(starts, ends, strict=True))
