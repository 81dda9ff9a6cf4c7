"""Draws more answers to a chat from the upstream, for a second opinion."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pinose.core.errors import PinoseError
from pinose.service.answerers.upstream import Upstream
from pinose.service.http.admission import as_object
from pinose.service.metrics import Metrics
from pinose.service.protocols.events import json_object
from pinose.service.settings import Settings

MAX_SAMPLE_CHARACTERS = 10_000
"""Each doubtful claim is compared with each sample, so only this much of one is read."""

_LEFT_OUT = {
    # Nothing may run a tool.
    *("tools", "tool_choice", "parallel_tool_calls", "max_tool_calls", "functions", "function_call"),
    "web_search_options",
    # Samples must be independent, or they would agree with any mistake.
    *("seed", "top_p", "top_k", "prediction"),
    # One plain answer is wanted, and it is not to be kept.
    *("n", "stream", "stream_options", "logprobs", "top_logprobs", "include", "store", "metadata"),
}
_USAGE_FIELDS = {"prompt": ("prompt_tokens", "input_tokens"), "completion": ("completion_tokens", "output_tokens")}


@dataclass(frozen=True)
class Resampling:
    """How to ask the upstream again, in the protocol of the caller's request."""

    path: str
    query: str
    body: dict[str, Any]
    text_of: Callable[[dict[str, Any]], str]
    """Finds the answer's text in a reply."""


def sampling_body(request: dict[str, Any]) -> dict[str, Any]:
    """The caller's request, changed to draw a fresh answer and have no other effect."""
    kept = {name: value for name, value in request.items() if name not in _LEFT_OUT}
    return kept | {"temperature": 1}


async def draw_samples(upstream: Upstream, resampling: Resampling, settings: Settings, metrics: Metrics) -> list[str]:
    """Asks for all the answers at once, and returns those that have text by the deadline."""
    body = json.dumps(resampling.body).encode()

    async def draw() -> str:
        try:
            async with (
                asyncio.timeout(settings.second_opinion_timeout),
                upstream.send("POST", resampling.path, body, resampling.query) as reply,
            ):
                answer = json_object(await reply.read()) if reply.is_success else None
        except TimeoutError:
            metrics.second_opinion_calls.labels("late").inc()
            return ""
        except PinoseError:
            answer = None
        text = resampling.text_of(answer or {})[:MAX_SAMPLE_CHARACTERS].strip()
        metrics.second_opinion_calls.labels("ok" if text else "failed").inc()
        _count_tokens(as_object(as_object(answer).get("usage")), metrics)
        return text

    texts = await asyncio.gather(*(draw() for _ in range(settings.second_opinion)))
    return [text for text in texts if text]


def _count_tokens(usage: dict[str, Any], metrics: Metrics) -> None:
    for kind, names in _USAGE_FIELDS.items():
        counts = [usage[name] for name in names if isinstance(usage.get(name), int)]
        metrics.second_opinion_tokens.labels(kind).inc(max([0, *counts]))
