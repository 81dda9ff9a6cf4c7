import json
import threading
from collections import Counter
from types import SimpleNamespace

import pytest

from pinose import ModelError
from pinose.models.executors.writing import Sampling
from pinose.offline.labelling.judges import Pair, llm_judge
from pinose.offline.labelling.responses import sample_responses
from pinose.offline.llm.completions import Completion, Prompt
from pinose.offline.llm.remote import Connection, RemoteCompleter
from tests.live import MODEL, faulty_server


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr("httpx_retries.retry.time", SimpleNamespace(sleep=asked.append))
    return asked


def completion(text):
    return json.dumps({"choices": [{"text": text, "finish_reason": "stop"}]}).encode()


def test_a_real_server_samples_and_reviews(other_server):
    completer = RemoteCompleter(MODEL, Connection(other_server, concurrency=2))
    (row,) = sample_responses(["What is the capital of France?"], completer, 2, seed=0)
    assert "Paris" in row["responses"][0]["text"] and len(row["responses"]) == 2
    assert completer.choose([Prompt("", "The capital of France is")], [" Rome", " Paris"]) == [1]
    assert completer.choose([Prompt("", "The capital of France is")], [" Rome", " Oslo"]) == [None]


def test_every_kind_of_failure_is_retried_with_no_row_lost_or_doubled(waits):
    tries, keys, ended = Counter(), set(), threading.Event()

    def respond(handler, body):
        asked = json.loads(body)
        keys.add(handler.headers["authorization"])
        tries[asked["seed"]] += 1
        match tries[asked["seed"]]:
            case 1:
                handler.reply(429, retry_after=33)
            case 2:
                handler.reply(500)
            case 3:
                ended.wait(60)
            case 4:
                handler.reply(200)
            case _:
                handler.reply(200, completion(f"Answer {asked['seed']} to {asked['prompt'].splitlines()[-2]}"))

    with faulty_server(respond) as url:
        rows = sample_responses(["a", "b"], RemoteCompleter("m", Connection(url, "key", timeout=0.5)), 3, seed=0)
        ended.set()
    assert [{answer["text"][-1] for answer in row["responses"]} for row in rows] == [{"a"}, {"b"}]
    assert len({answer["text"] for row in rows for answer in row["responses"]}) == len(tries) == 6
    assert keys == {"Bearer key"} and sum(wait >= 33 for wait in waits) == 6


def test_no_more_requests_are_in_flight_than_allowed():
    in_flight, most, meeting = [], [], threading.Barrier(3)

    def respond(handler, _):
        in_flight.append(1)
        meeting.wait(60)
        most.append(len(in_flight))
        meeting.wait(60)
        in_flight.pop()
        handler.reply(200, completion("Yes."))

    with faulty_server(respond) as url:
        sample_responses(["a"], RemoteCompleter("m", Connection(url, concurrency=3)), 12, seed=0)
    assert max(most) == 3


def test_an_unreadable_review_is_a_failure_and_not_a_neutral_vote():
    with faulty_server(lambda handler, _: handler.reply(200, completion(" Hmm"))) as url:
        assert llm_judge(RemoteCompleter("m", Connection(url)), 2, 0)([Pair("q", "a", "b")]) == [[None, None]]


@pytest.mark.parametrize("status", [401, 500])
def test_a_server_that_keeps_failing_stops_the_stage_by_name(waits, status):
    with (
        faulty_server(lambda handler, _: handler.reply(status)) as url,
        pytest.raises(ModelError, match=f"{url}.* {status}"),
    ):
        sample_responses(["a"], RemoteCompleter("m", Connection(url, retries=1)), 2, seed=0)


ASK = (Prompt("Some ", "facts:"), Sampling(max_tokens=9, seed=1))


def test_whole_texts_come_back_and_no_penalty_is_left_to_the_server():
    bodies = []

    def respond(handler, body):
        bodies.append(json.loads(body))
        handler.reply(200, json.dumps({"choices": [{"text": " One. Two. Thr", "finish_reason": "length"}]}).encode())

    with faulty_server(respond) as url:
        assert RemoteCompleter("m", Connection(url)).complete([ASK]) == [Completion(" One. Two. Thr", False)]
    penalties = {name: value for name, value in bodies[0].items() if name.endswith("penalty")}
    assert penalties == {"presence_penalty": 0, "frequency_penalty": 0, "repetition_penalty": 1, "repeat_penalty": 1}


def test_a_refusal_shows_the_servers_words_and_leaves_the_settings_on():
    bodies = []

    def respond(handler, body):
        bodies.append(json.loads(body))
        if len(bodies) <= 2:
            handler.reply(400, json.dumps({"error": {"message": "Too long\nfor key s3cret"}}).encode())
        else:
            handler.reply(200, completion("Yes."))

    with faulty_server(respond) as url:
        completer = RemoteCompleter("m", Connection(url, "s3cret"))
        with pytest.raises(ModelError, match=r"400 .*: Too long for key \*\*\*$"):
            completer.complete([ASK])
        completer.complete([ASK])
    assert ["top_k" in body for body in bodies] == [True, False, True]


def test_a_strict_server_is_sent_the_extra_settings_only_once():
    extras = []

    def respond(handler, body):
        extras.append("top_k" in json.loads(body))
        handler.reply(422 if extras[-1] else 200, completion("Yes."))

    with faulty_server(respond) as url:
        assert len(RemoteCompleter("m", Connection(url, concurrency=1)).complete([ASK] * 3)) == 3
    assert extras == [True, False, False, False]


def test_a_body_that_is_cut_off_is_asked_for_again(waits):
    def respond(handler, _):
        body = completion("Yes.")
        handler.reply(200, body if waits else body[:5], content_length=len(body))

    with faulty_server(respond) as url:
        assert RemoteCompleter("m", Connection(url)).complete([ASK]) == [Completion("Yes.", True)]
    assert len(waits) == 1


def test_ollama_is_refused_since_it_applies_a_chat_template():
    reply = json.dumps({"system_fingerprint": "fp_ollama", "choices": [{"text": "How can I help?"}]}).encode()
    with faulty_server(lambda handler, _: handler.reply(200, reply)) as url, pytest.raises(ModelError, match="Ollama"):
        RemoteCompleter("m", Connection(url)).complete([ASK])


def test_a_writer_is_asked_in_a_chat_and_a_label_that_it_repeats_is_dropped():
    asked = []

    def respond(handler, body):
        asked.append((handler.path, json.loads(body)["messages"][-1]["content"]))
        reply = {"system_fingerprint": "fp_ollama", "choices": [{"message": {"content": "Swap: 2 => 9"}}]}
        handler.reply(200, json.dumps(reply).encode())

    ask = (Prompt("Examples\n\n", "Sentence: It costs 2.\nSwap:"), Sampling(max_tokens=9))
    with faulty_server(respond) as url:
        (written,) = RemoteCompleter("m", Connection(url, chat_only=True)).complete([ask])
    ((path, text),) = asked
    assert path.endswith("/chat/completions") and text == "Examples\n\nSentence: It costs 2.\nSwap:"
    assert written.text == " 2 => 9"
