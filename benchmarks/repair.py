"""What --on-flag repair makes of wrong answers, with the probe's own model as the upstream that writes the repairs.

Each wrong answer is planted as the upstream's first reply. Only a reader can tell whether a repair is right, so read
the output, and count.
"""

import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

import httpx
import typer

from benchmarks.harness import Item, Server, running, upstream
from pinose.core.request import DEFAULT_PROBE
from pinose.models.executors.local.executor import LocalExecutor
from pinose.models.executors.writing import Sampling, Writing
from pinose.models.probe.file import load_probe
from pinose.offline.pipeline.journal import append, read_journal

PATIENCE_SECONDS = 3600
MAX_TOKENS = 128


@dataclass
class Case:
    line: int
    messages: list[Item]
    planted: str
    drafts: list[str] = field(default_factory=list)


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


def _completion(text: str, prompt_tokens: int = 0, completion_tokens: int = 0, finish_reason: object = "stop") -> bytes:
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens}
    return json.dumps({"choices": [choice], "usage": usage}).encode()


def _answer(chat: Item, cases: dict[int, Case], writer: LocalExecutor) -> Iterator[bytes]:
    """The planted answer to a case's first call, and the model's to the later ones."""
    case = cases[chat["case"]]
    if chat["messages"] == case.messages:
        yield _completion(case.planted)
        return
    turns = [(turn["role"], turn["content"] or "") for turn in chat["messages"]]
    prompt = writer.model.tokenizer.encode_chat(turns)
    (written,) = writer.complete([Writing(prompt, Sampling(MAX_TOKENS))])
    case.drafts.append(written.text)
    yield _completion(written.text, sum(map(len, prompt)), written.tokens, written.finish_reason)


def _try(case: Case, guard: Server) -> Item:
    began, writing, checking = time.perf_counter(), time.process_time(), guard.cpu_seconds()
    chat = {"messages": case.messages, "case": case.line}
    reply = httpx.post(f"{guard.url}/v1/chat/completions", json=chat, timeout=PATIENCE_SECONDS).raise_for_status()
    return asdict(case) | {
        "action": reply.headers["x-action"],
        "seconds": round(time.perf_counter() - began, 2),
        "cpu_seconds_writing": round(time.process_time() - writing, 2),
        "cpu_seconds_checking": round(guard.cpu_seconds() - checking, 2),
        "usage": reply.json()["usage"],
        "detection": reply.json()["choices"][0]["detection"],
    }


def _run(cases: dict[int, Case], output: Path, probe: str, attempts: int) -> None:
    serve = ["pinose", "serve", "--probe", probe, "--port", "0", "--no-generate"]
    serve += ["--request-timeout", str(PATIENCE_SECONDS), "--upstream-timeout", str(PATIENCE_SECONDS)]
    serve += ["--on-flag", "repair", "--repair-attempts", str(attempts)]
    model = load_probe(probe).model
    writer = LocalExecutor.load(model.id, model.revision)
    with (
        upstream(lambda chat: _answer(chat, cases, writer)) as url,
        running(*serve, "--upstream", url) as guard,
    ):
        for case in cases.values():
            append(output, [_try(case, guard)])


def _medians(rows: list[Item]) -> dict[str, float]:
    costs = [row | row["usage"] for row in rows]
    names = ("seconds", "cpu_seconds_writing", "cpu_seconds_checking", "prompt_tokens", "completion_tokens")
    return {name: round(median(cost[name] for cost in costs), 1) for name in names} if rows else {}


def _figures(rows: list[Item]) -> dict[str, object]:
    """A planted answer costs nothing to write, so all writing and all tokens are the repairs'."""
    return {
        "wrong answers": len(rows),
        "actions": Counter(row["action"] for row in rows),
        "medians, not flagged": _medians([row for row in rows if not row["drafts"]]),
        "medians, flagged": _medians([row for row in rows if row["drafts"]]),
    }


def main(file: Path, output: Path, probe: str = DEFAULT_PROBE, answers: int = 50, attempts: int = 1) -> None:
    """Tries the first `answers` rows of `file` whose `label` is false, except those that `output` already has.

    `file` is JSON Lines, with `messages`, or with `context`, `question` and `response`.
    """
    done = {row["line"] for row in read_journal(output)}
    if cases := {case.line: case for case in list(_wrong_answers(file))[:answers] if case.line not in done}:
        _run(cases, output, probe, attempts)
    print(json.dumps(_figures(read_journal(output)), indent=2))


if __name__ == "__main__":
    typer.run(main)
