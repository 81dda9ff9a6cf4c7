import gc

import pytest
import torch

from pinose.models.engine.detector import Detector
from pinose.models.engine.engine import Engine
from pinose.models.engine.loading import warm_up
from pinose.models.executors.local.cuda.padded import BUCKETS, PASTS
from pinose.models.executors.local.executor import LocalExecutor
from pinose.models.executors.local.generation import Generation, Sampling, finish
from pinose.models.executors.local.prefill import hidden_states
from pinose.offline.random_engine import random_probe
from tests.tiny import ARCHITECTURES, backbone_of, distance, plain_model, plain_states, texts_of

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("float16", 0.01), ("bfloat16", 0.05)])
def test_replayed_graphs_equal_the_plain_model(architecture, precision, tolerance):
    model = plain_model(architecture)
    backbone = backbone_of(model, "cuda", precision)
    assert backbone.path.name == f"packed {precision} with CUDA graphs"
    texts = texts_of(backbone)
    # Each bucket is recorded, then given other text.
    for batch in (texts, texts[:1], texts[::-1], texts[1:2]):
        for text, states in zip(batch, hidden_states(backbone, batch, [2]), strict=True):
            assert distance(states[0], plain_states(model, text, 2)) < tolerance
    assert len(backbone.graphs.recordings) == 2


def test_a_text_longer_than_a_pass_is_replayed_in_parts():
    model = plain_model("llama")
    backbone = backbone_of(model, "cuda")
    text = ((1, 2), tuple(range(1, 201)) * 6)
    assert distance(hidden_states(backbone, [text], [2])[0][0], plain_states(model, text, 2)) < 1e-4
    assert len(backbone.graphs.recordings) == 2


def test_a_model_that_cannot_be_recorded_runs_eagerly_with_a_log_line(caplog):
    model = plain_model("llama")
    backbone = backbone_of(model, "cuda")
    backbone.path.decoder.blocks[0].register_forward_pre_hook(lambda *_: torch.ones(1, device="cuda").item() and None)
    texts = texts_of(backbone)
    for _ in range(2):
        assert distance(hidden_states(backbone, texts, [2])[0][0], plain_states(model, texts[0], 2)) < 1e-4
    assert caplog.text.count("runs eagerly") == 1


def test_generation_on_the_gpu_equals_the_cpus():
    made = []
    for device in ("cpu", "cuda"):
        backbone = backbone_of(plain_model("llama"), device)
        generations = [Generation(backbone, text, Sampling(40)) for text in texts_of(backbone)]
        finish(backbone, generations)
        made.append([generation.tokens for generation in generations])
    assert made[0] == made[1]


def test_the_default_is_half_precision_warmed_up_and_the_same_in_a_batch():
    backbone = backbone_of(plain_model("llama"), "auto", "auto")
    assert (backbone.device.type, backbone.precision) in [("cuda", "bfloat16"), ("cuda", "float16")]
    engine = Engine(LocalExecutor(backbone), random_probe(backbone.description))
    warm_up(engine)
    recordings = len(BUCKETS) * len(PASTS) * len({spec.layers for spec in engine.probe.pass_specs.values()})
    assert len(backbone.graphs.recordings) == recordings
    items = [{"question": "Who?" * (count % 3), "response": "Paris is big. " * (count + 1)} for count in range(12)]
    detector = Detector(engine)
    for item, together in zip(items, detector.detect_batch(items), strict=True):
        assert together.factuality == pytest.approx(detector.detect(**item).factuality, abs=0.02)
    assert len(backbone.graphs.recordings) == recordings


def test_a_replay_that_does_nothing_is_caught_at_load(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: None)
    backbone = backbone_of(plain_model("llama"), "cuda")
    assert (backbone.graphs, backbone.path.name) == (None, "packed float32")
    assert "CUDA graphs failed" in caplog.text


def test_a_mixture_of_experts_is_not_recorded():
    model = plain_model("mixtral", intermediate_size=128, num_key_value_heads=2, num_local_experts=4)
    backbone = backbone_of(model, "cuda")
    text = texts_of(backbone)[0]
    assert distance(hidden_states(backbone, [text], [2])[0][0], plain_states(model, text, 2)) < 1e-4
    assert not backbone.graphs.recordings


def test_no_pass_may_use_cudnns_attention():
    backbone, allowed = backbone_of(plain_model("llama"), "cuda"), set()
    first_block = backbone.path.decoder.blocks[0]
    first_block.register_forward_pre_hook(lambda *_: allowed.add(torch.backends.cuda.cudnn_sdp_enabled()))
    hidden_states(backbone, texts_of(backbone), [2])
    finish(backbone, [Generation(backbone, texts_of(backbone)[0], Sampling(2))])
    assert allowed == {False}


def test_dropping_a_backbone_frees_its_weights_without_a_collection():
    backbone = backbone_of(plain_model("llama"), "cuda")
    hidden_states(backbone, texts_of(backbone), [2])
    weights = sum(parameter.nbytes for parameter in backbone.path.decoder.model.parameters())
    gc.collect()
    held = torch.cuda.memory_allocated()
    del backbone
    assert held - torch.cuda.memory_allocated() >= weights


def test_doctor_times_recorded_graphs(pinose):
    code, out, _ = pinose("doctor", "--random-weights", "tiny", "--device", "cuda")
    assert code == 0
    assert "CUDA graphs passed" in out
