"""Whether a sentence points back to something said before it."""

import re

from pinose.models.text import grammar
from pinose.models.text.words import word_set

SAMPLE_CHARACTERS = 400

_PRONOUN = re.compile(
    r"\b(?:he|she|it|they|him|her|them|his|hers|its|their|(?<!is )(?<!are )there(?! is| are| was| were)"
    r"|this|these|those|that(?=\W*$| one)|the (?:same|former|latter))\b",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?<=\w )[A-Z][\w-]")
_OPENS_WITH_REFERENCE = re.compile(
    r"(?:that|both|neither|each|such|another|others?|the (?:other|two|rest)|one of|doing so|then|later"
    r"|afterwards?|instead)\b(?! [A-Z])",
    re.IGNORECASE,
)
_DEFINITE_SUBJECT = re.compile(r"^(?:[^,:]{1,30}: |(?:In|By|After|Today|However)[^,]{0,30}, )?(?P<clause>[Tt]he .*)")
_POSSESSIVES = word_set("its their his her")
_PERSONAL = word_set("he she it they him them it's he's she's they're") | _POSSESSIVES
_CLAUSE_OPENERS = grammar.CONJUNCTIONS - {"or"} | {"so"}
_ONE_OF_A_KIND = word_set("sun moon earth universe world human sky speed internet")


def refers_back(text: str) -> bool:
    """Whether it has a pronoun before any name that the pronoun could stand for."""
    pronoun = _PRONOUN.search(text)
    return bool(pronoun and not _NAME.search(text, 0, pronoun.start()))


def leans_back(statement: str) -> bool:
    """Whether a statement has a pronoun, or a description such as "the Russian artist", that it does not explain."""
    statement = statement[:SAMPLE_CHARACTERS]
    words = grammar.words_of(statement)
    verb = grammar.verb_index(words)
    if "ones" in words[:8]:
        return True
    if _OPENS_WITH_REFERENCE.match(statement) and not (len(words) > 1 and words[1].istitle()):
        return True
    return _has_loose_pronoun(statement, words, verb) or _has_bare_subject(statement)


def _has_loose_pronoun(statement: str, words: list[str], verb: int | None) -> bool:
    pronoun = _PRONOUN.search(statement)
    if not pronoun:
        return False
    before = grammar.words_of(statement[: pronoun.start()])
    if verb is None or len(before) <= verb:
        return not _NAME.search(statement, 0, pronoun.start()) or "," in statement[: pronoun.start()]
    # After the verb, "its" and a second clause's "it" mean the subject, but the object of "Monet painted it" cannot.
    in_later_clause = any(word in _CLAUSE_OPENERS for word in before[verb:])
    if pronoun[0].lower() in _POSSESSIVES:
        return before[-1].lower() in grammar.AUXILIARIES
    return not (in_later_clause and pronoun[0].lower() in _PERSONAL)


def _has_bare_subject(statement: str) -> bool:
    """Whether the subject is "the" and a common noun, with nothing to say which one."""
    opening = _DEFINITE_SUBJECT.search(statement)
    if not opening:
        return False
    words = grammar.words_of(opening["clause"])
    # Failing a known verb, one in the present tense is likely: "The left side pushes blood out".
    guesses = (index for index, word in enumerate(words) if index > 1 and word.endswith("s") and word.islower())
    phrase = words[1 : grammar.verb_index(words) or next(guesses, 1)]
    if not phrase or any(word in grammar.PREPOSITIONS or word.lower() in _ONE_OF_A_KIND for word in phrase):
        return False
    return phrase[-1].islower()
