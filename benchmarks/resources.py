"""The server's use of its machine: under load, beside a busy neighbour, at start-up, and in memory."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean, median

import numpy as np

from benchmarks.harness import Figure, Server
from benchmarks.peers import matrix_rates
from benchmarks.subject import Subject
from benchmarks.workloads import SENTENCE
from pinose.models.executors.local.cpu.store import VARIABLE


def load(subject: Subject) -> Iterator[Figure]:
    """Throughput, against the most that the machine's fastest matrix kernel would allow."""
    device, precision = subject.one_layer.backbone.device, subject.one_layer.model.precision
    measured = [matrix_rates(device, precision)]
    with subject.scoring_server() as server:
        for clients in (1, 8, 64):
            works = [subject.workloads.draw(SENTENCE) for _ in range(min(subject.requests, 8 + 2 * clients))]
            replies, throughput = server.load([work.item for work in works], clients)
            p50, p99 = np.percentile([reply.milliseconds for reply in replies], [50, 99])
            served = f"{sum(reply.status == 200 for reply in replies)} of {len(works)} served"
            yield f"{clients} at once", f"{served}, {throughput:.2f} a second, p50 {p50:,.0f} ms, p99 {p99:,.0f} ms"
            measured.append(matrix_rates(device, precision))
    rates = {kernel: max(rates.get(kernel, 0) for rates in measured) for kernel in set().union(*measured)}
    yield from ((f"best rate of {kernel}", f"{rate / 1e9:,.0f} Gop/s") for kernel, rate in sorted(rates.items()))
    tokens = fmean(len(work.new_tokens) for work in works)
    limit = max(rates.values()) / (tokens * subject.operations_per_token)
    yield "the limit", f"{limit:.2f} requests a second, of {tokens:.0f} tokens"
    yield "share of the limit", f"{throughput / limit:.0%}"


@contextmanager
def _busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-S", "-c", "while True: pass"]) as process:
        try:
            os.sched_setaffinity(process.pid, {min(os.sched_getaffinity(0))})
            yield
        finally:
            process.kill()


def neighbour(subject: Subject) -> Iterator[Figure]:
    """The same requests, with and without another process that keeps one core busy. Linux only."""
    ratios = []
    with subject.scoring_server() as server:
        for _ in range(subject.rounds):
            item = subject.workloads.draw(SENTENCE).item
            alone = server.score(item).milliseconds
            with _busy_core():
                ratios.append(server.score(item).milliseconds / alone)
    yield f"with 1 of {len(os.sched_getaffinity(0))} cores busy", f"{median(ratios):.2f} times as slow"


def start(subject: Subject) -> Iterator[Figure]:
    """From the command to ready: with no stored weights, then with those that the first start stored."""
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for name in ("first start", "second start"):
            with subject.serve(**{VARIABLE: folder}) as server:
                seconds.append(server.start_seconds)
                memory = f"{server.gigabytes('VmHWM'):.2f} GB at the peak, {server.gigabytes():.2f} GB when ready"
                yield name, f"{server.start_seconds:.1f} s, {memory}"
    yield "the second against the first", f"{seconds[1] / seconds[0]:.2f}"


def _use(server: Server, subject: Subject) -> None:
    """Passes of every kind and of the largest size."""
    server.load([subject.workloads.sentence() for _ in range(min(subject.requests, 16))], 16)
    for make in subject.workloads.makers.values():
        server.score(make())


def memory(subject: Subject) -> Iterator[Figure]:
    """Resident memory after use, mapped weights included. A GPU's own memory is not counted."""
    with subject.serve() as server:
        _use(server, subject)
        server.load([{"question": subject.workloads.sentence()["question"], "max_tokens": 8} for _ in range(4)], 4)
        serving = server.gigabytes()
    parameters = subject.parameters
    yield "while serving", f"{serving:.2f} GB: 0.5 GB, and {(serving - 0.5) * 1e9 / parameters:.2f} bytes a parameter"
    with subject.scoring_server() as server:
        _use(server, subject)
        yield "with --no-generate", f"{server.gigabytes():.2f} GB, {server.gigabytes() / serving:.0%} of that"
