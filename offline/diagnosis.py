"""The lines of `pinose doctor`: what this machine is, how a model runs on it, and how fast."""

import os
import platform
import statistics
import time
from collections.abc import Iterator
from importlib.metadata import version

import torch

from pinose.core.request import DetectRequest
from pinose.models.engine.engine import Engine
from pinose.models.engine.events import Failed
from pinose.models.executors.local import hardware
from pinose.models.executors.local.cpu import int8
from pinose.models.executors.local.executor import LocalExecutor
from pinose.offline.random_engine import sample_items

Line = tuple[str, str]
"""A label and what was found."""

WARM_UP_REQUESTS = 2


def _device(device: torch.device) -> str:
    if device.type == "cuda":
        gpu = torch.cuda.get_device_properties(device)
        return f"{device}, {gpu.name}, {gpu.total_memory / 2**30:.0f} GiB, compute capability {gpu.major}.{gpu.minor}"
    if device.type != "cpu":
        return str(device)
    instructions = torch.backends.cpu.get_cpu_capability()
    return f"cpu, {instructions}, {torch.get_num_threads()} of {os.cpu_count()} threads"


def _driver() -> str:
    driver = hardware.nvidia_driver()
    build = f"torch is built for CUDA {torch.version.cuda}" if torch.version.cuda else "torch is built without CUDA"
    return hardware.unused_gpu() or f"{f'NVIDIA {driver}' if driver else 'no NVIDIA driver'}; {build}"


def machine_lines(device_name: str) -> Iterator[Line]:
    """What is known without a model. Each line comes before the step that could fail after it."""
    versions = f"pinose {version('pinose')}, torch {torch.__version__}, transformers {version('transformers')}"
    yield "Versions", f"{versions}, Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    yield "Driver", _driver()
    device = hardware.choose_device(device_name)
    hardware.respect_cpu_quota()
    yield "Device", _device(device)
    if device.type == "cpu":
        yield "Kernels", "; ".join(f"{kernel.name}: {int8.fault_of(kernel) or 'works'}" for kernel in int8.KERNELS)


def _stored_weights(executor: LocalExecutor) -> str:
    store = executor.store
    if store.folder is None:
        return "converted at each start"
    if store.write_fault:
        return f"cannot be stored in {store.folder}: {store.write_fault}"
    return f"{store.mapped} files mapped and {store.made} made, in {store.folder}"


def model_lines(executor: LocalExecutor, load_seconds: float) -> Iterator[Line]:
    layers = f"{len(executor.model.layers)} of {executor.model.layer_count} layers"
    yield "Model", f"{executor.model.name}, {layers}, {executor.model.precision}, loaded in {load_seconds:.1f} s"
    path = executor.path
    yield "Path", path.name + (f", on the kernel '{path.kernel}'" if path.kernel else "")
    for trial in path.trials:
        yield "Check", str(trial)
    if executor.model.precision == "int8":
        yield "Weights", _stored_weights(executor)


def latency_line(engine: Engine, requests: int) -> Line:
    """Times different one-sentence requests, one at a time, from text to verdict."""
    milliseconds, tokens = [], []
    for item in sample_items()[: WARM_UP_REQUESTS + requests]:
        began = time.perf_counter()
        (outcome,) = engine.run([DetectRequest(question=item["question"], response=item["response"])])
        if isinstance(outcome, Failed):
            raise outcome.error
        milliseconds.append((time.perf_counter() - began) * 1000)
        tokens.append(outcome.tokens_read)
    milliseconds, tokens = milliseconds[WARM_UP_REQUESTS:], tokens[WARM_UP_REQUESTS:]
    times = f"median {statistics.median(milliseconds):.1f} ms, slowest {max(milliseconds):.1f} ms"
    return "Latency", f"{times}, over {len(tokens)} requests of about {statistics.median(tokens):.0f} tokens"
