"""How a format 1 probe divides a response: which head reads each sentence, and after what."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Protocol

from pinose.models.text.patterns import skip_reason
from pinose.models.text.reply.references import refers_back
from pinose.models.text.reply.sentences import Sentence, split_reply

CONTEXT_CHARACTERS = 300
"""Later sentences get no more context than this, so that the cost grows in step with the text."""
FRAGMENT_WORDS = 3
_OWN_POSSESSIVE = re.compile(r"^(\S+ [^,;:]*?)\b(?:its|their)\b")
"""After a subject, as in "The owl turns its head", the word points no further back than that. This holds
for statements only: in "What is its name?", the words before it are no subject."""
_REASONS = ("refusal", "code", "question", "greeting", "not_a_claim", "reasoning", "markup")
"""From the most telling to the least."""


@dataclass(frozen=True)
class Passage:
    start: int
    end: int
    skip_reason: str | None
    kind: Literal["answer", "statement"] = "statement"
    context: str = ""
    """What stands in the template's place for the question."""
    text: str = ""
    """What the model reads."""


class Skippable(Protocol):
    @property
    def skip_reason(self) -> str | None: ...


def divide(question: str, response: str) -> list[Passage]:
    """The first claim is the answer to the question. The claims after it are statements.

    A fragment, such as an item of a list, is another answer. A claim with a loose pronoun is read as one
    too: after the question, or without one, after the last claim that stood by itself.
    """
    sentences = split_reply(response)
    alone = sum(sentence.skip_reason not in ("reasoning", "markup") for sentence in sentences) == 1
    passages, subject, answered = [], question.strip(), False
    for sentence in sentences:
        start, end, text = sentence.start, sentence.end, sentence.text
        if reason := _skip_reason(sentence, question, alone):
            passages.append(Passage(start, end, reason, text=text))
            continue
        if subject and not answered:
            passages.append(Passage(start, end, None, "answer", subject, text))
        elif subject and _needs_subject(sentence):
            passages.append(Passage(start, end, None, "answer", subject[-CONTEXT_CHARACTERS:], text))
        else:
            passages.append(Passage(start, end, None, text=text))
            subject = question.strip() or text[:CONTEXT_CHARACTERS]
        answered = True
    return passages


def _skip_reason(sentence: Sentence, question: str, alone: bool) -> str | None:
    if sentence.skip_reason not in (None, "not_a_claim"):
        return sentence.skip_reason
    return skip_reason(sentence.text, question, alone) or sentence.skip_reason


def _needs_subject(sentence: Sentence) -> bool:
    is_fragment = len(sentence.text.split()) <= FRAGMENT_WORDS and not sentence.text.endswith(".")
    return is_fragment or sentence.is_record or refers_back(_OWN_POSSESSIVE.sub(r"\1", sentence.text))


def main_reason(passages: Iterable[Skippable]) -> str:
    """The one reason to give for a response in which every sentence was skipped."""
    reasons = {passage.skip_reason for passage in passages}
    return next((reason for reason in _REASONS if reason in reasons), "empty")
