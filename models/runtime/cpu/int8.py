"""int8 matrix products on a CPU.

Weights have one scale for each output, and activations one for each token, so a token's result does not
depend on its neighbours. Both are first rotated in blocks by a Hadamard matrix. That leaves their product
as it was, and spreads the few huge activations of a language model over many channels.
"""

import functools
import logging
import math
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pinose.core.errors import first_line

log = logging.getLogger(__name__)

Product = Callable[[Tensor], Tensor]
"""uint8 [tokens, inputs + TRAILER] to float32 [tokens, outputs]."""

BLOCK = 64
TRAILER = 8
"""torch's row quantiser ends each row with two float32: its step and its lowest value."""


def _onednn(weight: Tensor, scales: Tensor) -> Product:
    packed = torch.ops.onednn.qlinear_prepack(weight, [32, weight.shape[1]])
    zeros = torch.zeros(len(scales), dtype=torch.long)
    linear = torch.ops.onednn.qlinear_pointwise.default
    return lambda x: linear(x, 1.0, 0, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], "")


def _fbgemm(weight: Tensor, scales: Tensor) -> Product:
    zeros = torch.zeros(len(scales), dtype=torch.long)
    with warnings.catch_warnings(action="ignore"):  # torch deprecates quantized tensors.
        quantized = torch._make_per_channel_quantized_tensor(weight, scales.double(), zeros, 0)
        packed = torch.ops.quantized.linear_prepack(quantized, None)
    linear = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default
    return lambda x: linear(x.float(), 1.0, 0, packed)


@dataclass(frozen=True)
class Kernel:
    """One way to multiply in int8."""

    name: str
    pack: Callable[[Tensor, Tensor], Product]
    largest_weight: int
    """Without VNNI, pairs of products are summed in 16 bits and saturate silently unless this is 63."""


KERNELS = (
    Kernel("onednn", _onednn, 127),
    Kernel("fbgemm, 7-bit weights", _fbgemm, 63),
    Kernel("onednn, 7-bit weights", _onednn, 63),
)


@functools.cache
def _rotation(size: int) -> Callable[[Tensor], Tensor]:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    matrix /= math.sqrt(size)
    if torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available():
        # The BLAS behind `@` starts a call sooner, but uses AVX-512 on Intel processors alone.
        packed = torch.ops.mkldnn._reorder_linear_weight(matrix, 1024)
        linear = torch.ops.mkldnn._linear_pointwise.default
        return lambda x: linear(x, packed, None, "none", [], "")
    return lambda x: x @ matrix


def rotate(x: Tensor) -> Tensor:
    """Turn the last dimension by a block-diagonal Hadamard matrix, which is its own inverse."""
    size = math.gcd(x.shape[-1], BLOCK)
    return _rotation(size)(x.reshape(-1, size)).view(x.shape)


def padded_length(tokens: int) -> int:
    """The size at which to run a pass: above 64 tokens, the next of a few sizes at most an eighth apart.

    oneDNN compiles and keeps about half a megabyte for each shape that it meets, so passes of every size
    would grow a busy server by hundreds of megabytes.
    """
    step = 1 if tokens <= 64 else min(64, 2 ** (tokens.bit_length() - 4))
    return math.ceil(tokens / step) * step


class Int8Linear(nn.Module):
    """Stands in for `nn.Linear`, or several side by side. float32 in and out. Inputs are a multiple of 4."""

    def __init__(self, weights: Sequence[Tensor], bias: Tensor | None, kernel: Kernel) -> None:
        super().__init__()
        outputs, inputs = sum(map(len, weights)), weights[0].shape[1]
        # Zero weights under the trailer save cutting it off each row.
        levels = torch.zeros(outputs, inputs + TRAILER, dtype=torch.int8)
        scales, self._sums = torch.empty(outputs), torch.empty(outputs)
        rows = slice(0, 0)
        for part in (part for weight in weights for part in weight.detach().split(128)):  # Fits the cache.
            rows = slice(rows.stop, rows.stop + len(part))
            rotated = rotate(part.float())
            scales[rows] = rotated.abs().amax(1).clamp_min(1e-12) / kernel.largest_weight
            levels[rows, :inputs] = rotated.div_(scales[rows, None]).round_()
            self._sums[rows] = rotated.sum(1) * scales[rows]
        self._bias = None if bias is None else bias.detach().to(torch.float32, copy=True)
        self._product = kernel.pack(levels, scales)

    def forward(self, x: Tensor) -> Tensor:
        return self.of_rotated(rotate(x.flatten(0, -2))).view(*x.shape[:-1], -1)

    def of_rotated(self, x: Tensor) -> Tensor:
        """[tokens, inputs], already rotated, to [tokens, outputs]."""
        rows: Tensor = torch.ops.quantized.embedding_bag_byte_prepack.default(x)
        floats = rows.view(torch.float32)
        y = self._product(rows).mul_(floats[:, -2:-1]).addcmul_(floats[:, -1:], self._sums)
        return y if self._bias is None else y.add_(self._bias)


def _seconds(call: Callable[[Tensor], Tensor], x: Tensor) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        call(x)
        times.append(time.perf_counter() - start)
    return min(times)


def _fault(kernel: Kernel) -> str | None:
    """Why this processor and torch version cannot use `kernel`, if they cannot."""
    random = torch.Generator().manual_seed(0)
    # After rotation every value is at the edge of its range, where saturation is certain to show.
    weight = rotate(torch.randn(512, 512, generator=random).sign())
    x = rotate(torch.randn(32, 512, generator=random).sign())
    try:
        layer = Int8Linear([weight], None, kernel)
        error = float((layer(x) - x @ weight.T).norm() / (x @ weight.T).norm())
    except (RuntimeError, AttributeError, TypeError) as failure:
        return first_line(failure)
    if not error < 0.02:
        return f"it is {error:.0%} away from float32"
    # Where it has no fast code, oneDNN runs reference code that is hundreds of times slower.
    if _seconds(layer, x) > 0.02 + 20 * _seconds(lambda rows: rows @ weight.T, x):
        return "it is far slower than float32"
    return None


def working_kernel() -> Kernel | None:
    """The first kernel that matches float32 on this machine, or None, with a log line, if none does."""
    faults = []
    for kernel in KERNELS:
        if (fault := _fault(kernel)) is None:
            return kernel
        faults.append(f"{kernel.name}: {fault}")
    log.warning("int8 does not work here, so the model runs in float32 (%s)", "; ".join(faults))
    return None
