"""`pinose vllm`."""

from typing import Annotated, Literal

from typer import Option

from pinose.cli import options
from pinose.core.errors import InputError
from pinose.core.request import DEFAULT_PROBE
from pinose.models.executors.vllm.command import PORT, serve_line
from pinose.offline.progress import say


def vllm(
    probe: Annotated[
        list[str] | None, Option(help=f"A shipped probe's name, or a file. Repeatable. Default: {DEFAULT_PROBE}.")
    ] = None,
    model: options.ProbeModel = None,
    recipe: Annotated[
        Literal["default", "paper"] | None, Option(help="With --model, for a probe that is yet to be made.")
    ] = None,
) -> None:
    """Print the `vllm serve` line that gives a probe its hidden states."""
    if recipe and (probe or not model):
        raise InputError("--recipe goes with --model, and without --probe.")
    print(_line_for_recipe(model, recipe) if model and recipe else _line_for_probes(probe or [], model))
    say(f"Once that runs, pass --vllm http://127.0.0.1:{PORT} to `pinose serve` or another command.")


def _line_for_recipe(model: str, recipe: str) -> str:
    from pinose.models.executors.vllm.loading import describe_unloaded
    from pinose.offline.training.recipes import recipe_for

    described = describe_unloaded(model)
    return serve_line(model, described.revision, recipe_for(recipe, described).layers)


def _line_for_probes(names: list[str], model: str | None) -> str:
    from pinose.models.probe.file import choose_probe, load_probe

    probes = [load_probe(name) for name in names] or [choose_probe(None, model)]
    own = probes[0].model
    if any(probe.model.fingerprint != own.fingerprint for probe in probes):
        raise InputError("These probes are for different models, and one vLLM serves one.")
    layers = (layer for probe in probes for head in probe.heads.values() for layer in head.spec.layers)
    return serve_line(model or own.id, own.revision if model in (None, own.id) else None, layers)
