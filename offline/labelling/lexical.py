"""Whether two short answers agree, by their words. A shorter form of a name agrees, and a similar name does not."""

import re

from pinose.models.text.overlap import is_negated, new_words, numbers_conflict
from pinose.models.text.words import FILLER, content_words, key_words, word_set, words
from pinose.offline.labelling.voting import Verdict

Name = tuple[str, ...]

NAMED_CHARACTERS = 2000
"""Names are compared within this much of each answer."""

_RUN = re.compile(r"[A-ZÀ-Þ][\w'\u2019-]*(?:(?:(?<=\b[A-Z])\. ?|,(?= [JS]r\b) | )[A-ZÀ-Þ][\w'\u2019-]*)*")
_TITLES = word_set("""
    admiral captain dame doctor dr emperor empress general king lady lord minister mr mrs ms pope president prime
    prince princess professor queen saint senator sir st
""")
_QUALIFIERS = word_set("new north south east west northern southern equatorial")
_GENERATION = re.compile(r"jr|sr|[ivx]{1,5}")


def compare(question: str, first: str, second: str) -> Verdict:
    """How two short answers relate."""
    if is_negated(first) != is_negated(second):
        return "non-consistent"
    asked = content_words(question)
    first_words, second_words = new_words(first, asked), new_words(second, asked)
    # Where both give names or numbers, those are the answer, and the rest is wording.
    first_keys, second_keys = key_words(first) - asked, key_words(second) - asked
    if first_keys and second_keys:
        first_words, second_words = first_keys, second_keys
    if numbers_conflict(first_words, second_words):
        return "non-consistent"
    shared = len(first_words & second_words) / max(1, min(len(first_words), len(second_words)))
    if shared > 0.5:
        return "neutral" if _only_resemble(_names_in(first, asked), _names_in(second, asked)) else "consistent"
    return "neutral" if shared > 0.4 else "non-consistent"


def _names_in(text: str, asked: frozenset[str]) -> set[Name]:
    """Runs of capitalised words that were not asked about, in lower case and without titles."""
    found = set()
    for run in _RUN.findall(text[:NAMED_CHARACTERS]):
        name = words(re.sub(r"['\u2019]s\b", "", run))
        while name and (name[0] in _TITLES or (name[0] in FILLER and len(name[0]) > 1)):
            del name[0]
        if content_words(" ".join(name)) - asked:
            found.add(tuple(name))
    return found


def _only_resemble(first: set[Name], second: set[Name]) -> bool:
    """Whether two texts have a pair of names that look alike but may differ, and neither has a true match."""
    unmatched = [name for name in first if not any(_is_same(name, other) for other in second)]
    others = [other for other in second if not any(_is_same(name, other) for name in first)]
    return any(_resembles(name, other) for name in unmatched for other in others)


def _is_same(name: Name, other: Name) -> bool:
    """Equal, or one is the other shortened: "Melville", "H. Melville", or "John Kennedy" for "John F. Kennedy"."""
    short, long = sorted((name, other), key=len)
    if len(short) == len(long):
        return all(word in (twin, twin[0]) or word[0] == twin for word, twin in zip(short, long, strict=True))
    if len(short) == 1:
        return short[0] in long and long[long.index(short[0]) - 1] not in _QUALIFIERS - {long[-1]}
    without_initials = tuple(word for word in long if len(word) > 1)
    return short in (without_initials, long[-len(short) :])


def _resembles(name: Name, other: Name) -> bool:
    short, long = sorted((name, other), key=len)
    if set(short) < set(long):
        return True
    differ_in_generation = all(_GENERATION.fullmatch(side[-1]) for side in (name, other)) and name[0] == other[0]
    return differ_in_generation or (len(short) > 2 and (name[0], name[-1]) == (other[0], other[-1]))
