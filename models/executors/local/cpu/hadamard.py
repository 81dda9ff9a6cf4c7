"""The rotation that makes activations fit for int8.

Weights and activations are both turned, in blocks, by a Hadamard matrix. That leaves their product as it was,
and spreads the few huge activations of a language model over many channels.
"""

import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor

BLOCK = 64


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
