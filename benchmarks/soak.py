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

from benchmarks.harness import Item, Server, real_items, running

QUEUE = 32
OVERLOAD_ROUNDS = 9


def _answered(server: Server) -> Counter[int]:
    counts = Counter[int]()
    for family in text_string_to_metric_families(server.ask(None, "/metrics").body):
        for sample in family.samples:
            if sample.name == "pinose_requests_total" and sample.labels["route"] == "/detect":
                counts[int(sample.labels["status"])] = int(sample.value)
    return counts


def _overload(server: Server, items: list[Item], seconds: float) -> dict[str, float]:
    """Turn about: as much as it can take, then requests sent at twice that rate whatever it answers."""
    peaks, sustained, health, refusals = [], [], [], []
    for _ in range(OVERLOAD_ROUNDS):
        peak = server.load(items[: 8 * QUEUE], QUEUE)[1]
        began, sent = time.perf_counter(), []
        with ThreadPoolExecutor(3 * QUEUE) as pool:
            for at, item in enumerate(islice(cycle(items[: 8 * QUEUE]), int(2 * peak * seconds))):
                time.sleep(max(0.0, began + at / (2 * peak) - time.perf_counter()))
                sent.append(pool.submit(server.ask, item))
                if at % 20 == 0:
                    health.append(server.ask(None, "/healthz").milliseconds)
        replies = [one.result() for one in sent]
        peaks.append(peak)
        sustained.append(sum(one.status == 200 for one in replies) / (time.perf_counter() - began))
        refusals += [one.milliseconds for one in replies if one.status == 429]
    shares = np.divide(sustained, peaks)
    return {
        "peak a second": median(peaks),
        "a second at twice that": median(sustained),
        **{f"share of the peak, {pick.__name__}": float(pick(shares)) for pick in (min, median, max)},
        "/healthz p99 ms": float(np.percentile(health, 99)),
        "429 p99 ms": float(np.percentile(refusals, 99)),
    }


def _refusals(server: Server) -> dict[str, float]:
    """The slowest kinds: over the character limit, and under it but over the token limit."""
    before = server.gigabytes()
    figures = {}
    for name, characters in (("too many characters", 3_000_000), ("too many tokens", 99_000)):
        replies = [server.ask({"response": "word " * (characters // 5)}) for _ in range(20)]
        figures[f"{name}, refused of 20"] = float(sum(one.status == 422 for one in replies))
        figures[f"{name}, median ms"] = median(one.milliseconds for one in replies)
    return figures | {"growth in GB": server.gigabytes() - before}


def _soak(server: Server, items: list[Item], requests: int) -> dict[str, object]:
    def send(at: int) -> int:
        if at % 10:
            return server.ask(items[at % len(items)]).status
        body = json.dumps({"question": items[at % len(items)]["question"]}).encode()
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            connection.sendall(b"POST /detect HTTP/1.1\r\nhost: x\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))
            time.sleep(0.02)
        return 499

    with ThreadPoolExecutor(QUEUE // 2) as pool:
        list(pool.map(send, range(300)))
        time.sleep(1)
        memory, counted = server.gigabytes(), _answered(server)
        ours = Counter(pool.map(send, range(requests)))
    time.sleep(1)
    return {
        "the client counted": ours,
        "the server counted": _answered(server) - counted,
        "GB before": memory,
        "GB after": server.gigabytes(),
    }


def main(probe: str = "smollm2-135m", requests: int = 10_000, overload_seconds: float = 6) -> None:
    items = [item for item in real_items() if len(item["question"] + item["response"]) < 80]
    with running("pinose", "serve", "--port", "0", "--probe", probe, "--max-queue", str(QUEUE)) as server:
        if overload_seconds:
            print(json.dumps(_overload(server, items, overload_seconds) | _refusals(server), indent=2), flush=True)
        if requests:
            print(json.dumps(_soak(server, items, requests), indent=2))


if __name__ == "__main__":
    typer.run(main)
