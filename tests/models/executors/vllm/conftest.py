from types import SimpleNamespace

import pytest

from pinose import Detector
from pinose.models.executors.local.executor import LocalExecutor
from pinose.models.executors.local.random_model import small_tokenizer
from pinose.models.probe.file import save_probe
from pinose.offline.random_engine import random_probe
from pinose.offline.training.recipes import recipe_for
from tests.models.executors.vllm.stand_in import StandIn
from tests.tiny import plain_model


def saved_model(folder, **changes):
    plain_model("llama", **{"num_hidden_layers": 6} | changes).save_pretrained(folder)
    small_tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture(scope="package")
def saved(tmp_path_factory):
    """A tiny model's `folder`, a `probe` file for it, the `layers` that it reads, and both in this process."""
    folder = saved_model(tmp_path_factory.mktemp("model"))
    executor = LocalExecutor.load(str(folder), device="cpu", precision="float32")
    save_probe(random_probe(executor.model), probe := tmp_path_factory.mktemp("probe") / "tiny.safetensors")
    local = Detector.load(probe, device="cpu", precision="float32")
    layers = recipe_for("default", executor.model).layers
    return SimpleNamespace(folder=folder, probe=str(probe), layers=layers, executor=executor, local=local)


@pytest.fixture
def vllm(saved):
    stand_in = StandIn(saved.folder, saved.layers)
    stand_in.start()
    yield stand_in
    stand_in.released.set()
    stand_in.stop()
