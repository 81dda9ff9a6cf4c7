"""What the proxy's callers wait for, behind an upstream on loopback that writes at a set pace."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

from benchmarks.harness import Figure, Item, Server, upstream
from benchmarks.streaming import Script, events, stream
from benchmarks.subject import Subject
from benchmarks.workloads import Workloads

REPLY_TOKENS, DOCUMENT_TOKENS = 100, 300


@dataclass
class _Writer:
    """Plays the upstream, for one chat at a time."""

    script: Script

    def plan(self, sentences: list[str], seconds: float) -> Script:
        self.script = Script.of(" ".join(sentences), seconds)
        return self.script

    def answer(self, chat: Item) -> Iterator[bytes]:
        if chat.get("stream"):
            yield from events(self.script)
            return
        time.sleep(self.script.seconds_a_word * len(self.script.words))
        self.script.written_at.append(time.perf_counter())
        message = {"role": "assistant", "content": "".join(self.script.words)}
        yield json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}).encode()


@contextmanager
def _proxies(subject: Subject) -> Iterator[tuple[_Writer, dict[str, Server]]]:
    writer = _Writer(Script([], 0, []))
    with upstream(writer.answer) as url, subject.versions("--upstream", url) as servers:
        yield writer, servers


def _chat(workloads: Workloads) -> tuple[list[Item], list[str]]:
    """Messages with new documents, and the sentences of a reply that they hold."""
    question, sentences = workloads.question_and_sentences(1)
    while workloads.tokens_in(sentences) < REPLY_TOKENS - 5:
        sentences += workloads.question_and_sentences(1)[1]
    document = workloads.document(DOCUMENT_TOKENS, holding=sentences)
    return [{"role": "system", "content": document}, {"role": "user", "content": question}], sentences


def _cost(server: Server, messages: list[Item], sentences: list[str]) -> float:
    return server.score({"messages": [*messages, {"role": "assistant", "content": " ".join(sentences)}]}).milliseconds


def _whole_reply(server: Server, script: Script, messages: list[Item]) -> float:
    """The milliseconds from the upstream's end to the caller."""
    reply = server.ask({"messages": messages}, "/v1/chat/completions")
    if reply.status != 200 or reply.body["choices"][0]["detection"]["status"] != "scored":
        raise SystemExit(f"The answer was not scored: {reply.body}")
    return (time.perf_counter() - script.written_at[-1]) * 1000


def waits(subject: Subject) -> Iterator[Figure]:
    """Each wait, beside the cost of the same text through /detect once its documents have been read."""
    found: dict[str, list[tuple[float, float]]] = defaultdict(list)
    seconds = subject.upstream_seconds
    with _proxies(subject) as (writer, servers):
        for _ in range(max(1, subject.rounds // 3)):
            messages, sentences = _chat(subject.workloads)
            for name, server in servers.items():
                wait = _whole_reply(server, writer.plan(sentences, seconds), messages)
                found[f"a whole reply, {name}"].append((wait, _cost(server, messages, sentences)))
            messages, sentences = _chat(subject.workloads)
            for name, server in servers.items():
                _, wait = stream(server, writer.plan(sentences, seconds), messages)
                found[f"a stream, against its last sentence, {name}"].append(
                    (wait, _cost(server, messages, sentences[-1:]))
                )
    yield "the upstream", f"about {REPLY_TOKENS} tokens in {seconds:g} s, after {DOCUMENT_TOKENS} of new documents"
    for name, pairs in found.items():
        wait, cost = map(median, zip(*pairs, strict=True))
        yield name, f"waits {wait:,.0f} ms, costs {cost:,.0f} ms, {median(a / b for a, b in pairs):.2f} times"


def stream_cost(subject: Subject) -> Iterator[Figure]:
    """The server's CPU time. The upstream is about as fast as the model, so sentences are read one by one."""
    writer = _Writer(Script([], 0, []))
    with upstream(writer.answer) as url, subject.scoring_server("--upstream", url) as server:
        for count, rounds in ((5, max(1, subject.rounds // 2)), (50, max(1, subject.rounds // 6))):
            ratios = []
            for _ in range(rounds):
                question, sentences = subject.workloads.question_and_sentences(count)
                messages = [{"role": "user", "content": question}]
                began = server.cpu_seconds()
                seconds = _cost(server, messages, sentences) / 1000
                between = server.cpu_seconds()
                stream(server, writer.plan(sentences, 1.3 * seconds), messages)
                ratios.append((server.cpu_seconds() - between) / (between - began))
            yield f"{count} sentences as a stream", f"{median(ratios):.2f} times the cost of the same text whole"


def beside_long_documents(subject: Subject) -> Iterator[Figure]:
    """One sentence's time alone, and at its worst while another request's 1 MB of documents is searched and read."""
    workloads = subject.workloads
    with subject.scoring_server() as server, ThreadPoolExecutor(1) as other:
        item = workloads.sentence()
        alone = median(server.score(item).milliseconds for _ in range(3))
        pass_tokens = subject.one_layer.backbone.pass_tokens
        a_pass = server.score(item | {"context": workloads.document(pass_tokens - 40)}).milliseconds
        long = other.submit(server.score, workloads.sentence() | {"context": workloads.document(250_000)[:1_000_000]})
        beside = [server.score(item).milliseconds]
        while not long.done():
            beside.append(server.score(item).milliseconds)
    yield "the request with 1 MB", f"{long.result().milliseconds:,.0f} ms"
    yield "one sentence", f"{alone:,.0f} ms alone, and at most {max(beside):,.0f} ms in {len(beside)} tries beside it"
    yield "the delay", f"{(max(beside) - alone) / a_pass:.2f} of a full pass, which takes {a_pass:,.0f} ms"
