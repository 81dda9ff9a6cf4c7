"""Whether answers to one question agree, by the words that they add to it."""

import math
import operator
import re
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from pinose.models.text.reply.sentences import split_reply
from pinose.models.text.small_talk import skip_reason
from pinose.models.text.words import content_words, key_words

DIRECT_SENTENCES = 2
"""A sample of more sentences is searched for those that bear on the claim."""

_NEGATION = re.compile(r"\b(?:no|not|never|cannot)\b(?!\. ?\d| only)|n['\u2019]t\b", re.IGNORECASE)


class Match(NamedTuple):
    """What one sample has in common with a claim. Each is from 0 to 1."""

    keys_found: float
    """The share of the claim's names and numbers, or failing those its new words, that the sample has."""
    words_found: float
    keys_returned: float
    """The share of the sample's names and numbers that the claim has."""
    numbers_conflict: float
    negation_differs: float


WEIGHTS = Match(keys_found=1.4, words_found=2.85, keys_returned=3.24, numbers_conflict=-0.8, negation_differs=-4.03)
BIAS = -3.92
"""A logistic regression on the shipped corpus's answers, at even odds: see scripts/fit_overlap.py."""


def sample_support(question: str, claim: str, samples: Sequence[str]) -> float | None:
    """How far other answers to the question support a claim, from 0 to 1. 0.5 is even odds.

    A sample that refuses, or does not touch on the claim, has no say. If none has, the result is None.
    """
    matches = [match for sample in samples if (match := match_of(question, claim, sample))]
    if not matches:
        return None
    logit = BIAS + fmean(sum(map(operator.mul, WEIGHTS, match)) for match in matches)
    return 1 / (1 + math.exp(-logit))


def match_of(question: str, claim: str, sample: str) -> Match | None:
    """None if the sample says nothing on the claim."""
    asked, claim_words = content_words(question), content_words(claim)
    claimed = new_words(claim, asked) or frozenset(claim.casefold().split())
    sentences = _statements(sample)
    if not sentences or not claimed:
        return None
    ranked = sorted(sentences, key=lambda sentence: -len(content_words(sentence) & claim_words))
    nearest, relevant = ranked[0], " ".join(ranked[:DIRECT_SENTENCES])
    said = content_words(relevant) or frozenset(relevant.casefold().split())
    is_long = len(sentences) > DIRECT_SENTENCES
    if _is_aside(claim, asked, is_long) and _share(claimed, said) < 1 / 3:
        return None
    keys_found = _share((key_words(claim) - asked) or claimed, said)
    words_found = _share(claimed, said)
    keys_returned = _share((key_words(nearest) - asked) or new_words(nearest, asked), claim_words or claimed)
    if is_long and _swaps_a_detail(claim, nearest, content_words(sample) | asked):
        keys_found = words_found = keys_returned = 0.0
    elif is_long:
        keys_returned = max(keys_returned, words_found)  # A long answer is bound to name much else.
    conflict = numbers_conflict(claimed, said - asked)
    return Match(keys_found, words_found, keys_returned, conflict, is_negated(claim) != is_negated(nearest))


def _swaps_a_detail(claim: str, sentence: str, known: frozenset[str]) -> bool:
    """Whether the sentence has another name in place of a name of the claim, or another number for a number."""
    # A sentence's first word has a capital whether or not it is a name.
    missing = key_words(claim.partition(" ")[2]) - known
    offered = key_words(sentence.partition(" ")[2]) - content_words(claim)
    kinds_in_both = {word[0].isdigit() for word in missing} & {word[0].isdigit() for word in offered}
    return bool(kinds_in_both) and _share(content_words(claim), content_words(sentence)) >= 0.5


def _statements(sample: str) -> list[str]:
    texts = [sentence.text for sentence in split_reply(sample) if sentence.skip_reason is None]
    return [text for text in texts if not skip_reason(text)]


def _is_aside(claim: str, asked: frozenset[str], sample_is_long: bool) -> bool:
    """Whether the claim is a detail that another right answer could well leave out."""
    claimed = content_words(claim)
    has_own_topic = len(claimed - asked) >= 4 and len(claimed - asked - key_words(claim)) >= 2
    restates_question = len(asked & claimed) >= max(3 if sample_is_long else 1, len(asked) / 2)
    return has_own_topic and not restates_question


def _share(wanted: frozenset[str], found: frozenset[str]) -> float:
    return len(wanted & found) / max(1, len(wanted))


def new_words(answer: str, asked: frozenset[str]) -> frozenset[str]:
    return content_words(answer) - asked or content_words(answer)


def is_negated(text: str) -> bool:
    return bool(_NEGATION.search(text))


def numbers_conflict(first: frozenset[str], second: frozenset[str]) -> bool:
    """Whether each has a number that the other lacks."""
    return all(any(word[0].isdigit() for word in extra) for extra in (first - second, second - first))
