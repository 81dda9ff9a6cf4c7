"""What the fused block with a compiled kernel leaves unread, and that no state depends on it."""

import random
from itertools import pairwise

import pytest
import torch

from pinose.models.executors.base import Reading, TokenizedInput, Work, read_now
from pinose.models.executors.local.attention import AttentionSpec, SpanBySpan
from pinose.models.executors.local.cpu.attention import CompiledAttention
from pinose.models.executors.local.cutting import LABEL_TOKENS
from pinose.models.executors.local.prefill import hidden_states
from pinose.models.executors.local.span import Span
from pinose.models.executors.pooling import pool
from tests.tiny import executor_of, fusable_model

PREFIX, LAYERS = (1, 2, 3), (2, 4)


@pytest.fixture
def executor():
    executor = executor_of(fusable_model("smollm3"), precision="int8")
    if not executor.backbone.cuts_freely:
        pytest.skip("no compiled kernel works here")
    return executor


def reading_of(*texts, documents=0, poolings=("tokens", "question"), repeats=False):
    inputs = [TokenizedInput((PREFIX, *(tuple(part.encode()) for part in text)), documents) for text in texts]
    return Reading(inputs, LAYERS, poolings, repeats)


def tokens_read(executor, *readings):
    return sum(result.tokens for result in executor.step(Work(readings)))


def random_tree(seed):
    draw, spans = random.Random(seed), []
    for _ in range(12):
        spans.append(Span((0,) * draw.choice([1, 2, 7, 32, 45]), draw.choice([None, *spans[-3:]])))
    return spans


@pytest.mark.parametrize("window", [None, 1, 40])
@pytest.mark.parametrize(("heads", "key_heads", "loudness"), [(4, 4, 1), (6, 2, 1), (7, 1, 30)])
def test_compiled_attention_equals_torchs_over_two_passes(executor, heads, key_heads, loudness, window):
    torch.manual_seed(0)
    kernel, spec = executor.backbone.path.decoder.attention_kernel, AttentionSpec(0.1, window)
    ours, theirs = random_tree(heads), random_tree(heads)
    for part in (slice(5), slice(5, None)):
        tokens = sum(len(span.tokens) for span in ours[part])
        query, kv = torch.randn(1, heads, tokens, 64) * loudness, torch.randn(2, key_heads, tokens, 64)
        found = CompiledAttention(kernel, ours[part], keep=ours).attend(0, query, kv, spec)
        expected = SpanBySpan(theirs[part], keep=theirs).attend(0, query, kv, spec)
        torch.testing.assert_close(found, expected, atol=2e-4, rtol=0)


def test_states_are_the_same_to_the_bit_wherever_a_text_is_cut(executor):
    draw, tokens = random.Random(0), tuple(range(5, 155))
    (whole,) = hidden_states(executor.backbone, [(PREFIX, tokens)], LAYERS)
    for _ in range(4):
        cuts = [0, *sorted(draw.sample(range(1, len(tokens)), 9)), len(tokens)]
        segments = (PREFIX, *(tokens[start:end] for start, end in pairwise(cuts)))
        assert torch.equal(hidden_states(executor.backbone, [segments], LAYERS)[0], whole)


@pytest.mark.parametrize("poolings", [("tokens", "question"), ("last", "mean")])
@pytest.mark.parametrize("repeats", [False, True])
def test_features_are_those_of_each_text_read_whole_and_alone(executor, poolings, repeats):
    texts = [("Q: Who?", "S:", "It is Ada."), ("Q: Who?", "S:", "It is Al."), ("Q: Who?", "S:", "It"), ("", "S:", "It")]
    reading = reading_of(*texts, poolings=poolings, repeats=repeats)
    for _cold_then_warm in range(2):
        for text, found in zip(reading.inputs, read_now(executor, reading), strict=True):
            (states,) = hidden_states(executor.backbone, [text.segments], LAYERS)
            expected = pool(states, len(text.segments[-1]), LAYERS, poolings)
            assert all(torch.equal(found[key], expected[key]) for key in reading.keys)


def test_shared_first_words_are_read_once_and_the_first_label_once_for_all_requests(executor):
    assert tokens_read(executor, reading_of(("Q: Who?", "It is Ada."), ("Q: Who?", "It is Al."))) == 7 + 10 + 2
    assert tokens_read(executor, reading_of(("Q: Why?", "So."))) == 7 + 3 - LABEL_TOKENS


def test_a_streams_later_sentence_reads_neither_the_question_nor_a_repeated_lead_in(executor):
    tokens_read(executor, reading_of(("Q: Who?", "Earlier: Poets. S:", "Ada."), repeats=True))
    assert tokens_read(executor, reading_of(("Q: Who?", "Earlier: Poets. S:", "Al."), repeats=True)) == len(":Al.")


def test_only_tokens_that_a_head_reads_go_through_the_last_layer(executor, monkeypatch):
    executor.warm_up(PREFIX, LAYERS)
    block, rows = executor.backbone.path.decoder.blocks[max(LAYERS) - 1], []
    finish = block._after_attention
    monkeypatch.setattr(block, "_after_attention", lambda *given: rows.append(len(given[0])) or finish(*given))
    read_now(executor, reading_of(("Notes " * 60, "Q: Who?", "Ada."), documents=1))
    assert rows == [len("?Ada.")]


def test_a_prompt_is_cached_apart_from_what_follows_it_even_if_it_first_came_twice_at_once(executor):
    prompt, size = "Be brief. " * 7, executor.backbone.short_pass_tokens
    tokens_read(executor, *(reading_of((prompt + notes, "Q", "A"), documents=1) for notes in ("Cats.", "Dogs.")))
    assert tokens_read(executor, reading_of((f"{prompt}Dogs.", "Q", "A"), documents=1)) == 2
    assert tokens_read(executor, reading_of((f"{prompt}Cows.", "Q", "A"), documents=1)) == len(prompt) % size + 7


def test_work_ahead_goes_in_short_passes(executor):
    (result,) = executor.step(Work(ahead=[reading_of(("Notes " * 60, "Q", "A"), documents=1)]))
    assert result.tokens == executor.backbone.short_pass_tokens
