"""Whether a request's cost is bounded: turns, refusals, growth and workbooks. It loads only the server that it starts.

Once that server is ready its memory is capped, so an allocation that runs away fails the run. Linux only.
"""

import json
import resource
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from enum import StrEnum
from itertools import count
from pathlib import Path
from statistics import median
from typing import Annotated

import httpx
import memray
import typer

from benchmarks import workbooks
from benchmarks.busy_streams import busy_streams
from benchmarks.harness import Item, Server, metric, open_request, running
from pinose import Detector
from pinose.core.request import DEFAULT_PROBE
from pinose.service.settings import Limits

LIMITS = Limits()
STREAMS = 100
ONE_LINE = {"question": "Who wrote Moby-Dick?", "response": "Herman Melville."}
USER = {"role": "user", "content": "Why?"}
REFUSED: dict[str, Item] = {
    "--max-body-bytes": {"response": "a" * LIMITS.max_body_bytes},
    "--max-json-values": {"messages": [{}] * 950_000},
    "--max-batch-items": {"items": [ONE_LINE] * (LIMITS.max_batch_items + 1)},
    "--max-messages": {"messages": [{}] * 45_000},
    "--max-parts": {"messages": [USER | {"content": [{}] * 45_000}]},
    "--max-documents": {"response": "Yes.", "context": ["A note."] * 90_000},
    "--max-characters": {"response": "word " * 780_000},
    "--max-context-characters": {"response": "Yes.", "context": "word, " * 650_000},
    "--max-input-tokens": {"response": "Some words. " * (LIMITS.max_characters // 12)},
    "--max-generated-tokens": {"question": "Why?", "max_tokens": LIMITS.max_generated_tokens + 1},
}
_numbers = count(1000)


class Part(StrEnum):
    BATCHES = "batches"
    STREAMS = "streams"
    REFUSALS = "refusals"
    GROWTH = "growth"
    WORKBOOKS = "workbooks"


def _prose(sentences: int) -> str:
    """New sentences each time, so that nothing comes from a cache."""
    return " ".join(f"Locker {next(_numbers)} holds the boots of the second team." for _ in range(sentences))


def _wait_beside(server: Server, load: AbstractContextManager[None], items: int) -> dict[str, float]:
    """Passes that a one-line request waits beside a load of so many items. It may count one before or after it."""

    def passes_and_milliseconds() -> tuple[float, float]:
        before = metric(server, "batch_size_count")
        reply = server.score({"response": _prose(1)})
        return metric(server, "batch_size_count") - before, reply.milliseconds

    own_passes, alone = passes_and_milliseconds()
    passes_alone = metric(server, "batch_size_count")
    with load:
        while metric(server, "queue_depth") < items or metric(server, "batch_size_count") < passes_alone + 3:
            time.sleep(0.05)
        passes, milliseconds = zip(*(passes_and_milliseconds() for _ in range(5)), strict=True)
    server.score(ONE_LINE)  # It comes after the load's last pass.
    return {"alone, ms": alone, "beside them, median ms": median(milliseconds), "most passes": max(passes) - own_passes}


@contextmanager
def _two_full_batches(server: Server) -> Iterator[None]:
    size = LIMITS.max_batch_items - 1  # Two of these leave a place in the queue.
    batches = [{"items": [{"response": _prose(12)} for _ in range(size)]} for _ in range(2)]
    with open_request(server, "/detect/batch", batches[0]), open_request(server, "/detect/batch", batches[1]):
        yield


def _refusal(server: Server, flag: str, body: Item) -> dict[str, float]:
    """The time from a refused body's first byte to its error, and the slowest /healthz meanwhile."""
    content = json.dumps(body).encode()
    url = f"http://127.0.0.1:{server.port}/detect{'/batch' if 'items' in body else ''}"
    finished = threading.Event()

    def check_health() -> float:
        slowest = server.ask(None, "/healthz").milliseconds
        while not finished.wait(0.005):
            slowest = max(slowest, server.ask(None, "/healthz").milliseconds)
        return slowest

    with ThreadPoolExecutor(1) as pool, httpx.Client(timeout=300) as client:
        health = pool.submit(check_health)
        try:
            replies = [client.post(url, content=content) for _ in range(5)]
        finally:
            finished.set()
    if not all(flag in reply.text for reply in replies):
        raise SystemExit(f"It was not refused for {flag}: {replies[0].text[:200]}")
    return {
        "median ms": median(reply.elapsed.total_seconds() * 1000 for reply in replies),
        "/healthz ms": health.result(),
    }


def _peak_megabytes(detector: Detector, item: Item) -> float:
    """The most that scoring has allocated at once. Resident memory would hide it, since freed blocks are reused."""
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "allocations"
        with memray.Tracker(trace):
            detector.detect(**item)
        return memray.FileReader(trace).metadata.peak_memory / 1e6


def _with_history(scale: int) -> Item:
    turns = [{"role": role, "content": _prose(3)} for _ in range(30 * scale) for role in ("user", "assistant")]
    return {"messages": [*turns, USER, {"role": "assistant", "content": _prose(1)}]}


GROWING: dict[str, Callable[[int], Item]] = {
    "sentences": lambda scale: {"response": _prose(2 * scale)},
    "one sentence": lambda scale: {"response": _prose(3 * scale).replace(". Locker", ", and locker")},
    "context": lambda scale: {"response": _prose(1), "context": _prose(200 * scale)},
    "history": _with_history,
}


def _growth(cost: Callable[[Item], float]) -> dict[str, str]:
    """For each kind of input, the median cost of three small requests, and of three that are ten times as large."""
    figures = {}
    for name, make in GROWING.items():
        small, large = (median(cost(make(scale)) for _ in range(3)) for scale in (1, 10))
        figures[name] = f"{small:,.1f} and {large:,.1f}, {large / small:.1f} times"
    return figures


def _report(name: str, figures: object) -> None:
    print(json.dumps({name: figures}, indent=2), flush=True)


def _measure_server(probe: str, headroom_gigabytes: float, parts: set[Part]) -> None:
    with socket.create_server(("127.0.0.1", 0), backlog=STREAMS) as upstream:
        flags = ["--upstream", f"http://127.0.0.1:{upstream.getsockname()[1]}", "--on-flag", "annotate"]
        with running("pinose", "serve", "--port", "0", "--probe", probe, *flags) as server:
            cap = int((server.gigabytes("VmData") + headroom_gigabytes) * 1e9)
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
            if Part.BATCHES in parts:
                batches = _two_full_batches(server)
                _report("one line and two full batches", _wait_beside(server, batches, LIMITS.max_batch_items))
            if Part.STREAMS in parts:
                streams = busy_streams(server, upstream, STREAMS)
                _report(f"one line and {STREAMS} busy streams", _wait_beside(server, streams, STREAMS))
            if Part.REFUSALS in parts:
                _report("refusals", {flag: _refusal(server, flag, body) for flag, body in REFUSED.items()})
            if Part.GROWTH in parts:
                _report("ten times the input, ms", _growth(lambda item: server.score(item).milliseconds))
            _report("ready afterwards", server.ask(None, "/readyz").status == 200)


def main(
    probe: str = DEFAULT_PROBE,
    headroom_gigabytes: float = 2,
    only: Annotated[list[Part] | None, typer.Option(help="Run this part. Repeat it for several.")] = None,
) -> None:
    """The server may allocate `headroom_gigabytes` more than it has when it is ready."""
    parts = set(only or Part)
    if parts - {Part.WORKBOOKS}:
        _measure_server(probe, headroom_gigabytes, parts)
    if Part.GROWTH in parts:
        detector = Detector.load(probe, generate=False)
        _report("ten times the input, MB", _growth(lambda item: _peak_megabytes(detector, item)))
    if Part.WORKBOOKS in parts:
        _report("workbooks", workbooks.measure())


if __name__ == "__main__":
    typer.run(main)
