"""From a model's name or folder to its checkpoint, mapped from its files."""

import functools
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError
from safetensors import SafetensorError
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils.hub import cached_file
from transformers.utils.logging import set_tqdm_hook

from pinose.core.errors import ModelError, first_line

_Loaded = TypeVar("_Loaded")


@dataclass(frozen=True)
class Checkpoint:
    """A model as stored: on the CPU, in its own number format, mapped from its files."""

    name: str
    revision: str | None
    """The hub's commit; None for a folder."""
    model: Any
    tokenizer: Any
    files_id: str | None = None
    """Changes whenever the config or a file of weights does. None for a model that was never saved."""


def cached_first(read: Callable[..., _Loaded]) -> _Loaded:
    """Asks the hub only if the cache fails: with no network, each of its requests is retried at length."""
    try:
        return read(local_files_only=True)
    except (OSError, ValueError):
        return read()


def _cannot_load(name: str, error: Exception) -> ModelError:
    reason = first_line(error)
    if isinstance(error.__cause__, GatedRepoError):
        reason = f"it is gated. Accept its terms at https://huggingface.co/{name}, and set HF_TOKEN to your token."
    elif isinstance(error.__cause__, RepositoryNotFoundError):
        reason = "there is no such folder, and no public model of that name. For a private one, set HF_TOKEN."
    return ModelError(f"Cannot load the model '{name}': {reason}")


def _quantized(name: str, method: str) -> ModelError:
    return ModelError(
        f"Cannot load the model '{name}': its weights are quantized ({method}). "
        "Use the original checkpoint, in bfloat16, float16 or float32."
    )


def _read_config(name: str, **source: Any) -> Path:
    """The path of the model's config. A quantized checkpoint is refused here, before its weights are fetched."""
    if (path := cached_file(name, "config.json", **source)) is None:
        raise OSError("it has no config.json")
    config = json.loads(Path(path).read_bytes())
    for part in (config, config.get("text_config") or {}):
        if quantization := part.get("quantization_config"):
            raise _quantized(name, quantization.get("quant_method", "by an unnamed method"))
    return Path(path)


def read_checkpoint(name: str, revision: str | None = None) -> Checkpoint:
    """From the cache, with no network, if the model is there. Code from its repository is never run."""
    try:
        return cached_first(functools.partial(_read, name, revision=revision))
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        raise _cannot_load(name, error) from error


def check_exists(name: str) -> None:
    """Fetches only the model's config, so that a mistyped name is found before hours of other work."""
    try:
        _read_config(name)
    except (OSError, ValueError) as error:
        raise _cannot_load(name, error) from error


@contextmanager
def without_loading_bar() -> Iterator[None]:
    """Mapping a file is instant, and its bar would only litter the log. Downloads keep theirs."""
    earlier = set_tqdm_hook(lambda make, arguments, options: make(*arguments, **options | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(earlier)


def read_tokenizer(name: str, **source: Any) -> Any:
    """transformers makes up an empty tokenizer for a folder that has none, which this refuses."""
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **source)
    if not tokenizer("a", add_special_tokens=False)["input_ids"]:
        raise OSError("its tokenizer files are missing")
    return tokenizer


def _read(name: str, **source: Any) -> Checkpoint:
    config, tokenizer = _read_config(name, **source), read_tokenizer(name, **source)
    with without_loading_bar():
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            name, dtype="auto", output_loading_info=True, trust_remote_code=False, **source
        )
    model, report = loaded
    if report["missing_keys"]:
        raise OSError(f"it has no weights for {min(report['missing_keys'])}")
    if any("weight_scale" in key for key in report["unexpected_keys"]):
        raise _quantized(name, "with scales that its config does not declare")
    commit = None if Path(name).is_dir() else config.parent.name
    return Checkpoint(name, commit, model, tokenizer, commit or _folder_id(config))


def _folder_id(config: Path) -> str:
    """A hash of the config, and of the size and time of each file of weights beside it."""
    files = sorted(path for path in config.parent.iterdir() if path.suffix in (".safetensors", ".bin"))
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.sha256(config.read_bytes() + repr(stamps).encode()).hexdigest()


def fingerprint(tensors: Iterable[Tensor]) -> str:
    """A hash of a few values from the middle of each tensor. Probe files hold one: it must not change."""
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
