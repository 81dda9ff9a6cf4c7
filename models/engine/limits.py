"""What one request, and all of them together, may cost an engine."""

from dataclasses import dataclass

from pinose.core.errors import TooLongError


@dataclass(frozen=True)
class Limits:
    """None leaves only the model's own context length."""

    max_input_tokens: int | None = None
    """Of the question and the sentences that are scored, or of a prompt."""
    max_generated_tokens: int | None = None
    max_generations: int = 32
    """Texts being generated at once."""
    max_read_tokens: int | None = None
    """All that the model reads to score one request: documents, lead-ins and labels too."""


def check_tokens(tokens: int, limit: int | None, name: str) -> None:
    """`name` is the limit's field, which is also a flag of the server."""
    if limit is not None and tokens > limit:
        raise TooLongError(f"The text has {tokens} tokens, and the limit is {limit} (--{name.replace('_', '-')}).")
