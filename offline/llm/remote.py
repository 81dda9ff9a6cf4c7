"""An OpenAI-compatible server, such as vLLM or llama.cpp, as the sampler or the reviewer."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import httpx
import tenacity

from pinose.core import retries
from pinose.core.errors import ModelError
from pinose.models.probe.template import ANSWER_STOPS
from pinose.models.runtime.generation import Sampling
from pinose.offline.llm.completions import Completion, Prompt, first_sentence

_In = TypeVar("_In")
_Out = TypeVar("_Out")


@dataclass(frozen=True)
class Connection:
    """How to reach a server. None of it changes what a build makes."""

    url: str
    api_key: str | None = field(default=None, repr=False)
    concurrency: int = 8
    timeout: float = 120
    retries: int = 6


class _NoCompletion(Exception):
    """A success status without a completion in its body."""


class RemoteCompleter:
    """A request that still fails after its retries stops the stage, which can be resumed. No row is made up."""

    def __init__(self, model: str, connection: Connection) -> None:
        self._model, self._connection = model, connection
        try:
            url = httpx.URL(connection.url)
        except httpx.InvalidURL as error:
            raise ModelError(f"The server's URL is not valid: {error}.") from None
        self._name = str(url.copy_with(userinfo=b"", query=None))
        self._http = httpx.Client(
            base_url=url if url.path.strip("/") else url.join("/v1"),
            headers={"authorization": f"Bearer {connection.api_key}"} if connection.api_key else {},
            timeout=connection.timeout,
            limits=httpx.Limits(max_connections=connection.concurrency),
        )
        # Left out, these take the server's own defaults, which trim the samples. Here 0 means "off".
        self._extra = {"top_k": 0, "min_p": 0}
        passing = (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError, _NoCompletion)
        self._policy = retries.policy(connection.retries, (408, 429, 500, 502, 503, 504), passing)

    def first_sentences(self, asks: Sequence[tuple[Prompt, Sampling]]) -> list[Completion]:
        return self._each(lambda ask: first_sentence(*self._complete(*ask)), asks)

    def choose(self, prompts: Sequence[Prompt], options: Sequence[str]) -> list[int | None]:
        """Servers disagree on the shape of log-probabilities, so this reads a few greedy tokens instead."""

        def chosen(prompt: Prompt) -> int | None:
            text = self._complete(prompt, Sampling(max_tokens=3, seed=0, stop=ANSWER_STOPS))[0].strip(" \n*").lower()
            return next((at for at, one in enumerate(options) if text.startswith(one.strip().lower()[:4])), None)

        return self._each(chosen, prompts)

    def _each(self, work: Callable[[_In], _Out], items: Sequence[_In]) -> list[_Out]:
        pool = ThreadPoolExecutor(self._connection.concurrency)
        try:
            return list(pool.map(work, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _complete(self, prompt: Prompt, sampling: Sampling) -> tuple[str, bool]:
        body = {
            "model": self._model,
            "prompt": prompt.opening + prompt.rest,
            "max_tokens": sampling.max_tokens,
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "seed": sampling.seed,
            "stop": list(sampling.stop),
        }
        try:
            reply: httpx.Response = tenacity.Retrying(**self._policy)(self._post, body | self._extra)
            if reply.status_code in (400, 422):  # A strict server knows only OpenAI's own settings.
                self._extra = {}
                reply = tenacity.Retrying(**self._policy)(self._post, body)
        except (httpx.HTTPError, _NoCompletion) as error:
            raise ModelError(
                f"The server at {self._name} gave no completion: {str(error) or type(error).__name__}."
            ) from None
        if not reply.is_success:
            raise ModelError(
                f"The server at {self._name} answered {reply.status_code} {reply.reason_phrase} "
                f"for the model '{self._model}'."
            )
        return _completion(reply)

    def _post(self, body: object) -> httpx.Response:
        reply = self._http.post("completions", json=body)
        if reply.is_success:
            _completion(reply)
        return reply


def _completion(reply: httpx.Response) -> tuple[str, bool]:
    try:
        choice = reply.json()["choices"][0]
        return "" + choice["text"], choice.get("finish_reason") != "length"
    except (ValueError, LookupError, TypeError):
        raise _NoCompletion("its reply was empty or not a completion") from None
