"""From a sentence and its surroundings to the tokens that a head reads."""

import re
from dataclasses import dataclass

from pinose.core.errors import TooLongError
from pinose.models.executors.base import Model, TokenizedInput
from pinose.models.executors.tokenizer import Tokenizer, Tokens
from pinose.models.probe.template import Labels, Template


@dataclass(frozen=True)
class TextInput:
    """A sentence, with what it is read after. A template without labels has a place only for the first two."""

    question: str
    sentence: str
    lead_in: str = ""
    """Earlier words of the reply that the sentence needs."""
    documents: tuple[str, ...] = ()
    worked_out: str = ""
    """How code derived the sentence's figures from the documents."""


def _tidy(text: str) -> str:
    """Drop bold marks and backticks, and add a capital and a full stop."""
    text = " ".join(re.sub(r"\*\*|`", "", text).split()) or text
    ending = "" if re.search(r"[.!?:][\"'”)]*$", text) else "."
    return text[:1].upper() + text[1:] + ending


class InputEncoder:
    """Tokenises inputs for one template. What they share, such as their documents, is tokenised once."""

    def __init__(self, model: Model, template: Template) -> None:
        self._tokenizer: Tokenizer = model.tokenizer
        self._template, self._context_length = template, model.context_length
        self._encoded: dict[str, Tokens] = {}
        # Plain templates keep the tokens that their probes were trained on, with any space that a tokenizer adds.
        self._encode_part = self._tokenizer.encode_continuation if template.labels else self._tokenizer.encode
        self.prefix = self._tokenizer.encode_opening(template.opening, is_markup=template.chat)

    def _encode(self, text: str) -> Tokens:
        if text not in self._encoded:
            self._encoded[text] = self._encode_part(text)
        return self._encoded[text]

    def _labelled(self, labels: Labels, text: TextInput, sentence: str) -> TokenizedInput:
        documents = [f"{document.strip()}\n\n" for document in text.documents]
        if documents:
            documents[0] = labels.documents + documents[0]
        question = f"{labels.question}{text.question.strip()}\n" if text.question.strip() else ""
        lead_in = f"{labels.lead_in}{text.lead_in}\n" if text.lead_in else ""
        worked_out = f"{labels.worked_out}{text.worked_out}\n" if text.worked_out and labels.worked_out else ""
        parts = [*documents, question, lead_in + worked_out + labels.sentence, f" {sentence}"]
        return TokenizedInput((self.prefix, *map(self._encode, parts)), len(documents))

    def token_ends(self, text: TextInput, tokenized: TokenizedInput) -> list[int]:
        """Where in the sentence each of its tokens ends."""
        ends = self._tokenizer.token_ends(f" {_tidy(text.sentence)}")[-len(tokenized.segments[-1]) :]
        missing = len(tokenized.segments[-1]) - len(ends)
        return [0] * missing + [min(end - 1, len(text.sentence)) for end in ends]

    def encode(self, text: TextInput) -> TokenizedInput | None:
        """None if the tokenizer finds nothing to read in the sentence."""
        template, sentence = self._template, text.sentence.strip()
        if not self._encode(sentence):
            return None
        if template.tidy:
            sentence = _tidy(sentence)
        if template.labels:
            tokenized = self._labelled(template.labels, text, sentence)
        else:
            question = self._encode(text.question.strip() + template.bridge)
            tokenized = TokenizedInput((self.prefix, question, self._encode(sentence)))
        if (total := len(self.prefix) + len(tokenized)) > self._context_length:
            raise TooLongError(f"The text has {total} tokens, and the model reads at most {self._context_length}.")
        return tokenized
