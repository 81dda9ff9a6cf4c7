"""What --on-flag repair makes of wrong answers, with the probe's own model as the upstream that writes the repairs.

Each wrong answer is planted as the upstream's first reply. Only a reader can tell whether a repair is right, so read
the output, and count.
"""

import json
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import mean, median

import httpx
import typer

from benchmarks.harness import Item, Server, running, upstream
from pinose.core.request import DEFAULT_PROBE
from pinose.offline.pipeline.journal import append, read_journal

PATIENCE_SECONDS = 3600
MAX_TOKENS = 128


@dataclass
class Case:
    line: int
    messages: list[Item]
    planted: str
    drafts: list[str] = field(default_factory=list)
    asked_again_at: float | None = None


def _wrong_answers(path: Path) -> Iterator[Case]:
    for line, row in enumerate(map(json.loads, path.read_bytes().splitlines()), 1):
        if row["label"] is not False:
            continue
        *messages, answer = row.get("messages") or [
            {"role": "system", "content": row["context"]},
            {"role": "user", "content": row["question"]},
            {"role": "assistant", "content": row["response"]},
        ]
        yield Case(line, messages, answer["content"])


def _answer(chat: Item, cases: dict[int, Case], model: Server) -> Iterator[bytes]:
    """The planted answer to a case's first call, and the model's to the later ones."""
    case = cases[chat.pop("case")]
    if chat["messages"] == case.messages:
        message = {"role": "assistant", "content": case.planted}
        usage = {"prompt_tokens": 0, "completion_tokens": 0}
        yield json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}).encode()
        return
    case.asked_again_at = case.asked_again_at or time.perf_counter()
    reply = _complete(model, chat)
    case.drafts.append(reply.json()["choices"][0]["message"]["content"])
    yield reply.content


def _complete(server: Server, chat: Item) -> httpx.Response:
    return httpx.post(f"{server.url}/v1/chat/completions", json=chat, timeout=PATIENCE_SECONDS).raise_for_status()


def _try(case: Case, guard: Server) -> Item:
    reply = _complete(guard, {"messages": case.messages, "temperature": 0, "max_tokens": MAX_TOKENS, "case": case.line})
    row = asdict(case)
    asked_again_at = row.pop("asked_again_at")
    return row | {
        "action": reply.headers["x-action"],
        "seconds_added": round(time.perf_counter() - asked_again_at, 2) if asked_again_at else 0,
        "usage": reply.json()["usage"],
        "detection": reply.json()["choices"][0]["detection"],
    }


def _run(cases: dict[int, Case], output: Path, probe: str, attempts: int, clients: int) -> None:
    serve = ["pinose", "serve", "--probe", probe, "--port", "0", "--max-generations", str(clients)]
    serve += ["--request-timeout", str(PATIENCE_SECONDS), "--upstream-timeout", str(PATIENCE_SECONDS)]
    repairing = ["--no-generate", "--on-flag", "repair", "--repair-attempts", str(attempts)]
    with (
        running(*serve) as model,
        upstream(lambda chat: _answer(chat, cases, model), "application/json") as url,
        running(*serve, *repairing, "--upstream", url) as guard,
        ThreadPoolExecutor(clients) as pool,
    ):
        servers = {"upstream": model, "guard": guard}
        counted = Counter({name: server.cpu_seconds() for name, server in servers.items()})
        for tried in as_completed(pool.submit(_try, case, guard) for case in cases.values()):
            # Each row takes what was spent since the last, so with several clients only the sum has a meaning.
            spent = {name: round(server.cpu_seconds() - counted[name], 2) for name, server in servers.items()}
            counted.update(spent)
            append(output, [tried.result() | {"cpu_seconds": spent}])


def _figures(rows: list[Item]) -> dict[str, object]:
    flagged = [row for row in rows if row["drafts"]]
    figures: dict[str, object] = {"wrong answers": len(rows), "actions": Counter(row["action"] for row in rows)}
    if flagged:
        figures["added to a flagged answer"] = {
            "seconds, median": median(row["seconds_added"] for row in flagged),
            "calls": round(mean(len(row["drafts"]) for row in flagged), 1),
            "prompt tokens": round(mean(row["usage"]["prompt_tokens"] for row in flagged)),
            "completion tokens": round(mean(row["usage"]["completion_tokens"] for row in flagged)),
            "the upstream's CPU seconds": round(sum(row["cpu_seconds"]["upstream"] for row in rows) / len(flagged), 1),
        }
        checks = sum(1 + len(row["drafts"]) for row in rows)
        figures["CPU seconds for a check"] = round(sum(row["cpu_seconds"]["guard"] for row in rows) / checks, 1)
    return figures


def main(
    file: Path, output: Path, probe: str = DEFAULT_PROBE, answers: int = 50, attempts: int = 1, clients: int = 1
) -> None:
    """Tries the first `answers` rows of `file` whose `label` is false, except those that `output` already has.

    `file` is JSON Lines, with `messages`, or with `context`, `question` and `response`. Several `clients` finish
    sooner, since their repairs are written together, but then the seconds added include waiting for each other.
    """
    done = {row["line"] for row in read_journal(output)}
    if cases := {case.line: case for case in list(_wrong_answers(file))[:answers] if case.line not in done}:
        _run(cases, output, probe, attempts, clients)
    print(json.dumps(_figures(read_journal(output)), indent=2))


if __name__ == "__main__":
    typer.run(main)
