"""What is asked of vLLM over HTTP. Every failure leaves as a `VllmError`, which never quotes the server."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from pydantic_core import to_json
from torch import Tensor

from pinose.core.errors import VllmError, VllmRefusal, VllmTimeout, VllmUnavailable
from pinose.models.executors.tokenizer import Tokens
from pinose.models.executors.vllm import replies
from pinose.models.executors.vllm.plugin.pinose_vllm import wire
from pinose.models.executors.vllm.plugin.pinose_vllm.wire import Served, Wanted
from pinose.models.executors.vllm.server import VllmServer
from pinose.models.executors.writing import Sampling

CONNECT_SECONDS = 5
KEEP_ALIVE_SECONDS = 3
"""vLLM closes an idle connection after 5, and a request that met the closing would fail."""
SPARE_BYTES = 2**21
"""The most that a reply may hold besides states."""
HOW_TO_START = "Start it with the line that `pinose vllm` prints."
NEUTRAL_SETTINGS = {"top_k": 0, "min_p": 0, "repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
"""Left out, these come from the checkpoint."""


class Api:
    """Use it on one event loop. To cancel a call is to close its connection, at which vLLM drops the request."""

    def __init__(self, server: VllmServer) -> None:
        self.server = server
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            headers={"content-type": "application/json", **server.headers},
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=SPARE_BYTES,  # A stream's first line repeats the prompt.
        )
        self.model_name = ""
        self._first: Served | None = None
        self._layers_in_use: set[int] = set()

    async def close(self) -> None:
        await self._session.close()

    async def describe(self, name: str) -> Served:
        """Find the model, by `name` if the server has several, and read one token to see that all is in order."""
        async with self._request("models") as reply:
            names = [model.id for model in replies.Models.model_validate_json(await _body(reply)).data]
        self.model_name = name if name in names else names[0]
        return (await self._read((1,), Wanted(1)))[0]

    async def states(self, prompt: Tokens, tokens: int, layers: Sequence[int]) -> Tensor:
        """[layers, tokens, hidden] of the prompt's last tokens."""
        ascending = tuple(sorted(set(layers)))
        _, states = await self._read(prompt, Wanted(tokens, ascending))
        return states if ascending == layers else states[[ascending.index(layer) for layer in layers]]

    async def generate(self, prompt: Tokens, sampling: Sampling, on_token: Callable[[int, bool], None]) -> None:
        """`on_token` is also told whether the token is the model's sign that it has ended."""
        seed = None if sampling.seed is None else sampling.seed % 2**63
        settings = {"max_tokens": sampling.max_tokens, "temperature": sampling.temperature, "top_p": sampling.top_p}
        body = {"prompt": prompt, "stream": True, "return_token_ids": True, "seed": seed}
        count = 0
        async with self._request("completions", body | settings | NEUTRAL_SETTINGS) as reply:
            async for line in reply.content:
                if not line.startswith(b"data:"):
                    continue
                (piece,) = replies.Chunk.model_validate_json(line.removeprefix(b"data:")).choices
                for number, token in enumerate(piece.token_ids, 1):
                    on_token(token, piece.finish_reason == "stop" and number == len(piece.token_ids))
                count += len(piece.token_ids)
                if count >= sampling.max_tokens or (piece.finish_reason == "stop" and piece.token_ids):
                    return
            raise ValueError("The stream ended early.")

    async def log_probability(self, prompt: Tokens, token: int) -> float:
        """That `token` comes next. vLLM reports it as it was before the other tokens were ruled out."""
        body = {"prompt": prompt, "max_tokens": 1, "temperature": 0, "logprobs": 0, "allowed_token_ids": [token]}
        async with self._request("completions", body) as reply:
            return replies.NextToken.model_validate_json(await _body(reply)).choices[0].logprobs.token_logprobs[0]

    async def _read(self, prompt: Tokens, wanted: Wanted) -> tuple[Served, Tensor]:
        body = {"prompt": prompt, "max_tokens": 1, "temperature": 0, "kv_transfer_params": wanted.as_params()}
        most_bytes = SPARE_BYTES + (wanted.most_bytes(self._first) if self._first else 0)
        async with self._request("completions", body) as reply:
            whole = replies.StatesReply.model_validate_json(await _body(reply, most_bytes))
            ours = (whole.kv_transfer_params or {}).get(wire.KEY)
            if not (ours and isinstance(ours, dict)):
                raise self._error(VllmError, f"gives no hidden states. {HOW_TO_START}")
            if ours["version"] != wire.VERSION:
                raise self._error(VllmError, f"has the plug-in of another version of PiNose. {HOW_TO_START}")
            found = replies.States.model_validate(ours)
            self._check_unchanged(found.served, wanted)
            states = wire.read_states(found.states, found.served, wanted)
            sizes = states.abs().amax(-1).flatten().tolist()
            if whole.usage.prompt_tokens != len(prompt) or not all(0 < size < float("inf") for size in sizes):
                raise ValueError("These are not the prompt's states.")
        self._first = self._first or found.served
        self._layers_in_use.update(wanted.layers)
        return found.served, states

    def _check_unchanged(self, served: Served, wanted: Wanted) -> None:
        if self._first and served.identity != self._first.identity:
            raise self._error(VllmError, "now has another model than when PiNose started.")
        if missing := {*wanted.layers, *self._layers_in_use} - set(served.layers):
            raise self._error(VllmError, f"does not keep layer {min(missing)}. {HOW_TO_START}")

    @asynccontextmanager
    async def _request(self, route: str, body: dict[str, Any] | None = None) -> AsyncIterator[aiohttp.ClientResponse]:
        """A `ValueError` or `KeyError` in the block means that the reply makes no sense."""
        seconds, is_stream = self.server.timeout, body and body.get("stream")
        limits = aiohttp.ClientTimeout(None if is_stream else seconds, sock_read=seconds, sock_connect=CONNECT_SECONDS)
        data = body and to_json({"model": self.model_name, **body})
        method, url = "POST" if body else "GET", f"{self.server.root}/v1/{route}"
        try:
            async with self._session.request(method, url, data=data, timeout=limits, allow_redirects=False) as reply:
                if reply.status != 200:
                    raise self._error_of(reply.status)
                yield reply
        except (aiohttp.ClientSSLError, aiohttp.InvalidURL) as error:
            raise self._error(VllmError, f"cannot be used ({type(error).__name__}).") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise self._error(VllmUnavailable, "cannot be reached.") from None
        except TimeoutError:
            raise self._error(VllmTimeout, f"did not answer within {seconds:g} s.") from None
        except (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError):
            raise self._error(VllmUnavailable, "broke off its reply.") from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, ValueError, KeyError):
            raise self._error(VllmError, "sent a reply that makes no sense.") from None

    def _error_of(self, status: int) -> VllmError:
        if status in (401, 403):
            return self._error(VllmError, "wants its key: give it with --vllm-api-key or PINOSE_VLLM_API_KEY.")
        kinds = {400: VllmRefusal, 429: VllmUnavailable, 502: VllmUnavailable, 503: VllmUnavailable, 504: VllmTimeout}
        return self._error(kinds.get(status, VllmError), f"answered with status {status}.")

    def _error(self, kind: type[VllmError], words: str) -> VllmError:
        return kind(f"vLLM at {self.server.root} {words}")


async def _body(reply: aiohttp.ClientResponse, most_bytes: int = SPARE_BYTES) -> bytearray:
    body = bytearray()
    async for part in reply.content.iter_any():
        body += part
        if len(body) > most_bytes:
            raise ValueError("The reply is too long.")
    return body
