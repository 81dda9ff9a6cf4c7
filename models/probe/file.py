"""A probe as one safetensors file, and the probes that ship. docs/formats.md describes the format."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import safetensors.torch
from pydantic import Field, TypeAdapter, ValidationError
from safetensors import SafetensorError
from torch import Tensor

from pinose.core.errors import ProbeError, first_line
from pinose.core.files import replacing
from pinose.core.request import DEFAULT_PROBE
from pinose.models.probe.features import FeatureSpec
from pinose.models.probe.probe import Calibration, Head, Kind, ModelSpec, Probe, train_command

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "pretrained"


@dataclass(frozen=True)
class _HeadEntry:
    view: FeatureSpec
    steps: Annotated[int, Field(ge=1)]
    calibration: Calibration


@dataclass(frozen=True)
class _Metadata:
    format_version: int
    model: ModelSpec
    heads: dict[Kind, _HeadEntry]
    threshold: Annotated[float, Field(ge=0, le=1)]
    card: dict[str, Any]
    weights_sha256: str


_METADATA = TypeAdapter(_Metadata)


def _checksum(tensors: dict[str, Tensor]) -> str:
    return hashlib.sha256(b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))).hexdigest()


def save_probe(probe: Probe, path: Path) -> None:
    tensors = {
        f"{kind}.{number}.{part}": tensor.detach().float().contiguous().clone()
        for kind, head in probe.heads.items()
        for number, step in enumerate(head.steps)
        for part, tensor in zip(("weight", "bias"), step, strict=True)
    }
    heads = {kind: _HeadEntry(head.view, len(head.steps), head.calibration) for kind, head in probe.heads.items()}
    metadata = _Metadata(FORMAT_VERSION, probe.model, heads, probe.threshold, dict(probe.card), _checksum(tensors))
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, {"pinose": _METADATA.dump_json(metadata).decode()}))


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.safetensors"))


def load_probe(name_or_file: str | os.PathLike[str]) -> Probe:
    """A shipped probe by its name, or any probe by its path."""
    name = os.fspath(name_or_file)
    path = SHIPPED / f"{name}.safetensors" if name in shipped_names() else Path(name)
    if not path.is_file():
        raise ProbeError(f"There is no probe file '{name}'. The shipped probes are {', '.join(shipped_names())}.")
    try:
        return _parse(path)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
    except KeyError as error:
        cause = f"it lacks {error}"
    except (OSError, SafetensorError, ValueError, TypeError) as error:
        cause = first_line(error)
    raise ProbeError(f"{path} is corrupt or is not a PiNose probe ({cause}).")


def _parse(path: Path) -> Probe:
    data = path.read_bytes()
    tensors = safetensors.torch.load(data)
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    fields = json.loads(header["__metadata__"]["pinose"])
    if fields["format_version"] > FORMAT_VERSION:
        raise ProbeError(f"{path} has format version {fields['format_version']}. Upgrade PiNose to read it.")
    metadata = _METADATA.validate_python(fields)
    if metadata.weights_sha256 != _checksum(tensors):
        raise ValueError("its weights do not match their checksum")
    if "answer" not in metadata.heads:
        raise ValueError("it has no head for answers")
    heads = {kind: _head(kind, entry, tensors, metadata.model) for kind, entry in metadata.heads.items()}
    name = f"{path.stem}@{hashlib.sha256(data).hexdigest()[:8]}"
    return Probe(metadata.model, heads, metadata.threshold, metadata.card, name)


def _head(kind: Kind, entry: _HeadEntry, tensors: dict[str, Tensor], model: ModelSpec) -> Head:
    steps = tuple((tensors[f"{kind}.{n}.weight"], tensors[f"{kind}.{n}.bias"]) for n in range(entry.steps))
    if not 1 <= min(entry.view.layers) <= max(entry.view.layers) <= model.layer_count:
        raise ValueError(f"its {kind} head names a layer that the model lacks")
    width = model.hidden_size * len(entry.view.layers) * len(entry.view.poolings)
    for weight, bias in steps:
        if weight.shape != (*bias.shape, width) or not (weight.isfinite().all() and bias.isfinite().all()):
            raise ValueError(f"its {kind} head has weights of the wrong shape, or that are not numbers")
        width = len(weight)
    return Head(entry.view, steps, entry.calibration)


def choose_probe(probe: str | os.PathLike[str] | None, model: str | None) -> Probe:
    """The probe that is named; else the one shipped for `model`; else the default."""
    if probe is not None or model is None:
        return load_probe(DEFAULT_PROBE if probe is None else probe)
    for name in shipped_names():
        if (shipped := load_probe(name)).model.id.lower() == model.lower():
            return shipped
    raise ProbeError(f"No shipped probe is for {model}. Make one, then pass it as --probe: {train_command(model)}")
