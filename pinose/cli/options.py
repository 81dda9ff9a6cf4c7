"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from pinose.core.request import DEFAULT_PROBE

FOUND_FAULT = 3
"""The exit code of a command that ran to its end, and found fault with some rows."""

Probe = Annotated[str | None, Option(help=f"A shipped probe's name, or a file. Default: {DEFAULT_PROBE}.")]
ProbeModel = Annotated[str | None, Option(help="Where the probe's model is, if not where the probe says.")]
Model = Annotated[str, Option(help="The model to probe: a Hugging Face name or a folder.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[str, Option(help="auto (int8 on a CPU, half on a GPU), int8, float32, float16 or bfloat16.")]
Vllm = Annotated[str | None, Option(metavar="URL", help="A vLLM that has the model, so that no weights are loaded.")]
VllmApiKey = Annotated[str | None, Option(envvar="PINOSE_VLLM_API_KEY", help="That vLLM's key.")]
Threshold = Annotated[float | None, Option(min=0, max=1, help="Flag below this. Default: the probe's own.")]
Recipe = Annotated[
    Literal["default", "paper"],
    Option(help="default: chat replies and documents. paper: the paper's own."),
]
Corpus = Annotated[Path | None, Option(help="Questions, responses and labels. Default: the shipped corpus.")]
Cache = Annotated[Path | None, Option(help="A folder for stored features. Default: ~/.cache/pinose.")]
Limit = Annotated[int | None, Option(min=1, help="Use only the first rows of each file.")]
ProbeOutput = Annotated[Path, Option("--output", "-o", help="The probe file to write.")]
Column = Annotated[str | None, Option(help="The column's name, if it is not a usual one.")]
Encoding = Annotated[str | None, Option(help="The file's encoding, if it is not found correctly.")]
Policy = Annotated[str | None, Option(help="Use only this policy's rows of the audit log.")]
Feedback = Annotated[Path | None, Option(help="The file of the audit log's labels. Default: the one beside it.")]
