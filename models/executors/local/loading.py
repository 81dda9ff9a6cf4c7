"""From a model's name or folder to its checkpoint, mapped from its files."""

import functools
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import CONFIG_MAPPING, AutoModelForCausalLM
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from pinose.models.executors.hub import (
    cached_first,
    cannot_load,
    read_config,
    read_tokenizer,
    refusal_of_quantized,
    without_loading_bar,
)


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


def read_checkpoint(name: str, revision: str | None = None) -> Checkpoint:
    """From the cache, with no network, if the model is there. Code from its repository is never run."""
    try:
        return cached_first(functools.partial(_read, name, revision=revision))
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        raise cannot_load(name, error) from error


def _read(name: str, **source: Any) -> Checkpoint:
    config = read_config(name, **source)
    kind = json.loads(config.read_bytes()).get("model_type")
    if kind in CONFIG_MAPPING and kind not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        raise cannot_load(name, OSError(f"{kind} is not a causal language model. Use a checkpoint for text alone."))
    tokenizer = read_tokenizer(name, **source)
    with without_loading_bar():
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            name, dtype="auto", output_loading_info=True, trust_remote_code=False, use_kernels=False, **source
        )
    model, report = loaded
    if report["missing_keys"]:
        raise OSError(f"it has no weights for {min(report['missing_keys'])}")
    if any("weight_scale" in key for key in report["unexpected_keys"]):
        raise refusal_of_quantized(name, "with scales that its config does not declare")
    commit = None if Path(name).is_dir() else config.parent.name
    return Checkpoint(name, commit, model, tokenizer, commit or _folder_id(config))


def _folder_id(config: Path) -> str:
    """A hash of the config, and of the size and time of each file of weights beside it."""
    files = sorted(path for path in config.parent.iterdir() if path.suffix in (".safetensors", ".bin"))
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.sha256(config.read_bytes() + repr(stamps).encode()).hexdigest()
