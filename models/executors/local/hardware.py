"""Which device and number format the model runs on."""

import ctypes
import functools
import logging
import math
import os
import subprocess
import sys
from pathlib import Path

import torch

from pinose.core.errors import ModelError, first_line

log = logging.getLogger(__name__)

DTYPES = {
    "int8": torch.float32,  # Only the matrix products are in int8.
    "float32": torch.float32,
    "float16": torch.float16,
    "bfloat16": torch.bfloat16,
}
OLDEST_CAPABILITY = (7, 5)
"""That of the T4, and the oldest that CUDA 13 supports."""


def nvidia_driver() -> str | None:
    """The version of NVIDIA's driver, if this machine has one with a GPU."""
    command = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        versions = subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout.split()
    except (OSError, subprocess.SubprocessError):
        return None
    return versions[0] if versions else None


def unused_gpu() -> str | None:
    """Why torch cannot use this machine's NVIDIA GPU, if it has one that is neither usable nor hidden on purpose."""
    if torch.cuda.is_available() or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    if (driver := nvidia_driver()) is None:
        return None
    if torch.version.cuda is None:
        return f"This machine has an NVIDIA GPU, but torch {torch.__version__} is built without CUDA."
    return (
        f"torch is built for CUDA {torch.version.cuda}, and cannot use the GPU with NVIDIA's driver {driver}. "
        "Update the driver, or install a torch that is built for an older CUDA (see Drivers in docs/runtime.md)."
    )


def too_old(device: torch.device) -> str | None:
    """Says so, of a GPU that is older than the fast path was written for."""
    if device.type != "cuda" or (capability := torch.cuda.get_device_capability(device)) >= OLDEST_CAPABILITY:
        return None
    return "This GPU has compute capability {}.{}, which is below {}.{}".format(*capability, *OLDEST_CAPABILITY)


@functools.cache
def _best_device() -> str:
    if torch.cuda.is_available():
        try:
            check_device(torch.device("cuda"))
        except RuntimeError as error:  # As when this build of torch has no kernels for it.
            log.warning("The model runs on the CPU, since the GPU cannot compute: %s", first_line(error))
            return "cpu"
        return "cuda"
    if reason := unused_gpu():
        log.warning("The model runs on the CPU. %s", reason)
    return "mps" if torch.backends.mps.is_available() else "cpu"


def choose_device(name: str) -> torch.device:
    """For "auto": CUDA, then Apple's MPS, then the CPU."""
    if name == "auto":
        name = _best_device()
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = (name.startswith("cuda") and unused_gpu()) or first_line(error).split(". ")[0]
        raise ModelError(f"The device '{name}' cannot be used: {reason}") from error


def check_device(device: torch.device) -> None:
    """Raise if the device can no longer compute, as after a CUDA error that spoils its context."""
    torch.ones(1, device=device).add_(1).item()


def choose_precision(name: str, device: torch.device, stored: torch.dtype) -> str:
    """For "auto": int8 on a CPU, and half precision on a GPU."""
    if name == "auto":
        if device.type == "cpu":
            return "int8"
        # A model trained in bfloat16 can overflow float16.
        wide = device.type == "mps" or torch.cuda.is_bf16_supported(including_emulation=False)
        return "bfloat16" if wide and stored != torch.float16 else "float16"
    if name not in DTYPES:
        raise ModelError(f"Unknown precision '{name}'. Choose from auto, {', '.join(DTYPES)}.")
    if name == "int8" and device.type != "cpu":
        raise ModelError(f"int8 runs only on the CPU, not on {device.type}.")
    return name


def cpu_quota(cgroup: Path = Path("/sys/fs/cgroup")) -> int | None:
    """The cores that this container may keep busy, if it has a limit (cgroup v2, then v1)."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in files).split())
        except (OSError, ValueError):
            continue
        if quota > 0:
            return max(1, math.floor(quota / period))
    return None


def respect_cpu_quota() -> None:
    """torch counts the host's cores. Threads beyond the quota get the whole process throttled."""
    quota = cpu_quota()
    if quota and quota < torch.get_num_threads() and "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(quota)


def release_freed_memory() -> None:
    """glibc keeps the gaps that temporary tensors leave between lasting ones, unless it is asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
