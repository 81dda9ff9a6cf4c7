"""The server beside its peers, turn about in one run. docs/speed.md has the figures and what they mean."""

import functools
import json
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean, median
from typing import Annotated, Any

import numpy as np
import torch
import typer
from transformers import AutoModelForCausalLM

from benchmarks.harness import Item, Server, real_items, running
from benchmarks.peers import GENERATED_TOKENS, Peers, timed
from benchmarks.random_weights import SHAPES, random_engine, random_model
from pinose.core.request import DetectRequest
from pinose.models.engine.engine import Engine
from pinose.models.engine.events import Done
from pinose.models.engine.loading import load_engine
from pinose.models.probe.inputs import InputEncoder
from pinose.offline.llm.nli import Nli
from pinose.offline.progress import say

OURS = "PiNose over HTTP"
ROWS_A_ROUND = 5
Times = dict[str, list[float]]


def _tokens(engine: Engine, item: Item) -> int:
    (done,) = engine.run([DetectRequest(**item)])
    return done.tokens_read if isinstance(done, Done) else 0


def _turn_about(
    server: Server, engine: Engine, peers: Peers, items: Iterator[Item], rounds: int, extras: dict[str, Any]
) -> Times:
    """Every contender gets the same rows in each round, so a slow spell of the machine falls on them all."""
    times: Times = defaultdict(list)
    passes = {"transformers, float32": peers.plain_pass, "transformers, half depth": peers.half_pass}
    for number in range(-1, rounds):
        say(f"Round {number + 1} of {rounds}" if number >= 0 else "Warming up")
        rows = list(islice(items, ROWS_A_ROUND))
        replies = [server.ask(row) for row in rows]
        times[OURS] += [reply.milliseconds for reply in replies]
        times["of which scoring"] += [reply.body["timing_ms"]["score"] for reply in replies]
        for name, work in passes.items():
            times[name] += [timed(work, row) for row in rows]
        if number < 0:  # That round only warmed everything up.
            times.clear()
            continue
        if llama := extras.get("llama.cpp"):
            times["llama.cpp, Q8_0"] += llama([_tokens(engine, row) for row in rows])
        if number < extras["slow rounds"]:
            for name, work in extras["slow"].items():
                times[name].append(timed(work, rows[0]))
            times["PiNose on the rows of SelfCheckGPT"].append(replies[0].milliseconds)
    return times


