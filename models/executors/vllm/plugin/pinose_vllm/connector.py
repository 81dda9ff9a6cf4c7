"""A KV connector that puts hidden states in a completion's reply. It writes no file, and holds no block back.

vLLM's `extract_hidden_states` method keeps them in its paged cache, as if they were one more layer's keys. In the step
that ends a prompt, the scheduler's half names the blocks, and a worker's half copies the states out.
"""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor
from vllm.distributed.kv_transfer.kv_connector.v1.base import (
    KVConnectorBase_V1,
    KVConnectorMetadata,
    KVConnectorWorkerMetadata,
    SupportsHMA,
)
from vllm.distributed.parallel_state import get_tensor_model_parallel_rank

from . import cpu_sampling
from .fingerprints import fingerprints_of_files
from .wire import KEY, Served, Wanted, gather, write_reply

CACHE_LAYER = "cache_only_layers"
"""In the name of the layer that keeps the states."""


@dataclass
class _Order:
    request_id: str
    wanted: Wanted
    prompt_length: int
    blocks: list[int]


@dataclass
class _Orders(KVConnectorMetadata):
    orders: list[_Order]


@dataclass
class _Replies(KVConnectorWorkerMetadata):
    by_request: dict[str, dict[str, Any]] = field(default_factory=dict)

    def aggregate(self, other: "_Replies") -> "_Replies":
        return _Replies(self.by_request | other.by_request)


@dataclass
class _Waiting:
    request: Any
    wanted: Wanted
    reply: dict[str, Any] = field(default_factory=dict)


def _describe(config: Any, cache: Tensor) -> Served:
    model, loading = config.model_config, config.load_config
    if loading.load_format == "dummy":
        raise ValueError("PiNose cannot read a model with dummy weights.")
    layers = config.speculative_config.draft_model_config.hf_config.eagle_aux_hidden_state_layer_ids
    if list(layers) != sorted(set(layers)):
        raise ValueError("List eagle_aux_hidden_state_layer_ids in ascending order, each once.")
    dtype: Any = str(cache.dtype).removeprefix("torch.")
    return Served(
        *fingerprints_of_files(model.model, revision=model.revision, cache_dir=loading.download_dir),
        hidden_size=model.get_hidden_size(),
        layer_count=model.get_total_num_hidden_layers(),
        context_length=model.max_model_len,
        layers=tuple(layers),
        dtype=dtype,
        quantization=model.quantization,
    )


class PinoseConnector(KVConnectorBase_V1, SupportsHMA):
    """Requests that do not ask for states pass untouched."""

    def __init__(self, vllm_config: Any, role: Any, kv_cache_config: Any) -> None:
        super().__init__(vllm_config, role, kv_cache_config)
        if getattr(vllm_config.speculative_config, "method", None) != "extract_hidden_states":
            raise ValueError("PinoseConnector needs the --speculative-config that `pinose vllm` prints.")
        self._waiting: dict[str, _Waiting] = {}
        self._just_finished: dict[str, _Waiting] = {}
        self._cache: Tensor | None = None
        self._replies = _Replies()

    @property
    def requires_kv_delivery(self) -> bool:
        return False

    # The scheduler's half.

    def on_new_request(self, request: Any) -> None:
        if wanted := Wanted.in_params(request.kv_transfer_params, request.num_prompt_tokens):
            self._waiting[request.request_id] = _Waiting(request, wanted)

    def build_connector_meta(self, scheduler_output: Any) -> _Orders:
        self._just_finished.clear()
        orders = []
        for request_id, waiting in self._waiting.items():
            length, read = waiting.request.num_prompt_tokens, waiting.request.num_computed_tokens
            if read < length <= read + scheduler_output.num_scheduled_tokens.get(request_id, 0):
                orders.append(_Order(request_id, waiting.wanted, length, self._blocks_of(request_id)))
        return _Orders(orders)

    def _blocks_of(self, request_id: str) -> list[int]:
        groups = zip(
            self._kv_cache_config.kv_cache_groups, self._kv_cache_manager.get_block_ids(request_id), strict=True
        )
        return next((ids for group, ids in groups if any(CACHE_LAYER in name for name in group.layer_names)), [])

    def request_finished_all_groups(self, request: Any, block_ids: Any) -> tuple[bool, dict[str, Any] | None]:
        """The reply is still empty. vLLM calls `update_connector_output` after this, and before it sends anything."""
        if (waiting := self._waiting.pop(request.request_id, None)) is None:
            return False, None
        self._just_finished[request.request_id] = waiting
        return False, {KEY: waiting.reply}

    request_finished = request_finished_all_groups

    def update_connector_output(self, connector_output: Any) -> None:
        replies = connector_output.kv_connector_worker_meta or _Replies()
        for request_id, reply in replies.by_request.items():
            if waiting := self._just_finished.get(request_id) or self._waiting.get(request_id):
                waiting.reply.update(reply)

    def get_num_new_matched_tokens(self, request: Any, num_computed_tokens: int) -> tuple[int, bool]:
        return 0, False

    def update_state_after_alloc(self, request: Any, blocks: Any, num_external_tokens: int) -> None:
        pass

    # A worker's half.

    def register_kv_caches(self, kv_caches: dict[str, Tensor]) -> None:
        """Every tensor-parallel rank has the same states, so only the first gives them."""
        caches = [cache for name, cache in kv_caches.items() if CACHE_LAYER in name]
        if any(cache.is_cpu for cache in caches):
            cpu_sampling.mend()
        if caches and get_tensor_model_parallel_rank() == 0:
            (self._cache,) = caches
            self._served = _describe(self._vllm_config, self._cache)

    def wait_for_save(self) -> None:
        """By now this step's states are in the cache."""
        if self._cache is None or not self.has_connector_metadata():
            return
        for order in self._get_connector_metadata().orders:
            if order.blocks:
                states = gather(self._cache, order.blocks, order.prompt_length, order.wanted.tokens)
                self._replies.by_request[order.request_id] = write_reply(self._served, order.wanted, states)

    def bind_connector_metadata(self, connector_metadata: _Orders) -> None:
        super().bind_connector_metadata(connector_metadata)
        self._replies = _Replies()

    def build_connector_worker_meta(self) -> _Replies:
        """One model runner asks for this before `wait_for_save` has filled it, and the other after."""
        return self._replies

    def start_load_kv(self, forward_context: Any, **_: Any) -> None:
        pass

    def wait_for_layer_load(self, layer_name: str) -> None:
        pass

    def save_kv_layer(self, layer_name: str, kv_layer: Tensor, attn_metadata: Any, **_: Any) -> None:
        pass
