"""Streams from upstreams that bend the protocol, and verdicts that come while they are still writing."""

import threading
from itertools import chain, pairwise, repeat

import openai
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.live import metric, until
from tests.service.upstreams import (
    CHAT,
    DONE,
    ENVELOPE,
    QUESTION,
    USAGE,
    chat_stream,
    choices_of,
    chunk,
    client_of,
    data_of,
    event,
    streaming,
    text_of,
    words,
)

ROUTE = "/v1/chat/completions"
STREAMED = CHAT | {"stream": True}
USAGE_CHUNK = event(ENVELOPE | {"object": "chat.completion.chunk", "choices": [], "usage": USAGE})
THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "Easy."}]}
DIALECTS = {
    "usual": [chunk("Oslo is "), chunk("cold."), chunk(finish_reason="stop"), USAGE_CHUNK, DONE],
    "no finish": [chunk("Oslo is "), chunk("cold."), USAGE_CHUNK, DONE],
    "no DONE": [chunk("Oslo is "), chunk("cold.", "stop", top={"usage": USAGE})],
    "two finishes": [chunk("Oslo is cold.", "stop"), chunk("", "stop", top={"usage": USAGE}), DONE],
    "a finish on each chunk": [chunk("Oslo is ", "stop"), chunk("cold.", "stop"), USAGE_CHUNK, DONE],
    "usage beside an empty choice": [chunk("Oslo is cold.", "stop"), chunk(top={"usage": USAGE}), DONE],
    "parts": [chunk([THINKING, {"type": "text", "text": "Oslo is "}]), chunk("cold.", "stop"), USAGE_CHUNK, DONE],
    "comments": [b": wait\n\n", chunk("Oslo is cold.", "stop").replace(b"\r\n", b"\r"), USAGE_CHUNK, b"data:[DONE]"],
}


