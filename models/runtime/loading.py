"""From a model's name or folder to its weights, on their device and in their precision."""

import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.pytorch_utils import Conv1D
from transformers.utils.hub import cached_file
from transformers.utils.logging import set_tqdm_hook

from pinose.core.errors import ModelError, first_line
from pinose.models.runtime import attention, hardware
from pinose.models.runtime.cpu import int8
from pinose.models.runtime.cpu.fused import FusedBlock
from pinose.models.runtime.cpu.linear import Int8Linear, Kernel

_Loaded = TypeVar("_Loaded")


@dataclass(frozen=True)
class Checkpoint:
    """A model as stored: on the CPU, in its own number format, mapped from its files."""

    name: str
    revision: str | None
    """The hub's commit; None for a folder."""
    model: Any
    tokenizer: Any


def cached_first(read: Callable[..., _Loaded]) -> _Loaded:
    """Asks the hub only if the cache fails: with no network, each of its requests is retried at length."""
    try:
        return read(local_files_only=True)
    except (OSError, ValueError):
        return read()


def read_checkpoint(name: str, revision: str | None = None) -> Checkpoint:
    """From the cache, with no network, if the model is there. Code from its repository is never run."""
    try:
        return cached_first(functools.partial(_read, name, revision=revision))
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise ModelError(f"Cannot load the model '{name}': {first_line(error)}") from error


def check_exists(name: str) -> None:
    """Fetches only the model's config, so that a mistyped name is found before hours of other work."""
    try:
        if cached_file(name, "config.json") is None:
            raise OSError("it has no config.json")
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot load the model '{name}': {first_line(error)}") from error


@contextmanager
def _without_loading_bar() -> Iterator[None]:
    """Mapping a file is instant, and its bar would only litter the log. Downloads keep theirs."""
    earlier = set_tqdm_hook(lambda make, arguments, options: make(*arguments, **options | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(earlier)


def read_tokenizer(name: str, **source: Any) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **source)
    if not tokenizer("a", add_special_tokens=False)["input_ids"]:
        raise OSError("its tokenizer files are missing")
    return tokenizer


def _read(name: str, **source: Any) -> Checkpoint:
    config, tokenizer = cached_file(name, "config.json", **source), read_tokenizer(name, **source)
    with _without_loading_bar():
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            name, dtype="auto", output_loading_info=True, trust_remote_code=False, **source
        )
    model, report = loaded
    if report["missing_keys"]:
        raise OSError(f"it has no weights for {min(report['missing_keys'])}")
    commit = None if config is None or Path(name).is_dir() else Path(config).parent.name
    return Checkpoint(name, commit, model, tokenizer)


def fingerprint(tensors: Iterable[Tensor]) -> str:
    """A hash of a few values from the middle of each tensor. Probe files hold one: it must not change."""
    digest = hashlib.sha256()
    for tensor in tensors:
        values = tensor.detach().flatten()[tensor.numel() // 2 :][:1024]
        digest.update(values.to(torch.bfloat16).float().cpu().numpy().astype("<f4").tobytes())
    return digest.hexdigest()[:16]


def find_blocks(model: Any) -> nn.ModuleList:
    """The model's stack of decoder layers, whatever the architecture calls it."""
    count = model.config.get_text_config().num_hidden_layers
    for module in model.get_decoder().modules():
        if isinstance(module, nn.ModuleList) and len(module) == count:
            return module
    raise ModelError(f"Cannot find the {count} layers of this {model.config.model_type} model.")


def can_pack(model: Any) -> bool:
    """Whether tokens meet only in attention, and that attention is the kind that `attention.py` computes."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ())
    unusual = any(isinstance(module, nn.Conv1d) or hasattr(module, "sinks") for module in model.modules())
    latent = hasattr(config, "kv_lora_rank")
    plain = kinds <= {"full_attention", "sliding_attention"} and not unusual and not latent
    return bool(model.is_backend_compatible()) and plain


def _quantize(module: nn.Module, kernel: Kernel) -> None:
    for name, child in module.named_children():
        # Exact types: a subclass may do more than multiply.
        if type(child) is nn.Linear and kernel.fits(child.out_features, child.in_features):
            setattr(module, name, Int8Linear([child.weight], child.bias, kernel))
        elif type(child) is Conv1D and kernel.fits(child.nf, child.nx):
            setattr(module, name, Int8Linear([child.weight.T], child.bias, kernel))
        else:
            _quantize(child, kernel)


def _widen_on_lookup(model: Any) -> Tensor | None:
    """The embedding table, if it can stay in its stored format: the same values from half the memory."""
    embeddings = model.get_input_embeddings()
    if type(embeddings) is not nn.Embedding or hasattr(model.get_output_embeddings(), "weight"):  # It may be tied.
        return None
    embeddings.register_forward_hook(lambda _module, _tokens, rows: rows.float())
    return embeddings.weight


def convert(model: Any, blocks: nn.ModuleList, device: torch.device, precision: str, packed: bool) -> str:
    """Convert the model in place, a layer at a time, and return the precision that it really has."""
    model.eval().requires_grad_(False)
    if packed:
        model.set_attn_implementation(attention.IMPLEMENTATION)
    if precision == "int8":
        # Unknown architectures may read a layer's `weight` directly, which an int8 layer does not have.
        if packed and (kernel := int8.working_kernel()):
            for index, block in enumerate(blocks):
                if FusedBlock.fits(model.config):
                    blocks[index] = FusedBlock(block, kernel)
                else:
                    _quantize(block, kernel)
            hardware.release_freed_memory()
            if type(head := model.get_output_embeddings()) is nn.Linear and kernel.fits(*head.weight.shape):
                model.set_output_embeddings(Int8Linear([head.weight], head.bias, kernel))
        else:
            precision = "float32"
    table = _widen_on_lookup(model) if precision == "int8" else None
    for parameter in model.parameters():
        dtype = None if parameter is table else hardware.DTYPES[precision]
        parameter.data = parameter.data.to(device, dtype, copy=True)  # The copy lets go of the mapped file.
    model.to(device)  # Buffers keep their format: rotary frequencies need float32.
    return precision
