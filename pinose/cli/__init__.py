"""The `pinose` command. Commands import torch only when they run, so that `--help` is quick."""

import io
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from pinose.cli import ablate, build, compare, detect, doctor, evaluate, review, score, serve, train, tune, vllm
from pinose.core.errors import PinoseError
from pinose.core.memory import explaining_out_of_memory

app = typer.Typer(
    help="Tells in one forward pass whether an LLM's answer is likely to be false.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"pinose {version('pinose')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


app.command()(serve.serve)
app.command()(vllm.vllm)
app.command()(detect.detect)
app.command()(score.score)
app.command()(compare.compare)
app.command()(review.review)
app.command()(tune.tune)
app.command()(build.build)
app.command()(train.train)
app.command()(tune.calibrate)
app.command("eval")(evaluate.evaluate)
app.command()(ablate.ablate)
app.command()(doctor.doctor)


def main() -> None:
    """The one map from errors to exit codes: 1 for a mistake or a failure, 2 for bad usage, 130 for Ctrl-C."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if "OMP_WAIT_POLICY" not in os.environ:
        # By default a waiting thread spins for milliseconds, on the core that its delayed partner needs.
        os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # An answer may not fit the terminal's encoding.
    try:
        with explaining_out_of_memory():
            app()
    except PinoseError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
