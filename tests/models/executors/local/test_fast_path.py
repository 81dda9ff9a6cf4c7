import gc
import weakref

import pytest
import torch

from pinose import ModelError
from pinose.models.executors.local import architecture, attention, comparison, hardware
from pinose.models.executors.local.cpu import int8
from pinose.models.executors.local.cpu.fused import FusedBlock
from pinose.models.executors.local.cuda import padded
from pinose.models.executors.local.fast_path import PLAIN
from pinose.models.executors.local.generation import Generation, Sampling, finish
from pinose.models.executors.local.prefill import hidden_states
from tests.tiny import GROUPED, backbone_of, distance, fusable_model, plain_model, plain_states, texts_of

EXPERTS = {"num_experts_per_tok": 2, "sliding_window": 8}
UNUSUAL = {
    "nemotron": GROUPED,
    "diffllama": GROUPED,
    "phimoe": GROUPED | EXPERTS | {"num_local_experts": 4},
    "qwen2_moe": GROUPED
    | EXPERTS
    | {
        "num_experts": 4,
        "use_sliding_window": True,
        "moe_intermediate_size": 64,
        "shared_expert_intermediate_size": 64,
    },
    "gemma3n_text": GROUPED
    | {
        "head_dim": 16,
        "sliding_window": 8,
        "layer_types": ["sliding_attention", "full_attention"] * 2,
        "num_kv_shared_layers": 2,
        "vocab_size_per_layer_input": 257,
        "hidden_size_per_layer_input": 16,
        "laurel_rank": 8,
        "activation_sparsity_pattern": [0.0] * 4,
    },
}


def assert_reads_like(model, backbone, tolerance):
    texts = texts_of(backbone)
    for text, states in zip(texts, hidden_states(backbone, texts, [2]), strict=True):
        assert distance(states[0], plain_states(model, text, 2)) < tolerance


def try_graphs(model, backbone):
    """What loading does on a GPU. On the CPU the padded passes run without a recording."""
    decoder = backbone.path.decoder
    decoder.set_packed(False)
    plain = comparison.plain_pass(decoder, comparison.sample_tokens(backbone.tokenizer))
    decoder.set_packed(True)
    backbone.path.try_graphs(plain)
    backbone.graphs = backbone.path.graphs
    assert_reads_like(model, backbone, 1e-5)


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("name", UNUSUAL)
def test_an_unusual_architecture_is_read_rightly_by_whichever_path_passes(name, precision, caplog):
    # With only two experts both are always chosen. Among more, int8's rounding can tip a near tie between random ones.
    two_experts = {key: 2 for key in UNUSUAL[name] if key.endswith("_experts") and precision == "int8"}
    model = plain_model(name, **UNUSUAL[name] | two_experts)
    backbone = backbone_of(model, precision=precision)
    assert_reads_like(model, backbone, 0.06 if backbone.precision == "int8" else 1e-4)
    assert backbone.packed == (name not in ("nemotron", "diffllama"))
    assert caplog.text.count("falls back") == (0 if backbone.packed else 1)
    generation = Generation(backbone, texts_of(backbone)[0], Sampling(2))
    finish(backbone, [generation])
    assert generation.finish_reason


@pytest.mark.parametrize("name", ["phimoe", "qwen2_moe"])
def test_a_window_that_is_only_in_the_mask_is_kept_and_its_loss_would_be_seen(name, monkeypatch):
    model = plain_model(name, **UNUSUAL[name])
    assert backbone_of(model).packed
    monkeypatch.setattr(attention, "attention_window", lambda config, layer: None)
    model.config.sliding_window = 4096  # Far longer than the comparison's text.
    backbone = backbone_of(model)
    assert not backbone.packed
    assert backbone.path.decoder.model.config.sliding_window == 4096


def test_a_wrong_fused_block_gives_way_to_the_models_own(monkeypatch, caplog):
    monkeypatch.setattr(FusedBlock, "_position", lambda *_: None)
    model = fusable_model("llama")
    backbone = backbone_of(model, precision="int8")
    assert backbone.path.name == "packed int8"
    assert "falls back to packed int8 (fused int8 failed" in caplog.text
    assert_reads_like(model, backbone, 0.06)


