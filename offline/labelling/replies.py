"""Chat replies to varied requests: the text that the default recipe's rows are cut from."""

from collections.abc import Sequence
from typing import TypedDict

from pinose.models.executors.writing import Sampling
from pinose.offline.llm.completions import Completer, Prompt, stable_seed

STYLES = (
    "You are a helpful assistant. Answer in two or three short, factual sentences.",
    "You are a friendly assistant. Answer in under 45 words, in a casual tone, with specific facts.",
    "You are a helpful assistant. Answer in under 45 words. Use a short markdown list or table where it suits.",
)
MAX_TOKENS = 64


class Reply(TypedDict):
    request: str
    text: str
    finished: bool


def write_replies(requests: Sequence[str], completer: Completer, seed: int) -> list[Reply]:
    """Answer each request in one of STYLES. Decoding is greedy, since that is wrong least often."""
    prompts = [Prompt("", request, STYLES[stable_seed(seed, request) % len(STYLES)]) for request in requests]
    completions = completer.complete([(prompt, Sampling(MAX_TOKENS)) for prompt in prompts])
    return [
        Reply(request=request, text=completion.text.strip(), finished=completion.finished)
        for request, completion in zip(requests, completions, strict=True)
    ]
