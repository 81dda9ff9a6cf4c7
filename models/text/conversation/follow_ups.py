"""Whether a question can only be understood after the turns before it."""

import re

from pinose.models.text import grammar
from pinose.models.text.words import FILLER, word_set

SAMPLE_CHARACTERS = 1000

_CONTINUES = re.compile(
    r"\W*(?:and|but|so|also|then|und|aber|et|mais|y|pero|e|ma|mas|(?:what|how) about|\w+ else|tell me more|go on"
    r"|any others?|which (?:one|of the two))[ ,.?!]|\W*(?:[\w-]+ ){1,2}(?:sure|sicher|sûr|segur|sicur|certez)\w? ?\?"
    r"|\W*\w+(?:,? please|(?: \w+)? ?\?)?\W*$"  # A word or two: "Why?", "Since when?", "Continue".
    r"|\W*wh\w+(?:'s| is| was| are| were) the \w+\W*$",  # "What is the population?" names nothing.
    re.IGNORECASE,
)
_PRONOUN = re.compile(
    r"\b(?:he|she|it|they|him|her|them|his|its|their|this|these|those|that(?=\W*$| one| mean| true| right| happen)"
    r"|(?:(?<=^is )|(?<=^was )|(?<=why is ))that|the (?:same(?=\W*$| for)|former|latter|\w+ one)"
    r"|(?<!is )(?<!are )(?<!was )(?<!were )(?<!hi )(?<!hello )(?<!hey )there(?!'s| is| are| was| were| be| ever)"
    r"|er|sie|ihn|ihm|dort|davon|(?<=-)(?:il|elle)s?|ça|cela|él|ella|ellos|eso|allí|lui|lei|ciò|d?el[ea]s?|isso)\b",
    re.IGNORECASE,
)
_POINTS_NOWHERE = re.compile(
    r"it(?:'s)?(?: \w+){0,4}? (?:(?:to|that|if|whether) (?!the |an? |[A-Z])|(?:rain|snow)|(?:cold|hot|dark)\w* in )"
    r"|(?:(?<=time is )|(?<=day is ))it|this (?:year|month|week|morning|century|season)|these days|those who"
)
_POSSESSIVES = word_set("its their his her")
_OBJECTS = word_set("it him them he she they")
_NEW_CLAUSE = re.compile(r"[,.;:?!] | (?:and|or|but|when|if|because|before|after|while|so|that|until|as|und|et|y|e) ")
_NO_SUBJECT = FILLER | word_set("me my we tell know please thanks thank think ok okay sure great see wait sorry cool")


def is_follow_up(question: str) -> bool:
    """Whether it carries on from earlier turns, or has a pronoun that nothing in it explains."""
    question = question[:SAMPLE_CHARACTERS].replace("\u2019", "'").strip()
    return bool(_CONTINUES.match(f"{question} ")) or any(
        _is_loose(word, question) for word in _PRONOUN.finditer(question)
    )


def _is_loose(pronoun: re.Match[str], question: str) -> bool:
    before = question[: pronoun.start()]
    words = grammar.words_of(before)
    is_in_title = pronoun[0].istitle() and words and before.rstrip()[-1] not in ".?!"  # "Who wrote Catch Them All?"
    if is_in_title or _POINTS_NOWHERE.match(question, pronoun.start()):
        return False
    clause_ends = [found.start() for found in _NEW_CLAUSE.finditer(before)]
    if clause_ends and _content(before[: clause_ends[-1]]):
        return False  # "What is a quasar, and how does it form?"
    has_name = any(word[0].isupper() and word.lower() not in _NO_SUBJECT for word in words[1:])
    if pronoun[0].lower() in _POSSESSIVES:
        # "Why do cats lick their paws?" has a subject and a verb first; "Who designed its roof?" has not.
        return not has_name and (len(_content(before)) < 2 or words[-1] == "of")
    return not has_name or pronoun[0].lower() in _OBJECTS


def _content(text: str) -> list[str]:
    return [word for word in grammar.words_of(text.lower()) if word.split("'")[0] not in _NO_SUBJECT]
