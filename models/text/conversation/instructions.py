"""Telling what a prompt asks for from what it states."""

import re

from pinose.models.text import grammar
from pinose.models.text.reply.boundaries import sentence_starts
from pinose.models.text.words import word_set

SAMPLE_CHARACTERS = 400
"""A sentence's words are read up to here."""

_COMMANDS = word_set("""
    act adapt address admit adopt aim always analyse analyze answer apologise apologize ask assist assume avoid base be
    begin calculate call check choose cite classify compare compose condense consider convert correct create decline
    define describe do don't draft edit encourage end ensure escalate evaluate explain extract find finish fix focus
    follow format generate give greet help identify if ignore imagine include keep let's limit list maintain make
    match mention name never offer only outline output paraphrase play please politely prefer pretend prioritise
    prioritize proofread provide put read recommend refer refuse rely remain remember rephrase reply respond return
    review rewrite say share shorten show sign simplify speak start stay stick suggest summarise summarize talk tell
    think tl translate treat try turn use when whenever write
""")
_OPENING_PHRASE = re.compile(r"(?:based on|according to|using|given|from|in|for|now|also|briefly)\b[^,]{0,80}, ", re.I)
_ABOUT_THE_ASSISTANT = re.compile(
    r"(?:you|your|you're|you'll|i want you|i need you|i'd like|i will|i'll|as an? |users|the (?:ai|user|model|bot)\b"
    r"|(?:the |this |an? )?(?:\w+ )?assistant|(?:all |every |each |the )?(?:answers?|responses?|repl(?:y|ies))\b"
    r"|(?:this|the following|below) is a (?:\w+ )?(?:chat|conversation)|a (?:chat|conversation)|it is important"
    r"|(?:today|the date|the current date|current date|knowledge cut|cutting knowledge)"
    r"|(?:tone|style|role|persona|language|format|length|voice|personality|goal|task|audience|name)\b[\w ]{0,12}:"
    r"|no \w+|.{0,40}\b(?:is|are) an? (?:[\w,-]+ ){0,5}(?:assistant|chatbot|language model))",
    re.IGNORECASE,
)
_MANNER = re.compile(
    r"\b(?:tone|concise|polite|accuracy|clarity|honesty|brevity|markdown|emojis?|jargon|bullet points)\b", re.IGNORECASE
)
_FIGURE = re.compile(
    r"[$£€]\d|\d ?%|\d:\d\d|\d ?[ap]m\b|\d[ -](?:\w+ )?(?:minute|hour|day|week|month)s?\b|\d{3}[ -]\d{3}|\w@\w",
    re.IGNORECASE,
)
_PASSES_ON = re.compile(r"(?:tell|remind|inform) \w+ that |(?:remember|note|know)(?: that|:) (?!you|to )", re.I)
_INLINE_FACTS = re.compile(r"[^:]{1,120}: (.{20,})")
_LINE = re.compile(r"^[ \t>#*•-]*(?:\d{1,3}[.)] )?(.+)$", re.MULTILINE)


def prompt_sentences(text: str) -> list[tuple[int, int]]:
    """The spans of a prompt's sentences, line by line, without list marks."""
    spans = []
    for line in _LINE.finditer(text):
        starts = sentence_starts(line[1])
        for start, end in zip(starts, [*starts[1:], len(line[1])], strict=True):
            if (span := trimmed(text, line.start(1) + start, line.start(1) + end)) is not None:
                spans.append(span)
    return spans


def trimmed(text: str, start: int, end: int) -> tuple[int, int] | None:
    """The span without white space at its ends, or None if it holds nothing else."""
    part = text[start:end]
    return (end - len(part.lstrip()), start + len(part.rstrip())) if part.strip() else None


def asks(sentence: str) -> bool:
    """Whether it is a question or a command."""
    phrase = _OPENING_PHRASE.match(sentence)
    clause = sentence[phrase.end() :] if phrase else sentence
    words = grammar.words_of(clause[:SAMPLE_CHARACTERS])
    if not words or sentence.rstrip("\"'*) ").endswith("?"):
        return bool(words)
    first = words[0].lower().removesuffix("'s")
    if first in grammar.QUESTION_WORDS | grammar.AUXILIARIES and not sentence.endswith("."):
        return True
    # "Return shipping costs $6" and "Name: Ann" only begin like commands.
    is_noun = clause[len(words[0]) :].startswith(":") and first in ("name", "address", "format", "start", "end")
    return first in _COMMANDS and not is_noun and (grammar.verb_index(words) not in (1, 2) or not _is_subject(words))


def _is_subject(words: list[str]) -> bool:
    """Whether the first word is a noun, given that a verb follows within two words."""
    first, second = words[0].lower(), words[1].lower()
    if first in ("if", "when", "whenever", "always", "never", "do", "don't", "please", "only"):
        return False
    is_plural_object = second.endswith("s") and second not in grammar.AUXILIARIES
    return not is_plural_object and second not in grammar.QUESTION_WORDS


def states_fact(sentence: str) -> bool:
    """Whether an answer could be checked against it: it is no persona, and no instruction on how to answer."""
    sentence = sentence.replace("\u2019", "'").replace("**", "")
    words = grammar.words_of(sentence[:SAMPLE_CHARACTERS])
    if sentence.endswith((":", "?")) or len(words) < 2:
        return False
    if sentence.lower().startswith(("today", "current date", "the current date")):
        return False
    if _FIGURE.search(sentence) or _PASSES_ON.match(sentence):
        return True
    if _is_instruction(sentence):
        after_colon = _INLINE_FACTS.fullmatch(sentence)
        return bool(after_colon and not _is_instruction(after_colon[1]) and grammar.has_verb(after_colon[1]))
    label, colon, value = sentence.partition(": ")
    if colon and len(label) <= 40:
        return not _is_instruction(value)
    if grammar.verb_index(words) is not None or any(map(str.isdigit, sentence)):
        return True
    # No verb is known, so it may be a command. A statement more often begins with a plural, or names something.
    has_subject = words[0].lower() in grammar.DETERMINERS | {"we"} or any(word.endswith("s") for word in words[:2])
    return len(words) >= 10 or (len(words) >= 4 and (has_subject or any(word.istitle() for word in words[1:])))


def _is_instruction(sentence: str) -> bool:
    return asks(sentence) or bool(_ABOUT_THE_ASSISTANT.match(sentence) or _MANNER.search(sentence))
