"""The server under too much load, and for a long time. It loads only the server that it starts, on loopback."""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from statistics import median

import numpy as np
import typer

from benchmarks.harness import Item, Server, open_request, real_items, running, samples

QUEUE = 32
OVERLOAD_ROUNDS = 9


def _answered(server: Server) -> Counter[int]:
    """The server's own count of /detect's replies, by status."""
    counts = [sample for sample in samples(server, "requests_total") if sample.labels["route"] == "/detect"]
    return Counter({int(sample.labels["status"]): int(sample.value) for sample in counts})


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


def _mixed_item(number: int) -> Item:
    """In turn a line, a long answer, an answer with documents, and a generation. No text comes twice."""
    sentences = [f"Locker {number}-{shelf} holds the boots of team {shelf * 7}." for shelf in range(200)]
    kinds: list[Item] = [
        {"response": sentences[0]},
        {"response": " ".join(sentences[:20])},
        {"response": sentences[3], "context": " ".join(sentences[: 5 + number % 195])},
        {"question": f"What is in locker {number}?", "max_tokens": 8},
    ]
    return kinds[number % len(kinds)]


def _headroom(server: Server, requests: int) -> dict[str, object]:
    """Resident memory under mixed requests, of which half are abandoned. It should rise, and then stay."""

    def send(number: int) -> None:
        if number % 8 < 4:
            server.ask(_mixed_item(number))
        else:
            with open_request(server, "/detect", _mixed_item(number)):
                time.sleep(0.2)

    before, rises = server.gigabytes(), []
    with ThreadPoolExecutor(QUEUE // 2) as pool:
        for quarter in np.array_split(range(requests), 4):
            list(pool.map(send, quarter.tolist()))
            rises.append(round((server.gigabytes() - before) * 1000))
    return {"GB when ready": before, "MB more, after each quarter of the mixed requests": rises}


def main(
    probe: str = "smollm2-135m", requests: int = 10_000, overload_seconds: float = 6, mixed_requests: int = 4200
) -> None:
    """A part whose number is 0 is left out."""
    items = [item for item in real_items() if len(item["question"] + item["response"]) < 80]
    with running("pinose", "serve", "--port", "0", "--probe", probe, "--max-queue", str(QUEUE)) as server:
        if mixed_requests:
            print(json.dumps(_headroom(server, mixed_requests), indent=2), flush=True)
        if overload_seconds:
            print(json.dumps(_overload(server, items, overload_seconds), indent=2), flush=True)
        if requests:
            print(json.dumps(_soak(server, items, requests), indent=2))


if __name__ == "__main__":
    typer.run(main)
