"""Which words of a sentence the fault head holds against it."""

import bisect
import math
import re
from collections.abc import Sequence

from pinose.models.engine.score import Scores
from pinose.models.probe.probe import FAULT_HEAD
from pinose.models.text.words import FILLER, WRITTEN_WORD

ENOUGH_BLAME = 0.7
"""Words are marked, the likeliest first, until they bear this share of the blame."""
MOST_MARKED = 0.4
"""Or until one more would take them past this share of the sentence."""
LONGEST_GAP = 2
"""Marked words are joined across this many small ones."""


def _blame_by_word(words: Sequence[re.Match[str]], scores: Scores) -> list[float]:
    """A token's share goes to the word that it ends in, and a space's or a comma's to the word before it."""
    logits, starts = scores.pieces[FAULT_HEAD], [word.start() for word in words]
    lowest, blame = min(logits), [0.0] * len(words)
    for logit, end in zip(logits, scores.token_ends, strict=True):
        blame[max(0, bisect.bisect_left(starts, end) - 1)] += math.exp(lowest - logit)
    total = sum(blame)
    return [share / total for share in blame]


def _most_blamed(words: Sequence[re.Match[str]], blame: Sequence[float], room: float) -> list[int]:
    """Their numbers, in order. A word such as "the" is marked only if it is the likeliest of all."""
    marked: list[int] = []
    borne = 0.0
    for number in sorted(range(len(words)), key=lambda number: -blame[number]):
        room -= len(words[number][0]) + 1
        if marked and (borne >= ENOUGH_BLAME or room < 0):
            break
        if not marked or words[number][0].lower() not in FILLER:
            marked.append(number)
        borne += blame[number]
    return sorted(marked)


def words_at_fault(sentence: str, scores: Scores) -> list[tuple[int, int]]:
    """Runs of whole words. A probe whose head cannot tell them apart gives the whole sentence."""
    words = list(WRITTEN_WORD.finditer(sentence))
    if not words or len(scores.pieces[FAULT_HEAD]) != len(scores.token_ends):
        return [(0, len(sentence))]
    first, *later = _most_blamed(words, _blame_by_word(words, scores), MOST_MARKED * len(sentence))
    runs = [[first, first]]
    for number in later:
        between = words[runs[-1][1] + 1 : number]
        if len(between) <= LONGEST_GAP and all(word[0].lower() in FILLER for word in between):
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return [(words[start].start(), words[last].end()) for start, last in runs]
