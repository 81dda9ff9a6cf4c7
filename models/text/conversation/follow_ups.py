"""Whether a question can only be understood after the turns before it."""

import re

from pinose.models.text import grammar
from pinose.models.text.words import FILLER, word_set

SAMPLE_CHARACTERS = 1000

_CONTINUES = re.compile(
    r"\W*(?:and|but|so|also|then|what about|how about|what else|who else|anything else|are you sure|really"
    r"|tell me more|go on|continue|any others?|which (?:one|of the two))\b"
    r"|\W*(?:wh\w+|how|(?:in|since|by|for) wh\w+)(?: \w+)?\W*$"
    r"|\W*wh\w+(?:'s| is| was| are| were) the \w+\W*$"  # "What is the population?" names nothing.
    r"|\W*(?:yes|yeah|no|ok|okay|sure|more|elaborate|explain)(?:,? please)?\W*$",
    re.IGNORECASE,
)
_PRONOUN = re.compile(
    r"\b(?:he|she|it|they|him|her|them|his|hers|its|their|this|these|those"
    r"|that(?=\W*$| one| mean| true| right| correct| happen)|(?:(?<=^is )|(?<=^was )|(?<=why is )|(?<=when was ))that"
    r"|the (?:same(?=\W*$| for)|former|latter|(?:first|second|third|last|other) one)"
    r"|(?<!is )(?<!are )(?<!was )(?<!were )(?<!hi )(?<!hello )(?<!hey )"
    r"there(?!'s| is| are| was| were| be| been| ever))\b",
    re.IGNORECASE,
)
_WEATHER = r"(?:rain|snow|hail|drizzl|thunder)(?:s|e|es|ed|ing)?\b"
_JUDGEMENT = (
    r"(?:\w+(?:ible|able|ful|ous|al|ant|ary|ier|er)|safe|unsafe|ok|okay|bad|good|best|worse|true|false|hard|easy|rude"
    r"|wise|healthy|unhealthy|common|wrong|right|fine|difficult|polite|likely|correct|a myth|a \w+ idea|time|like)"
)
_POINTS_NOWHERE = re.compile(
    rf"it(?:'s| is| was| will| ever| often| usually| going to| be)* {_WEATHER}"
    rf"|it(?:'s| is| was| be| so| too| really| ever| still| more| not| always)* {_JUDGEMENT}"
    r"(?: or \w+)?(?: for \w+(?: \w+)?| in \w+(?: \w+)?)? (?:to|that|if|when|whether) "
    r"|it (?:take|takes|took|cost|costs)(?: \w+){0,4} (?:to|for) |it (?:mean|means|called|feel like) (?:to|when|if) "
    r"|it worth \w+ing |it that |it (?:get |gets |so )*(?:cold|hot|warm|dark|light|humid|windy)(?:er)? (?:in|at|on) "
    r"|(?:(?<=time is )|(?<=day is )|(?<=year is )|(?<=date is ))it|it(?:'s| is| was) (?:said|believed|thought) that"
    r"|this (?:year|month|week|weekend|morning|evening|century|season|summer|winter)|these days|those (?:who|with) ",
    re.IGNORECASE,
)
_POSSESSIVES = word_set("its their his her")
_DEMONSTRATIVES = word_set("this these those that")
_NEW_CLAUSE = re.compile(r"[,.;:?!] | (?:and|or|but|when|if|because|before|after|while|so|that|until|as) ")
_NO_SUBJECT = FILLER | word_set("me my we tell know please thanks thank think ok okay sure great see wait sorry cool")


def is_follow_up(question: str) -> bool:
    """Whether it carries on from earlier turns, or has a pronoun that nothing in it explains."""
    question = question[:SAMPLE_CHARACTERS].replace("\u2019", "'").strip()
    if _CONTINUES.match(question):
        return True
    return any(_is_loose(pronoun, question) for pronoun in _PRONOUN.finditer(question))


def _is_loose(pronoun: re.Match[str], question: str) -> bool:
    if _POINTS_NOWHERE.match(question, pronoun.start()):
        return False
    before = question[: pronoun.start()]
    words = grammar.words_of(before)
    if pronoun[0].istitle() and words and before.rstrip()[-1] not in ".?!":
        return False  # Part of a title: "Who directed Catch Them All?"
    has_name = any(word[0].isupper() and word.lower() not in _NO_SUBJECT for word in words[1:])
    clause_ends = [found.start() for found in _NEW_CLAUSE.finditer(before)]
    if clause_ends and _content(before[: clause_ends[-1]]):
        return False  # "What is a quasar, and how does it form?"
    if pronoun[0].lower() in _POSSESSIVES:
        # "Why do cats lick their paws?" has a subject and a verb first; "Who designed its roof?" has not.
        return not has_name and (len(_content(before)) < 2 or words[-1] == "of")
    return not (has_name and pronoun[0].lower() in _DEMONSTRATIVES | {"there"})


def _content(text: str) -> list[str]:
    return [word for word in grammar.words_of(text.lower()) if word.split("'")[0] not in _NO_SUBJECT]
