"""Choosing, at load, the fastest way to run a model that agrees with its plain pass on this device."""

import functools
import logging
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import torch
import transformers
from torch import Tensor

from pinose.core.errors import ModelError, first_line
from pinose.core.memory import out_of_memory_message
from pinose.models.executors.local import architecture, comparison, hardware
from pinose.models.executors.local.comparison import TOLERANCES, PlainPass
from pinose.models.executors.local.cpu import conversion, int8
from pinose.models.executors.local.cpu.fused import FusedBlock
from pinose.models.executors.local.cpu.linear import Quantizer
from pinose.models.executors.local.cpu.store import WeightStore
from pinose.models.executors.local.cuda.graphs import Graphs
from pinose.models.executors.local.decoder import Decoder
from pinose.models.executors.tokenizer import Tokens

log = logging.getLogger(__name__)

PLAIN = "the plain pass, one text at a time"


@dataclass(frozen=True)
class Trial:
    """How one fast path compared with the plain pass."""

    path: str
    passed: bool
    finding: str

    def __str__(self) -> str:
        return f"{self.path} {'passed' if self.passed else 'failed'}: {self.finding}"


class FastPath:
    """The decoder to use, and the trials that chose it. Paths are tried from the fastest down."""

    def __init__(
        self, stored: Decoder, tokens: Tokens, device: torch.device, precision: str, store: WeightStore
    ) -> None:
        """Takes over `stored`. The comparisons read `tokens`."""
        self.name, self.decoder = PLAIN, stored
        self.graphs: Graphs | None = None
        self.kernel: str | None = None
        self.trials: list[Trial] = []
        self._tokens, self._device = tokens, device
        model_type, can_pack = stored.model.config.model_type, architecture.can_pack(stored.model)
        too_old = hardware.too_old(device)
        if can_pack and precision == "int8":
            self._try_int8(stored, store)
        if self.decoder is stored:
            stored.move(device, "float32" if precision == "int8" else precision)
            if can_pack and not too_old:
                self._try_packing(stored)
        if too_old:
            log.warning("%s, so it has no fast path: texts are read one at a time.", too_old)
        elif not can_pack:
            log.warning("%s models have no fast path: texts are read one at a time.", model_type)
        elif failures := "; ".join(str(trial) for trial in self.trials if not trial.passed):
            log.warning("This %s model falls back to %s (%s).", model_type, self.name, failures)

    def _passes(self, path: str, precision: str, measure: Callable[[], float]) -> bool:
        """Run one trial. A path that raises has failed, unless memory has run out or the device is lost."""
        try:
            distance, tolerance = measure(), TOLERANCES[precision]
            finding = f"{distance:.2%} from the plain pass, where {tolerance:.1%} is allowed"
            trial = Trial(path, distance <= tolerance, finding)
        except Exception as error:  # An untried architecture can raise anything.
            if out_of_memory_message(error):
                raise
            self._require_device()
            trial = Trial(path, False, f"{type(error).__name__}: {first_line(error)}")
        self.trials.append(trial)
        return trial.passed

    def _require_device(self) -> None:
        try:
            hardware.check_device(self._device)
        except RuntimeError as error:
            raise ModelError(f"The device {self._device} failed while loading: {first_line(error)}") from error

    def _try_int8(self, stored: Decoder, store: WeightStore) -> None:
        if (kernel := int8.working_kernel()) is None:
            return
        reference = _Float32Reference(stored, self._tokens, store)
        quantizer = Quantizer(kernel, store)

        def passes(path: str, fused: bool) -> bool:
            candidate = stored.sharing_weights()

            def measure() -> float:
                conversion.to_int8(candidate, quantizer, fused)
                return comparison.distance(candidate, reference.plain_pass)

            if not self._passes(path, "int8", measure):
                candidate.release()
                return False
            self.name, self.decoder, self.kernel = path, candidate, kernel.name
            stored.release()
            return True

        if FusedBlock.fits(stored.model.config) and passes("fused int8", fused=True):
            return
        # The model's own blocks are packed in float32 first, since int8's tolerance could hide a small fault.
        if self._passes("packing", "float32", reference.packing_distance):
            passes("packed int8", fused=False)

    def _try_packing(self, decoder: Decoder) -> None:
        decoder.set_packed(False)
        plain = comparison.plain_pass(decoder, self._tokens)
        decoder.set_packed(True)
        path = f"packed {decoder.precision}"
        if not self._passes(path, decoder.precision, lambda: comparison.distance(decoder, plain)):
            decoder.set_packed(False)
            return
        self.name = path
        if self._device.type != "cpu":
            self.try_graphs(plain)

    def try_graphs(self, plain: PlainPass) -> None:
        """Use padded passes, recorded where they can be, if they too agree with the plain pass."""
        decoder = self.decoder
        on_trial = Graphs(decoder.hidden, self._device, record=architecture.can_record(decoder.model))
        path = "CUDA graphs" if on_trial.recording else "padded passes"
        if self._passes(path, decoder.precision, lambda: comparison.distance(decoder, plain, on_trial)):
            # The trial's recording holds the comparison's hooks, so it is not kept.
            self.graphs = Graphs(decoder.hidden, self._device, record=on_trial.recording)
            self.name += " with CUDA graphs" if self.graphs.recording else " with padded passes"


class _Float32Reference:
    """Float32 results of a model that stays as stored. They are kept with its int8 weights, for the next start."""

    def __init__(self, stored: Decoder, tokens: Tokens, store: WeightStore) -> None:
        self._stored, self._tokens, self._store = stored, tokens, store
        made_with = (tokens, stored.has_logits, transformers.__version__)
        self._suffix = f"{len(stored.blocks)}-{zlib.crc32(repr(made_with).encode()):08x}"

    @functools.cached_property
    def plain_pass(self) -> PlainPass:
        def compute() -> dict[str, Tensor]:
            with conversion.widened_on_use(self._stored, comparison.LOGITS) as decoder:
                decoder.set_packed(False)
                plain = comparison.plain_pass(decoder, self._tokens)
            return {"states": plain.states, "logits": plain.logits}

        return PlainPass(self._tokens, **self._store.get(f"plain-pass-{self._suffix}", compute))

    def packing_distance(self) -> float:
        plain = self.plain_pass

        def compute() -> dict[str, Tensor]:
            with conversion.widened_on_use(self._stored, comparison.LOGITS) as decoder:
                decoder.set_packed(True)
                return {"distance": torch.tensor([comparison.distance(decoder, plain)])}

        return float(self._store.get(f"packing-{self._suffix}", compute)["distance"])
