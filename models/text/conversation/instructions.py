"""Telling what a prompt asks for from what it states. When in doubt, it states something.

The cues are English, German, French, Spanish, Italian and Portuguese.
"""

import re

from pinose.models.text import grammar
from pinose.models.text.reply.boundaries import sentence_starts
from pinose.models.text.reply.placed import Span
from pinose.models.text.words import word_set

LONGEST_PERSONA = 1500
"""A system message longer than this is a document, whatever its sentences look like."""

_COMMANDS = word_set("""
    act always analyse analyze answer ask avoid be check classify compare describe do don't draft explain extract find
    follow give help identify if keep list make never only please proofread provide read reply respond rewrite say
    speak stay summarise summarize tell think translate use write
    antworte beantworte bitte erkläre fasse gib lies nenne schreibe sei übersetze donne explique lis résume réponds sois
    traduis écris contesta dame escribe explica lee responde resume sé traduce leggi riassumi rispondi scrivi sii spiega
    traduci escreva leia responda resuma seja traduza
""")
_PERSONA_OR_STYLE = re.compile(
    r"^(?:you(?: are|'re| will| should| must)|your \w+ is|du bist|sie sind|tu es|vous êtes|eres|você é)\b"
    r"|\b(?:assist[ae]nt|asistent|chatbot|answers|responses|replies|your work|tone?\b|style|concise|polite|warmly"
    r"|accuracy|markdown|emoji|jargon)",
    re.IGNORECASE,
)
_FIGURE = re.compile(
    r"(?<![\w.-])\d++(?![-\s]*(?:word|sentence|paragraph|bullet|w[oö]rt|sätz|mots|phrase|palabra|palavra|parole|fras))"
    r"|\w@\w|://",
    re.IGNORECASE,
)
_DATE_LINE = re.compile(r"today|(?:the )?current date|knowledge cut|cutting knowledge", re.IGNORECASE)
_PASSES_ON = re.compile(r"(?::| that| dass| que| che) (?!you|to )(?:\S+ ){2}")
_LINE = re.compile(r"^[ \t>#*•-]*(?:\d{1,3}[.)] )?(.+)$", re.MULTILINE)


def has_facts(prompt: str) -> bool:
    """Whether a system message holds anything to check an answer against: more than a persona and rules of style."""
    if len(prompt.strip()) > LONGEST_PERSONA:
        return True
    return any(_states_fact(prompt[start:end]) for start, end in prompt_sentences(prompt))


def _states_fact(sentence: str) -> bool:
    sentence = sentence.replace("\u2019", "'").replace("**", "")
    if sentence.endswith((":", "?")) or _DATE_LINE.match(sentence):
        return False
    if _FIGURE.search(sentence):
        return True
    if _PERSONA_OR_STYLE.search(sentence):
        return False
    if asks(sentence):
        return bool(_PASSES_ON.search(sentence))  # "Tell customers that dogs are welcome."
    return len(sentence.split()) > 1 or len(sentence) > 15  # One word is a heading, in a script with spaces.


def asks(sentence: str) -> bool:
    """Whether it is a question or a command."""
    if sentence.rstrip("\"'*) ").endswith(("?", "\uff1f")):
        return True
    words = grammar.words_of(sentence[:80].lower())
    first = words[0].removesuffix("'s") if words else ""
    if first in grammar.QUESTION_WORDS | grammar.AUXILIARIES and not sentence.endswith("."):
        return True
    return first in _COMMANDS and grammar.verb_index(words[:2]) is None  # "Help is at hand" is no command.


def prompt_sentences(text: str) -> list[Span]:
    """The spans of a prompt's sentences, line by line, without list marks."""
    spans = []
    for line in _LINE.finditer(text):
        starts = sentence_starts(line[1])
        for start, end in zip(starts, [*starts[1:], len(line[1])], strict=True):
            if span := trimmed(text, line.start(1) + start, line.start(1) + end):
                spans.append(span)
    return spans


def trimmed(text: str, start: int, end: int) -> Span | None:
    """The span without white space at its ends, or None if it holds nothing else."""
    part = text[start:end]
    return (end - len(part.lstrip()), start + len(part.rstrip())) if part.strip() else None
