"""Whole replies over HTTP, turn about with an earlier version if one is given."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import fmean, median

from benchmarks.harness import Figure, Item, metric
from benchmarks.latency import REST_SECONDS
from benchmarks.subject import Subject
from benchmarks.workloads import Workloads

DOCUMENT_TOKENS = 500


def _with_documents(workloads: Workloads, in_messages: bool) -> Item:
    """The documents hold the reply's five sentences, so they settle each."""
    question, sentences = workloads.question_and_sentences()
    document = workloads.document(DOCUMENT_TOKENS, holding=sentences)
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": " ".join(sentences)}]
    if in_messages:
        return {"messages": [{"role": "system", "content": document}, *messages]}
    return {"messages": messages, "context": document}


def replies(subject: Subject) -> Iterator[Figure]:
    workloads, long_rounds = subject.workloads, max(1, subject.rounds // 3)
    kinds: dict[str, tuple[Callable[[], Item], int]] = {"a five-sentence reply": (workloads.reply, subject.rounds)}
    if subject.probe.reads_documents:
        kinds["with new documents in context"] = (lambda: _with_documents(workloads, False), long_rounds)
        kinds["with new documents in the messages"] = (lambda: _with_documents(workloads, True), long_rounds)
    with subject.versions() as servers:
        for kind, (make, rounds) in kinds.items():
            times, tokens = defaultdict(list), defaultdict(list)
            for item in [make() for _ in range(rounds)]:
                for name, server in servers.items():
                    time.sleep(REST_SECONDS)
                    before = metric(server, "tokens_total")
                    times[name].append(server.score(item).milliseconds)
                    tokens[name].append(metric(server, "tokens_total") - before)
            yield kind, f"{rounds} requests"
            ours = next(iter(times.values()))
            for name, own in times.items():
                ratio = median(theirs / our for theirs, our in zip(own, ours, strict=True))
                yield f"  {name}", f"{fmean(tokens[name]):.0f} tokens, {median(own):,.0f} ms, {ratio:.2f} times ours"
        yield from ((f"memory of {name}", f"{server.gigabytes():.2f} GB") for name, server in servers.items())
