"""What is being measured: a probe or a random model, on one device."""

import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from benchmarks.harness import Server, running
from benchmarks.workloads import Workloads
from pinose.models.executors.hub import cached_first
from pinose.models.executors.local import hardware
from pinose.models.executors.local.executor import LocalExecutor
from pinose.models.executors.local.random_model import random_config, random_model
from pinose.models.probe.file import choose_probe
from pinose.models.probe.probe import Probe
from pinose.offline.random_engine import random_executor, random_probe


@dataclass
class Subject:
    probe_name: str | None
    shape: str | None
    """Of random weights, which take the probe's place."""
    device: str
    precision: str
    rounds: int
    requests: int
    peer_folder: Path | None = None
    earlier: Path | None = None
    """A checkout of another version, with its kernels compiled."""
    upstream_seconds: float = 4

    def __post_init__(self) -> None:
        self.probe: Probe
        if self.shape:
            self.one_layer = random_executor(self.shape, self.device, self.precision, depth=1)
            self.probe, self.config = random_probe(self.one_layer.model), random_config(self.shape)
        else:
            self.probe = choose_probe(self.probe_name, None)
            self.one_layer = self.load_executor(depth=1)
            self.config = self._pretrained(AutoConfig)
        self.workloads = Workloads(self.one_layer, self.probe)
        self.on_cpu = self.one_layer.backbone.device.type == "cpu"
        torch.cuda.empty_cache()  # The server is another process, which needs that memory.

    def _pretrained(self, kind: Any, **options: Any) -> Any:
        model = self.probe.model
        return cached_first(functools.partial(kind.from_pretrained, model.id, revision=model.revision, **options))

    def load_executor(self, depth: int | None = None) -> LocalExecutor:
        model = self.probe.model
        return LocalExecutor.load(model.id, model.revision, device=self.device, precision=self.precision, depth=depth)

    def load_plain(self) -> Any:
        """The model as transformers runs it: in float32 on a CPU, and in half precision on a GPU."""
        device = self.one_layer.backbone.device
        dtype = (
            torch.float32 if self.on_cpu else hardware.DTYPES[hardware.choose_precision("auto", device, torch.bfloat16)]
        )
        if self.shape:
            return random_model(self.shape, device, dtype).eval()
        return self._pretrained(AutoModelForCausalLM, dtype=dtype).to(device)

    def load_stored(self) -> Any:
        """The model on the CPU, in its checkpoint's own format."""
        return (
            random_model(self.shape, torch.device("cpu"))
            if self.shape
            else self._pretrained(AutoModelForCausalLM, dtype="auto")
        )

    def serve(self, *flags: str, **variables: str) -> AbstractContextManager[Server]:
        if self.shape:
            return running("benchmarks.random_weights", self.shape, self.device, self.precision, *flags, **variables)
        probe = ["--probe", self.probe_name] if self.probe_name else []
        settings = ["--port", "0", "--device", self.device, "--precision", self.precision]
        return running("pinose", "serve", *probe, *settings, *flags, **variables)

    @contextmanager
    def scoring_server(self, *flags: str, **variables: str) -> Iterator[Server]:
        """One that cannot generate, and has already paid for whatever is set up on first use."""
        with self.serve("--no-generate", *flags, **variables) as server:
            server.score(self.workloads.reply(2))
            server.score({"response": "Ce texte charge le modèle des langues."})
            if self.probe.reads_documents:
                server.score(self.workloads.sentence() | {"context": self.workloads.document(20)})
            yield server

    @contextmanager
    def versions(self, *flags: str) -> Iterator[dict[str, Server]]:
        """This version's scoring server, and the earlier one's if there is one."""
        with ExitStack() as stack:
            servers = {"this version": stack.enter_context(self.scoring_server(*flags))}
            if self.earlier:
                imports = {"PYTHONPATH": str(self.earlier.resolve()), "PYTHONSAFEPATH": "1"}
                servers["the earlier"] = stack.enter_context(self.scoring_server(*flags, **imports))
            yield servers

    def _weightless(self) -> Any:
        with torch.device("meta"):
            return AutoModelForCausalLM.from_config(self.config)

    @property
    def parameters(self) -> int:
        return int(self._weightless().num_parameters())

    @property
    def operations_per_token(self) -> int:
        """Multiplications and additions in the matrices of the layers that the probe reads."""
        layers = self._weightless().base_model.layers[: self.probe.depth]
        return 2 * sum(weight.numel() for weight in layers.parameters() if weight.ndim == 2)
