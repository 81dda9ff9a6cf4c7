"""Converted weights, kept on disk so that a later start maps them and converts nothing.

Each matrix is one safetensors file, so a model that is cut short maps only its own layers. A file that is
missing or damaged is made again.
"""

import hashlib
import logging
import os
import re
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path

import torch
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from pinose.core.errors import first_line
from pinose.core.files import replacing
from pinose.models.executors.local.loading import Checkpoint

log = logging.getLogger(__name__)

LAYOUT = 3
"""Raise this with any change to what is stored: the rotation, the rounding, a kernel's order, or the comparison."""
VARIABLE = "PINOSE_WEIGHT_CACHE"
MIN_PARAMETERS = 250_000_000
"""A smaller model converts in a second or two."""
SPARE_BYTES = 2**30
"""What is left free on the disk for other programs."""
LOCK_SECONDS = 120

Tensors = dict[str, Tensor]


def root_folder() -> Path | None:
    """Where weights are stored. None if that is turned off, or if the user has no home."""
    if chosen := os.environ.get(VARIABLE):
        return None if chosen.lower() in ("off", "0", "false", "no") else Path(chosen).expanduser()
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pinose" / "weights"
    except RuntimeError:
        return None


def file_name(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip("-.")


def _checksum(tensors: Tensors) -> str:
    checksum = 0
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {tensor.dtype} {list(tensor.shape)}".encode(), checksum)
        if tensor.numel():
            checksum = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"


def _read(path: Path) -> Tensors | None:
    """The file's tensors, mapped, if it is there and whole."""
    try:
        with safe_open(path, "pt") as file:
            expected = (file.metadata() or {}).get("crc32")
        # The checksum reads a mapping of its own, so the one that is returned has no page in memory yet.
        return load_file(path) if _checksum(load_file(path)) == expected else None
    except (OSError, RuntimeError, SafetensorError):
        return None


class WeightStore:
    """One model's folder of stored tensors. With no folder, everything is made afresh."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.mapped = 0
        self.made = 0
        """These two count entries."""
        self.write_fault: str | None = None

    @classmethod
    def of(cls, checkpoint: Checkpoint, weights_id: str) -> "WeightStore":
        """The checkpoint's store. Any change to its weights, files or config gives another."""
        model, root = checkpoint.model, root_folder()
        if root is None or checkpoint.files_id is None or model.num_parameters() < MIN_PARAMETERS:
            return cls()
        key = hashlib.sha256(f"{weights_id} {checkpoint.files_id}".encode()).hexdigest()[:16]
        return cls(root / f"{file_name(Path(checkpoint.name).name)[:60]}-{key}-v{LAYOUT}".lstrip("-"))

    def get(self, name: str, make: Callable[[], Tensors]) -> Tensors:
        """The tensors stored under `name`. If there are none, they are made, and stored if the disk allows."""
        if self.folder is None:
            self.made += 1
            return make()
        path = self.folder / f"{file_name(name)}.safetensors"
        if (stored := _read(path)) is not None:
            self.mapped += 1
            return stored
        self.made += 1
        tensors = make()
        if self.write_fault is None:
            self._write(path, tensors)
        return _read(path) or tensors  # Mapped pages are shared between processes, and the system can reclaim them.

    def _write(self, path: Path, tensors: Tensors) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(path.parent).free < SPARE_BYTES + sum(tensor.nbytes for tensor in tensors.values()):
                raise OSError("the disk is nearly full")
            with FileLock(path.parent / ".lock", timeout=LOCK_SECONDS):
                if _read(path) is None:  # Another process may have been first.
                    with replacing(path) as partial:
                        save_file(tensors, partial, {"crc32": _checksum(tensors)})
        except (OSError, SafetensorError) as error:
            self.write_fault = first_line(error)
            advice = f"Set {VARIABLE} to another folder, or to off."
            log.warning("Cannot store the converted weights in %s: %s. %s", path.parent, self.write_fault, advice)
