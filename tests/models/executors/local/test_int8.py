import os
import platform
import subprocess
import sys

import pytest
import torch

from pinose.models.executors.local.cpu import int8
from pinose.models.executors.local.cpu.hadamard import rotate
from pinose.models.executors.local.cpu.linear import Int8Linear, Preparation, Step, interleave, quantize
from pinose.models.executors.local.cpu.native import Avx2Kernel, VnniKernel
from pinose.models.executors.local.cpu.torch_kernels import TorchKernel
from tests.tiny import backbone_of, distance, plain_model


def test_one_huge_activation_spoils_neither_its_token_nor_the_others():
    torch.manual_seed(0)
    weight, bias, x = torch.randn(96, 256), torch.randn(96), torch.randn(5, 256)
    x[0, 3] = 500
    found = Int8Linear.of(weight, bias, int8.working_kernel())(x)
    assert all(distance(row, expected) < 0.03 for row, expected in zip(found, x @ weight.T + bias, strict=True))


def _missing(weight, scales):
    raise AttributeError("no such operator")


def _wrong(weight, scales):
    return lambda x: (x.float() @ weight.float().T).clamp(-32768, 32767) * scales


@pytest.mark.parametrize(("pack", "cause"), [(_missing, "no such operator"), (_wrong, "away from float32")])
def test_a_kernel_that_fails_its_check_leaves_float32_and_a_log_line(monkeypatch, caplog, pack, cause):
    monkeypatch.setattr(int8, "KERNELS", (TorchKernel("faulty", pack, 127),))
    assert backbone_of(plain_model("llama"), precision="auto").precision == "float32"
    assert cause in caplog.text


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX2 is an x86 instruction set")
def test_without_vnni_the_saturating_kernel_is_passed_over():
    old_processor = {"ONEDNN_MAX_CPU_ISA": "AVX2", "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2"}
    code = (
        "from pinose.models.executors.local.cpu import int8;"
        "int8.KERNELS = [kernel for kernel in int8.KERNELS if isinstance(kernel, int8.TorchKernel)];"
        "print(int8.working_kernel().largest_weight)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | old_processor, text=True).strip() == "63"
    )


@pytest.fixture(params=[(Avx2Kernel, "avx2"), (VnniKernel, "avx512_vnni")], ids=["avx2", "vnni"])
def compiled(request):
    kernel, instructions = request.param
    if not torch.cpu.get_capabilities().get(instructions):
        pytest.skip(f"this processor has no {instructions}")
    return kernel()


@pytest.mark.parametrize("tokens", [*range(1, 14), 25, 97, 129, 193, 200, 401])
@pytest.mark.parametrize("step", Step)
def test_the_compiled_kernel_equals_float32_and_gives_a_token_the_same_in_any_company(compiled, step, tokens):
    torch.manual_seed(0)
    weight, gain, residual = torch.randn(96, 192), torch.rand(192) + 0.5, torch.randn(tokens, 96)
    x = torch.randn(tokens, 192) * 3
    prepared = {
        Step.ALREADY_ROTATED: lambda: rotate(x),
        Step.ROTATE: lambda: x,
        Step.RMS_NORM: lambda: torch.rms_norm(x, [192], gain, 1e-5),
    }[step]()
    layer, preparation = Int8Linear.of(weight, None, compiled), Preparation(step, gain, 1e-5)
    found = layer.multiply(x, preparation, residual)
    assert distance(found - residual, prepared @ weight.T) < 0.025
    assert torch.equal(layer.multiply(x[-1:], preparation, residual[-1:]), found[-1:])


@pytest.mark.parametrize("kernel", int8.KERNELS, ids=lambda kernel: kernel.name)
def test_a_gated_product_is_silu_of_each_gate_times_its_value(kernel):
    if fault := int8.fault_of(kernel):
        pytest.skip(fault)
    torch.manual_seed(0)
    gates, values, x = torch.randn(128, 192), torch.randn(128, 192), torch.randn(15, 192) / 8
    x[0] *= 200  # Past where an exponential overflows.
    found = Int8Linear(quantize([interleave(gates, values, kernel)], kernel), None, kernel, gated=True)(x)
    expected = torch.nn.functional.silu(x @ gates.T) * (x @ values.T)
    assert all(distance(*rows) < 0.05 for rows in zip(found, expected, strict=True))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_compiled_kernels_sums_cannot_overflow(compiled, sign):
    rotated_weight, rotated_x = torch.full((32, 128), float(sign)), torch.ones(1, 128)
    rotated_x[0, 0] = 0  # Every other input is then at the highest level, against the largest weights.
    found = Int8Linear.of(rotate(rotated_weight), None, compiled)(rotate(rotated_x))
    assert distance(found, rotated_x @ rotated_weight.T) < 0.01


@pytest.mark.parametrize("width", [128, 28672])
@pytest.mark.parametrize("filled", [1, 2, 3, 5, 8, 31, 64])
def test_nor_can_they_where_the_inputs_point_the_same_way_as_the_weights(compiled, filled, width):
    pattern = (torch.arange(width) % 64 < filled).float()
    rotated_weight, rotated_x = torch.stack([pattern, -pattern] * 16), torch.stack([pattern, -pattern])
    found = Int8Linear.of(rotate(rotated_weight), None, compiled)(rotate(rotated_x))
    assert distance(found, rotated_x @ rotated_weight.T) < 0.03  # Equal values all round the same way.


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_the_compiled_kernel_passes_on_what_is_not_a_number(compiled, bad):
    x = torch.ones(2, 128)
    x[0, 5] = bad
    found = Int8Linear.of(torch.ones(32, 128), None, compiled)(x)
    assert found.isfinite().tolist() == [[False] * 32, [True] * 32]


@pytest.mark.parametrize("kernel", int8.KERNELS, ids=lambda kernel: kernel.name)
def test_a_massive_activation_puts_no_offset_on_the_other_inputs(kernel):
    if fault := int8.fault_of(kernel):
        pytest.skip(fault)
    torch.manual_seed(0)
    weight, x = torch.randn(64, 8192), torch.randn(16, 8192) / 100
    x[:, 5] = 500
    assert distance(Int8Linear.of(weight, None, kernel)(x), x @ weight.T) < 0.025
