"""The passes that a GPU records. On a CPU they run directly."""

import pytest
import torch

from pinose.models.executors.base import Reading, TokenizedInput, read_now
from pinose.models.executors.local.backbone import distinct
from pinose.models.executors.local.cuda.graphs import Graphs
from pinose.models.executors.local.cuda.padded import BUCKETS, PASTS, fits_a_bucket, lay_out, past_of
from pinose.models.executors.local.executor import LocalExecutor
from pinose.models.executors.local.prefill import hidden_states
from pinose.models.executors.local.span import Span
from tests.tiny import ARCHITECTURES, backbone_of, distance, plain_model, plain_states, texts_of


def with_padded_passes(model):
    backbone = backbone_of(model)
    backbone.graphs = Graphs(backbone.path.decoder.hidden, backbone.device)
    return backbone


def assert_reads_like(model, backbone, texts):
    for text, states in zip(texts, hidden_states(backbone, texts, [2]), strict=True):
        assert distance(states[0], plain_states(model, text, 2)) < 1e-5


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_padded_and_masked_pass_equals_the_plain_one(architecture):
    backbone = with_padded_passes(model := plain_model(architecture))
    assert_reads_like(model, backbone, texts_of(backbone))


@pytest.mark.parametrize("architecture", ["llama", "gemma3_text"])
def test_documents_and_a_streams_question_are_read_kept_and_followed_in_padded_passes(architecture, monkeypatch):
    backbone = with_padded_passes(model := plain_model(architecture))
    executor, encode = LocalExecutor(backbone), backbone.tokenizer.encode
    prefix, long, short = encode("An opening. "), encode("A long document. " * 20), encode("Another one. ")
    backbone.prefix(prefix)
    monkeypatch.setattr(backbone.path.decoder, "packed_inputs", None)  # Any other kind of pass would fail.
    for sentence in ("Paris.", "Rome, from the cache."):
        texts = [(prefix, document, encode("Who? "), encode(sentence)) for document in (long, short)]
        reading = Reading([TokenizedInput(text, 1) for text in texts], (2,), ("tokens",), repeats_question=True)
        for text, features in zip(texts, read_now(executor, reading), strict=True):
            assert distance(features[2, "tokens"], plain_states(model, text, 2)[-len(text[-1]) :]) < 1e-5


def test_a_state_that_is_no_number_spoils_only_its_own_text():
    model = plain_model("llama")
    model.get_input_embeddings().weight.data[250] = torch.nan
    backbone = with_padded_passes(model)
    good = texts_of(backbone)
    spoilt = (good[0][0], (250,) * 300, (1, 2))
    *others, own = hidden_states(backbone, [*good, (good[0][0], (250,), (1, 2))], [2])
    assert own.isnan().all()
    for text, states in zip(good, others, strict=True):
        assert distance(states[0], plain_states(model, text, 2)) < 1e-5
    hidden_states(backbone, [spoilt], [2])  # Its first part is the past of its second.
    assert backbone.graphs.states(distinct(backbone.spans(good)), [2]) is not None


def test_a_failed_capture_leaves_no_recording(monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("operation not permitted when stream is capturing")

    backbone = with_padded_passes(model := plain_model("llama"))
    backbone.graphs.recording, backbone.graphs.recordings = True, {"an earlier one": object()}
    monkeypatch.setattr(Graphs, "_capture", fail)
    for _ in range(2):
        assert_reads_like(model, backbone, texts_of(backbone))
    assert (backbone.graphs.recordings, caplog.text.count("runs eagerly")) == ({}, 1)


@pytest.mark.parametrize(
    ("tokens", "past", "shape"),
    [
        (1, 1, (32, 256)),
        (32, 256, (32, 256)),
        (33, 257, (64, 1024)),
        (max(BUCKETS), max(PASTS), (max(BUCKETS), max(PASTS))),
        (max(BUCKETS) + 1, 1, None),
        (1, max(PASTS) + 1, None),
    ],
)
def test_a_pass_is_padded_to_the_smallest_shape_that_holds_it(tokens, past, shape):
    spans = [Span((2,) * tokens, Span((1,) * past))]
    assert fits_a_bucket(spans) == (shape is not None)
    if shape:
        layout, bucket = lay_out(spans, past_of(spans))
        assert (bucket, layout.shape[1] - bucket) == shape
