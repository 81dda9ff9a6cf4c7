import pytest
import torch

from pinose.models.executors.local.backbone import distinct
from pinose.models.executors.local.cpu import int8
from pinose.models.executors.local.generation import Generation, Sampling, finish
from pinose.models.executors.local.prefill import hidden_states
from tests.tiny import FUSED, backbone_of, distance, fusable_model, plain_states, texts_of

TOLERANCE = 0.06


@pytest.fixture(params=int8.KERNELS, ids=lambda kernel: kernel.name)
def kernel(request, monkeypatch):
    if fault := int8.fault_of(request.param):
        pytest.skip(fault)
    monkeypatch.setattr(int8, "working_kernel", lambda: request.param)
    return request.param


@pytest.mark.parametrize("architecture", FUSED)
def test_the_fused_block_equals_the_plain_pass(architecture, kernel):
    model = fusable_model(architecture)
    backbone = backbone_of(model, precision="int8")
    assert (backbone.path.name, backbone.path.kernel) == ("fused int8", kernel.name)
    texts = texts_of(backbone)
    for text, states in zip(texts, hidden_states(backbone, texts, [3]), strict=True):
        assert distance(states[0], plain_states(model, text, 3)) < TOLERANCE
        assert torch.equal(hidden_states(backbone, [text], [3])[0], states)
    (path,) = backbone.spans(texts[:1])
    logits = backbone.logits(distinct([path]), path[-1:], every_token=True)
    expected = model(torch.tensor([sum(texts[0], ())])).logits[0, -len(logits) :].detach()
    assert logits.shape == expected.shape
    assert distance(logits, expected) < TOLERANCE


@pytest.mark.parametrize(
    ("architecture", "change"),
    [
        ("granite", {"residual_multiplier": 1.0}),
        ("granite", {"attention_multiplier": 0.125}),
        ("granite", {"embedding_multiplier": 1.0}),
        ("smollm3", {"no_rope_layers": [1, 1, 1, 1]}),
        ("smollm3", {"sliding_window": 99}),
        ("mistral", {"sliding_window": 99}),
        ("qwen2", {"sliding_window": 99}),
        ("qwen3", {"sliding_window": 99}),
    ],
)
def test_each_option_moves_the_states_by_more_than_the_tolerance(architecture, change):
    text = (tuple(range(1, 13)), tuple(range(40, 70)))
    with_option, without = (plain_states(fusable_model(architecture, **given), text, 3) for given in ({}, change))
    assert distance(without, with_option) > 2 * TOLERANCE


@pytest.mark.parametrize("architecture", FUSED)
def test_a_generated_token_is_what_reading_its_whole_text_would_choose(architecture):
    backbone = backbone_of(fusable_model(architecture), precision="int8")
    backbone.end_tokens = frozenset()
    prompt = texts_of(backbone)[0]
    generation = Generation(backbone, prompt, Sampling(12))
    finish(backbone, [generation])
    (path,) = backbone.spans([(*prompt, tuple(generation.tokens[:-1]))])
    logits = backbone.logits(path, path[-2:], every_token=True)[-12:]
    chosen = logits.gather(1, torch.tensor(generation.tokens)[:, None])[:, 0]
    assert (logits.amax(1) - chosen < 0.2 * logits.std()).all()


@pytest.mark.parametrize("change", [{"mlp_bias": True}, {"hidden_act": "gelu"}, {"head_dim": 32}])
def test_a_relative_that_the_block_does_not_cover_keeps_its_own(change):
    backbone = backbone_of(fusable_model("llama", **change), precision="int8")
    assert backbone.path.name == "packed int8"
    assert all(trial.passed for trial in backbone.path.trials)
