"""Telling a shorter form of a name from the name of someone or something else."""

import re

from pinose.models.text.words import FILLER, word_set, words

Name = tuple[str, ...]

_RUN = re.compile(r"[A-ZÀ-Þ][\w'\u2019-]*(?:(?:(?<=\b[A-Z])\. ?|,(?= [JS]r\b) | )[A-ZÀ-Þ][\w'\u2019-]*)*")
_TITLES = word_set("""
    admiral captain dame doctor dr emperor empress general king lady lord minister mr mrs ms pope president prime
    prince princess professor queen saint senator sir st
""")
_QUALIFIERS = word_set("new north south east west northern southern equatorial")
_GENERATION = re.compile(r"jr|sr|[ivx]{1,5}")


def names_in(text: str) -> set[Name]:
    """Runs of capitalised words, in lower case and without titles."""
    found = set()
    for run in _RUN.findall(text):
        name = words(re.sub(r"['\u2019]s\b", "", run))
        while name and (name[0] in _TITLES or (name[0] in FILLER and len(name[0]) > 1)):
            del name[0]
        if name:
            found.add(tuple(name))
    return found


def only_resemble(first: set[Name], second: set[Name]) -> bool:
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
