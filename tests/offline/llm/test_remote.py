import json
import threading
from collections import Counter
from types import SimpleNamespace

import pytest

from pinose import ModelError
from pinose.offline.labelling.judges import Pair, llm_judge
from pinose.offline.labelling.responses import sample_responses
from pinose.offline.llm.completions import Prompt
from pinose.offline.llm.remote import Connection, RemoteCompleter
from tests.live import MODEL, faulty_server


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=asked.append))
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
    assert [{one["text"][-1] for one in row["responses"]} for row in rows] == [{"a"}, {"b"}]
    assert len({one["text"] for row in rows for one in row["responses"]}) == len(tries) == 6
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
