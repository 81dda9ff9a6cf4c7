"""Choosing the int8 kernel that works on this processor."""

import logging
import time
from collections.abc import Callable

import torch
from torch import Tensor

from pinose.core.errors import first_line
from pinose.models.executors.local.cpu.hadamard import rotate
from pinose.models.executors.local.cpu.linear import Int8Linear, Kernel
from pinose.models.executors.local.cpu.native import Avx2Kernel, VnniKernel
from pinose.models.executors.local.cpu.torch_kernels import TorchKernel, pack_fbgemm, pack_onednn

log = logging.getLogger(__name__)

_ONEDNN = TorchKernel("onednn", pack_onednn, 127)  # Passes its check only with VNNI.
_HAS_AMX = torch.cpu.get_capabilities().get("amx_int8", False)  # Matrix units, which only oneDNN uses.

KERNELS: tuple[Kernel, ...] = (
    *((_ONEDNN, VnniKernel()) if _HAS_AMX else (VnniKernel(), _ONEDNN)),
    Avx2Kernel(),
    TorchKernel("fbgemm, 7-bit weights", pack_fbgemm, 63),
    TorchKernel("onednn, 7-bit weights", pack_onednn, 63),
)


def _seconds(call: Callable[[Tensor], Tensor], inputs: Tensor) -> float:
    """The best of three runs."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        call(inputs)
        times.append(time.perf_counter() - start)
    return min(times)


def fault_of(kernel: Kernel) -> str | None:
    """Why this processor and torch version cannot use `kernel`, if they cannot."""
    random = torch.Generator().manual_seed(0)
    # After rotation every value is at the edge of its range, where saturation is certain to show.
    weight = rotate(torch.randn(512, 512, generator=random).sign())
    inputs = rotate(torch.randn(32, 512, generator=random).sign())
    expected = inputs @ weight.T
    try:
        layer = Int8Linear.of(weight, None, kernel)
        error = float((layer(inputs) - expected).norm() / expected.norm())
    except (RuntimeError, AttributeError, TypeError, OSError) as failure:
        return first_line(failure)
    if not error < 0.02:
        return f"it is {error:.0%} away from float32"
    # Where it has no fast code, oneDNN runs reference code that is hundreds of times slower.
    if _seconds(layer, inputs) > 0.02 + 20 * _seconds(lambda rows: rows @ weight.T, inputs):
        return "it is far slower than float32"
    return None


def working_kernel() -> Kernel | None:
    """The first kernel that matches float32 on this machine, or None, with a log line, if none does."""
    faults = []
    for kernel in KERNELS:
        if (fault := fault_of(kernel)) is None:
            return kernel
        faults.append(f"{kernel.name}: {fault}")
    log.warning("int8 does not work here, so the model runs in float32 (%s)", "; ".join(faults))
    return None
