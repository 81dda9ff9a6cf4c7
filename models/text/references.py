"""Whether a sentence points back to something said before it."""

import re

from pinose.models.text import grammar
from pinose.models.text.words import word_set

_PRONOUN = re.compile(
    r"\b(?:he|she|it|they|him|her|them|his|hers|its|their|(?<!is )(?<!are )there(?! is| are| was| were)"
    r"|this|these|those|that(?=\W*$| one)|the (?:same|former|latter))\b",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?<=\w )[A-Z][\w-]")
_OPENS_WITH_REFERENCE = re.compile(
    r"(?:that|both|neither|each|such|another|others?|the (?:other|two|rest)|one of|then|later|afterwards?|instead)\b"
    r"(?! [A-Z])",
    re.IGNORECASE,
)
_POSSESSIVES = word_set("its their his her")
_PERSONAL = word_set("he she it they him them it's he's she's they're") | _POSSESSIVES
_ONE_OF_A_KIND = word_set("sun moon earth universe world human sky speed internet")


def refers_back(text: str) -> bool:
    """Whether it has a pronoun before any name that the pronoun could stand for."""
    pronoun = _PRONOUN.search(text)
    return bool(pronoun and not _NAME.search(text, 0, pronoun.start()))


def leans_back(statement: str) -> bool:
    """Whether a statement has a pronoun, or a description such as "the Russian artist", that it does not explain."""
    words = grammar.words_of(statement[:400])
    verb = grammar.verb_index(words)
    if _OPENS_WITH_REFERENCE.match(statement) and not (len(words) > 1 and words[1].istitle()):
        return True
    return _has_loose_pronoun(statement[:400], words, verb) or _has_bare_subject(words, verb)


def _has_loose_pronoun(statement: str, words: list[str], verb: int | None) -> bool:
    pronoun = _PRONOUN.search(statement)
    if not pronoun:
        return False
    before = grammar.words_of(statement[: pronoun.start()])
    if verb is None or len(before) <= verb:
        return not _NAME.search(statement, 0, pronoun.start()) or "," in statement[: pronoun.start()]
    # After the verb, "its" and a second clause's "it" mean the subject, but the object of "Monet painted it" cannot.
    in_later_clause = any(word in grammar.CONJUNCTIONS or word == "so" for word in before[verb:])
    if pronoun[0].lower() in _POSSESSIVES:
        return before[-1].lower() in grammar.AUXILIARIES
    return not (in_later_clause and pronoun[0].lower() in _PERSONAL)


def _has_bare_subject(words: list[str], verb: int | None) -> bool:
    """Whether the subject is "the" and a common noun, with nothing to say which one."""
    subject = words[:verb] if verb else []
    articles = [index for index, word in enumerate(subject) if word.lower() == "the"]
    if not articles or (articles[-1] > 0 and subject[articles[-1] - 1].lower() in grammar.PREPOSITIONS and articles[0]):
        return False
    phrase = subject[articles[-1] + 1 :]
    if not phrase or any(word in grammar.PREPOSITIONS or word.lower() in _ONE_OF_A_KIND for word in phrase):
        return False
    return phrase[-1].islower() and not (articles[-1] > 0 and subject[articles[-1] - 1].istitle() and articles[0] == 0)
