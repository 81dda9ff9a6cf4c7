"""An OpenAI-compatible server, such as vLLM or llama.cpp, as the sampler, the reviewer or the writer."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import httpx

from pinose.core.errors import ModelError
from pinose.core.retries import client_settings, policy
from pinose.models.executors.writing import Sampling
from pinose.models.probe.template import ANSWER_STOPS
from pinose.offline.llm.completions import Completion, Prompt, first_sentence

NEUTRAL_SETTINGS = {
    "top_k": 0,
    "min_p": 0,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "repetition_penalty": 1,  # vLLM's name.
    "repeat_penalty": 1,  # llama.cpp's.
}
"""Left out, these take the server's or the checkpoint's defaults, which change the samples."""

_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_SHOWN_ERROR_CHARACTERS = 300
_GO_ON = "The user's text breaks off in its last example. Reply with only the rest of that example, in the same layout."


@dataclass(frozen=True)
class Connection:
    """How to reach a server. None of it changes what a build makes."""

    url: str
    api_key: str | None = field(default=None, repr=False)
    concurrency: int = 8
    timeout: float = 120
    retries: int = 6
    chat_only: bool = False
    """Whether text to continue is sent as a chat too, since hosted models have no other route."""


class _NoCompletion(Exception):
    """A success status without a completion in its body."""


class RemoteCompleter:
    """A request that still fails after its retries stops the stage, which can be resumed. No row is made up."""

    def __init__(self, model: str, connection: Connection) -> None:
        self._model = model
        self._connection = connection
        passing_errors = (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError, _NoCompletion)
        retry = policy(connection.retries, _PASSING_STATUSES, passing_errors, _check_body)
        settings = client_settings(
            connection.url, connection.api_key, connection.timeout, retry, connections=connection.concurrency
        )
        self._http = httpx.Client(**settings)
        url = settings["base_url"]
        if not url.path.strip("/"):
            self._http.base_url = url.join("/v1")
        self._name = str(url.copy_with(userinfo=b"", query=None))
        self._is_strict = False
        """Whether the server has refused `NEUTRAL_SETTINGS`, and taken the same request without them."""

    def complete(self, asks: Sequence[tuple[Prompt, Sampling]]) -> list[Completion]:
        """Continue each prompt, up to a stop text or the token limit."""
        pool = ThreadPoolExecutor(self._connection.concurrency)
        try:
            return list(pool.map(lambda ask: self._complete(*ask), asks))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def first_sentences(self, asks: Sequence[tuple[Prompt, Sampling]]) -> list[Completion]:
        """Continue each prompt for one sentence."""
        return [first_sentence(completion.text, completion.finished) for completion in self.complete(asks)]

    def choose(self, prompts: Sequence[Prompt], options: Sequence[str]) -> list[int | None]:
        """Which option continues each prompt; None where the reply was none of them.

        Servers disagree on the shape of log-probabilities, so this reads a few greedy tokens instead.
        """
        greedy = Sampling(max_tokens=3, seed=0, stop=ANSWER_STOPS)
        completions = self.complete([(prompt, greedy) for prompt in prompts])
        return [_option_begun(completion.text, options) for completion in completions]

    def _complete(self, prompt: Prompt, sampling: Sampling) -> Completion:
        if prompt.system is None and self._connection.chat_only:
            completion = self._complete(replace(prompt, system=_GO_ON), sampling)
            last_label = prompt.rest.rpartition("\n")[2]  # In a chat, models often say it again.
            return replace(completion, text=completion.text.strip().removeprefix(last_label))
        body: dict[str, Any] = {
            "model": self._model,
            **_prompt_fields(prompt),
            "max_tokens": sampling.max_tokens,
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "seed": sampling.seed,
        }
        if sampling.stop:  # Some servers refuse an empty list.
            body["stop"] = list(sampling.stop)
        try:
            reply = self._post(body)
            if not reply.is_success:
                raise self._refusal(reply)
            completion = _completion(reply)
        except (httpx.HTTPError, _NoCompletion) as error:
            cause = str(error) or type(error).__name__
            raise ModelError(f"The server at {self._name} gave no completion: {cause}.") from None
        if prompt.system is None and reply.json().get("system_fingerprint") == "fp_ollama":
            raise ModelError(
                f"The server at {self._name} is Ollama, which wraps a prompt in the chat template instead of "
                "continuing it. Serve the model with llama.cpp's llama-server or with vLLM."
            )
        return completion

    def _post(self, body: dict[str, Any]) -> httpx.Response:
        route = "chat/completions" if "messages" in body else "completions"
        if not self._is_strict:
            reply = self._http.post(route, json=body | NEUTRAL_SETTINGS)
            if reply.status_code not in (400, 422):
                return reply
        reply = self._http.post(route, json=body)
        if reply.is_success:
            self._is_strict = True
        return reply

    def _refusal(self, reply: httpx.Response) -> ModelError:
        """An error with the server's own words, on one line and without the key."""
        words = _error_text(reply)
        if self._connection.api_key:
            words = words.replace(self._connection.api_key, "***")
        words = "".join(filter(str.isprintable, " ".join(words.split())))[:_SHOWN_ERROR_CHARACTERS]
        return ModelError(
            f"The server at {self._name} answered {reply.status_code} {reply.reason_phrase} "
            f"for the model '{self._model}'{f': {words}' if words else '.'}"
        )


def _prompt_fields(prompt: Prompt) -> dict[str, Any]:
    text = prompt.opening + prompt.rest
    if prompt.system is None:
        return {"prompt": text}
    return {"messages": [{"role": "system", "content": prompt.system}, {"role": "user", "content": text}]}


def _option_begun(text: str, options: Sequence[str]) -> int | None:
    said = text.strip(" \n*").lower()
    for index, option in enumerate(options):
        if said.startswith(option.strip().lower()[:4]):
            return index
    return None


def _check_body(reply: httpx.Response) -> None:
    """Reads the body inside the transport, so that one that is cut off or holds no completion is asked for again."""
    reply.read()
    if reply.is_success:
        _completion(reply)


def _completion(reply: httpx.Response) -> Completion:
    try:
        choice = reply.json()["choices"][0]
        text = choice["text"] if "text" in choice else choice["message"]["content"]
    except (ValueError, LookupError, TypeError):
        text = None
    if not isinstance(text, str):
        raise _NoCompletion("its reply was empty or not a completion")
    return Completion(text, finished=choice.get("finish_reason") != "length")


def _error_text(reply: httpx.Response) -> str:
    """The message of an error in OpenAI's shape, or else the whole body."""
    try:
        return str(reply.json()["error"]["message"])
    except (ValueError, LookupError, TypeError):
        return reply.text
