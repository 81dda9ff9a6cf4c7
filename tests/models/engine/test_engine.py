"""Scheduling, limits and isolation, on a tiny random model that reads a byte as a token."""

import threading
from itertools import pairwise
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.random_weights import random_probe
from pinose import ModelError, TooLongError
from pinose.core.request import DetectRequest, Message
from pinose.models.engine.answering import answer_in, end_of_answer
from pinose.models.engine.engine import Engine
from pinose.models.engine.events import Done, Failed, SentenceDone, StepCounts, Text
from pinose.models.engine.limits import COUNTED_AT_ONCE, Limits
from pinose.models.engine.loading import warm_up
from pinose.models.executors.local.executor import MAX_PART_READ, LocalExecutor
from pinose.models.executors.local.prefix_cache import PrefixCache
from pinose.models.text.documents.retrieval import Index
from pinose.models.text.reply.streaming import closed_pieces
from tests.tiny import backbone_of, plain_model

LINE = DetectRequest(question="Who?", response="It was Ada.")
POLICY = "Returns are taken for 45 days. Shipping costs six dollars. Sale items are final. " * 8
CODE = "total = add(total, 1)\n" * 30
REPLY = "Sure! Dr. Curie won **two** prizes [1]. She was born in Warsaw.\n\nThey are:\n- Physics\n- Chemistry\n\n| A | B |\n|-|-|\n| 1 | 2 |\n\nThe end"  # noqa: E501


@pytest.fixture(scope="module")
def model():
    backbone = backbone_of(plain_model("llama", max_position_embeddings=16384))
    backbone.end_tokens = frozenset()
    return backbone, random_probe(backbone.description)


@pytest.fixture
def tiny(model):
    backbone, probe = model
    backbone.prefix_cache = PrefixCache()
    engine = Engine(LocalExecutor(backbone), probe)
    warm_up(engine)
    return engine


@pytest.fixture
def passes(tiny, monkeypatch):
    """The tokens of each pass that the model makes."""
    decoder = tiny.executor.backbone.path.decoder
    sizes, inputs = [], decoder.packed_inputs

    def counting(spans, keep):
        sizes.append(sum(len(span.tokens) for span in spans))
        return inputs(spans, keep)

    monkeypatch.setattr(decoder, "packed_inputs", counting)
    return sizes


def add(engine, request, **options):
    id = object()
    engine.add(id, request, **options)
    return id


def long_request(number, sentences=30):
    return DetectRequest(response=" ".join(f"Item {number} weighs {grams} grams." for grams in range(sentences)))


def drain(engine):
    events = []
    while engine.busy:
        events += engine.step()
    return events


def scores(done):
    return [sentence.factuality for sentence in done.detection.sentences]


def chat(response, system=POLICY):
    turns = [("system", system), ("user", "How long are returns taken?"), ("assistant", response)]
    return DetectRequest(messages=[Message(role=role, content=text) for role, text in turns], sentences=True)


def test_a_step_is_one_bounded_pass_whatever_is_waiting(tiny, passes):
    one_sentence = DetectRequest(response="It is " + "very " * 200 + "long.")
    long_prompt = DetectRequest(question="Why " * 200, max_tokens=3)
    for request in (long_request(0), one_sentence, long_prompt, chat("Returns take 45 days."), LINE):
        add(tiny, request)
    events = []
    while tiny.busy:
        before = len(passes)
        events += tiny.step()
        assert len(passes) <= before + 1
    assert sum(isinstance(event, Done) for event in events) == 5
    assert 200 < max(passes) <= tiny.executor.backbone.pass_tokens


def test_a_text_scores_the_same_however_many_passes_it_takes(tiny, monkeypatch):
    request = chat("Returns are taken for " + "many " * 80 + "days. Shipping is free.")
    (in_pieces,) = tiny.run([request])
    monkeypatch.setattr(tiny.executor.backbone, "pass_tokens", 4096)
    (at_once,) = tiny.run([request])
    assert scores(in_pieces) == pytest.approx(scores(at_once), abs=1e-5)


def test_one_line_beside_two_full_batches_waits_at_most_three_passes(tiny):
    for group in ("first", "second"):
        for number in range(128):
            add(tiny, long_request(number), group=group)
    tiny.step()
    line = add(tiny, LINE)
    assert line in [event.id for _ in range(3) for event in tiny.step() if isinstance(event, Done)]


def start_streams(engine, count):
    """Each has more text than many passes can read."""
    streams = {add(engine, DetectRequest(response=""), growing=True): long_request(number) for number in range(count)}
    for id, request in streams.items():
        engine.extend(id, request.response)
    for _ in range(MAX_PART_READ + 2):
        engine.step()
        assert engine.last_step.scored_requests
    return streams


