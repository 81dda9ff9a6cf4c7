"""The hashes by which a probe knows its model. Probe files hold them, so they must not change."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor
from transformers.utils.hub import cached_file

INDEX, SINGLE_FILE = "model.safetensors.index.json", "model.safetensors"
EMBEDDINGS = ("embed_tokens", "embed_in", "embeddings", "word_embeddings", "tok_embeddings", "wte")
"""What architectures call their table of tokens."""


def fingerprint(tensors: Iterable[Tensor]) -> str:
    """A hash of a few values from the middle of each tensor."""
    digest = hashlib.sha256()
    for tensor in tensors:
        values = tensor.detach().flatten()[tensor.numel() // 2 :][:1024]
        digest.update(values.to(torch.bfloat16).float().cpu().numpy().astype("<f4").tobytes())
    return digest.hexdigest()[:16]


def layers_fingerprint(parameters: Iterable[Tensor]) -> str:
    """A hash of a few values of each matrix, in any order, which a copy in another floating-point type keeps."""
    samples = (tensor.detach().flatten()[tensor.numel() // 2 :][:256] for tensor in parameters if tensor.dim() > 1)
    # float16 rounds its smallest values more coarsely than bfloat16 does.
    kept = (torch.where(values.abs() < 2**-13, 0, values) for values in (sample.bfloat16() for sample in samples))
    return hashlib.sha256("".join(sorted({fingerprint([values]) for values in kept})).encode()).hexdigest()[:16]


def _weight_files(model: str, **source: Any) -> list[Path]:
    options = source | {"local_files_only": True, "_raise_exceptions_for_connection_errors": False}
    options |= {"_raise_exceptions_for_missing_entries": False}
    if index := cached_file(model, INDEX, **options):
        names = set(json.loads(Path(index).read_bytes())["weight_map"].values())
        return [Path(index).with_name(name) for name in sorted(names)]
    if single := cached_file(model, SINGLE_FILE, **options):
        return [Path(single)]
    raise OSError(f"PiNose knows a model by its safetensors files, and finds none for {model}.")


def fingerprints_of_files(model: str, **source: Any) -> tuple[str, str]:
    """Of the embeddings and of all matrices, for a folder or a downloaded hub model. The files are mapped, not read."""
    tensors: dict[str, Tensor] = {}
    for path in _weight_files(model, **source):
        with safe_open(path, "pt") as file:
            tensors |= {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    tables = [tensor for name, tensor in tensors.items() if name.removesuffix(".weight").endswith(EMBEDDINGS)]
    largest = sorted(tables, key=Tensor.numel)[-1:]
    weights = (tensor for name, tensor in tensors.items() if not name.endswith(".bias"))  # GPT-2 stores masks so.
    return fingerprint(largest), layers_fingerprint(weights)
