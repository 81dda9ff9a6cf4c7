import json
import os
import subprocess
import sys

import httpx
import pytest
import torch
from huggingface_hub.errors import GatedRepoError
from safetensors.torch import load_file, save_file
from transformers import AutoConfig

from pinose import ModelError
from pinose.models.executors.hub import check_exists
from pinose.models.executors.local import hardware
from pinose.models.executors.local.backbone import Backbone
from pinose.models.executors.local.generation import Generation, Sampling, finish
from pinose.models.executors.local.prefill import hidden_states
from pinose.models.executors.local.random_model import small_tokenizer
from tests.tiny import GROUPED, backbone_of, distance, plain_model, plain_states, texts_of


@pytest.fixture
def folder(tmp_path):
    plain_model("llama").save_pretrained(tmp_path)
    small_tokenizer().save_pretrained(tmp_path)
    return tmp_path


@pytest.mark.parametrize("load", [Backbone.load, check_exists])
@pytest.mark.parametrize("method", ["fp8", "awq", "gptq", "bitsandbytes", "compressed-tensors"])
def test_a_quantized_checkpoint_is_refused_in_one_line(folder, method, load):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"quantization_config": {"quant_method": method}}))
    with pytest.raises(ModelError, match=rf"^[^\n]*quantized \({method}\)\. Use the original[^\n]*$"):
        load(str(folder))


def test_fp8_weights_that_the_config_does_not_declare_are_refused(folder):
    weights, name = load_file(folder / "model.safetensors"), "model.layers.0.mlp.up_proj.weight"
    weights |= {name: weights[name].to(torch.float8_e4m3fn), f"{name}_scale_inv": torch.ones(1)}
    save_file({key: tensor.clone() for key, tensor in weights.items()}, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(ModelError, match="quantized"):
        Backbone.load(str(folder))


@pytest.mark.parametrize("load", [Backbone.load, check_exists])
def test_a_gated_model_names_the_token(monkeypatch, load):
    def refuse(*_, **__):
        raise GatedRepoError("401", response=httpx.Response(401, request=httpx.Request("GET", "http://127.0.0.1")))

    monkeypatch.setattr("transformers.utils.hub.hf_hub_download", refuse)
    with pytest.raises(ModelError, match=r"gated.*HF_TOKEN"):
        load("someone/gated")


def test_the_depth_can_be_chosen_from_the_models_size(folder):
    backbone = Backbone.load(str(folder), depth=lambda model: model.layer_count // 2)
    assert (backbone.depth, backbone.layer_count, backbone.can_generate) == (2, 4, False)
    assert backbone.description.weights_id == Backbone.load(str(folder)).description.weights_id


@pytest.mark.skipif(torch.cuda.is_available() or os.name != "posix", reason="stands in for a GPU with a script")
@pytest.mark.parametrize(("build", "words"), [("13.0", "CUDA 13.0.*driver 535.54"), (None, "built without CUDA")])
def test_a_gpu_that_torch_cannot_use_is_not_passed_over_in_silence(tmp_path, monkeypatch, caplog, build, words):
    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\necho 535.54\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.version, "cuda", build)
    monkeypatch.setattr(hardware, "_best_device", hardware._best_device.__wrapped__)
    assert hardware.choose_device("auto").type != "cuda"
    assert hardware.unused_gpu() in caplog.text
    with pytest.raises(ModelError, match=words):
        hardware.choose_device("cuda")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert hardware.unused_gpu() is None


GRANITE_4 = GROUPED | {"shared_intermediate_size": 128, "num_local_experts": 0, "num_experts_per_tok": 0}
MAMBA = {"mamba_n_heads": 4, "mamba_d_state": 8, "mamba_chunk_size": 16}


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("layer_types", [["attention"] * 4, ["mamba", "attention"] * 2])
def test_granite_4_is_read_rightly(tmp_path, layer_types, precision):
    model = plain_model(
        "granitemoehybrid", layer_types=layer_types, position_embedding_type="rope", **GRANITE_4, **MAMBA
    )
    model.save_pretrained(tmp_path)
    small_tokenizer().save_pretrained(tmp_path)
    backbone = Backbone.load(str(tmp_path), device="cpu", precision=precision)
    assert backbone.packed == ("mamba" not in layer_types)
    texts = texts_of(backbone)
    for text, states in zip(texts, hidden_states(backbone, texts, [2]), strict=True):
        # int8's rounding is about 0.06 here, and moves with the random weights that each version draws.
        assert distance(states[0], plain_states(model, text, 2)) < (0.08 if backbone.precision == "int8" else 1e-4)
    finish(backbone, [generation := Generation(backbone, texts[0], Sampling(2))])
    assert generation.finish_reason


def test_a_checkpoint_that_is_no_causal_language_model_is_refused_in_one_line(tmp_path):
    AutoConfig.for_model("mistral3").save_pretrained(tmp_path)
    with pytest.raises(ModelError, match=r"^[^\n]*mistral3 is not a causal language model[^\n]*$"):
        Backbone.load(str(tmp_path))


def test_no_kernel_is_fetched_from_the_hub(folder):
    assert not Backbone.load(str(folder)).path.decoder.model.use_kernels


def test_torch_is_told_to_compile_no_kernel():
    check = "import os, sys, pinose.models; print(os.environ['TORCH_DISABLE_NATIVE_JIT'], 'torch' in sys.modules)"
    unset = {name: value for name, value in os.environ.items() if name != "TORCH_DISABLE_NATIVE_JIT"}
    assert subprocess.check_output([sys.executable, "-c", check], env=unset, text=True) == "1 False\n"


def test_an_old_gpu_takes_the_plain_pass_and_says_so(monkeypatch, caplog):
    too_old = hardware.too_old
    monkeypatch.setattr(hardware, "too_old", lambda _: too_old(torch.device("cuda")))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 5))
    assert backbone_of(plain_model("llama")).packed
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
    assert not backbone_of(plain_model("llama")).packed
    assert "compute capability 7.0" in caplog.text


def test_a_gpu_that_torch_has_no_kernels_for_gives_way_to_the_cpu(monkeypatch, caplog):
    def fail(_):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(hardware, "check_device", fail)
    assert hardware._best_device.__wrapped__() == "cpu"
    assert "no kernel image" in caplog.text
