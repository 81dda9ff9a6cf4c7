"""The compiled int8 kernel for AVX2. kernel.c explains it. An install without a compiler simply lacks it."""

import ctypes
import functools
from importlib import machinery
from pathlib import Path

import torch
from torch import Tensor

from pinose.models.runtime.cpu.hadamard import BLOCK
from pinose.models.runtime.cpu.linear import Preparation, QuantizedWeights

LEVELS = 181
GROUP = 16
PANEL = 16
LANE_WEIGHTS = 8
"""How many products are added in one 16-bit lane."""
_LANES = torch.eye(2).repeat_interleave(2, dim=0).repeat(GROUP // 4, 1)
"""[GROUP, 2]: which of its two lanes each input goes to. A lane takes one pair from each quad."""


@functools.cache
def _library() -> ctypes.CDLL:
    paths = (Path(__file__).with_name(f"_kernel{suffix}") for suffix in machinery.EXTENSION_SUFFIXES)
    path = next((path for path in paths if path.exists()), None)
    if path is None:
        raise OSError("it was not compiled when PiNose was installed")
    library = ctypes.CDLL(str(path))
    if not library.supported():
        raise OSError("this processor has no AVX2")
    pointer, integer = ctypes.c_void_p, ctypes.c_int64
    inputs = (pointer, integer, integer, integer, pointer, ctypes.c_float)
    weights = (pointer, pointer, pointer, integer)
    library.linear.argtypes = (*inputs, *weights, pointer, pointer, pointer, pointer, integer)
    library.linear.restype = None
    return library


class NativeKernel:
    name = "avx2"

    def fits(self, outputs: int, inputs: int) -> bool:
        return outputs % PANEL == 0 and inputs % BLOCK == 0

    def padded_length(self, tokens: int) -> int:
        return tokens

    def steps(self, rotated: Tensor) -> Tensor:
        """The finest step for each output at which no 16-bit lane can overflow."""
        groups, magnitudes = rotated.view(-1, GROUP), rotated.abs()
        twice_heavier_side = (groups @ _LANES).abs_().addmm_(magnitudes.view(-1, GROUP), _LANES)
        heavier_side = twice_heavier_side.view(len(rotated), -1).amax(1) / 2
        rounding_room = LANE_WEIGHTS / 2
        return torch.maximum(heavier_side / (LEVELS - rounding_room), magnitudes.amax(1) / 127)

    def arrange(self, levels: Tensor) -> Tensor:
        """[outputs, inputs] in the order that the kernel reads: panel, quad of inputs, output, input."""
        quads = levels.view(torch.int32).view(len(levels) // PANEL, PANEL, -1)
        return quads.transpose(1, 2).contiguous().view(len(levels), -1).view(torch.int8)

    def product(self, weights: QuantizedWeights) -> "_NativeProduct":
        return _NativeProduct(weights)


class _NativeProduct:
    def __init__(self, weights: QuantizedWeights) -> None:
        self._linear = _library().linear
        self._weights = weights  # Owns the memory behind the addresses.
        self._outputs, self._inputs = weights.levels.shape
        self._addresses = (weights.levels.data_ptr(), weights.steps.data_ptr(), weights.totals.data_ptr())

    def __call__(self, inputs: Tensor, preparation: Preparation, residual: Tensor | None = None) -> Tensor:
        inputs = inputs.contiguous()
        residual = None if residual is None else residual.contiguous()
        tokens = len(inputs)
        result = inputs.new_empty(tokens, self._outputs)
        levels = torch.empty(tokens, self._inputs, dtype=torch.uint8)
        ranges = inputs.new_empty(tokens, 2)
        self._linear(
            inputs.data_ptr(),
            tokens,
            self._inputs,
            preparation.step,
            None if preparation.gain is None else preparation.gain.data_ptr(),
            preparation.epsilon,
            *self._addresses,
            self._outputs,
            None if residual is None else residual.data_ptr(),
            result.data_ptr(),
            levels.data_ptr(),
            ranges.data_ptr(),
            torch.get_num_threads(),
        )
        return result
