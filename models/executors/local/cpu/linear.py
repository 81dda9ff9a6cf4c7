"""A linear layer in int8.

Weights have one step for each output, and each token's activations have their own, so a token's result does not
depend on its neighbours. Both are rotated first (hadamard.py).
"""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from pinose.models.executors.local.cpu.hadamard import rotate
from pinose.models.executors.local.cpu.store import WeightStore

ROWS_AT_ONCE = 128
"""Weights are converted in parts that fit the processor's cache, straight from the mapped file."""


class Step(enum.IntEnum):
    """What is done to a product's inputs first. All but the first end with the rotation.

    c/activations.h has the same list.
    """

    ALREADY_ROTATED = 0
    ROTATE = 1
    RMS_NORM = 2


@dataclass(frozen=True)
class Preparation:
    step: Step
    gain: Tensor | None = None
    epsilon: float = 0.0
    """These two are for RMS_NORM."""


@dataclass(frozen=True)
class QuantizedWeights:
    levels: Tensor
    """int8, a row for each output, as the kernel arranges them."""
    steps: Tensor
    """The weight that one level stands for, for each output."""
    totals: Tensor
    """The sum of each output's weights."""


class Product(Protocol):
    def __call__(self, inputs: Tensor, preparation: Preparation, residual: Tensor | None = None) -> Tensor:
        """float32 [tokens, inputs] to [tokens, outputs], with `residual` added."""


class Kernel(Protocol):
    """One way to multiply in int8."""

    @property
    def name(self) -> str: ...

    @property
    def lanes(self) -> int:
        """A gated product's rows of weights are this many gates, then as many values, and so on."""

    def fits(self, outputs: int, inputs: int) -> bool:
        """Whether it can multiply by a matrix of this shape."""

    def padded_length(self, tokens: int) -> int:
        """The size at which to run a pass of this many tokens."""

    def steps(self, rotated: Tensor) -> Tensor:
        """The step to round each row of weights to."""

    def arrange(self, levels: Tensor) -> Tensor:
        """Lay rounded rows out as `product` wants them."""

    def product(self, weights: QuantizedWeights, gated: bool) -> Product:
        """A gated one gives half as many outputs, each SiLU(gate) * value."""


def quantize(matrices: Sequence[Tensor], kernel: Kernel) -> QuantizedWeights:
    """Rotate and round [outputs, inputs] matrices, stacked as one."""
    levels, steps, totals = [], [], []
    for matrix in matrices:
        for part in matrix.detach().split(ROWS_AT_ONCE):
            rotated = rotate(part.float())
            step = kernel.steps(rotated).clamp_min(1e-12)
            rounded = rotated.div_(step[:, None]).round_()
            levels.append(kernel.arrange(rounded.to(torch.int8)))
            steps.append(step)
            totals.append(rounded.sum(1) * step)
    return QuantizedWeights(torch.cat(levels), torch.cat(steps), torch.cat(totals))


def interleave(gates: Tensor, values: Tensor, kernel: Kernel) -> Tensor:
    """The rows of a gated product's weights."""
    runs = [matrix.unflatten(0, (-1, kernel.lanes)) for matrix in (gates, values)]
    return torch.stack(runs, dim=1).flatten(0, 2)


class Int8Linear(nn.Module):
    """Stands in for `nn.Linear`, or several side by side. float32 in and out."""

    def __init__(self, weights: QuantizedWeights, bias: Tensor | None, kernel: Kernel, gated: bool = False) -> None:
        super().__init__()
        self._bias = None if bias is None else bias.detach().to(torch.float32, copy=True)
        self._product = kernel.product(weights, gated)

    @classmethod
    def of(cls, weight: Tensor, bias: Tensor | None, kernel: Kernel) -> "Int8Linear":
        """From a float matrix, [outputs, inputs]."""
        return cls(quantize([weight], kernel), bias, kernel)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.multiply(inputs.flatten(0, -2), Preparation(Step.ROTATE)).view(*inputs.shape[:-1], -1)

    def multiply(self, inputs: Tensor, preparation: Preparation, residual: Tensor | None = None) -> Tensor:
        """[tokens, inputs] to [tokens, outputs]."""
        result = self._product(inputs, preparation, residual)
        return result if self._bias is None else result.add_(self._bias)


@dataclass(frozen=True)
class Quantizer:
    """Makes one model's int8 layers, from stored weights where there are some."""

    kernel: Kernel
    store: WeightStore

    def linear(self, name: str, matrices: Callable[[], Sequence[Tensor]], bias: Tensor | None) -> Int8Linear:
        """`name` is the layer's within its model. `matrices` is called only if the layer is not stored."""
        return Int8Linear(self._weights(name, matrices), bias, self.kernel)

    def gated(self, name: str, gates: Tensor, values: Tensor) -> Int8Linear:
        weights = self._weights(name, lambda: [interleave(gates, values, self.kernel)])
        return Int8Linear(weights, None, self.kernel, gated=True)

    def _weights(self, name: str, matrices: Callable[[], Sequence[Tensor]]) -> QuantizedWeights:
        stored = self.store.get(f"{self.kernel.name}.{name}", lambda: vars(quantize(matrices(), self.kernel)))
        # torch's kernels repack the levels, and the small tensors must not then keep the file mapped.
        return QuantizedWeights(stored["levels"], stored["steps"].clone(), stored["totals"].clone())
