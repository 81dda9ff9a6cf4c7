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
from pinose.models.probe.head import Bands, Calibration, Head
from pinose.models.probe.probe import CLAIM_HEADS, ModelSpec, Probe, check_heads, completed, train_command

FORMAT_VERSION = 3
SHIPPED = Path(__file__).parent / "pretrained"


@dataclass(frozen=True)
class _HeadEntry:
    view: FeatureSpec
    steps: Annotated[int, Field(ge=1)]
    calibration: Calibration
    bands: Bands
    classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Metadata:
    format_version: int
    model: ModelSpec
    heads: dict[str, _HeadEntry]
    card: dict[str, Any]
    weights_sha256: str


_METADATA = TypeAdapter(_Metadata)


def _checksum(tensors: dict[str, Tensor]) -> str:
    return hashlib.sha256(b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))).hexdigest()


def save_probe(probe: Probe, path: Path) -> None:
    tensors = {
        f"{head_name}.{number}.{part}": tensor.detach().float().contiguous().clone()
        for head_name, head in probe.heads.items()
        for number, step in enumerate(head.steps)
        for part, tensor in zip(("weight", "bias"), step, strict=True)
    }
    metadata = _Metadata(
        format_version=FORMAT_VERSION,
        model=probe.model,
        heads={
            name: _HeadEntry(head.spec, len(head.steps), head.calibration, head.bands, head.classes)
            for name, head in probe.heads.items()
        },
        card=dict(probe.card),
        weights_sha256=_checksum(tensors),
    )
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
    except (OSError, SafetensorError, ValueError, TypeError, AttributeError) as error:
        cause = first_line(error)
    raise ProbeError(f"{path} is corrupt or is not a PiNose probe ({cause}).")


def _parse(path: Path) -> Probe:
    data = path.read_bytes()
    tensors = safetensors.torch.load(data)
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    fields = json.loads(header["__metadata__"]["pinose"])
    if fields["format_version"] > FORMAT_VERSION:
        raise ProbeError(f"{path} has format version {fields['format_version']}. Upgrade PiNose to read it.")
    if fields["weights_sha256"] != _checksum(tensors):
        raise ValueError("its weights do not match their checksum")
    if fields["format_version"] < FORMAT_VERSION:
        _upgrade(fields, tensors)
    metadata = _METADATA.validate_python(fields)
    heads = {head_name: _head(head_name, entry, tensors, metadata.model) for head_name, entry in metadata.heads.items()}
    heads = completed(heads, metadata.model.hidden_size)
    check_heads(heads)
    return Probe(metadata.model, heads, metadata.card, f"{path.stem}@{hashlib.sha256(data).hexdigest()[:8]}")


def _upgrade(fields: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """Change the contents of a file of format 1 or 2 into today's. The same tokens keep the same score."""
    heads = fields["heads"]
    if "answer" in heads:
        heads["knowledge"] = heads.pop("answer")
        for name in [name for name in tensors if name.startswith("answer.")]:
            tensors[name.replace("answer", "knowledge")] = tensors.pop(name)
    by_knowledge = {"threshold": fields["threshold"], "likely_true_from": fields.get("likely_true_from", 0.0)}
    of_claims = {"threshold": fields.get("claim_threshold", 0.5)}
    bands = {"knowledge": by_knowledge, "statement": by_knowledge, "support": by_knowledge | {"likely_true_from": 0.5}}
    bands |= {"claim": of_claims, "context_claim": of_claims}
    if fields["card"].get("script", "latin") == "latin" and fields["card"].get("english", True):
        fields["card"]["languages"] = {name: ["en"] for name in CLAIM_HEADS if name in heads}
    for name, head in heads.items():
        head["bands"] = bands.get(name, {})
        poolings = ("parts" if pooling.startswith("part") else pooling for pooling in head["view"]["poolings"])
        head["view"]["poolings"] = list(dict.fromkeys(poolings))


def _head(head_name: str, entry: _HeadEntry, tensors: dict[str, Tensor], model: ModelSpec) -> Head:
    steps = tuple((tensors[f"{head_name}.{n}.weight"], tensors[f"{head_name}.{n}.bias"]) for n in range(entry.steps))
    if not 1 <= min(entry.view.layers) <= max(entry.view.layers) <= model.layer_count:
        raise ValueError(f"its {head_name} head names a layer that the model lacks")
    width = len(entry.view.keys) * model.hidden_size
    for weight, bias in steps:
        if weight.shape != (*bias.shape, width) or not (weight.isfinite().all() and bias.isfinite().all()):
            raise ValueError(f"its {head_name} head has weights of the wrong shape, or that are not numbers")
        width = len(weight)
    if width != (len(entry.classes) or 1):
        raise ValueError(f"its {head_name} head has the wrong number of outputs")
    return Head(entry.view, steps, entry.calibration, entry.bands, entry.classes)


def choose_probe(probe: str | os.PathLike[str] | None, model: str | None) -> Probe:
    """The probe that is named; else the one shipped for `model`; else the default."""
    if probe is not None or model is None:
        return load_probe(DEFAULT_PROBE if probe is None else probe)
    for name in shipped_names():
        if (shipped := load_probe(name)).model.id.lower() == model.lower():
            return shipped
    raise ProbeError(f"No shipped probe is for {model}. Make one, then pass it as --probe: {train_command(model)}")
