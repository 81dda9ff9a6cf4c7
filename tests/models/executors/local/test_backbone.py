import copy

import pytest
import torch

from pinose import InputError, ModelError
from pinose.models.executors.local.backbone import Backbone, distinct
from pinose.models.executors.local.cpu.torch_kernels import padded_length
from pinose.models.executors.local.generation import Generation, Sampling, finish, step
from pinose.models.executors.local.hardware import cpu_quota
from pinose.models.executors.local.prefill import hidden_states
from pinose.models.executors.local.random_model import small_tokenizer
from tests.tiny import ARCHITECTURES, backbone_of, distance, plain_model, plain_states, texts_of

EVERY = [*ARCHITECTURES, "bloom", "mpt"]  # The last two cannot be packed.


@pytest.mark.parametrize("architecture", EVERY)
def test_early_exit_equals_the_full_models_middle_state(architecture):
    model = plain_model(architecture)
    backbone = backbone_of(model)
    assert backbone.packed == (architecture in ARCHITECTURES)
    texts = texts_of(backbone)
    for _cold_then_warm in range(3):
        for text, states in zip(texts, hidden_states(backbone, texts, [2]), strict=True):
            assert distance(states[0], plain_states(model, text, 2)) < 1e-5


def test_layers_past_the_exit_never_run():
    backbone = backbone_of(plain_model("gpt2"))
    texts = texts_of(backbone)
    hidden_states(backbone, texts, [1])
    ran = []
    for number, block in enumerate(backbone.path.decoder.blocks, 1):
        block.register_forward_pre_hook(lambda *_, number=number: ran.append(number))
    hidden_states(backbone, texts, [1, 2])
    assert ran == [1, 2]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_model_cut_short_gives_the_same_states_and_cannot_generate(architecture):
    model = plain_model(architecture)
    backbone = backbone_of(model, depth=2)
    text = texts_of(backbone)[0]
    assert distance(hidden_states(backbone, [text], [2])[0][0], plain_states(model, text, 2)) < 1e-5
    with pytest.raises(InputError, match="turned off"):
        finish(backbone, [Generation(backbone, text, Sampling(2))])


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_int8_gives_the_same_from_weights_stored_in_half_precision(architecture):
    half = plain_model(architecture)
    for parameter in half.parameters():
        parameter.data = parameter.data.bfloat16()
    found = []
    for model in (half, copy.deepcopy(half).float()):
        backbone = backbone_of(model, precision="int8")
        paths = backbone.spans(texts_of(backbone))
        found.append(backbone.logits(distinct(paths), [path[-1] for path in paths]))
    assert torch.equal(*found)


def test_int8_passes_come_in_few_sizes_and_waste_little():
    sizes = {tokens: padded_length(tokens) for tokens in range(1, 513)}
    assert all(tokens <= size <= tokens * 1.125 for tokens, size in sizes.items())
    assert len({size for size in sizes.values() if size > 64}) == 24


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_int8_is_close_to_float_and_the_same_in_any_batch(architecture):
    model = plain_model(architecture)
    backbone = backbone_of(model, precision="int8")
    assert backbone.precision == "int8"
    texts = texts_of(backbone)
    for text, states in zip(texts, hidden_states(backbone, texts, [2]), strict=True):
        assert 0 < distance(states[0], plain_states(model, text, 2)) < 0.06
        assert distance(hidden_states(backbone, [text], [2])[0], states) < 0.02


@pytest.mark.parametrize("architecture", EVERY)
def test_greedy_generation_equals_transformers(architecture):
    model = plain_model(architecture)
    backbone = backbone_of(model)
    texts = texts_of(backbone)[:3]
    length = 40 if backbone.packed else 3  # Past the spare room in a span's cache.
    generations = [Generation(backbone, text, Sampling(length)) for text in [*texts, texts[0]]]
    step(backbone, generations[:2])  # The others join later.
    finish(backbone, generations)
    for generation in generations:
        prompt = torch.tensor([[token for part in generation.prompt for token in part]])
        expected = model.generate(
            prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=length, do_sample=False
        )
        assert generation.tokens == expected[0, prompt.shape[1] :].tolist()


def test_seeded_samples_differ_from_each_other_but_not_with_their_company():
    backbone = backbone_of(plain_model("llama"))
    text = texts_of(backbone)[0]

    def sample(*seeds):
        generations = [Generation(backbone, text, Sampling(12, 1.0, 0.9, seed)) for seed in seeds]
        finish(backbone, generations)
        return [tuple(generation.tokens) for generation in generations]

    together = sample(1, 2, 3)
    assert len(set(together)) == 3
    assert sample(2) == together[1:2]


def test_samples_follow_the_distribution_that_top_p_leaves():
    backbone = backbone_of(plain_model("llama"))
    generation = Generation(backbone, texts_of(backbone)[0], Sampling(1, 1.0, 0.7, seed=0))
    drawn = [generation._draw(torch.tensor([0.1, 0.6, 0.1, 0.2]).log()) for _ in range(2000)]
    assert set(drawn) == {1, 3}
    assert drawn.count(1) / 2000 == pytest.approx(0.75, abs=0.04)


def test_phi3_stops_where_its_rope_would_depend_on_the_batch():
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [2.0] * 8}
    model = plain_model("phi3", rope_parameters=rope, original_max_position_embeddings=128)
    assert backbone_of(model).context_length == 128


def test_a_folder_loads_and_a_broken_one_is_named(tmp_path):
    plain_model("llama").save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="Cannot load the model"):
        Backbone.load(str(tmp_path))
    small_tokenizer().save_pretrained(tmp_path)
    assert Backbone.load(str(tmp_path)).revision is None
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ModelError, match="Cannot load the model"):
        Backbone.load(str(tmp_path))


@pytest.mark.parametrize(
    ("setting", "message"),
    [({"device": "cuda:99"}, "cuda:99"), ({"device": "gpu"}, "gpu"), ({"precision": "int4"}, "int4")],
)
def test_a_bad_device_or_precision_is_refused_before_any_download(setting, message):
    with pytest.raises(ModelError, match=message):
        Backbone.load("never fetched", **setting)


@pytest.mark.parametrize(("text", "cores"), [("250000 100000", 2), ("50000 100000", 1), ("max 100000", None)])
def test_a_containers_cpu_quota_is_read(tmp_path, text, cores):
    (tmp_path / "cpu.max").write_text(text)
    assert cpu_quota(tmp_path) == cores
