import json
import threading
from contextlib import contextmanager

import pytest

from pinose.service.policy import BLOCK_MESSAGE
from tests.live import faulty_server, metric, serving
from tests.service.upstreams import (
    chat_stream,
    choices_of,
    completion,
    message_item,
    replying,
    response,
    streaming,
    text_of,
    words,
)

ROUTE = "/v1/chat/completions"
QUESTION = "Who designed the Vemork bridge?"
ANSWER = "Ingrid Solberg designed it in 1921."
OTHER_ANSWER = "Magnus Haug designed it in 1907."
TOOLS = {"tools": [{"type": "function", "function": {"name": "pay"}}], "tool_choice": "auto"}
CHAT = {"messages": [{"role": "user", "content": QUESTION}], "temperature": 0, "seed": 5, **TOOLS}


@contextmanager
def asking_again(engine, first, again, **settings):
    """A server whose upstream answers the caller's request with `first`, and each of three samples with `again`."""
    samples = []

    def respond(handler, body):
        request = json.loads(body)
        if request["temperature"] == 0:
            first(handler, body)
        else:
            samples.append(request)
            again(handler, body)

    with faulty_server(respond) as url, serving(engine, upstream=url, second_opinion=3, **settings) as http:
        yield http, samples


@pytest.mark.parametrize(("sample", "verdict"), [(ANSWER, "likely_true"), (OTHER_ANSWER, "likely_false")])
def test_samples_drawn_at_once_and_without_tools_settle_an_uncertain_claim(unsure, sample, verdict):
    together = threading.Barrier(3, timeout=15)

    def again(handler, body):
        together.wait()
        replying(completion(sample))(handler, body)

    with asking_again(unsure, replying(completion(ANSWER)), again) as (http, samples):
        detection = http.post(ROUTE, json=CHAT).json()["choices"][0]["detection"]
        assert metric(http, "second_opinion_calls_total", outcome="ok") == 3
        assert metric(http, "second_opinion_tokens_total", kind="prompt") == 21
        assert metric(http, "verdicts_total") == metric(http, "verdicts_total", verdict=verdict, basis="samples") == 1
    assert (detection["verdict"], detection["basis"]) == (verdict, "samples")
    assert samples == [{"messages": CHAT["messages"], "temperature": 1}] * 3


def test_an_answer_with_no_uncertain_claim_costs_no_call(tiny):
    with asking_again(tiny, replying(completion(ANSWER)), replying(completion(ANSWER))) as (http, samples):
        assert http.post(ROUTE, json=CHAT).json()["choices"][0]["detection"]["basis"] == "knowledge"
    assert samples == []


@pytest.mark.parametrize("outcome", ["failed", "late"])
def test_its_failure_leaves_the_first_verdict(unsure, outcome):
    answered = threading.Event()
    again = replying(b"Busy", 500) if outcome == "failed" else streaming([answered])
    timeout = 20 if outcome == "failed" else 0.1
    with asking_again(unsure, replying(completion(ANSWER)), again, second_opinion_timeout=timeout) as (http, _):
        detection = http.post(ROUTE, json=CHAT).json()["choices"][0]["detection"]
        answered.set()
        assert metric(http, "second_opinion_calls_total", outcome=outcome) == 3
    assert (detection["verdict"], detection["basis"]) == ("uncertain", "knowledge")
    assert "second opinion" in detection["warnings"][-1]


def test_block_holds_an_uncertain_sentence_until_the_samples_have_judged_it(unsure):
    first = streaming(chat_stream(words(f"{ANSWER} It is still in use today.")))
    settings = {"on_flag": "block", "stream_verdicts": True}
    with asking_again(unsure, first, replying(completion(OTHER_ANSWER)), **settings) as (http, samples):
        choices = choices_of(http.post(ROUTE, json=CHAT | {"stream": True}))
    assert text_of(choices) == BLOCK_MESSAGE
    assert [choice["sentence"] for choice in choices if "sentence" in choice] == choices[-1]["detection"]["sentences"]
    assert "stream" not in samples[0]


def test_samples_for_a_response_are_not_stored_or_added_to_a_conversation(unsure):
    first, again = (replying(response(message_item(text))) for text in (ANSWER, OTHER_ANSWER))
    asked = {"input": QUESTION, "temperature": 0, "tools": [{"type": "web_search"}]}
    with asking_again(unsure, first, again) as (http, samples):
        assert http.post("/v1/responses", json=asked).json()["detection"]["basis"] == "samples"
        assert http.post("/v1/responses", json=asked | {"conversation": "1"}).json()["detection"]["basis"] != "samples"
    assert samples == [{"input": QUESTION, "temperature": 1, "store": False}] * 3
