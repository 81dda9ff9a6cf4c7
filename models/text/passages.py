"""How a response is divided for scoring: which head reads each sentence, and after what."""

import re
from dataclasses import dataclass
from typing import Literal

from pinose.models.text.history import refers_back
from pinose.models.text.patterns import skip_reason
from pinose.models.text.sentences import split_sentences

CONTEXT_CHARACTERS = 300
"""Later sentences get no more context than this, so that the cost grows in step with the text."""
FRAGMENT_WORDS = 3
_OWN_POSSESSIVE = re.compile(r"^(\S+ [^,;:]*?)\b(?:its|their)\b")
"""After a subject, as in "The owl turns its head", the word points no further back than that. This holds
for statements only: in "What is its name?", the words before it are no subject."""
_REASONS = ("refusal", "code", "question", "greeting", "heading", "empty")


@dataclass(frozen=True)
class Passage:
    start: int
    end: int
    skip_reason: str | None
    kind: Literal["answer", "statement"] = "statement"
    context: str = ""
    """What stands in the template's place for the question."""


def divide(question: str, response: str) -> list[Passage]:
    """The first claim is the answer to the question. The claims after it are statements.

    A fragment, such as an item of a list, is another answer. A claim with a loose pronoun is read as one
    too: after the question, or without one, after the last claim that stood by itself.
    """
    sentences = split_sentences(response)
    has_body = any(not sentence.heading for sentence in sentences)
    passages, subject, answered = [], question.strip(), False
    for sentence in sentences:
        text = response[sentence.start : sentence.end]
        short = len(text.split()) <= FRAGMENT_WORDS
        if sentence.code or (sentence.heading and has_body and len(text.split()) <= 2 * FRAGMENT_WORDS):
            reason: str | None = "code" if sentence.code else "heading"
        else:
            reason = skip_reason(text, question, alone=len(sentences) == 1)
        if reason:
            passages.append(Passage(sentence.start, sentence.end, reason))
            continue
        if subject and not answered:
            passages.append(Passage(sentence.start, sentence.end, None, "answer", subject))
        elif subject and (refers_back(_OWN_POSSESSIVE.sub(r"\1", text)) or (short and not text.endswith("."))):
            passages.append(Passage(sentence.start, sentence.end, None, "answer", subject[-CONTEXT_CHARACTERS:]))
        else:
            passages.append(Passage(sentence.start, sentence.end, None))
            subject = question.strip() or text[:CONTEXT_CHARACTERS]
        answered = True
    return passages


def main_reason(passages: list[Passage]) -> str:
    """The one reason to give for a response in which every sentence was skipped."""
    reason = min((passage.skip_reason or "empty" for passage in passages), key=_REASONS.index, default="empty")
    return "empty" if reason == "heading" else reason
