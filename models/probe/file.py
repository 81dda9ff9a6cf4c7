"""A probe as one safetensors file, and the probes that ship. docs/formats.md describes the format."""

import hashlib
import json
import os
from dataclasses import astuple, dataclass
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
from pinose.models.probe.head import Calibration, Head, input_width
from pinose.models.probe.probe import (
    ANSWER_HEAD,
    CONTEXT_HEADS,
    CONTRADICTION_HEAD,
    KNOWLEDGE_HEADS,
    ModelSpec,
    Probe,
    train_command,
)

FORMAT_VERSION = 2
SHIPPED = Path(__file__).parent / "pretrained"

_Probability = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class _HeadEntry:
    view: FeatureSpec
    steps: Annotated[int, Field(ge=1)]
    calibration: Calibration
    classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Metadata:
    format_version: int
    model: ModelSpec
    heads: dict[str, _HeadEntry]
    threshold: _Probability
    card: dict[str, Any]
    weights_sha256: str
    likely_true_from: _Probability = 0.0
    claim_threshold: _Probability = 0.5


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
        # A probe that format 1 can hold stays readable by the releases that know no other.
        format_version=FORMAT_VERSION if probe.has_claim_head else 1,
        model=probe.model,
        heads={
            name: _HeadEntry(head.spec, len(head.steps), head.calibration, head.classes)
            for name, head in probe.heads.items()
        },
        threshold=probe.threshold,
        card=dict(probe.card),
        weights_sha256=_checksum(tensors),
        likely_true_from=probe.likely_true_from,
        claim_threshold=probe.claim_threshold,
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
    _check_heads(metadata.heads)
    heads = {head_name: _head(head_name, entry, tensors, metadata.model) for head_name, entry in metadata.heads.items()}
    name = f"{path.stem}@{hashlib.sha256(data).hexdigest()[:8]}"
    return Probe(
        metadata.model,
        heads,
        metadata.threshold,
        metadata.likely_true_from,
        metadata.claim_threshold,
        metadata.card,
        name,
    )


def _check_heads(entries: dict[str, _HeadEntry]) -> None:
    """Heads that judge a sentence together must all be there, and read the same text."""
    if ANSWER_HEAD not in entries and KNOWLEDGE_HEADS.factuality not in entries:
        raise ValueError("it has no head for answers")
    for names in (astuple(KNOWLEDGE_HEADS), (*astuple(CONTEXT_HEADS), CONTRADICTION_HEAD)):
        if entries.keys() & set(names) and len({entries[name].view.template for name in names}) > 1:
            raise ValueError(f"its heads {', '.join(names)} have different templates")


def _head(head_name: str, entry: _HeadEntry, tensors: dict[str, Tensor], model: ModelSpec) -> Head:
    steps = tuple((tensors[f"{head_name}.{n}.weight"], tensors[f"{head_name}.{n}.bias"]) for n in range(entry.steps))
    if not 1 <= min(entry.view.layers) <= max(entry.view.layers) <= model.layer_count:
        raise ValueError(f"its {head_name} head names a layer that the model lacks")
    width = input_width(entry.view, model.hidden_size)
    for weight, bias in steps:
        if weight.shape != (*bias.shape, width) or not (weight.isfinite().all() and bias.isfinite().all()):
            raise ValueError(f"its {head_name} head has weights of the wrong shape, or that are not numbers")
        width = len(weight)
    if width != (len(entry.classes) or 1):
        raise ValueError(f"its {head_name} head has the wrong number of outputs")
    return Head(entry.view, steps, entry.calibration, entry.classes)


def choose_probe(probe: str | os.PathLike[str] | None, model: str | None) -> Probe:
    """The probe that is named; else the one shipped for `model`; else the default."""
    if probe is not None or model is None:
        return load_probe(DEFAULT_PROBE if probe is None else probe)
    for name in shipped_names():
        if (shipped := load_probe(name)).model.id.lower() == model.lower():
            return shipped
    raise ProbeError(f"No shipped probe is for {model}. Make one, then pass it as --probe: {train_command(model)}")