def test_scoring_ahead_yields_to_awaited_requests_and_then_goes_on(tiny):
    start_streams(tiny, 100)
    awaited = {
        add(tiny, request) for request in (LINE, long_request(100), DetectRequest(question="Why?", max_tokens=3))
    }
    while awaited:
        for event in tiny.step():
            assert event.id in awaited
            awaited -= {event.id} if isinstance(event, Done) else set()
        assert tiny.last_step != StepCounts()
    assert any(isinstance(event, SentenceDone) for _ in range(3) for event in tiny.step())


def test_one_line_passes_100_streams_that_have_just_ended(tiny):
    for id, request in start_streams(tiny, 100).items():
        tiny.finish(id, request)
    line = add(tiny, LINE)
    assert line in [event.id for _ in range(2) for event in tiny.step() if isinstance(event, Done)]


def test_a_flood_of_short_requests_does_not_starve_a_long_one(tiny):
    long, ended = add(tiny, long_request(0)), []
    for _ in range(40):
        for number in range(12):
            add(tiny, DetectRequest(response=f"It was Ada {len(ended)} {number}."))
        ended += [event.id for event in tiny.step() if isinstance(event, Done)]
    assert long in ended


def test_few_requests_are_part_read_at_once_and_a_short_one_passes_the_rest(tiny):
    for number in range(12):
        add(tiny, long_request(number, 60))
    line, events = add(tiny, LINE), []
    for _ in range(MAX_PART_READ + 2):
        events += tiny.step()
    assert [event.id for event in events] == [line]
    assert sum(prefill.started for prefill in tiny.executor._prefills.values()) == MAX_PART_READ
    assert len(drain(tiny)) == 12


@pytest.mark.parametrize("growing", [False, True])
def test_a_slow_search_of_long_documents_holds_up_no_other_request(tiny, monkeypatch, growing):
    may_go_on, select = threading.Event(), Index.select
    monkeypatch.setattr(Index, "select", lambda *given: may_go_on.wait(60) and select(*given))
    request = DetectRequest(response="Shipping is free. Returns are easy.", context=POLICY * 10, sentences=True)
    slow = add(tiny, request.model_copy(update={"response": ""}) if growing else request, growing=growing)
    if growing:
        tiny.extend(slow, request.response)
    assert tiny.step() == []
    line = add(tiny, LINE)
    assert [event.id for event in tiny.step()] == [line] and tiny.busy
    may_go_on.set()
    if growing:
        assert [event.sentence.text for event in drain(tiny)] == ["Shipping is free."]
        tiny.finish(slow, request)
    assert [sentence.basis for sentence in drain(tiny)[-1].detection.sentences] == ["context"] * 2


def test_a_streams_words_are_parsed_in_its_turn_and_not_one_by_one(tiny):
    id = add(tiny, DetectRequest(response=""), growing=True)
    with mock.patch("pinose.models.text.reply.growing.closed_pieces", side_effect=closed_pieces) as parse:
        for word in ["Cats", "purr.", "Dogs", "bark.", "Cows", "low"]:
            tiny.extend(id, f"{word} ")
        assert [event.sentence.text for event in drain(tiny)] == ["Cats purr.", "Dogs bark."]
    assert parse.call_count == 1


def test_a_cancelled_request_costs_no_more_and_leaves_nothing(tiny, passes):
    ids = [add(tiny, long_request(0)), add(tiny, DetectRequest(question="Why?", max_tokens=500))]
    tiny.step(), tiny.step()
    for id in ids:
        tiny.cancel(id)
    assert (tiny.busy, tiny.step(), len(passes)) == (False, [], 2)
    assert not (tiny._jobs or tiny._turns.groups() or tiny.executor._prefills or tiny.executor._generations)


def test_generations_wait_for_a_place_and_stream_their_whole_text(tiny):
    tiny.limits = Limits(max_generations=2)
    messages = [Message(role="user", content="Why?")]
    ids = [add(tiny, DetectRequest(messages=messages, max_tokens=6, temperature=1, seed=seed)) for seed in range(5)]
    events, most = [], 0
    while tiny.busy:
        events += tiny.step()
        most = max(most, tiny.generations)
    assert most == 2
    for id in ids:
        *pieces, done = (event for event in events if event.id == id)
        assert all(isinstance(piece, Text) for piece in pieces)
        assert "".join(piece.text for piece in pieces) == done.detection.response


