"""The service's own memory and time when its model is in vLLM: `python -m benchmarks.vllm URL`.

A first server's requests go through a recorder to the real vLLM. A second, new server gets the recorded replies at
once, so that its time for a request is all its own, but for the recorder's and the client's.
"""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import Annotated

import aiohttp
import typer
from aiohttp import web

from benchmarks.harness import Figure, Item, Server, real_items, running

WARM_UP = 5


@contextmanager
def _recorder(url: str) -> Iterator[str]:
    """The URL of a proxy that asks `url` only what it has not asked before."""
    replies: dict[bytes, bytes] = {}

    async def answer(request: web.Request) -> web.Response:
        if (body := await request.read()) not in replies:
            headers = {"content-type": "application/json"}
            async with aiohttp.request(request.method, url + request.path, data=body, headers=headers) as reply:
                replies[body] = await reply.read()
        return web.Response(body=replies[body])

    async def start() -> web.ServerRunner:
        runner = web.ServerRunner(web.Server(answer, access_log=None))  # type: ignore[arg-type]
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner

    loop = asyncio.new_event_loop()
    runner = loop.run_until_complete(start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()


def _workloads(count: int) -> dict[str, list[Item]]:
    """No two requests have the same answer."""
    items = real_items()
    first, second, third = items[:count], items[count : 2 * count], items[2 * count :]
    sentences = [item["response"] for item in third]
    return {
        "one sentence": first,
        "one sentence, with a document": [
            item | {"context": " ".join([item["response"], *sentences[number : number + 9]])}
            for number, item in enumerate(second)
        ],
        "five sentences": [
            third[start] | {"response": " ".join(sentences[start : start + 5])}
            for start in range(0, min(len(third) - 5, 5 * count), 5)
        ],
    }


def _timed(server: Server, items: list[Item]) -> str:
    for item in items[:WARM_UP]:
        server.score(item)
    began = server.cpu_seconds()
    milliseconds = [server.score(item).milliseconds for item in items[WARM_UP:]]
    on_cpu = (server.cpu_seconds() - began) * 1000 / len(milliseconds)
    return f"median {median(milliseconds):.1f} ms, and {on_cpu:.1f} ms of CPU, over {len(milliseconds)} requests"


def measure(url: str, probe: str, requests: int) -> Iterator[Figure]:
    workloads = _workloads(requests + WARM_UP)
    with _recorder(url) as recorder:
        command = ("pinose", "serve", "--probe", probe, "--port", "0", "--vllm", recorder)
        with running(*command) as server:
            yield from ((f"{name}, with vLLM's time", _timed(server, items)) for name, items in workloads.items())
        with running(*command) as server:
            yield "memory when ready", f"{server.gigabytes() * 1000:.0f} MB"
            yield from ((name, _timed(server, items)) for name, items in workloads.items())
            _, throughput = server.load(workloads["one sentence"] * 10, 64)
            yield "one sentence, 64 at once", f"{throughput:.0f} a second"
            yield "memory at its peak", f"{server.gigabytes('VmHWM') * 1000:.0f} MB"
            server.score({"response": "Les chiens sont admis.", "context": _long_document()})
            yield "memory after a search by meaning", f"{server.gigabytes() * 1000:.0f} MB"


def _long_document() -> str:
    return "\n\n".join(item["response"] for item in real_items()[:150])


def main(
    url: Annotated[str, typer.Argument(help="A vLLM that was started for the probe, with no key.")],
    probe: str = "smollm2-135m",
    requests: int = 50,
) -> None:
    for label, figure in measure(url.rstrip("/"), probe, requests):
        print(f"{label}: {figure}", flush=True)


if __name__ == "__main__":
    typer.run(main)
