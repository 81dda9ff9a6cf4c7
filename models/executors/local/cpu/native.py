"""The compiled int8 kernels, which the files in c/ explain. An install without a compiler simply lacks them."""

import ctypes
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import machinery
from pathlib import Path

import torch
from torch import Tensor

from pinose.models.executors.local.cpu.hadamard import BLOCK
from pinose.models.executors.local.cpu.linear import Preparation, Product, QuantizedWeights

LARGEST_WEIGHT = 127


@functools.cache
def _compiled_linear(kernel: str, instructions: str) -> Callable[..., None]:
    paths = (Path(__file__).with_name(f"_kernel{suffix}") for suffix in machinery.EXTENSION_SUFFIXES)
    path = next((path for path in paths if path.exists()), None)
    if path is None:
        raise OSError("it was not compiled when PiNose was installed")
    library = ctypes.CDLL(str(path))
    if not library[f"{kernel}_supported"]():
        raise OSError(f"this processor has no {instructions}")
    pointer, integer = ctypes.c_void_p, ctypes.c_int64
    inputs = (pointer, integer, integer, integer, pointer, ctypes.c_float)
    weights = (pointer, pointer, pointer, integer)
    linear = library[f"{kernel}_linear"]
    linear.argtypes = (*inputs, *weights, pointer, pointer, pointer, pointer, integer)
    linear.restype = None
    return linear


class NativeKernel(ABC):
    name: str
    instructions: str
    panel: int
    """Outputs in one step of the product."""

    def fits(self, outputs: int, inputs: int) -> bool:
        return outputs % self.panel == 0 and inputs % BLOCK == 0

    def padded_length(self, tokens: int) -> int:
        return tokens

    @abstractmethod
    def steps(self, rotated: Tensor) -> Tensor: ...

    def arrange(self, levels: Tensor) -> Tensor:
        """[outputs, inputs] in the order that the kernel reads: panel, quad of inputs, output, input."""
        quads = levels.view(torch.int32).view(len(levels) // self.panel, self.panel, -1)
        return quads.transpose(1, 2).contiguous().view(len(levels), -1).view(torch.int8)

    def product(self, weights: QuantizedWeights) -> Product:
        return _NativeProduct(_compiled_linear(self.name, self.instructions), weights)


class VnniKernel(NativeKernel):
    name, instructions, panel = "vnni", "AVX-512 VNNI", 32

    def steps(self, rotated: Tensor) -> Tensor:
        return rotated.abs().amax(1) / LARGEST_WEIGHT


class Avx2Kernel(NativeKernel):
    name, instructions, panel = "avx2", "AVX2", 16

    LEVELS = 181
    GROUP = 16
    LANE_WEIGHTS = 8
    """How many products are added in one 16-bit lane."""
    _LANES = torch.eye(2).repeat_interleave(2, dim=0).repeat(GROUP // 4, 1)
    """[GROUP, 2]: which of its two lanes each input goes to. A lane takes one pair from each quad."""

    def steps(self, rotated: Tensor) -> Tensor:
        """The finest step for each output at which no 16-bit lane can overflow."""
        groups, magnitudes = rotated.view(-1, self.GROUP), rotated.abs()
        twice_heavier_side = (groups @ self._LANES).abs_().addmm_(magnitudes.view(-1, self.GROUP), self._LANES)
        heavier_side = twice_heavier_side.view(len(rotated), -1).amax(1) / 2
        rounding_room = self.LANE_WEIGHTS / 2
        return torch.maximum(heavier_side / (self.LEVELS - rounding_room), magnitudes.amax(1) / LARGEST_WEIGHT)


class _NativeProduct:
    def __init__(self, linear: Callable[..., None], weights: QuantizedWeights) -> None:
        self._linear = linear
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
