import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from itertools import islice

import openai
import pytest
import torch

from pinose import Detector
from pinose.core.request import DetectRequest
from pinose.models.engine.engine import Engine
from pinose.models.executors.local import generation
from tests.live import ANSWER, faulty_server, metric, serving, until
from tests.service.upstreams import CHAT, chunk, client_of, streaming

ENDLESS = {"question": "Count to a million.", "max_tokens": 15_000}


@pytest.fixture
def endless(tiny, monkeypatch):
    """Generations run to their token limit."""
    monkeypatch.setattr(tiny.executor.backbone, "end_tokens", frozenset())


@pytest.fixture
def lingering(monkeypatch):
    """A server whose model has failed stays up until its test ends."""
    monkeypatch.setattr("pinose.service.server.LINGER_SECONDS", 120)


def send_raw(http, body, length=None, path="/detect"):
    data = json.dumps(body).encode()
    connection = socket.create_connection(("127.0.0.1", http.base_url.port))
    head = f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length or len(data)}\r\n\r\n"
    connection.sendall(head.encode() + data)
    return connection


def statuses(reply):
    return [result["status"] for result in reply.json()["results"]]


def test_200_concurrent_requests_are_batched_and_each_match_their_solo_score(tiny, gate):
    bodies = [
        {"question": "Which year?" * (number % 3), "response": f"It was {number}" + " and so on" * (number % 4)}
        for number in range(200)
    ]
    solo = [Detector(tiny).detect(**body).factuality for body in bodies]
    with serving(tiny) as http, ThreadPoolExecutor(200) as pool:
        gate.clear()
        replies = pool.map(lambda body: http.post("/detect", json=body).json()["factuality"], bodies)
        until(lambda: metric(http, "queue_depth") > 100)
        gate.set()
        together = list(replies)
        assert metric(http, "batch_size_count") < metric(http, "batch_size_sum") == 200
    assert together == pytest.approx(solo, abs=1e-4)


def test_one_line_passes_two_full_batches(tiny, monkeypatch):
    items = [{"response": f"Locker {number} holds " + "boots and " * 20} for number in range(100)]
    turns, step = threading.Semaphore(0), Engine.step
    monkeypatch.setattr(Engine, "step", lambda engine: turns.acquire(timeout=120) and step(engine))
    with serving(tiny) as http, ThreadPoolExecutor(3) as pool:
        batches = [pool.submit(http.post, "/detect/batch", json={"items": items}) for _ in range(2)]
        until(lambda: metric(http, "queue_depth") == 200)
        line = pool.submit(http.post, "/detect", json=ANSWER)
        until(lambda: metric(http, "queue_depth") == 201)
        turns.release(4)  # Three to wait for, and its own.
        try:
            assert line.result(20).is_success
            assert not any(batch.done() for batch in batches)
        finally:
            turns.release(1000)


def test_one_line_passes_100_streams_that_are_being_scored_ahead(tiny, monkeypatch):
    ended, turns, step = threading.Event(), threading.Semaphore(0), Engine.step
    monkeypatch.setattr(Engine, "step", lambda engine: turns.acquire(timeout=120) and step(engine))
    text = "".join(f"Locker {number} holds boots. " for number in range(60))
    with (
        faulty_server(streaming([chunk(text), ended])) as url,
        serving(tiny, upstream=url, on_flag="annotate") as http,
        ExitStack() as streams,
    ):
        streams.callback(ended.set)
        streams.callback(turns.release, 1000)
        for _ in range(100):
            streams.enter_context(send_raw(http, CHAT | {"stream": True}, path="/v1/chat/completions"))
        until(lambda: metric(http, "queue_depth") == 100)
        until(lambda: turns.release() or metric(http, "batch_size_count") > 4)
        while turns.acquire(blocking=False):
            pass
        line = streams.enter_context(send_raw(http, ANSWER))
        until(lambda: metric(http, "queue_depth") == 101)
        turns.release(2)  # One that may have begun, and its own.
        line.settimeout(60)
        assert b" 200 " in line.recv(100)


def test_orders_that_never_stop_coming_do_not_keep_the_model_from_its_steps(tiny, monkeypatch):
    stream = object()
    with serving(tiny) as http:
        thread = http.scheduler.thread
        monkeypatch.setattr(Engine, "extend", lambda *_: thread.extend(stream, "word "))
        thread.add({stream: DetectRequest(response="")}, growing=True)
        thread.extend(stream, "word ")
        try:
            assert http.post("/detect", json=ANSWER, timeout=60).is_success
        finally:
            thread.cancel(stream)


def test_a_burst_of_ten_times_capacity_is_refused_while_the_model_is_still_busy(tiny, gate):
    with serving(tiny, max_queue=5) as http, ThreadPoolExecutor(50) as pool:
        gate.clear()
        replies = as_completed([pool.submit(http.post, "/detect", json=ANSWER) for _ in range(50)])
        refused = [reply.result() for reply in islice(replies, 45)]
        assert {(reply.status_code, reply.headers["retry-after"]) for reply in refused} == {(429, "1")}
        assert http.get("/healthz").is_success
        gate.set()
        assert [reply.result().json()["status"] for reply in replies] == ["scored"] * 5
        assert metric(http, "dropped_total", reason="overloaded") == 45


