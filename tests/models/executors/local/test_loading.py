import json
import os

import httpx
import pytest
import torch
from huggingface_hub.errors import GatedRepoError
from safetensors.torch import load_file, save_file

from pinose import ModelError
from pinose.models.executors.hub import check_exists
from pinose.models.executors.local import hardware
from pinose.models.executors.local.backbone import Backbone
from pinose.models.executors.local.random_model import small_tokenizer
from tests.tiny import plain_model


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