def test_wrong_int8_gives_way_to_float32(monkeypatch, caplog):
    kernel = int8.working_kernel()
    monkeypatch.setattr(int8, "working_kernel", lambda: kernel)
    monkeypatch.setattr("pinose.models.executors.local.cpu.linear.Int8Linear.multiply", lambda *_: 1 / 0)
    model = fusable_model("llama")
    backbone = backbone_of(model, precision="int8")
    assert (backbone.path.name, backbone.precision) == ("packed float32", "float32")
    assert "ZeroDivisionError" in caplog.text
    assert_reads_like(model, backbone, 1e-5)


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize(
    "wrong", [lambda query, kv, mask, spec: (query, kv, None, spec), lambda query, *rest: (query * torch.nan, *rest)]
)
def test_wrong_attention_gives_way_to_the_plain_pass(monkeypatch, precision, wrong):
    attend = attention.attend
    monkeypatch.setattr(attention, "attend", lambda *arguments: attend(*wrong(*arguments)))
    model = fusable_model("llama")
    backbone = backbone_of(model, precision=precision)
    assert backbone.path.name == PLAIN
    assert_reads_like(model, backbone, 1e-5)


def test_padded_passes_are_used_only_if_they_keep_texts_apart(monkeypatch):
    model = plain_model("mistral")
    try_graphs(model, backbone := backbone_of(model))
    assert backbone.graphs
    monkeypatch.setattr(padded, "_subtrees", lambda spans: dict.fromkeys(spans, range(1)))
    try_graphs(model, backbone := backbone_of(model))
    assert backbone.graphs is None


@pytest.mark.parametrize(
    ("error", "is_lost", "message"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB"), False, "GPU is out of memory"),
        (RuntimeError("CUDA error: an illegal memory access"), True, "failed while loading"),
    ],
)
def test_a_full_or_lost_device_is_an_error_and_not_a_fallback(monkeypatch, error, is_lost, message):
    def fail(*_):
        raise error

    monkeypatch.setattr(attention, "attend", fail)
    if is_lost:
        monkeypatch.setattr(hardware, "check_device", fail)
    with pytest.raises(ModelError, match=message):
        backbone_of(plain_model("llama"))


def test_a_real_models_massive_activations_raise_no_false_alarm(engine):
    backbone = engine.executor.backbone
    (states,) = hidden_states(backbone, [((), comparison.sample_tokens(backbone.tokenizer))], [15])
    sizes = states[0].norm(dim=-1)
    assert sizes.max() > 50 * sizes.median()
    assert backbone.path.name == "fused int8"


def test_a_backbone_with_graphs_is_freed_without_a_collection():
    model = plain_model("llama")
    gc.disable()
    try:
        backbone = backbone_of(model)
        try_graphs(model, backbone)
        weight = weakref.ref(next(backbone.path.decoder.blocks.parameters()))
        del backbone
        assert weight() is None
    finally:
        gc.enable()


def test_experts_and_adaptive_rope_are_not_recorded():
    dynamic = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
    assert architecture.can_record(plain_model("llama"))
    assert not architecture.can_record(plain_model("llama", rope_parameters=dynamic))
    assert not architecture.can_record(plain_model("phimoe", **UNUSUAL["phimoe"]))


@pytest.mark.parametrize("name", ["llama", "gemma2"])
def test_the_few_shapes_of_mps_change_no_result(name, monkeypatch):
    model, attend, sizes = plain_model(name), attention.attend, set()
    backbone, unpadded = backbone_of(model), backbone_of(model)
    expected = Generation(unpadded, texts_of(unpadded)[0], Sampling(20))
    finish(unpadded, [expected])

    def noting_sizes(query, kv, *rest):
        sizes.update((query.shape[2], kv.shape[2]))
        return attend(query, kv, *rest)

    monkeypatch.setattr(attention, "attend", noting_sizes)
    backbone.path.decoder.few_shapes = True
    backbone.path.decoder.blocks[0].register_forward_pre_hook(lambda _, inputs: sizes.add(inputs[0].shape[1]))
    assert_reads_like(model, backbone, 1e-5)
    generation = Generation(backbone, expected.prompt, Sampling(20))
    finish(backbone, [generation])
    assert generation.tokens == expected.tokens
    assert sizes <= {2**power for power in range(8)}
