"""The command that starts a vLLM for PiNose."""

import json
import shlex
from collections.abc import Iterable
from pathlib import Path

PLUGIN_FOLDER = Path(__file__).parent.resolve() / "plugin"
PORT = 8001
"""vLLM's usual one is PiNose's too."""
CONNECTOR = {
    "kv_connector": "PinoseConnector",
    "kv_connector_module_path": "pinose_vllm.connector",
    "kv_role": "kv_producer",
}


def serve_arguments(model: str, revision: str | None, layers: Iterable[int]) -> list[str]:
    """What follows `vllm serve`."""
    extraction = {
        "method": "extract_hidden_states",
        "num_speculative_tokens": 1,
        "draft_model_config": {"hf_config": {"eagle_aux_hidden_state_layer_ids": sorted(set(layers))}},
    }
    configs = ["--speculative-config", json.dumps(extraction), "--kv-transfer-config", json.dumps(CONNECTOR)]
    return [model, *(["--revision", revision] if revision else []), *configs]


def serve_line(model: str, revision: str | None, layers: Iterable[int]) -> str:
    """For a shell. It listens on loopback, where vLLM itself would listen everywhere."""
    arguments = [*serve_arguments(model, revision, layers), "--host", "127.0.0.1", "--port", str(PORT)]
    return f"PYTHONPATH={shlex.quote(str(PLUGIN_FOLDER))} vllm serve {shlex.join(arguments)}"