def _under_load(server: Server, engine: Engine, peers: Peers, items: Iterator[Item], requests: int) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    rate = peers.best_matrix_rate()
    for clients in (1, 8, 64):
        say(f"Clients at once: {clients}")
        rows = list(islice(items, max(requests // 3, min(requests, clients * 24))))
        replies, throughput = server.load(rows, clients)
        rate = max(rate, peers.best_matrix_rate())
        p50, p99 = np.percentile([reply.milliseconds for reply in replies], [50, 99])
        tokens = fmean(_tokens(engine, row) for row in rows)
        figures[f"{clients} clients"] = {"requests": len(rows), "p50 ms": p50, "p99 ms": p99, "a second": throughput}
        if clients == 1:
            figures["share added by HTTP"] = median(
                one.milliseconds / one.body["timing_ms"]["score"] - 1 for one in replies
            )
    limit = rate / (tokens * peers.operations_per_token(engine.probe.depth))
    return figures | {
        "tokens a request": tokens,
        "best matrix Gop/s": rate / 1e9,
        "limit a second": limit,
        "share of the limit": throughput / limit,
    }


def _growth(server: Server, items: Iterator[Item]) -> dict[str, float]:
    """How much longer ten times the text takes, as ten sentences and as one."""
    ratios = defaultdict(list)
    for _ in range(3):
        rows = list(islice(items, 10))
        texts = [f"{row['question'].rstrip('?')} {row['response']}".replace(".", "") for row in rows]
        one = fmean(server.ask({"response": f"It is {text}."}).milliseconds for text in texts)
        for name, joint in (("as sentences", ". "), ("as one sentence", " and ")):
            ratios[name].append(
                server.ask({"response": joint.join(f"So is {text}" for text in texts)}).milliseconds / one
            )
    return {name: median(values) for name, values in ratios.items()}


def _plot(times: Times, path: Path) -> None:
    from matplotlib.figure import Figure

    shown = {
        name: median(values) for name, values in times.items() if not name.startswith(("of ", "generate", "PiNose on"))
    }
    names = sorted(shown, key=shown.__getitem__, reverse=True)
    figure = Figure(figsize=(7, 0.45 * len(names) + 0.8), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="median milliseconds a request")
    bars = axes.barh(
        names, [shown[name] for name in names], color=["#2459b8" if name == OURS else "silver" for name in names]
    )
    axes.bar_label(bars, fmt="{:,.0f}", padding=3)
    axes.set_xlim(min(shown.values()) / 2, max(shown.values()) * 2.5)
    figure.savefig(path, dpi=100)


def main(
    probe: str = "smollm2-1.7b",
    device: str = "cpu",
    precision: str = "auto",
    random_weights: Annotated[str | None, typer.Option(help=f"Instead of a probe, one of {', '.join(SHAPES)}.")] = None,
    rounds: int = 6,
    slow_rounds: Annotated[int, typer.Option(help="Rounds that also time generation and SelfCheckGPT.")] = 3,
    requests: Annotated[int, typer.Option(help="Requests at 64 clients.")] = 192,
    llama_bench: Annotated[str, typer.Option(help="llama.cpp's program; left out if it is not found.")] = "llama-bench",
    plot: Path | None = None,
) -> None:
    if random_weights:
        command = ["benchmarks.random_weights", random_weights, device, precision]
        engine, plain = random_engine(random_weights, device, precision), random_model(random_weights, device).float()
    else:
        command = ["pinose", "serve", "--port", "0", "--probe", probe, "--device", device, "--precision", precision]
        engine = load_engine(probe, device=device, precision=precision)
        plain = AutoModelForCausalLM.from_pretrained(engine.backbone.name, dtype=torch.float32).to(device)
    peers, items, backbone = Peers(engine, plain), cycle(real_items()), engine.backbone
    slow: dict[str, Callable[[Item], None]] = {
        "generate, transformers": peers.generate_plain,
        "generate, ours": peers.generate_ours,
    }
    if slow_rounds and not random_weights:
        nli = Nli(device=device)
        slow["SelfCheckGPT-NLI, transformers"] = functools.partial(peers.selfcheck_plain, nli)
        slow["SelfCheckGPT-NLI, our engine"] = functools.partial(peers.selfcheck_ours, nli)
    extras: dict[str, Any] = {"slow": slow, "slow rounds": slow_rounds}
    figures: dict[str, Any] = {"model": backbone.name, "layer": engine.probe.depth, "precision": backbone.precision}
    figures["hardware"] = (
        torch.cuda.get_device_name() if backbone.device.type == "cuda" else f"{torch.get_num_threads()} threads"
    )
    with tempfile.TemporaryDirectory() as folder, running(*command) as server:
        figures |= {"start-up s": server.start_seconds, "peak GB at start-up": server.gigabytes("VmHWM")}
        if device == "cpu" and (program := shutil.which(llama_bench)):
            from benchmarks import llama_cpp

            llama_cpp.write_model(plain.config, engine.probe.depth, model := Path(folder) / "model.gguf")
            opening = len(InputEncoder(backbone, next(iter(engine.probe.heads.values())).spec.template).prefix)
            extras["llama.cpp"] = lambda tokens: llama_cpp.milliseconds(
                program, model, opening, tokens, torch.get_num_threads()
            )
        times = _turn_about(server, engine, peers, items, rounds, extras)
        figures["median ms"] = {name: median(values) for name, values in times.items()}
        figures["tokens a second"] = {
            name: GENERATED_TOKENS * 1000 / median(times[name]) for name in times if name.startswith("generate")
        }
        figures |= _under_load(server, engine, peers, items, requests)
        figures["time for ten times the text"] = _growth(server, items)
        server.load([{"question": item["question"], "max_tokens": 16} for item in islice(items, 4)], 4)
        figures["GB while serving"] = server.gigabytes()
    with running(*command, "--no-generate") as server:
        server.load(list(islice(items, 32)), 32)
        figures["GB with --no-generate"] = server.gigabytes()
    print(json.dumps(json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 3)), indent=2))
    if plot:
        _plot(times, plot)


if __name__ == "__main__":
    typer.run(main)
