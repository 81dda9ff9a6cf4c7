"""Finding a model's files, on the Hugging Face hub or in a folder."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError
from transformers import AutoTokenizer
from transformers.utils.hub import cached_file
from transformers.utils.logging import set_tqdm_hook

from pinose.core.errors import ModelError, first_line

_Loaded = TypeVar("_Loaded")


def cached_first(read: Callable[..., _Loaded]) -> _Loaded:
    """Asks the hub only if the cache fails: with no network, each of its requests is retried at length."""
    try:
        return read(local_files_only=True)
    except (OSError, ValueError):
        return read()


def cannot_load(name: str, error: Exception) -> ModelError:
    reason = first_line(error)
    if isinstance(error.__cause__, GatedRepoError):
        reason = f"it is gated. Accept its terms at https://huggingface.co/{name}, and set HF_TOKEN to your token."
    elif isinstance(error.__cause__, RepositoryNotFoundError):
        reason = "there is no such folder, and no public model of that name. For a private one, set HF_TOKEN."
    return ModelError(f"Cannot load the model '{name}': {reason}")


def refusal_of_quantized(name: str, method: str) -> ModelError:
    return ModelError(
        f"Cannot load the model '{name}': its weights are quantized ({method}). "
        "Use the original checkpoint, in bfloat16, float16 or float32."
    )


def read_config(name: str, **source: Any) -> Path:
    """The path of the model's config. A quantized checkpoint is refused here, before its weights are fetched."""
    if (path := cached_file(name, "config.json", **source)) is None:
        raise OSError("it has no config.json")
    config = json.loads(Path(path).read_bytes())
    for part in (config, config.get("text_config") or {}):
        if quantization := part.get("quantization_config"):
            raise refusal_of_quantized(name, quantization.get("quant_method", "by an unnamed method"))
    return Path(path)


def check_exists(name: str) -> None:
    """Fetches only the model's config, so that a mistyped name is found before hours of other work."""
    try:
        read_config(name)
    except (OSError, ValueError) as error:
        raise cannot_load(name, error) from error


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
