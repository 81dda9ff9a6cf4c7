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
def _library() -> ctypes.CDLL:
    paths = (Path(__file__).with_name(f"_kernel{suffix}") for suffix in machinery.EXTENSION_SUFFIXES)
    path = next((path for path in paths if path.exists()), None)
    if path is None:
        raise OSError("it was not compiled when PiNose was installed")
    return ctypes.CDLL(str(path))


def fields(kind: type, names: str) -> list[tuple[str, type]]:
    """Some of a C structure's."""
    return [(name, kind) for name in names.split()]


class _Arguments(ctypes.Structure):
    """`Product` in c/product.h."""

    _fields_ = (
        *fields(ctypes.c_int64, "tokens width outputs preparation threads gated"),
        *fields(ctypes.c_void_p, "inputs gain residual weights steps totals levels ranges result"),
        *fields(ctypes.c_float, "epsilon"),
    )


class NativeKernel(ABC):
    name: str
    instructions: str
    lanes: int
    """Floats in one of its vectors."""

    @property
    def panel(self) -> int:
        """Outputs in one step of the product."""
        return 2 * self.lanes

    def function(self, name: str) -> Callable[[object], object]:
        """Each takes a reference to a structure."""
        if not _library()[f"{self.name}_supported"]():
            raise OSError(f"this processor has no {self.instructions}")
        return _library()[f"{self.name}_{name}"]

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

    def product(self, weights: QuantizedWeights, gated: bool) -> Product:
        return _NativeProduct(self.function("product"), weights, gated)


class VnniKernel(NativeKernel):
    name, instructions, lanes = "vnni", "AVX-512 VNNI", 16

    def steps(self, rotated: Tensor) -> Tensor:
        return rotated.abs().amax(1) / LARGEST_WEIGHT


class Avx2Kernel(NativeKernel):
    name, instructions, lanes = "avx2", "AVX2", 8

    LONGEST = 178
    """As in c/avx2.c."""
    _SIXTEEN_BIT_LANES = torch.eye(2).repeat_interleave(2, dim=0).repeat(BLOCK // 4, 1)
    """[BLOCK, 2]: which of the two each input goes to."""

    def steps(self, rotated: Tensor) -> Tensor:
        """The finest step for each output at which no 16-bit lane can overflow."""
        squared_lengths = rotated.square().view(-1, BLOCK) @ self._SIXTEEN_BIT_LANES
        longest = squared_lengths.view(len(rotated), -1).amax(1).sqrt()
        largest = rotated.abs().amax(1)
        top_level = (self.LONGEST * largest / longest).nan_to_num(LARGEST_WEIGHT).floor()
        return largest / top_level.clamp(1, LARGEST_WEIGHT)

    def arrange(self, levels: Tensor) -> Tensor:
        """Flipping the top bit adds 128, to a byte that is then read as unsigned."""
        return super().arrange(levels) ^ -128


class _NativeProduct:
    def __init__(self, multiply: Callable[[object], object], weights: QuantizedWeights, gated: bool) -> None:
        self._multiply, self._weights, self._gated = multiply, weights, gated

    def __call__(self, inputs: Tensor, preparation: Preparation, residual: Tensor | None = None) -> Tensor:
        inputs = inputs.contiguous()
        residual = None if residual is None else residual.contiguous()
        tokens, (outputs, width) = len(inputs), self._weights.levels.shape
        result = inputs.new_empty(tokens, outputs // 2 if self._gated else outputs)
        levels = torch.empty(tokens, 2 * width, dtype=torch.uint8)
        ranges = inputs.new_empty(tokens, 2)
        arguments = _Arguments(
            tokens=tokens,
            width=width,
            outputs=outputs,
            preparation=preparation.step,
            threads=torch.get_num_threads(),
            gated=self._gated,
            inputs=inputs.data_ptr(),
            gain=None if preparation.gain is None else preparation.gain.data_ptr(),
            residual=None if residual is None else residual.data_ptr(),
            weights=self._weights.levels.data_ptr(),
            steps=self._weights.steps.data_ptr(),
            totals=self._weights.totals.data_ptr(),
            levels=levels.data_ptr(),
            ranges=ranges.data_ptr(),
            result=result.data_ptr(),
            epsilon=preparation.epsilon,
        )
        self._multiply(ctypes.byref(arguments))
        return result
