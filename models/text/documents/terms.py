"""The terms by which a claim is matched with a passage."""

import re

from pinose.models.text.words import FILLER, stem, words

_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_CAMEL_CASE = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])|\\n|[<>]")
_NUMBER_WITH_MARKS = re.compile(r"(?<!\d)\d+(?:[.,]\d+)+")
_OTHER_MARKS = str.maketrans(".,", ",.")


def terms(text: str) -> list[str]:
    """The stems of a text's content words; pairs of letters in scripts that have no spaces."""
    found: list[str] = []
    for word in words(_CAMEL_CASE.sub(" ", text)):
        if len(word) > 2 and _UNSPACED.search(word):
            found += (word[index : index + 2] for index in range(len(word) - 1))
        elif "." in word:
            found.append(word.rstrip("0").rstrip("."))
        elif word not in FILLER:
            found.append(stem(word))
    return found


def claim_terms(claim: str) -> list[str]:
    """Its terms, and its numbers as other languages write them: 1.250,50 for 1,250.50."""
    numbers = " ".join(_NUMBER_WITH_MARKS.findall(claim))
    return terms(claim) + [term for term in terms(numbers.translate(_OTHER_MARKS)) if len(term) > 2]