@pytest.mark.parametrize("fault", [RuntimeError("SECRET"), MemoryError(), "nan"])
def test_a_faulty_request_fails_alone(tiny, monkeypatch, fault):
    read, poison = tiny.executor.backbone.read, tiny.model.tokenizer.encode(" Poison.")

    def faulty(spans, *rest):
        if fault != "nan" and any(span.tokens == poison for span in spans):
            raise fault
        states = zip(spans, read(spans, *rest), strict=True)
        return [found * torch.nan if span.tokens == poison else found for span, found in states]

    (alone,) = tiny.run([LINE])
    monkeypatch.setattr(tiny.executor.backbone, "read", faulty)
    first, failed, last = tiny.run([LINE, DetectRequest(response="Poison."), LINE])
    assert isinstance(failed.error, ModelError) and "SECRET" not in str(failed.error)
    assert [first.detection.factuality, last.detection.factuality] == pytest.approx([alone.detection.factuality] * 2)


def test_a_lost_device_stops_the_engine(tiny, monkeypatch):
    def lost(*_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    monkeypatch.setattr(tiny.executor.backbone, "read", lost)
    monkeypatch.setattr(tiny.executor.backbone, "check_device", lost)
    with pytest.raises(RuntimeError, match="CUDA error"):
        tiny.run([LINE])


def test_limits_count_what_is_read_and_refuse_before_any_pass(tiny, passes):
    tiny.limits = Limits(max_input_tokens=100, max_read_tokens=300)
    too_long, too_much_context = tiny.run([long_request(0), DetectRequest(response="It is.", context=POLICY)])
    assert isinstance(too_long.error, TooLongError) and "--max-input-tokens" in str(too_long.error)
    assert isinstance(too_much_context.error, TooLongError) and "--max-read-tokens" in str(too_much_context.error)
    assert not passes
    (mostly_unread,) = tiny.run([DetectRequest(response=f"<think>{POLICY}</think>It is.\n\n```python\n{CODE}```")])
    assert mostly_unread.detection.status == "scored"


def test_a_reply_past_the_input_limit_is_neither_parsed_nor_tokenised_whole(tiny, monkeypatch):
    tiny.limits, encoded, encode = Limits(max_input_tokens=100), [], tiny.model.tokenizer.encode
    monkeypatch.setattr(tiny.model.tokenizer, "encode", lambda text: encoded.append(text) or encode(text))
    monkeypatch.setattr("pinose.models.engine.planner.plan", None)
    (outcome,) = tiny.run([DetectRequest(response="Some words. " * 8000)])
    assert isinstance(outcome.error, TooLongError) and len("".join(encoded)) <= COUNTED_AT_ONCE


def test_documents_are_read_once_for_all_sentences_and_not_again_for_the_next_request(tiny):
    sentences = " ".join(f"Returns take {days} days." for days in range(10))
    (first,) = tiny.run([DetectRequest(response=sentences, context=POLICY)])
    (second,) = tiny.run([DetectRequest(response=sentences, context=POLICY)])
    assert len(POLICY) < first.tokens_read < 2 * len(POLICY)
    assert second.tokens_read < first.tokens_read - len(POLICY)
    assert second.detection.factuality == pytest.approx(first.detection.factuality, abs=1e-6)


def test_the_prefix_cache_stays_within_its_memory_and_changes_no_score(tiny):
    requests = [DetectRequest(response="It is.", context=[POLICY[:300], f"{number} {POLICY}"]) for number in range(6)]
    roomy = [done.detection.factuality for done in tiny.run(requests)]
    cache = tiny.executor.backbone.prefix_cache = PrefixCache(tiny.executor.backbone.prefix_cache.bytes // 3)
    assert [done.detection.factuality for done in tiny.run(requests)] == pytest.approx(roomy, abs=1e-6)
    assert cache.max_bytes / 2 < cache.bytes <= cache.max_bytes
    assert all(span.parent is None or span.parent in cache._spans for span in cache._spans)


@pytest.mark.parametrize("recipe", ["default", "paper"])
@settings(max_examples=10)
@given(st.lists(st.integers(0, len(REPLY))), st.booleans())
def test_a_growing_response_ends_as_the_whole_one_however_it_was_cut(model, recipe, cuts, keeps_up):
    engine = Engine(LocalExecutor(model[0]), random_probe(model[0].description, recipe))
    (whole,) = engine.run([chat(REPLY)])
    id, events, edges = add(engine, chat(""), growing=True), [], [0, *sorted(cuts), len(REPLY)]
    for start, end in pairwise(edges):
        engine.extend(id, REPLY[start:end])
        events += drain(engine) if keeps_up else engine.step()
    engine.finish(id, chat(REPLY))
    *sentences, done = events + drain(engine)
    assert scores(done) == pytest.approx(scores(whole), abs=1e-5)
    assert (done.detection.verdict, done.detection.warnings) == (whole.detection.verdict, whole.detection.warnings)
    assert [event.sentence for event in sentences] == done.detection.sentences


def test_a_growing_request_reads_its_documents_first_and_each_sentence_as_it_closes(tiny, passes):
    id = add(tiny, chat("").model_copy(update={"grounding": "strict"}), growing=True)
    assert drain(tiny) == [] and sum(passes) > len(POLICY)
    passes.clear()
    tiny.extend(id, "Returns take 45 days")
    assert not tiny.busy
    tiny.extend(id, ". Shipping is ")
    (event,) = drain(tiny)
    assert isinstance(event, SentenceDone) and (event.sentence.end, event.sentence.basis) == (21, "context")
    assert sum(passes) < 40


@pytest.mark.parametrize("system", [POLICY, "Be brief."], ids=["documents", "a question alone"])
def test_a_reply_that_comes_whole_is_left_only_its_own_tokens_to_read(tiny, passes, system):
    id = add(tiny, chat("", system), growing=True)
    assert drain(tiny) == []
    passes.clear()
    tiny.finish(id, chat("Returns take a while.", system))
    tiny.step()
    assert len(" Returns take a while.") <= sum(passes) <= len("Sentence: Returns take a while.")


@pytest.mark.parametrize("reply", ["Returns take a while.", ""])
def test_reading_ahead_ends_when_the_reply_comes_and_nothing_is_read_twice(tiny, passes, reply):
    request = chat(reply).model_copy(update={"grounding": "strict"})
    id = add(tiny, request.model_copy(update={"messages": chat("").messages}), growing=True)
    tiny.step(), tiny.step()
    ahead = sum(passes)
    tiny.finish(id, request)
    (followed,) = (event for event in drain(tiny) if isinstance(event, Done))
    assert 0 < ahead <= 2 * tiny.executor.backbone.short_pass_tokens and not tiny.executor._prefills
    tiny.executor.backbone.prefix_cache = PrefixCache()
    (whole,) = tiny.run([request])
    assert followed.tokens_read == max(ahead, whole.tokens_read)


_WORDS = st.sampled_from(
    ["It", "She", "1234567", "नमस्ते", "日本語。", "a.", "B!", "\n- ", "\n\n", "Returns", "days", ":"]
)
_TEXTS = st.builds(lambda words, times: " ".join(words * times), st.lists(_WORDS, min_size=1), st.integers(1, 150))


@settings(max_examples=40)
@given(_TEXTS, _TEXTS, st.none() | _TEXTS, st.booleans())
def test_the_tokens_read_stay_within_a_multiple_of_those_sent_and_each_step_within_a_pass(
    model, question, response, context, is_numbered
):
    backbone, probe = model
    if is_numbered:  # So that no two sentences share their reading.
        response = "".join(f"{word}{number} " for number, word in enumerate(response.split(" ")))
    engine = Engine(LocalExecutor(backbone), probe.with_bands(1, 1), Limits(4096, max_read_tokens=16384))
    warm_up(engine)
    add(engine, DetectRequest(question=question, response=response, context=context and f"Notes: {context}"))
    events = []
    with mock.patch.object(backbone, "read", wraps=backbone.read) as read:
        while engine.busy:
            read.reset_mock()
            events += engine.step()
            assert sum(len(span.tokens) for call in read.mock_calls for span in call.args[0]) <= backbone.pass_tokens
    (outcome,) = events
    if isinstance(outcome, Failed):
        assert isinstance(outcome.error, TooLongError)
    else:
        sent = len(f"{question}{response}{context or ''}".encode())
        assert outcome.tokens_read <= min(16384, 8 * sent + 64)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Paris.\n\nWhat is", "Paris."),
        ("They are:\n\n1. Mars\n\n2. Venus\n\nNext question", "They are:\n\n1. Mars\n\n2. Venus"),
        ("They are:\n\n- Mars\n\n-", "They are:\n\n- Mars\n\n-"),
    ],
)
def test_an_answer_ends_at_a_blank_line_but_not_after_a_lead_in_or_within_a_list(text, kept):
    assert text[: end_of_answer(text)] == kept


@pytest.mark.parametrize(
    ("question", "text", "kept"),
    [
        ("Where is Lyon?", " A: In France.\n", "In France."),
        ("Where is Lyon?", "Answer: In France.", "In France."),
        ("What is Lyon?", "A city.", "A city."),
        ("Where is Lyon? A) France B) Peru", "A: France", "A: France"),
    ],
)
def test_a_generated_answer_loses_a_stray_label(question, text, kept):
    assert answer_in(text, DetectRequest(question=question)) == kept
