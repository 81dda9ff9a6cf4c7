import os
import platform
import subprocess
import sys

import pytest
import torch

from pinose.models.runtime.cpu import int8
from tests.tiny import backbone_of, distance, plain_model


def test_one_huge_activation_spoils_neither_its_token_nor_the_others():
    torch.manual_seed(0)
    weight, bias, x = torch.randn(96, 256), torch.randn(96), torch.randn(5, 256)
    x[0, 3] = 500
    found = int8.Int8Linear([weight], bias, int8.working_kernel())(x)
    assert all(distance(row, expected) < 0.03 for row, expected in zip(found, x @ weight.T + bias, strict=True))


def _missing(weight, scales):
    raise AttributeError("no such operator")


def _wrong(weight, scales):
    return lambda x: (x.float() @ weight.float().T).clamp(-32768, 32767) * scales


@pytest.mark.parametrize(("pack", "cause"), [(_missing, "no such operator"), (_wrong, "away from float32")])
def test_a_kernel_that_fails_its_check_leaves_float32_and_a_log_line(monkeypatch, caplog, pack, cause):
    monkeypatch.setattr(int8, "KERNELS", (int8.Kernel("faulty", pack, 127),))
    assert backbone_of(plain_model("llama"), precision="auto").precision == "float32"
    assert cause in caplog.text


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX2 is an x86 instruction set")
def test_without_vnni_the_saturating_kernel_is_passed_over():
    old_processor = {"ONEDNN_MAX_CPU_ISA": "AVX2", "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2"}
    code = "from pinose.models.runtime.cpu.int8 import working_kernel; print(working_kernel().largest_weight)"
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | old_processor, text=True).strip() == "63"
    )
