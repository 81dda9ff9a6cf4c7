"""What one request, and all of them together, may cost an engine."""

from collections.abc import Iterable
from dataclasses import dataclass

from pinose.core.errors import TooLongError
from pinose.models.executors.tokenizer import Tokenizer

COUNTED_AT_ONCE = 4000
"""Characters."""


@dataclass(frozen=True)
class Limits:
    """None leaves only the model's own context length."""

    max_input_tokens: int | None = None
    """Of the question and the response, apart from its reasoning and code blocks; or of a prompt."""
    max_generated_tokens: int | None = None
    max_generations: int = 32
    """Texts being generated at once."""
    max_read_tokens: int | None = None
    """All that the model reads to score one request: documents, lead-ins and labels too."""


def check_tokens(tokens: int, limit: int | None, name: str) -> None:
    """`name` is the limit's field, which is also a flag of the server."""
    if limit is not None and tokens > limit:
        raise TooLongError(f"The text has {tokens} tokens, and the limit is {limit} (--{name.replace('_', '-')}).")


def check_input_tokens(tokenizer: Tokenizer, texts: Iterable[str], limit: int | None, tokens: int = 0) -> int:
    """Counts on from `tokens`. It stops at the limit, so a refusal costs little however long the texts are."""
    if limit is None:
        return tokens
    for text in texts:
        for start in range(0, len(text), COUNTED_AT_ONCE):
            tokens += len(tokenizer.encode(text[start : start + COUNTED_AT_ONCE]))
            if tokens > limit:
                raise TooLongError(
                    f"The text has {tokens} tokens or more, and the limit is {limit} (--max-input-tokens)."
                )
    return tokens
