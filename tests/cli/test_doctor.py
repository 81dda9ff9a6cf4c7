import re

import pytest
import torch

from pinose.models.executors.local.cpu.fused import FusedBlock
from pinose.models.executors.local.random_model import small_tokenizer
from tests.tiny import plain_model

TINY = ["doctor", "--random-weights", "tiny", "--device", "cpu", "--requests", 3]


def test_doctor_reports_the_machine_the_check_and_a_latency(pinose):
    code, out, _ = pinose(*TINY)
    report = dict(line.split(":", 1) for line in out.splitlines())
    assert code == 0
    assert list(report) == ["Versions", "Driver", "Device", "Kernels", "Model", "Path", "Check", "Weights", "Latency"]
    assert torch.__version__ in report["Versions"]
    assert "2 of 4 layers, int8" in report["Model"]
    assert "fused int8 passed" in report["Check"]
    assert re.search(r"median [\d.]+ ms.*over 3 requests of about [1-9]\d* tokens", report["Latency"])


def test_doctor_shows_a_fast_path_that_failed(pinose, monkeypatch):
    monkeypatch.setattr(FusedBlock, "forward", lambda self, hidden, **_: hidden * 2)
    _, out, _ = pinose(*TINY)
    assert "fused int8 failed" in out
    assert re.search("Path: +packed int8", out)


@pytest.mark.parametrize(
    ("flags", "words"), [(["--random-weights", "huge"], "llama2-7b"), (["--device", "cuda:99"], "cuda:99")]
)
def test_doctor_still_describes_the_machine_when_it_cannot_go_on(pinose, flags, words):
    code, out, err = pinose("doctor", *flags)
    assert code == 1
    assert "Driver:" in out
    assert words in err


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB.\nSee the documentation."),
        RuntimeError("MPS backend out of memory"),
        RuntimeError("[enforce fail] DefaultCPUAllocator: can't allocate memory"),
        MemoryError(),
    ],
)
def test_train_loads_only_the_layers_it_reads_and_runs_out_of_memory_in_one_line(pinose, tmp_path, monkeypatch, error):
    plain_model("llama").save_pretrained(tmp_path)
    small_tokenizer().save_pretrained(tmp_path)
    depths = []

    def run_out(executor, *_):
        depths.append(len(executor.model.layers))
        raise error

    monkeypatch.setattr("pinose.offline.training.train.train", run_out)
    code, _, err = pinose("train", "--model", tmp_path, "--layer", 3, "-o", tmp_path / "probe")
    assert (code, depths) == (1, [3])
    assert re.fullmatch(r"Error: The \w+ is out of memory\..*smaller model.*", err)
