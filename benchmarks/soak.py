"""The server under too much load, and for a long time. It loads only the server that it starts, on loopback."""

import json
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from statistics import median

import numpy as np
import typer
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from benchmarks.harness import Item, Server, real_items, running

QUEUE = 32
OVERLOAD_ROUNDS = 9


def _samples(server: Server, name: str) -> list[Sample]:
    families = text_string_to_metric_families(server.ask(None, "/metrics").body)
    return [sample for family in families for sample in family.samples if sample.name == f"pinose_{name}"]


def metric(server: Server, name: str) -> float:
    return sum(sample.value for sample in _samples(server, name))


def open_request(server: Server, path: str, item: Item) -> socket.socket:
    """Sends a request and does not read its reply. Closing the socket abandons it."""
    body = json.dumps(item).encode()
    connection = socket.create_connection(("127.0.0.1", server.port))
    connection.sendall(
        f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {len(body)}\r\n\r\n".encode() + body
    )
    return connection


def _answered(server: Server) -> Counter[int]:
    """The server's own count of /detect's replies, by status."""
    samples = [sample for sample in _samples(server, "requests_total") if sample.labels["route"] == "/detect"]
    return Counter({int(sample.labels["status"]): int(sample.value) for sample in samples})


def _overload(server: Server, items: list[Item], seconds: float) -> dict[str, float]:
    """Turn about: as much as it can take, then requests sent at twice that rate whatever it answers."""
    peaks, sustained, health, refusals = [], [], [], []
    for _ in range(OVERLOAD_ROUNDS):
        peak = server.load(items[: 8 * QUEUE], QUEUE)[1]
        rate = 2 * peak
        sent = []
        began = time.perf_counter()
        with ThreadPoolExecutor(3 * QUEUE) as pool:
            for number, item in enumerate(islice(cycle(items[: 8 * QUEUE]), int(rate * seconds))):
                time.sleep(max(0.0, began + number / rate - time.perf_counter()))
                sent.append(pool.submit(server.ask, item))
                if number % 20 == 0:
                    health.append(server.ask(None, "/healthz").milliseconds)
        replies = [request.result() for request in sent]
        peaks.append(peak)
        sustained.append(sum(reply.status == 200 for reply in replies) / (time.perf_counter() - began))
        refusals += [reply.milliseconds for reply in replies if reply.status == 429]
    shares = np.divide(sustained, peaks)
    return {
        "peak a second": median(peaks),
        "a second at twice that": median(sustained),
        **{f"share of the peak, {pick.__name__}": float(pick(shares)) for pick in (min, median, max)},
        "/healthz p99 ms": float(np.percentile(health, 99)),
        "429 p99 ms": float(np.percentile(refusals, 99)),
    }


def _soak(server: Server, items: list[Item], requests: int) -> dict[str, object]:
    """Every tenth request starts a generation and leaves."""

    def send(number: int) -> int:
        item = items[number % len(items)]
        if number % 10:
            return server.ask(item).status
        with open_request(server, "/detect", {"question": item["question"]}):
            time.sleep(0.02)
        return 499

    with ThreadPoolExecutor(QUEUE // 2) as pool:
        list(pool.map(send, range(300)))
        time.sleep(1)
        memory_before = server.gigabytes()
        answered_before = _answered(server)
        statuses = Counter(pool.map(send, range(requests)))
    time.sleep(1)
    return {
        "the client counted": statuses,
        "the server counted": _answered(server) - answered_before,
        "GB before": memory_before,
        "GB after": server.gigabytes(),
    }


def main(probe: str = "smollm2-135m", requests: int = 10_000, overload_seconds: float = 6) -> None:
    items = [item for item in real_items() if len(item["question"] + item["response"]) < 80]
    with running("pinose", "serve", "--port", "0", "--probe", probe, "--max-queue", str(QUEUE)) as server:
        if overload_seconds:
            print(json.dumps(_overload(server, items, overload_seconds), indent=2), flush=True)
        if requests:
            print(json.dumps(_soak(server, items, requests), indent=2))


if __name__ == "__main__":
    typer.run(main)
