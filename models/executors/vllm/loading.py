"""From a vLLM's address to an executor. Of the model's files, only its config and its tokenizer are read."""

import functools
import re
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers import AutoConfig

from pinose.core.errors import ModelError, VllmTimeout, VllmUnavailable
from pinose.models.executors.base import Model
from pinose.models.executors.hub import cached_first, cannot_load, read_config, read_tokenizer
from pinose.models.executors.tokenizer import Tokenizer
from pinose.models.executors.vllm.executor import VllmExecutor
from pinose.models.executors.vllm.link import Link
from pinose.models.executors.vllm.plugin.pinose_vllm.wire import Served
from pinose.models.executors.vllm.server import VllmServer

RETRY_SECONDS = 1.0
_UNLOADED: dict[str, Any] = {
    "context_length": 0,
    "fingerprint": "",
    "layers_fingerprint": None,
    "weights_id": "",
    "device": "none",
    "precision": "none",
    "layers": (),
    "can_generate": False,
}


def describe_unloaded(name: str, revision: str | None = None) -> Model:
    """What a model's config and tokenizer say of it."""
    try:
        return cached_first(functools.partial(_read, name, revision=revision))
    except (OSError, ValueError) as error:
        raise cannot_load(name, error) from error


def _read(name: str, **source: Any) -> Model:
    path = read_config(name, **source)
    config = AutoConfig.from_pretrained(path.parent, trust_remote_code=False).get_text_config()
    commit = None if Path(name).is_dir() else path.parent.name
    tokenizer, layers = Tokenizer(read_tokenizer(name, **source)), config.num_hidden_layers
    return Model(name, commit, tokenizer, config.hidden_size, layers, **_UNLOADED)


def connect(server: VllmServer, name: str, revision: str | None = None, generate: bool = True) -> VllmExecutor:
    """`name` is where the tokenizer is. Whether the weights are the right ones is for a probe to say."""
    unloaded, link = describe_unloaded(name, revision), Link(server)
    try:
        served = _wait_for(link, name)
        if (served.layer_count, served.hidden_size) != (unloaded.layer_count, unloaded.hidden_size):
            raise ModelError(
                f"vLLM at {server.root} serves {link.api.model_name}, with {served.layer_count} layers of "
                f"{served.hidden_size}, and not {name}, with {unloaded.layer_count} of {unloaded.hidden_size}."
            )
    except BaseException:
        link.close()
        raise
    model = replace(
        unloaded,
        context_length=served.context_length - 1,  # vLLM writes a token after every prompt.
        fingerprint=served.fingerprint,
        layers_fingerprint=served.layers_fingerprint,
        weights_id=f"vllm {served.fingerprint} {served.layers_fingerprint}",
        device="vllm",
        precision=served.quantization or served.dtype,
        layers=served.layers,
        can_generate=generate,
    )
    return VllmExecutor(link, model)


def connect_by_name(server: VllmServer, name: str) -> VllmExecutor:
    """For making a probe, when there is none yet to know the weights by. Two hub names must then agree."""
    executor = connect(server, name)
    served = executor.served_name
    if served.lower() != name.lower() and _is_hub_name(served) and _is_hub_name(name):
        executor.close()
        raise ModelError(f"vLLM at {server.root} serves {served}, and not {name}.")
    return executor


def _is_hub_name(name: str) -> bool:
    return re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) is not None and not Path(name).is_dir()


def _wait_for(link: Link, name: str) -> Served:
    while True:
        try:
            return link.submit(lambda api: api.describe(name)).result()
        except (VllmUnavailable, VllmTimeout):
            if not link.server.is_watched:
                raise
        time.sleep(RETRY_SECONDS)
