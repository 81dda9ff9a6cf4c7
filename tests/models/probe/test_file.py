import json

import pytest
import safetensors.torch
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.random_weights import random_probe
from pinose import ProbeError
from pinose.models.executors.vllm.plugin.pinose_vllm.fingerprints import layers_fingerprint
from pinose.models.probe.file import load_probe, save_probe, shipped_names
from tests.live import MODEL
from tests.tiny import executor_of, plain_model


def described(model, **options):
    return executor_of(model, **options).model


@pytest.fixture
def saved(tmp_path):
    probe = random_probe(described(plain_model("llama")))
    save_probe(probe, tmp_path / "mine.safetensors")
    return probe, tmp_path / "mine.safetensors"


def test_a_probe_comes_back_whole(saved):
    probe, path = saved
    loaded = load_probe(path)
    assert loaded.model == probe.model and loaded.name.startswith("mine@")
    for kind, head in probe.heads.items():
        assert (loaded.heads[kind].spec, loaded.heads[kind].bands) == (head.spec, head.bands)
        assert torch.equal(loaded.heads[kind].steps[0][0], head.steps[0][0])


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-5], lambda data: data[:-1] + b"\x01", lambda data: b"text " * 9]
)
def test_a_damaged_file_is_refused(saved, damage):
    _, path = saved
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ProbeError, match="corrupt"):
        load_probe(path)


def test_other_safetensors_files_and_later_formats_are_refused(tmp_path):
    for metadata, cause in [(None, "not a PiNose probe"), ({"pinose": json.dumps({"format_version": 4})}, "Upgrade")]:
        safetensors.torch.save_file({"a": torch.ones(1)}, tmp_path / "other", metadata)
        with pytest.raises(ProbeError, match=cause):
            load_probe(tmp_path / "other")


@pytest.mark.parametrize(("other", "cause"), [({"seed": 1}, "other weights"), ({"num_hidden_layers": 2}, "2 layers")])
def test_a_probe_fits_only_its_own_model(saved, other, cause):
    probe, _ = saved
    probe.check_fits(described(plain_model("llama").bfloat16(), precision="int8"))
    with pytest.raises(ProbeError, match=cause):
        probe.check_fits(described(plain_model("llama", **other)))


def test_a_fine_tune_that_kept_its_embeddings_is_refused_and_a_float16_copy_is_not():
    base = plain_model("llama").bfloat16()
    copy, tuned = plain_model("llama").bfloat16().half(), plain_model("llama").bfloat16()
    with torch.no_grad():
        tuned.model.layers[1].self_attn.q_proj.weight.mul_(1.02)
    assert layers_fingerprint(copy.parameters()) == layers_fingerprint(base.parameters())
    probe, model = random_probe(described(base)), described(tuned)
    assert model.fingerprint == probe.model.fingerprint
    with pytest.raises(ProbeError, match="other weights"):
        probe.check_fits(model)


def test_the_shipped_probes_load_and_pin_their_model():
    smaller = ["smollm2-1.7b", "smollm2-1.7b-paper", "smollm2-135m", "smollm2-360m"]
    assert shipped_names() == ["granite-3.3-8b", *smaller, "smollm3-3b"]
    assert all(len(load_probe(name).model.revision) == 40 for name in shipped_names())
    assert all(load_probe(name).model.layers_fingerprint for name in shipped_names())
    paper = load_probe("smollm2-1.7b-paper").heads["knowledge"]
    assert (paper.spec.layers, paper.spec.poolings, len(paper.steps)) == ((12,), ("last",), 2)


def test_the_large_models_probe_has_every_head_and_the_defaults_corpus():
    large, default = load_probe("granite-3.3-8b"), load_probe("smollm3-3b")
    assert (large.heads.keys(), large.card["corpus"]) == (default.heads.keys(), default.card["corpus"])
    assert "short_answer" in large.heads and large.depth == large.model.layer_count // 2


def test_the_command_refuses_a_fine_tune_of_a_shipped_probes_model(pinose, tmp_path):
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    with torch.no_grad():
        model.model.layers[3].mlp.up_proj.weight.mul_(1.05)
    model.save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(MODEL).save_pretrained(tmp_path)
    flags = ["--probe", "smollm2-135m", "--model", tmp_path, "--device", "cpu", "--precision", "float32"]
    code, _, error = pinose("detect", *flags, "--response", "It is so.")
    assert code == 1 and "other weights" in error
