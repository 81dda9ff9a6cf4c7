"""Text to tokens and back. Users' text is never read as control tokens."""

import functools
from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError

from pinose.core.errors import InputError

Tokens = tuple[int, ...]

Segments = tuple[Tokens, ...]
"""A text in parts. The first is a fixed prefix, whose KV cache is kept between passes. Texts that begin with
the same segments share the work of reading them."""

SLOT = "\ue000"
"""A private-use character, which marks where a message's text goes in a rendered chat template."""

_STOPPED_CLOCK = "{% macro strftime_now(format) %}01 January 2026{% endmacro %}"
"""Put before a chat template, this shadows the function that it would get today's date from."""


class Tokenizer:
    """Wraps a Hugging Face tokenizer with fixed options. Not thread-safe."""

    def __init__(self, pretrained: Any) -> None:
        self.pretrained = pretrained

    @property
    def has_chat_template(self) -> bool:
        return bool(self.pretrained.chat_template)

    def encode(self, text: str) -> Tokens:
        """Tokenise plain text. A control token's name in it is spelt out, not obeyed."""
        try:
            text.encode()
        except UnicodeEncodeError:
            raise InputError("The text is not valid Unicode: it holds a lone surrogate.") from None
        encoded = self.pretrained(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        return tuple(encoded["input_ids"])

    def encode_prefix(self, text: str) -> Tokens:
        """Tokenise the plain text that comes first, after the start token if this model expects one."""
        return self._start_tokens + self.encode(text)

    def encode_markup(self, text: str) -> Tokens:
        """Tokenise a piece of a chat template, obeying its control tokens. Never pass it a user's text."""
        return tuple(self.pretrained(text, add_special_tokens=False, split_special_tokens=False)["input_ids"])

    def first_word_token(self, text: str) -> int:
        """The text's first token that is more than white space."""
        return next(token for token in self.encode(text) if self.decode([token]).strip())

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.pretrained.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False))

    def render_chat(self, turns: Sequence[tuple[str, str]], fixed_date: bool = False) -> str:
        """Lay out (role, text) turns in the model's chat template, up to where the assistant starts to answer.

        Thinking is turned off. Some templates write the date, which `fixed_date` keeps the same on any day.
        """
        messages = [{"role": "system" if role == "developer" else role, "content": text} for role, text in turns]
        template = (_STOPPED_CLOCK if fixed_date else "") + self.pretrained.get_chat_template()
        try:
            rendered = self.pretrained.apply_chat_template(
                messages, chat_template=template, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        except TemplateError as error:
            raise InputError(f"The model's chat template refuses these messages: {error}") from None
        return str(rendered)

    def chat_frame(self, system: str) -> tuple[str, str]:
        """The markup before and after one user turn. It is the same on any day."""
        try:
            rendered = self.render_chat([("system", system), ("user", SLOT)], fixed_date=True)
        except InputError:  # Some templates have no system turn.
            rendered = self.render_chat([("user", f"{system}\n\n{SLOT}")], fixed_date=True)
        before, after = rendered.split(SLOT)
        return before, after

    def encode_chat(self, turns: Sequence[tuple[str, str]]) -> Segments:
        """Tokenise a chat as a prompt. The template's control tokens are obeyed, and any in a turn stay text."""
        slots = [(role, f"{SLOT}{index}{SLOT}") for index, (role, _) in enumerate(turns)]
        prefix, *pieces = self.render_chat(slots).split(SLOT)
        rest: list[int] = []
        for index, markup in zip(pieces[::2], pieces[1::2], strict=True):
            _, text = turns[int(index)]
            rest += self.encode(text) + self.encode_markup(markup)
        return self.encode_markup(prefix), tuple(rest)

    @functools.cached_property
    def _start_tokens(self) -> Tokens:
        first = self.pretrained("a", split_special_tokens=True)["input_ids"][0]
        return (first,) if first == self.pretrained.bos_token_id else ()
