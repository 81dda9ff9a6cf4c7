"""ONNX Runtime in int8: random weights of the same shape, as deep as the probe reads, after a cached prefix.

The graph is written directly in the runtime's fused operators, so no exporter's choices count against it. Its
activations have one scale for a whole tensor, which is faster and coarser than PiNose's scale for each token.
"""

import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper

from benchmarks.peers import head_size, matrix_shapes, timed
from benchmarks.workloads import Work

CONTEXT = 2048
FUSED = "com.microsoft"


class _Graph:
    """Writes one layer after another. Weights go straight to their own file, since a model may hold only 2 GB."""

    def __init__(self, config: Any, weights: BinaryIO) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._config, self._weights, self._draw = config, weights, np.random.default_rng(0)
        angles = self._draw.random((CONTEXT, head_size(config) // 2), np.float32)
        self._rope = [self._constant(np.cos(angles)), self._constant(np.sin(angles))]

    def _constant(self, values: NDArray[Any]) -> str:
        tensor = TensorProto(name=f"constant{len(self.constants)}", dims=values.shape)
        tensor.data_type, tensor.data_location = helper.np_dtype_to_tensor_dtype(values.dtype), TensorProto.EXTERNAL
        place = {"location": Path(self._weights.name).name, "offset": self._weights.tell(), "length": values.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self._weights.write(values.tobytes())
        self.constants.append(tensor)
        return tensor.name

    def _node(self, operator: str, inputs: list[str], outputs: int = 1, **attributes: Any) -> str:
        names = [f"value{len(self.nodes)}.{number}" for number in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names[0]

    def _norm(self, states: str) -> str:
        gain = self._constant(np.ones(self._config.hidden_size, np.float32))
        return self._node("SimplifiedLayerNormalization", [states, gain], epsilon=1e-6)

    def _product(self, states: str, *matrices: str) -> str:
        shapes = [matrix_shapes(self._config)[name] for name in matrices]
        inputs, outputs = shapes[0][1], sum(rows for rows, _ in shapes)
        levels = self._constant(self._draw.integers(-63, 64, (inputs, outputs), np.int8))
        steps = self._constant(np.full(outputs, 5e-4, np.float32))
        return self._node("DynamicQuantizeMatMul", [states, levels, steps], domain=FUSED)

    def add_layer(self, states: str) -> str:
        heads = {"num_heads": self._config.num_attention_heads, "kv_num_heads": self._config.num_key_value_heads}
        qkv = self._product(self._norm(states), "attn_q", "attn_k", "attn_v")
        inputs = [qkv, "", "", "keys", "values", "last_position", "length", *self._rope]
        mixed = self._node("GroupQueryAttention", inputs, outputs=3, domain=FUSED, do_rotary=1, **heads)
        states = self._node("Add", [states, self._product(mixed, "attn_output")])
        normed = self._norm(states)
        gates = self._node("QuickGelu", [self._product(normed, "ffn_gate")], domain=FUSED, alpha=1.0)  # SiLU.
        gated = self._node("Mul", [gates, self._product(normed, "ffn_up")])
        return self._node("Add", [states, self._product(gated, "ffn_down")])


def write_model(config: Any, depth: int, path: Path) -> None:
    with path.with_suffix(".weights").open("wb") as weights:
        graph, states = _Graph(config, weights), "states"
        for _ in range(depth):
            states = graph.add_layer(states)
    describe = helper.make_tensor_value_info
    cached = [1, config.num_key_value_heads, "prefix", head_size(config)]
    inputs = [
        describe("states", TensorProto.FLOAT, [1, "tokens", config.hidden_size]),
        describe("keys", TensorProto.FLOAT, cached),
        describe("values", TensorProto.FLOAT, cached),
        describe("last_position", TensorProto.INT32, [1]),
        describe("length", TensorProto.INT32, []),
    ]
    whole = helper.make_graph(
        graph.nodes, "layers", inputs, [describe(states, TensorProto.FLOAT, None)], graph.constants
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
    path.write_bytes(helper.make_model(whole, opset_imports=versions, ir_version=10).SerializeToString())


class OnnxRuntime:
    """Reads all of a request's new tokens in one pass."""

    name = "ONNX Runtime, int8"

    def __init__(self, config: Any, depth: int, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is on by default, and must be turned off before the import.
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        write_model(config, depth, model := folder / "model.onnx")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Or its threads slow the next contender.
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._config, self._draw = config, np.random.default_rng(0)
        self.build = f"onnxruntime {onnxruntime.__version__}, {onnxruntime.get_build_info()}"

    def milliseconds(self, work: Work) -> float:
        config, prefix, tokens = self._config, len(work.prefix), len(work.new_tokens)
        cached = (1, config.num_key_value_heads, prefix, head_size(config))
        inputs = {
            "states": self._draw.standard_normal((1, tokens, config.hidden_size), np.float32),
            "keys": self._draw.standard_normal(cached, np.float32),
            "values": self._draw.standard_normal(cached, np.float32),
            "last_position": np.array([prefix + tokens - 1], np.int32),
            "length": np.array(prefix + tokens, np.int32),
        }
        return timed(self._session.run, None, inputs)


def peers(config: Any, depth: int, folder: Path) -> list[OnnxRuntime]:
    return [OnnxRuntime(config, depth, folder)]
