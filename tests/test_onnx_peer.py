"""A peer that computed something else would make the benchmark's ratio meaningless."""

import pytest
import torch

from tests.tiny import distance, fusable_model, plain_states


def test_the_onnx_runtime_graph_gives_the_models_states_after_a_cached_prefix(tmp_path):
    peers = pytest.importorskip("benchmarks.onnx_runtime")
    model = fusable_model("smollm3", use_sliding_window=False, layer_types=["full_attention"] * 4)
    peer, text = peers.OnnxRuntime(model, 3, tmp_path / "model.onnx"), (tuple(range(1, 13)), tuple(range(40, 70)))
    found = torch.from_numpy(peer.states(peer.inputs(*text)))
    assert distance(found[0], plain_states(model, text, 3)) < 0.1
