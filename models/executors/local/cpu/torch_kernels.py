"""int8 products by the libraries inside torch: oneDNN and fbgemm."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pinose.models.executors.local.cpu.hadamard import BLOCK, rotate
from pinose.models.executors.local.cpu.linear import Preparation, Product, QuantizedWeights, Step

IntegerProduct = Callable[[Tensor], Tensor]
"""uint8 [tokens, inputs + TRAILER] to float32 [tokens, outputs]."""

TRAILER = 8
"""torch's row quantiser ends each row with two float32: its step and its lowest value."""
TOP_LEVEL = 255


def pack_onednn(weight: Tensor, scales: Tensor) -> IntegerProduct:
    packed = torch.ops.onednn.qlinear_prepack(weight, [32, weight.shape[1]])
    zeros = torch.zeros(len(scales), dtype=torch.long)
    linear = torch.ops.onednn.qlinear_pointwise.default
    return lambda x: linear(x, 1.0, 0, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], "")


def pack_fbgemm(weight: Tensor, scales: Tensor) -> IntegerProduct:
    zeros = torch.zeros(len(scales), dtype=torch.long)
    with warnings.catch_warnings(action="ignore"):  # torch deprecates quantized tensors.
        quantized = torch._make_per_channel_quantized_tensor(weight, scales.double(), zeros, 0)
        packed = torch.ops.quantized.linear_prepack(quantized, None)
    linear = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default
    return lambda x: linear(x.float(), 1.0, 0, packed)


def padded_length(tokens: int) -> int:
    """The size at which to run a pass: above 64 tokens, the next of a few sizes at most an eighth apart.

    oneDNN compiles and keeps about half a megabyte for each shape that it meets, so passes of every size
    would grow a busy server by hundreds of megabytes.
    """
    step = 1 if tokens <= 64 else min(64, 2 ** (tokens.bit_length() - 4))
    return math.ceil(tokens / step) * step


def _prepare(inputs: Tensor, preparation: Preparation) -> Tensor:
    if preparation.step is Step.ALREADY_ROTATED:
        return inputs
    if preparation.step is Step.RMS_NORM:
        inputs = torch.rms_norm(inputs, inputs.shape[-1:], preparation.gain, preparation.epsilon)
    return rotate(inputs)


def _put_zero_on_a_level(rows: Tensor) -> None:
    """Clip the nearer end of each row, by about one step, so that torch's quantiser can give exactly zero.

    Beside a massive activation, such as a text's first token has, every other input rounds to the level nearest
    zero. If that is not zero, the offset adds up over the row.
    """
    low, high = rows.amin(1, keepdim=True), rows.amax(1, keepdim=True)
    far_end = torch.maximum(high, -low)
    far_levels = (TOP_LEVEL * far_end / (high - low + 1e-30)).ceil_().clamp_(1, TOP_LEVEL)
    near_end = far_end * (TOP_LEVEL - far_levels) / far_levels
    high_is_far = high >= -low
    rows.clamp_(torch.where(high_is_far, -near_end, low), torch.where(high_is_far, high, near_end))


@dataclass(frozen=True)
class TorchKernel:
    name: str
    pack: Callable[[Tensor, Tensor], IntegerProduct]
    largest_weight: int
    """Without VNNI, pairs of products are summed in 16 bits and saturate silently unless this is 63."""
    lanes: int = BLOCK

    def fits(self, outputs: int, inputs: int) -> bool:
        return inputs % 4 == 0

    def padded_length(self, tokens: int) -> int:
        return padded_length(tokens)

    def steps(self, rotated: Tensor) -> Tensor:
        return rotated.abs().amax(1) / self.largest_weight

    def arrange(self, levels: Tensor) -> Tensor:
        """Zero weights under the trailer save cutting it off each row."""
        return nn.functional.pad(levels, (0, TRAILER))

    def product(self, weights: QuantizedWeights, gated: bool) -> Product:
        multiply, totals = self.pack(weights.levels, weights.steps), weights.totals

        def product(inputs: Tensor, preparation: Preparation, residual: Tensor | None = None) -> Tensor:
            prepared = _prepare(inputs, preparation)
            if preparation.step is Step.ROTATE:  # Where massive activations arise.
                _put_zero_on_a_level(prepared)
            rows: Tensor = torch.ops.quantized.embedding_bag_byte_prepack.default(prepared)
            trailers = rows.view(torch.float32)
            steps, lowest = trailers[:, -2:-1], trailers[:, -1:]
            result = multiply(rows).mul_(steps).addcmul_(lowest, totals)
            if gated:
                gates, values = result.unflatten(1, (-1, 2, self.lanes)).unbind(2)
                result = nn.functional.silu(gates).mul_(values).flatten(1)
            return result if residual is None else result.add_(residual)

        return product
