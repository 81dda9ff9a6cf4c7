"""The times in a request's log line. Waits are made by the test, so each has a floor that no fast machine breaks."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.live import ANSWER, metric, until
from tests.service.upstreams import CHAT, chat_stream, chatting, chunk, streaming

ROUTE = "/v1/chat/completions"
WAIT_MS = 200
STAGES = ("queue_ms", "generate_ms", "score_ms")


@pytest.fixture
def line(caplog):
    """Waits for the log line of the request that was sent to a route."""
    caplog.set_level(logging.INFO, "pinose")

    def of(route):
        lines = (record.fields for record in caplog.records if record.msg == "request")
        return next((fields for fields in lines if fields["route"] == route), None)

    return lambda route: until(lambda: of(route))


def test_a_line_has_the_replys_own_times_and_the_tokens_read(proxy, line):
    server = proxy()
    before = metric(server, "tokens_total", kind="scored")
    body = {"question": "Where is Rome?", "max_tokens": 24, "temperature": 1, "seed": 0}  # Random bytes, some letters.
    timing = server.post("/detect", json=body).json()["timing_ms"]
    logged = line("/detect")
    assert (logged["generate_ms"], logged["score_ms"]) == pytest.approx((timing["generate"], timing["score"]), abs=0.1)
    assert logged["tokens_read"] == metric(server, "tokens_total", kind="scored") - before > 0
    assert logged["upstream_ms"] == 0


def test_time_that_a_batchs_items_spend_together_counts_once(proxy, line):
    items = [ANSWER | {"question": f"Who wrote book {number}?"} for number in range(20)]
    results = proxy().post("/detect/batch", json={"items": items}).json()["results"]
    logged = line("/detect/batch")
    assert max(result["timing_ms"]["score"] for result in results) - 0.1 <= logged["score_ms"]
    assert sum(logged[stage] for stage in STAGES) <= logged["ms"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_slow_upstream_is_told_from_a_slow_model(proxy, line, gate, stream):
    answered = threading.Event()

    def respond(handler, body):
        time.sleep(WAIT_MS / 1000)
        chatting("Oslo is in Norway.")(handler, body)
        answered.set()

    server = proxy(respond)
    before = metric(server, "upstream_duration_seconds_sum", route=ROUTE)
    gate.clear()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(server.post, ROUTE, json=CHAT | {"stream": stream})
        until(lambda: answered.is_set() and any(ticket.wait for ticket in set(server.scheduler._tickets)))
        time.sleep(WAIT_MS / 1000)
        gate.set()
    logged = line(ROUTE)
    assert WAIT_MS <= logged["upstream_ms"] <= logged["ms"] - WAIT_MS
    assert logged["queue_ms"] + logged["score_ms"] >= WAIT_MS - 1
    timed = metric(server, "upstream_duration_seconds_sum", route=ROUTE) - before
    assert timed * 1000 == pytest.approx(logged["upstream_ms"], abs=0.1)


def test_a_caller_who_gives_up_leaves_a_line_that_blames_the_upstream(proxy, line):
    finish = threading.Event()
    server = proxy(streaming([chunk("Oslo"), finish, *chat_stream([])]))
    with server.stream("POST", ROUTE, json=CHAT | {"stream": True}):
        time.sleep(WAIT_MS / 1000)
    logged = line(ROUTE)
    finish.set()
    assert (logged["status"], logged["upstream_ms"] >= WAIT_MS) == (499, True)
