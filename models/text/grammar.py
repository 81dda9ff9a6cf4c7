"""Cheap cues about an English sentence's shape. They choose what a sentence is read with, never its score."""

import re

from pinose.models.text.words import word_set

AUXILIARIES = word_set("""
    am is are was were has have had do does did can cannot could will would shall should may might must
    isn't aren't wasn't weren't hasn't haven't hadn't don't doesn't didn't can't couldn't won't wouldn't shouldn't
""")
DETERMINERS = word_set("a an the its their his her your our my this these those each every no")
PREPOSITIONS = word_set("""
    about above across after against along among around as at before behind below between by during for from in into
    near of on onto over per than through to toward towards under until upon versus via vs with within without
""")
CONJUNCTIONS = word_set("and or but nor & that which who whose where when while because although if")
QUESTION_WORDS = word_set("what which who whom whose when where why how")
VERBS = word_set("""
    ate became becomes began begins belongs boils borders bought broke brought built came carries causes chose comes
    consists contain contains covers cures drew drove eat eats equals fell flew flows fought found freezes gave gets
    gives goes got grew grows held helps holds include includes invented kept kills knew lay lays led left lies lives
    looks lost made make makes means meant melts met needs occurs offers orbits paid prevents produces provides ran
    refers remains requires rose runs said sang sank sat saw says sent shows sits sold speaks spent spoke stands stood
    takes taught told took uses went won wore wrote
""")
_WORD = re.compile(r"[^\W_]+(?:['\u2019-][^\W_]+)*|&")
_CONTRACTED_VERB = re.compile(r"(?:it|he|she|that|there|here|what|who|let)'s|\w+'(?:re|ve|ll|d|m)")


def words_of(text: str) -> list[str]:
    """The words as written, with straight apostrophes."""
    return _WORD.findall(text.replace("\u2019", "'"))


def verb_index(words: list[str]) -> int | None:
    """Where the first word is that looks like the verb of a clause with a subject."""
    lowered = [word.lower() for word in words]
    for index, word in enumerate(lowered):
        if _CONTRACTED_VERB.fullmatch(word):
            return index
        if index == 0 or lowered[index - 1] in DETERMINERS - {"this", "these", "those", "each"}:
            continue
        if lowered[index - 1] in PREPOSITIONS or lowered[index - 1] in CONJUNCTIONS - {"that"}:
            continue
        if word in AUXILIARIES or word in VERBS:
            return index
        following = lowered[index + 1] if index + 1 < len(words) else ""
        if word.endswith("ed") and len(word) > 4 and following and words[index].islower():
            return index
        is_function_word = word in PREPOSITIONS or word in DETERMINERS or word in CONJUNCTIONS
        if word.endswith(("s", "ed")) and not is_function_word and (following in DETERMINERS or following.isdigit()):
            return index
    return None


def has_verb(text: str) -> bool:
    return verb_index(words_of(text)) is not None


def dangles(word: str) -> bool:
    """Whether a sentence could hardly end on this word."""
    return any(word in group for group in (AUXILIARIES, DETERMINERS, PREPOSITIONS, CONJUNCTIONS, VERBS))


def ends_sentence(text: str) -> bool:
    """Whether the text ends in a full stop or its like, before any closing quote or emphasis."""
    return text.rstrip(" \t\"')*_\u201d\u2019").endswith((".", "!", "?", "…", "。", "\uff01", "\uff1f"))
