"""How long a streamed chat waits for PiNose, behind an upstream that writes more slowly than PiNose scores.

It starts both servers itself, on loopback. The upstream writes a ten-sentence answer word by word.
"""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from statistics import median

import httpx
import numpy as np
import typer

from benchmarks.harness import Item, Server, running, upstream
from pinose.core.request import DEFAULT_PROBE

SENTENCES = 10
QUESTION = [{"role": "user", "content": "Tell me about the old bridges of this valley."}]


def _sentence(number: int) -> str:
    """No two are the same, so that nothing is scored from a cache."""
    return f"A stone bridge with {2 + number % 7} arches was opened near the village in {1500 + number}."


@dataclass
class Script:
    """What the upstream writes next, and when it wrote each word."""

    words: list[str]
    seconds_a_word: float
    written_at: list[float]

    @classmethod
    def of(cls, text: str, seconds: float) -> "Script":
        first, *rest = text.split()
        return cls([first, *(f" {word}" for word in rest)], seconds / (1 + len(rest)), [])


def _event(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


def events(script: Script) -> Iterator[bytes]:
    for word in script.words:
        time.sleep(script.seconds_a_word)
        script.written_at.append(time.perf_counter())
        yield _event({"content": word})
    yield _event({}, "stop") + b"data: [DONE]\n\n"


def _scoring_milliseconds(server: Server, answer: str) -> float:
    reply = server.ask({"messages": [*QUESTION, {"role": "assistant", "content": answer}]})
    if reply.status != 200:
        raise SystemExit(f"/detect failed: {reply.body}")
    return reply.milliseconds


def stream(server: Server, script: Script, messages: list[Item]) -> tuple[list[float], float]:
    """The milliseconds from the upstream to the caller of each word, and from the last word to the verdict."""
    received, arrived_at, verdict_at = "", list[float](), 0.0
    word_ends = np.cumsum([len(word) for word in script.words])
    url = f"{server.url}/v1/chat/completions"
    with httpx.stream("POST", url, json={"messages": messages, "stream": True}, timeout=300) as reply:
        for line in reply.iter_lines():
            if not line.startswith("data: {"):
                continue
            now = time.perf_counter()
            (choice,) = json.loads(line.removeprefix("data: "))["choices"]
            received += choice["delta"].get("content", "")
            arrived_at += [now] * (int((word_ends <= len(received)).sum()) - len(arrived_at))
            if "detection" in choice:
                if choice["detection"]["status"] == "unscored":
                    raise SystemExit(f"The answer was not scored: {choice['detection']['error']}")
                verdict_at = now
    delays = [(arrived - written) * 1000 for arrived, written in zip(arrived_at, script.written_at, strict=True)]
    return delays, (verdict_at - script.written_at[-1]) * 1000


def main(probe: str = DEFAULT_PROBE, on_flag: str = "report", slower: float = 1.5, seconds: float = 40) -> None:
    """The upstream takes `slower` times as long to write a sentence as PiNose to score it. Nothing is flagged."""
    scripts: list[Script] = []
    sentences = map(_sentence, count())
    flags = ["--probe", probe, "--no-generate", "--on-flag", on_flag, "--threshold", "0", "--port", "0"]
    with (
        upstream(lambda _: events(scripts[-1])) as url,
        running("pinose", "serve", "--upstream", url, *flags) as server,
    ):
        one_sentence = median(_scoring_milliseconds(server, next(sentences)) for _ in range(7))
        whole_answer = _scoring_milliseconds(server, " ".join(next(sentences) for _ in range(SENTENCES)))
        word_delays: list[float] = []
        verdict_delays: list[float] = []
        began = time.perf_counter()
        while not scripts or time.perf_counter() - began < seconds:
            answer = " ".join(next(sentences) for _ in range(SENTENCES))
            scripts.append(Script.of(answer, slower * one_sentence / 1000 * SENTENCES))
            delays, verdict_delay = stream(server, scripts[-1], QUESTION)
            word_delays += delays
            verdict_delays.append(verdict_delay)
    figures = {
        "streams": len(scripts),
        "scoring one sentence, ms": one_sentence,
        "scoring ten sentences at once, ms": whole_answer,
        "last word to verdict, median ms": median(verdict_delays),
        "last word to verdict, most ms": max(verdict_delays),
        "last word to verdict, in sentences": median(verdict_delays) / one_sentence,
        "a word's delay, median ms": median(word_delays),
        "a word's delay, p99 ms": float(np.percentile(word_delays, 99)),
    }
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}, indent=2))


if __name__ == "__main__":
    typer.run(main)
