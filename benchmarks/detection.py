"""The server beside its peers, a part at a time. docs/speed.md has the figures and what they mean."""

import gc
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

import torch
import typer

from benchmarks import latency, proxy, resources, sampling, versions
from benchmarks.harness import Figure
from benchmarks.subject import Subject
from pinose.models.executors.local.random_model import SHAPES
from pinose.offline.diagnosis import machine_lines

_races = latency.Latency()
PARTS: dict[str, Callable[[Subject], Iterable[Figure]]] = {
    "transformers": _races.against_transformers,
    "engines": _races.against_engines,
    "replies": versions.replies,
    "waits": proxy.waits,
    "stream-cost": proxy.stream_cost,
    "long-neighbour": proxy.beside_long_documents,
    "growth": latency.growth,
    "documents": latency.documents,
    "load": resources.load,
    "neighbour": resources.neighbour,
    "start": resources.start,
    "memory": resources.memory,
    "sampling": sampling.sampling,
}


def _show(title: str, figures: Iterable[Figure]) -> None:
    print(title, flush=True)
    for label, value in figures:
        print(f"  {label}: {value}", flush=True)


def main(
    probe: Annotated[str | None, typer.Option(help="Default: the server's.")] = None,
    random_weights: Annotated[str | None, typer.Option(help=f"Instead of a probe, one of {', '.join(SHAPES)}.")] = None,
    only: Annotated[str, typer.Option(help=f"Some of {', '.join(PARTS)}, with commas between.")] = ",".join(PARTS),
    device: str = "cpu",
    precision: str = "auto",
    rounds: Annotated[int, typer.Option(min=1, help="One-sentence requests to time. Longer ones get fewer.")] = 6,
    requests: Annotated[int, typer.Option(min=1, help="The most requests in one spell of load.")] = 64,
    plot: Annotated[Path | None, typer.Option(help="Draw the one-sentence times of transformers and engines.")] = None,
    peer_folder: Annotated[Path | None, typer.Option(exists=True, help="Keeps ONNX Runtime's graph.")] = None,
    earlier: Annotated[Path | None, typer.Option(exists=True, help="A checkout, for replies and waits.")] = None,
    upstream_seconds: Annotated[float, typer.Option(min=0, help="What a reply takes to write, for waits.")] = 4,
) -> None:
    chosen = [name.strip() for name in only.split(",")]
    if unknown := set(chosen) - set(PARTS):
        raise typer.BadParameter(f"There is no part '{min(unknown)}'. Choose from {', '.join(PARTS)}.")
    if plot and not {"transformers", "engines"} & set(chosen):
        raise typer.BadParameter("--plot needs the part transformers or engines.")
    _show("machine", machine_lines(device))
    subject = Subject(
        probe, random_weights, device, precision, rounds, requests, peer_folder, earlier, upstream_seconds
    )
    model, path = subject.one_layer.model, subject.one_layer.path
    layers = f"{subject.probe.depth} of {model.layer_count} layers"
    _show("model", [(model.name, f"{layers}, {path.name}, kernel {path.kernel or 'of torch'}")])
    for name in chosen:
        _show(name, PARTS[name](subject))
        gc.collect()  # The next part needs the room of this one's models.
        torch.cuda.empty_cache()
    if plot:
        _races.plot(plot)


if __name__ == "__main__":
    typer.run(main)