@pytest.mark.parametrize("on_flag", ["report", "block"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_gets_one_verdict_on_all_its_text_and_then_done(proxy, dialect, on_flag):
    server = proxy(streaming(DIALECTS[dialect]), on_flag=on_flag, threshold=0)
    before = metric(server, "verdicts_total")
    reply = server.post(ROUTE, json=STREAMED)
    (finish,) = [choice for choice in choices_of(reply) if choice["finish_reason"]]
    assert (finish["finish_reason"], finish["detection"]["response"]) == ("stop", "Oslo is cold.")
    assert [data["usage"] for data in data_of(reply) if data.get("usage")] == [USAGE]
    assert reply.text.count("Oslo") == 3  # In the text, the detection and its sentence.
    assert ("Easy." in reply.text) == (dialect == "parts")
    assert reply.content.endswith(DONE)
    assert metric(server, "verdicts_total") == before + 1


def test_a_stream_that_stays_open_after_its_finish_still_gets_its_verdict(proxy, monkeypatch):
    monkeypatch.setattr("pinose.service.protocols.stream.GRACE_SECONDS", 0.05)
    answered = threading.Event()
    reply = proxy(streaming([chunk("Oslo is cold.", "stop"), answered])).post(ROUTE, json=STREAMED)
    answered.set()
    assert choices_of(reply)[-1]["detection"]["status"] == "scored"


def test_refusals_cut_answers_and_tool_calls_are_named(proxy):
    def finish(*steps):
        return choices_of(proxy(streaming([*steps, DONE])).post(ROUTE, json=STREAMED))[-1]

    assert finish(chunk(refusal="I will not."), chunk(finish_reason="stop"))["detection"]["skip_reason"] == "refusal"
    assert any("cut" in warning for warning in finish(chunk("Oslo is", "length"))["detection"]["warnings"])
    calling = finish(chunk(tool_calls=[{"index": 0, "id": "1"}]))
    assert (calling["finish_reason"], calling["detection"]["skip_reason"]) == ("tool_calls", "tool_call")


def test_choices_that_take_turns_each_get_their_own_verdict(proxy):
    steps = [chunk("Oslo "), chunk("Bergen ", index=1), chunk("is cold.", "stop"), chunk("is wet.", "stop", index=1)]
    choices = choices_of(proxy(streaming([*steps, DONE])).post(ROUTE, json=STREAMED | {"n": 2}))
    scored = {choice["index"]: choice["detection"]["response"] for choice in choices if choice["finish_reason"]}
    assert scored == {0: "Oslo is cold.", 1: "Bergen is wet."}


@pytest.mark.parametrize("declared", [{}, {"content_length": 9999}])
def test_text_is_relayed_at_once_and_a_stream_that_dies_is_an_error(proxy, declared):
    received = threading.Event()
    server = proxy(streaming([chunk("Par"), received, b'data: {"choices": [{"del'], **declared))
    before = metric(server, "unscored_total")
    stream = client_of(server).chat.completions.create(**STREAMED)
    assert next(stream).choices[0].delta.content == "Par"
    received.set()
    with pytest.raises(openai.APIError, match="upstream"):
        next(stream)
    assert metric(server, "unscored_total") == before + 1
    until(lambda: metric(server, "queue_depth") == 0)


def test_the_upstreams_own_error_is_relayed_unless_it_could_hold_withheld_text(proxy):
    failure = {"error": {"message": "Bad output", "failed_generation": "Oslo is"}}
    respond = streaming([chunk("Oslo is"), event(failure), DONE])
    assert data_of(proxy(respond).post(ROUTE, json=STREAMED))[1:] == [failure]
    reply = proxy(respond, on_flag="block").post(ROUTE, json=STREAMED)
    assert data_of(reply)[-1]["error"]["code"] == "upstream_failed"
    assert "Oslo" not in reply.text


def test_an_event_that_cannot_be_read_leaves_the_answer_unscored(proxy):
    steps = [chunk("Oslo is "), b'data: {"choices": [{"delta": {"content": "not\n\n', chunk("cold.", "stop"), DONE]
    assert choices_of(proxy(streaming(steps)).post(ROUTE, json=STREAMED))[-1]["detection"]["status"] == "unscored"


@pytest.mark.parametrize(
    "unknown", [event({"token": "Oslo is in Peru."}), event({"choices": [{"index": 0, "text": "Oslo is in Peru."}]})]
)
def test_chunks_of_an_unknown_shape_are_unscored(proxy, unknown):
    respond = streaming([unknown, chunk(finish_reason="stop"), DONE])
    assert choices_of(proxy(respond).post(ROUTE, json=STREAMED))[-1]["detection"]["status"] == "unscored"
    assert "Peru" not in proxy(respond, on_flag="block").post(ROUTE, json=STREAMED).text


@pytest.mark.parametrize("on_flag", ["report", "block"])
def test_a_chunk_before_the_first_choice_does_not_double_the_role(proxy, on_flag):
    steps = [event(ENVELOPE | {"choices": [], "prompt_filter_results": [{}]}), *chat_stream(["Oslo is cold."])]
    reply = proxy(streaming(steps), on_flag=on_flag, threshold=0).post(ROUTE, json=STREAMED)
    assert (reply.text.count('"role"'), reply.text.count("prompt_filter_results")) == (1, 1)


@pytest.mark.parametrize("limit", [{"max_reply_bytes": 1_000_000}, {"upstream_timeout": 0.05}])
def test_an_endless_event_ends_in_an_error(proxy, limit):
    endless = chain([chunk("Oslo"), b"data: "], repeat(b"x" * 100))
    reply = proxy(streaming(endless), **limit).post(ROUTE, json=STREAMED)
    assert next(iter(limit)).replace("_", "-") in data_of(reply)[-1]["error"]["message"]


def test_with_report_no_text_waits_for_the_model(proxy, gate):
    gate.clear()
    pieces = ["Oslo is cold. ", "Bergen is wet. ", "It rains."]
    server = proxy(streaming([*map(chunk, pieces[:2]), chunk(pieces[2], "stop"), DONE]))
    stream = client_of(server).chat.completions.create(**STREAMED)
    assert [next(stream).choices[0].delta.content for _ in pieces] == pieces
    gate.set()
    (last,) = stream
    assert (last.choices[0].finish_reason, last.choices[0].detection["response"]) == ("stop", "".join(pieces))


def test_a_sentences_verdict_comes_while_the_upstream_is_still_writing(proxy):
    judged = threading.Event()
    steps = [*map(chunk, words("Oslo is cold. Bergen is very")), judged, chunk(" wet.", "stop"), DONE]
    choices = []
    for data in client_of(proxy(streaming(steps), stream_verdicts=True)).chat.completions.create(**STREAMED):
        choices.append(data.choices[0].to_dict())
        if "sentence" in choices[-1] and not judged.is_set():
            assert "wet" not in text_of(choices)
            judged.set()
    verdicts = [choice for choice in choices if "sentence" in choice]
    assert [choice["sentence"] for choice in verdicts] == choices[-1]["detection"]["sentences"]
    assert [choice["delta"] for choice in verdicts] == [{}, {}]


def test_documents_are_read_before_the_upstream_has_written_anything(proxy):
    read = threading.Event()
    server = proxy(streaming([read, *chat_stream(["Boots can be returned for 45 days."])]))
    before = metric(server, "tokens_total", kind="scored")
    policy = "Use this policy.\n\nBoots can be returned within 45 days of delivery. Refunds go to the card that paid."
    messages = [{"role": "system", "content": policy}, {"role": "user", "content": "Can I return boots?"}]
    with server.stream("POST", ROUTE, json=STREAMED | {"messages": messages}) as reply:
        until(lambda: metric(server, "tokens_total", kind="scored") > before, 20)
        read.set()
        assert b'"scored"' in reply.read()


def test_a_caller_that_leaves_frees_its_place_and_hangs_up_on_the_upstream(proxy):
    hung_up = threading.Event()

    def respond(handler, body):
        streaming([chunk("Oslo is cold. It")])(handler, body)
        handler.rfile.read(1)
        hung_up.set()

    server = proxy(respond)
    before = metric(server, "dropped_total", reason="client_left")
    with client_of(server).chat.completions.create(**STREAMED) as stream:
        next(stream)
    assert hung_up.wait(20)
    until(lambda: metric(server, "queue_depth") == 0)
    assert metric(server, "dropped_total", reason="client_left") == before + 1


def test_with_no_room_to_follow_a_stream_it_is_scored_at_its_end(proxy):
    server = proxy(streaming(chat_stream(words("Oslo is cold. Bergen is wet."))), max_queue=1, stream_verdicts=True)
    *choices, finish = choices_of(server.post(ROUTE, json=STREAMED))
    assert len(finish["detection"]["sentences"]) == sum("sentence" in choice for choice in choices) == 2


BLOCKS = [
    "Dr. Nansen crossed it in 1888. ",
    "It is 3.5 km long [1]. ",
    "Look 🏔️😀 at **this** peak! ",
    "\n\nThe towns:\n- Oslo\n- Bergen\n\n",
    "\n\n| Town | People |\n|---|---|\n| Alta | 21,000 |\n\n",
    "\n\n```\nx = 1. y = 2.\n```\n\n",
    "<think>It may be cold. Or not.</think>",
    "</think>",
    "A line that is\r\nwrapped",
]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(BLOCKS), min_size=1, max_size=5), st.sampled_from(["report", "block"]), st.data())
def test_the_verdict_is_that_of_detect_however_the_text_and_the_bytes_were_cut(proxy, blocks, on_flag, data):
    def cut(whole, unit=1):
        places = sorted(data.draw(st.lists(st.integers(0, len(whole) // unit), max_size=12)))
        return [whole[start * unit : end * unit] for start, end in pairwise([0, *places, len(whole)])]

    text = "".join(blocks)
    # JavaScript servers count UTF-16 units, and so can cut an emoji in two.
    pieces = [piece.decode("utf-16-le", "surrogatepass") for piece in cut(text.encode("utf-16-le"), unit=2)]
    server = proxy(streaming(cut(b"".join(chat_stream(pieces)))), on_flag=on_flag, threshold=0)
    choices = choices_of(server.post(ROUTE, json=STREAMED))
    whole = {"messages": [*QUESTION, {"role": "assistant", "content": text}], "sentences": True}
    found, expected = choices[-1]["detection"], server.post("/detect", json=whole).json()

    assert text_of(choices).encode("utf-16-le", "surrogatepass") == text.encode("utf-16-le")
    for scored in (expected, *expected["sentences"]):
        scored["factuality"] = pytest.approx(scored["factuality"], abs=1e-4)
    assert found == expected | {"timing_ms": found["timing_ms"]}
