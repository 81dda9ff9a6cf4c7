"""One request over HTTP, beside peers that are given the same tokens."""

import importlib
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, median

from benchmarks.harness import Figure, Server
from benchmarks.peers import CachedTransformers, Peer, Transformers
from benchmarks.subject import Subject
from benchmarks.workloads import REPLY, SENTENCE, Work

OURS = "PiNose over HTTP"
REST_SECONDS = 0.05
"""Between contenders, so that one's threads have stopped spinning before the next starts."""

Times = dict[str, list[float]]


class _Ours:
    name, build = OURS, ""

    def __init__(self, server: Server) -> None:
        self._server = server

    def milliseconds(self, work: Work) -> float:
        return self._server.score(work.item).milliseconds


def _turn_about(contenders: Sequence[Peer], works: Sequence[Work]) -> Times:
    """Each request goes to every contender before the next does, so that a slow spell falls on them all."""
    times: Times = defaultdict(list)
    for work in works:
        for contender in contenders:
            time.sleep(REST_SECONDS)
            times[contender.name].append(contender.milliseconds(work))
    return times


def _figures(workload: str, works: Sequence[Work], times: Times) -> Iterator[Figure]:
    new_tokens, prefix = fmean(len(work.new_tokens) for work in works), len(works[0].prefix)
    yield workload, f"{len(works)} requests of {new_tokens:.0f} tokens, after a prefix of {prefix}"
    yield f"  {OURS}", f"{median(times[OURS]):,.1f} ms"
    for name in [name for name in times if name != OURS]:
        ratio = median(theirs / ours for theirs, ours in zip(times[name], times[OURS], strict=True))
        yield f"  {name}", f"{median(times[name]):,.1f} ms, {ratio:.2f} times ours"


def _plot(times: Times, path: Path) -> None:
    from matplotlib.figure import Figure as Drawing

    medians = dict(sorted(((name, median(values)) for name, values in times.items()), key=lambda bar: -bar[1]))
    drawing = Drawing(figsize=(7, 0.45 * len(medians) + 0.8), layout="constrained")
    axes = drawing.add_subplot(xscale="log", xlabel="median milliseconds for one sentence")
    colours = ["#2459b8" if name == OURS else "silver" for name in medians]
    axes.bar_label(axes.barh(list(medians), list(medians.values()), color=colours), fmt="{:,.0f}", padding=3)
    axes.set_xlim(min(medians.values()) / 2, max(medians.values()) * 2.5)
    drawing.savefig(path, dpi=100)


class Latency:
    """The parts that have peers. It keeps their one-sentence times, for a plot."""

    def __init__(self) -> None:
        self._one_sentence: Times = defaultdict(list)

    def plot(self, path: Path) -> None:
        _plot(self._one_sentence, path)

    def _report(self, workload: str, works: Sequence[Work], times: Times) -> Iterator[Figure]:
        if workload == SENTENCE:
            for name, values in times.items():
                self._one_sentence[name] += values
        return _figures(workload, works, times)

    def _race(self, subject: Subject, peers: Sequence[Peer], long_rounds: int) -> Iterator[Figure]:
        yield from ((peer.name, peer.build) for peer in peers)
        with subject.scoring_server() as server:
            contenders = [_Ours(server), *peers]
            _turn_about(contenders, [subject.workloads.draw(SENTENCE)])
            for workload in subject.workloads.makers:
                rounds = subject.rounds if workload == SENTENCE else long_rounds
                works = [subject.workloads.draw(workload) for _ in range(rounds)]
                yield from self._report(workload, works, _turn_about(contenders, works))

    def _one_after_the_other(self, subject: Subject) -> Iterator[Figure]:
        """On a GPU, which may have room for only one copy of the model. Each first request only warms up."""
        workloads = subject.workloads
        works = {name: [workloads.draw(name) for _ in range(subject.rounds + 1)] for name in workloads.makers}
        with subject.scoring_server() as server:
            ours = {name: _turn_about([_Ours(server)], own) for name, own in works.items()}
        peers = _transformers(subject)
        yield from ((peer.name, peer.build) for peer in peers)
        for name, own in works.items():
            times = ours[name] | _turn_about(peers, own)
            yield from self._report(name, own[1:], {contender: values[1:] for contender, values in times.items()})

    def against_transformers(self, subject: Subject) -> Iterator[Figure]:
        """In float32 on a CPU the longer workloads take most of a minute, so they are run once."""
        if subject.on_cpu:
            return self._race(subject, _transformers(subject), long_rounds=1)
        return self._one_after_the_other(subject)

    def against_engines(self, subject: Subject) -> Iterator[Figure]:
        if not subject.on_cpu:
            yield "left out", "these peers run on a CPU"
            return
        with tempfile.TemporaryDirectory() as folder:
            peers: list[Peer] = []
            for name in ("llama_cpp", "onnx_runtime"):
                try:
                    module = importlib.import_module(f"benchmarks.{name}")
                    peers += module.peers(subject, subject.peer_folder or Path(folder))
                except ImportError as error:
                    yield name, f"left out: {error}"
            yield from self._race(subject, peers, long_rounds=max(1, subject.rounds // 3))


def _transformers(subject: Subject) -> list[Peer]:
    model = subject.load_plain()
    depth = subject.probe.depth
    return [Transformers(model, depth, early_exit=False), CachedTransformers(model, depth)]


def growth(subject: Subject) -> Iterator[Figure]:
    """How a request's cost grows with its text."""
    workloads, ratios, shares = subject.workloads, defaultdict(list), []
    with subject.scoring_server() as server:
        for _ in range(max(1, subject.rounds // 2)):
            replies = [server.score(workloads.sentence()) for _ in range(5)]
            shares += [reply.milliseconds / reply.body["timing_ms"]["score"] - 1 for reply in replies]
            sentence = fmean(reply.milliseconds for reply in replies)
            ratios[f"{REPLY}, against one"].append(server.score(workloads.reply()).milliseconds / sentence)
            clauses = [workloads.sentence()["response"].replace(".", "") for _ in range(10)]
            clause = fmean(server.score({"response": f"So {text}."}).milliseconds for text in clauses)
            for name, joint in (("as sentences", ". "), ("as one sentence", " and ")):
                reply = server.score({"response": joint.join(f"So {text}" for text in clauses)})
                ratios[f"ten times the text, {name}"].append(reply.milliseconds / clause)
    yield from ((name, f"{median(values):.2f} times the cost") for name, values in ratios.items())
    yield "added by HTTP, queueing and JSON", f"{median(shares):.1%}"


def documents(subject: Subject) -> Iterator[Figure]:
    """What long documents cost, and what a second request on the same ones costs."""
    if not subject.probe.reads_documents:
        yield "left out", "this probe does not read documents"
        return
    workloads, first_times = subject.workloads, {}
    with subject.scoring_server() as server:
        for tokens in (1_000, 30_000):
            firsts, later = [], defaultdict(list)
            for _ in range(max(1, subject.rounds // 4)):
                request = workloads.sentence() | {"context": workloads.document(tokens)}
                firsts.append(server.score(request).milliseconds)
                later["the same again"].append(server.score(request).milliseconds)
                later["another question"].append(server.score(request | workloads.sentence()).milliseconds)
            first_times[tokens] = first = median(firsts)
            yield f"{tokens:,} tokens, the first request", f"{first:,.1f} ms"
            for name, times in later.items():
                yield f"{tokens:,} tokens, {name}", f"{median(times):,.1f} ms, {median(times) / first:.2f} of the first"
    yield "30,000 tokens against 1,000", f"{first_times[30_000] / first_times[1_000]:.2f} times the cost"
