"""What --on-flag repair makes of wrong answers to documents, with a real model writing the repairs.

The first answer to each question is planted, so that it is surely wrong. Every later call goes to `upstream`, an
OpenAI-compatible server such as `pinose serve`. Answers are sorted by the figures in them, so read `--output` too.
"""

import json
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import typer

from benchmarks.harness import running
from pinose.core.request import DEFAULT_PROBE

FACTS = [
    ("How long is the warranty?", "The warranty lasts {} months."),
    ("How long do I have to return it?", "It can be returned within {} days of delivery."),
    ("What does delivery cost?", "Delivery costs {} euros."),
    ("How heavy is it?", "It weighs {} kilograms."),
    ("How long does it take to assemble?", "Assembly takes about {} minutes."),
]
PRODUCTS = ["desk", "bookcase", "rowing machine", "garden bench", "wardrobe", "cargo bike", "piano stool"]


@dataclass(frozen=True)
class Case:
    document: str
    question: str
    planted: str
    right_figure: int


def _cases(count: int) -> Iterator[Case]:
    """In every other one, the wrong figure is that of another line of the document."""
    draw = random.Random(0)
    for number, (question, fact) in enumerate(islice(cycle(FACTS), count)):
        unused, *figures = draw.sample(range(6, 90), len(FACTS) + 1)
        lines = [line.format(figure) for (_, line), figure in zip(FACTS, figures, strict=True)]
        right = figures.pop(number % len(FACTS))
        document = f"Answer from this product sheet.\n\nOur {draw.choice(PRODUCTS)}\n\n{' '.join(lines)}"
        yield Case(document, question, fact.format(draw.choice(figures) if number % 2 else unused), right)


@contextmanager
def _planting(upstream: str) -> Iterator[str]:
    """The URL of a server that answers a chat's first call with its `planted` field, and relays the others."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
            message = {"role": "assistant", "content": asked.pop("planted")}
            status, body = 200, json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
            if any(earlier["role"] == "assistant" for earlier in asked["messages"]):
                reply = httpx.post(f"{upstream.rstrip('/')}/chat/completions", json=asked, timeout=600)
                status, body = reply.status_code, reply.content
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def _outcome(case: Case, action: str, answer: str) -> str:
    if action != "repair":
        return "blocked" if action == "block" else "never flagged"
    figures = set(map(int, re.findall(r"\d+", answer)))
    if not figures:
        return "repaired, with no figure"
    is_right = case.right_figure in figures and case.planted not in answer
    return "repaired and right" if is_right else "repaired and still wrong"


def _try(case: Case, port: int, model: str) -> dict[str, Any]:
    messages = [{"role": "system", "content": case.document}, {"role": "user", "content": case.question}]
    chat = {"model": model, "messages": messages, "temperature": 0, "max_tokens": 96, "planted": case.planted}
    began = time.perf_counter()
    reply = httpx.post(f"http://127.0.0.1:{port}/v1/chat/completions", json=chat, timeout=1800).raise_for_status()
    seconds = time.perf_counter() - began
    answer = reply.json()["choices"][0]["message"]["content"]
    outcome = _outcome(case, reply.headers["x-action"], answer)
    return asdict(case) | {"answer": answer, "outcome": outcome, "seconds": round(seconds, 2)}


def main(
    upstream: str,
    output: Path,
    model: str = "default",
    probe: str = DEFAULT_PROBE,
    answers: int = 50,
    attempts: int = 1,
) -> None:
    """`upstream` is a URL that ends in /v1. The time added is that over blocking the same answer."""
    flags = ["--probe", probe, "--no-generate", "--port", "0", "--repair-attempts", str(attempts)]
    rows = {}
    with _planting(upstream) as url:
        for on_flag in ("block", "repair"):
            with running("pinose", "serve", "--upstream", url, "--on-flag", on_flag, *flags) as server:
                rows[on_flag] = [_try(case, server.port, model) for case in _cases(answers)]
    output.write_text("".join(json.dumps(row) + "\n" for row in rows["repair"]))
    pairs = zip(rows["block"], rows["repair"], strict=True)
    added = [repaired["seconds"] - blocked["seconds"] for blocked, repaired in pairs if blocked["outcome"] == "blocked"]
    figures: dict[str, object] = {"wrong answers": answers, **Counter(row["outcome"] for row in rows["repair"])}
    figures["seconds added to a flagged answer, median"] = round(median(added), 2) if added else None
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    typer.run(main)
