"""Text to tokens and back. Users' text is never read as control tokens."""

import functools
import operator
import threading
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


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """How many items two sequences begin with in common."""
    differences = (index for index, (ours, theirs) in enumerate(zip(first, second, strict=False)) if ours != theirs)
    return next(differences, min(len(first), len(second)))


class Tokenizer:
    """Wraps a Hugging Face tokenizer with fixed options. Threads may share it."""

    def __init__(self, pretrained: Any) -> None:
        self.pretrained = pretrained
        self._lock = threading.RLock()
        """A call's options are set on the tokenizer itself, where another thread's call would find them."""
        self._openings: dict[tuple[str, bool], Tokens] = {}

    def _call(self, text: str, **options: bool) -> Any:
        with self._lock:
            return self.pretrained(text, **options)

    @property
    def has_chat_template(self) -> bool:
        return bool(self.pretrained.chat_template)

    def encode(self, text: str) -> Tokens:
        """Tokenise plain text. A control token's name in it is spelt out, not obeyed."""
        try:
            text.encode()
        except UnicodeEncodeError:
            raise InputError("The text is not valid Unicode: it holds a lone surrogate.") from None
        encoded = self._call(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        return tuple(encoded["input_ids"])

    def encode_continuation(self, text: str) -> Tokens:
        """Tokenise plain text that follows other text, without the space that Llama 2's tokenizer would put first."""
        if not self._adds_a_space:
            return self.encode(text)
        line_break, joined = self.encode("\n"), self.encode(f"\n{text}")
        return joined[len(line_break) :] if joined[: len(line_break)] == line_break else self.encode(text)

    def token_ends(self, text: str) -> list[int]:
        """The offset at which each token of a plain text ends."""
        if not self.pretrained.is_fast:  # Such a tokenizer keeps no offsets, so its tokens share the text evenly.
            count = len(self.encode(text))
            return [len(text) * (number + 1) // count for number in range(count)]
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return [end for _, end in self._call(text, return_offsets_mapping=True, **options)["offset_mapping"]]

    def encode_prefix(self, text: str) -> Tokens:
        """Tokenise the plain text that comes first, after the start token if this model expects one."""
        return self._start_tokens + self.encode(text)

    def encode_markup(self, text: str) -> Tokens:
        """Tokenise a piece of a chat template, obeying its control tokens. Never pass it a user's text."""
        return tuple(self._call(text, add_special_tokens=False, split_special_tokens=False)["input_ids"])

    def encode_opening(self, text: str, is_markup: bool) -> Tokens:
        """Tokenise a template's fixed start. Every request needs it, so it is kept."""
        if (text, is_markup) not in self._openings:
            self._openings[text, is_markup] = self.encode_markup(text) if is_markup else self.encode_prefix(text)
        return self._openings[text, is_markup]

    def first_word_token(self, text: str) -> int:
        """The text's first token that is more than white space."""
        return next(token for token in self.encode(text) if self.decode([token]).strip())

    def decode(self, tokens: Sequence[int]) -> str:
        with self._lock:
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
        texts, markups = [turns[int(index)][1] for index in pieces[::2]], pieces[1::2]
        prefix_tokens, rest = self.encode_markup(prefix), Tokens()
        for text, markup in zip(texts, markups, strict=True):
            rest += self.encode_continuation(text) + self.encode_markup(markup)
        if not self._adds_a_space:
            return prefix_tokens, rest
        # Such a tokenizer joins a space to the next word, so the pieces' tokens are not those of the whole.
        joined = self.encode_markup(prefix + "".join(map(operator.add, texts, markups)))
        if self._control_tokens(joined) != self._control_tokens(prefix_tokens + rest):
            return prefix_tokens, rest  # A turn names a control token, which must stay text.
        fixed = shared_length(prefix_tokens[:-1], joined)
        return joined[:fixed], joined[fixed:]

    def _control_tokens(self, tokens: Tokens) -> list[int]:
        added = self.pretrained.added_tokens_decoder
        return [token for token in tokens if token in added and added[token].special]

    @functools.cached_property
    def _adds_a_space(self) -> bool:
        """Whether a space is put before every text, as SentencePiece does."""
        with self._lock:
            return "".join(self.pretrained.tokenize("a")).startswith(("\N{LOWER ONE EIGHTH BLOCK}", "Ġ"))

    @functools.cached_property
    def _start_tokens(self) -> Tokens:
        first = self._call("a", split_special_tokens=True)["input_ids"][0]
        return (first,) if first == self.pretrained.bos_token_id else ()