def test_scores_pass_generations_and_200_abandoned_ones_leave_nothing(tiny, endless):
    with serving(tiny, max_generated_tokens=15_000) as http:
        connections = [send_raw(http, ENDLESS) for _ in range(200)]
        until(lambda: metric(http, "queue_depth") == 200 and metric(http, "active_generations") == 4)
        assert http.post("/detect", json=ANSWER).is_success
        assert metric(http, "queue_depth") == 200
        for connection in connections:
            connection.close()
        until(lambda: metric(http, "queue_depth") == metric(http, "active_generations") == 0)
        assert http.post("/detect", json=ANSWER).is_success  # By now the model has had every cancellation.
        generated = metric(http, "tokens_total", kind="generated")
        assert http.post("/detect", json=ENDLESS | {"max_tokens": 2}).is_success
        assert metric(http, "tokens_total", kind="generated") == generated + 2
        assert metric(http, "dropped_total", reason="client_left") == 200
        assert metric(http, "requests_total", status="499") == 200


def test_late_work_gets_504_and_stops_there_and_a_stalled_body_holds_no_place(tiny, gate):
    long_answer = {"response": " ".join(f"Locker {number} holds boots." for number in range(75))}
    with serving(tiny, request_timeout=0.5, max_queue=1) as http, send_raw(http, ANSWER, length=999) as stalled:
        gate.clear()
        assert http.post("/detect", json=long_answer).status_code == 504
        gate.set()
        assert b" 408 " in stalled.recv(100)
        assert metric(http, "queue_depth") == 0
        until(lambda: metric(http, "batch_size_count") and not http.scheduler.thread.seconds_in_step)
        assert metric(http, "batch_size_count") == 1


@pytest.mark.parametrize("fault", [RuntimeError("SECRET"), torch.OutOfMemoryError(), MemoryError(), "nan"])
def test_a_faulty_item_fails_alone(proxy, tiny, monkeypatch, fault):
    read, (poison,) = tiny.executor.backbone.read, tiny.model.tokenizer.encode("~")

    def faulty(spans, *arguments, **options):
        if fault != "nan" and any(poison in span.tokens for span in spans):
            raise fault
        states = zip(spans, read(spans, *arguments, **options), strict=True)
        return [state * torch.nan if poison in span.tokens else state for span, state in states]

    monkeypatch.setattr(tiny.executor.backbone, "read", faulty)
    http, poisoned = proxy(), ANSWER | {"response": "It is ~5."}
    reply = http.post("/detect/batch", json={"items": [ANSWER, poisoned, ANSWER]})
    assert statuses(reply) == ["scored", "error", "scored"]
    assert "SECRET" not in reply.text
    assert http.post("/detect", json=poisoned).status_code == 500
    assert http.get("/healthz").is_success


def test_a_faulty_generation_fails_alone(proxy, tiny, endless, monkeypatch):
    good, draw = {"question": "Where is Rome?", "max_tokens": 8}, generation.Generation._draw
    expected = Detector(tiny).detect(**good).response

    def faulty(self, logits):
        return draw(self, logits * torch.nan if self.sampling.seed == 13 and len(self.tokens) == 2 else logits)

    monkeypatch.setattr(generation.Generation, "_draw", faulty)
    results = proxy().post("/detect/batch", json={"items": [good, good | {"seed": 13}, good]}).json()["results"]
    assert [result.get("response") for result in results] == [expected, None, expected]


def test_a_stuck_model_thread_fails_liveness_and_answers_its_waiters(tiny, gate, lingering):
    with serving(tiny, stall_timeout=0.2) as http:
        gate.clear()
        assert http.post("/detect", json=ANSWER).status_code == http.get("/healthz").status_code == 503
        gate.set()
        assert "--stall-timeout" in str(http.scheduler.failure)


def test_a_dead_model_thread_fails_liveness_and_answers_its_waiters(tiny, monkeypatch, lingering):
    monkeypatch.setattr(Engine, "step", lambda _: 1 / 0)
    with serving(tiny) as http:
        assert http.post("/detect", json=ANSWER).status_code == http.get("/healthz").status_code == 503


def test_what_is_left_at_the_end_of_a_drain_is_answered_in_json(tiny, gate, caplog):
    ended = threading.Event()
    with (
        faulty_server(streaming([chunk("Oslo"), ended])) as url,
        serving(tiny, upstream=url, drain_timeout=1) as http,
        ThreadPoolExecutor(1) as pool,
    ):
        gate.clear()
        stream = client_of(http).chat.completions.create(**CHAT, stream=True)
        waiting = pool.submit(http.post, "/detect", json=ANSWER)
        until(lambda: metric(http, "queue_depth") == 2)
        http.server.handle_exit(15, None)
        reply = waiting.result()
        gate.set()
        with pytest.raises(openai.APIError, match="shut down"):
            list(stream)
        ended.set()
    assert (reply.status_code, reply.json()["error"]["code"]) == (503, "not_ready")
    assert not any(record.exc_info for record in caplog.records)


def test_it_is_alive_but_not_ready_while_loading(tiny):
    loaded = threading.Event()
    with serving(lambda: loaded.wait(120) and tiny, wait=False) as http:
        assert http.get("/healthz").json() == {"status": "loading"}
        assert http.get("/readyz").status_code == http.post("/detect", json=ANSWER).status_code == 503
        loaded.set()
        until(lambda: http.post("/detect", json=ANSWER).is_success)
