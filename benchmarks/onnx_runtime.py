"""ONNX Runtime in int8, on the model's own weights: as deep as the probe reads, after a cached prefix.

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
from torch import Tensor

from benchmarks.peers import head_size, timed
from benchmarks.subject import Subject
from benchmarks.workloads import Work
from pinose.models.executors.local.cpu.store import file_name
from pinose.models.executors.tokenizer import Tokens

CONTEXT = 2048
FUSED = "com.microsoft"
LARGEST_WEIGHT = 63
"""Without VNNI the runtime's sums saturate on larger ones. The time is the same."""

Arrays = dict[str, NDArray[Any]]


class _Graph:
    """Writes one layer after another. Weights go straight to their own file, since a model may hold only 2 GB."""

    def __init__(self, model: Any, weights: BinaryIO) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.cache: dict[str, str] = {}
        """The input of each layer's earlier keys, or values, and the output that has the pass's own after them."""
        self._config, self._weights = model.config, weights
        angles = torch.arange(CONTEXT)[:, None] * model.base_model.rotary_emb.inv_freq.float()
        self._rope = [self._constant(angles.cos()), self._constant(angles.sin())]

    def _constant(self, given: Tensor) -> str:
        values = given.numpy()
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

    def _norm(self, states: str, norm: Any) -> str:
        gain = self._constant(norm.weight.float())
        return self._node("SimplifiedLayerNormalization", [states, gain], epsilon=norm.variance_epsilon)

    def _product(self, states: str, *layers: Any) -> str:
        weight = torch.cat([layer.weight for layer in layers]).float()
        steps = weight.abs().amax(1).clamp_min(1e-12) / LARGEST_WEIGHT
        levels = weight.div_(steps[:, None]).round_().to(torch.int8).T.contiguous()
        return self._node(
            "DynamicQuantizeMatMul", [states, self._constant(levels), self._constant(steps)], domain=FUSED
        )

    def _attention(self, states: str, attention: Any) -> str:
        heads = {"num_heads": self._config.num_attention_heads, "kv_num_heads": self._config.num_key_value_heads}
        qkv = self._product(states, attention.q_proj, attention.k_proj, attention.v_proj)
        earlier = [f"keys{attention.layer_idx}", f"values{attention.layer_idx}"]
        uses_rope = bool(getattr(attention, "use_rope", True))
        inputs = [qkv, "", "", *earlier, "last_position", "length", *(self._rope if uses_rope else ())]
        mixed = self._node("GroupQueryAttention", inputs, outputs=3, domain=FUSED, do_rotary=int(uses_rope), **heads)
        self.cache |= dict(zip(earlier, self.nodes[-1].output[1:], strict=True))
        return self._product(mixed, attention.o_proj)

    def add_layer(self, states: str, block: Any) -> str:
        """Of Llama's kind."""
        states = self._node(
            "Add", [states, self._attention(self._norm(states, block.input_layernorm), block.self_attn)]
        )
        normed = self._norm(states, block.post_attention_layernorm)
        gates = self._node("QuickGelu", [self._product(normed, block.mlp.gate_proj)], domain=FUSED, alpha=1.0)  # SiLU.
        gated = self._node("Mul", [gates, self._product(normed, block.mlp.up_proj)])
        return self._node("Add", [states, self._product(gated, block.mlp.down_proj)])


@torch.no_grad()
def write_model(model: Any, depth: int, path: Path) -> None:
    config, describe = model.config, helper.make_tensor_value_info
    with path.with_suffix(".weights").open("wb") as weights:
        graph, states = _Graph(model, weights), "states"
        for block in model.base_model.layers[:depth]:
            states = graph.add_layer(states, block)
    cached = [1, config.num_key_value_heads, "prefix", head_size(config)]
    inputs = [
        describe("states", TensorProto.FLOAT, [1, "tokens", config.hidden_size]),
        describe("last_position", TensorProto.INT32, [1]),
        describe("length", TensorProto.INT32, []),
        *(describe(name, TensorProto.FLOAT, cached) for name in graph.cache),
    ]
    outputs = [describe(name, TensorProto.FLOAT, None) for name in (states, *graph.cache.values())]
    whole = helper.make_graph(graph.nodes, "layers", inputs, outputs, graph.constants)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
    path.write_bytes(helper.make_model(whole, opset_imports=versions, ir_version=10).SerializeToString())


class OnnxRuntime:
    """Reads all of a request's new tokens in one pass."""

    name = "ONNX Runtime, int8"

    def __init__(self, model: Any, depth: int, path: Path) -> None:
        """The graph is written to `path`, unless it is there."""
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is on by default, and must be turned off before the import.
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        if not path.exists():
            write_model(model, depth, path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Or its threads slow the next contender.
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._embeddings = model.get_input_embeddings().weight.detach()
        nothing = np.empty((1, model.config.num_key_value_heads, 0, head_size(model.config)), np.float32)
        self._caches: dict[Tokens, Arrays] = {(): {given.name: nothing for given in self._session.get_inputs()[3:]}}
        self.build = f"onnxruntime {onnxruntime.__version__}, {onnxruntime.get_build_info()}"

    def inputs(self, prefix: Tokens, tokens: Tokens) -> Arrays:
        if prefix not in self._caches:
            _, *cache = self._session.run(None, self.inputs((), prefix))
            self._caches[prefix] = dict(zip(self._caches[()], cache, strict=True))
        return self._caches[prefix] | {
            "states": self._embeddings[None, list(tokens)].float().numpy(),
            "last_position": np.array([len(prefix) + len(tokens) - 1], np.int32),
            "length": np.array(len(prefix) + len(tokens), np.int32),
        }

    def states(self, inputs: Arrays) -> NDArray[np.float32]:
        found: NDArray[np.float32] = self._session.run([self._session.get_outputs()[0].name], inputs)[0]
        return found

    def milliseconds(self, work: Work) -> float:
        return timed(self.states, self.inputs(work.prefix, work.new_tokens))


def peers(subject: Subject, folder: Path) -> list[OnnxRuntime]:
    depth, model = subject.probe.depth, subject.one_layer.model
    return [OnnxRuntime(subject.load_stored(), depth, folder / f"{file_name(model.name)}-{depth}.onnx")]
