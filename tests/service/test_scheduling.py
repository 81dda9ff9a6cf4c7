import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import pytest
import torch

from pinose.models.runtime import generation
from pinose.service.worker import Worker
from tests.live import ANSWER, metric, serving, until

ENDLESS = {"question": "Count to a million.", "max_tokens": 1000}


@pytest.fixture
def endless(engine, monkeypatch):
    """Generations run to their token limit."""
    monkeypatch.setattr(engine.backbone, "end_tokens", frozenset())
    monkeypatch.setattr("pinose.models.engine.job.ANSWER_STOPS", ())


def send_raw(http, body, length=None):
    data = json.dumps(body).encode()
    connection = socket.create_connection(("127.0.0.1", http.base_url.port))
    connection.sendall(
        b"POST /detect HTTP/1.1\r\nhost: x\r\ncontent-length: %d\r\n\r\n%s" % (length or len(data), data)
    )
    return connection


def test_200_concurrent_requests_are_batched_and_each_match_their_solo_score(engine, detector):
    bodies = [
        {"question": "Which year?" * (at % 3), "response": f"It was {at}" + " and so on" * (at % 7) ** 2}
        for at in range(200)
    ]
    solo = [detector.detect(**body).factuality for body in bodies]
    with serving(engine) as http, ThreadPoolExecutor(200) as pool:
        together = list(pool.map(lambda body: http.post("/detect", json=body).json()["factuality"], bodies))
        assert metric(http, "batch_size_count") < metric(http, "batch_size_sum") == 200
    assert together == pytest.approx(solo, abs=0.02)


def test_a_burst_of_ten_times_capacity_is_refused_while_the_model_is_still_busy(engine, gate):
    with serving(engine, max_queue=5) as http, ThreadPoolExecutor(50) as pool:
        gate.clear()
        replies = as_completed([pool.submit(http.post, "/detect", json=ANSWER) for _ in range(50)])
        refused = [one.result() for one in islice(replies, 45)]
        assert {(one.status_code, one.headers["retry-after"]) for one in refused} == {(429, "1")}
        assert http.get("/healthz").is_success
        gate.set()
        assert [one.result().json()["status"] for one in replies] == ["scored"] * 5
        assert metric(http, "dropped_total", reason="overloaded") == 45


def test_scores_pass_generations_and_200_abandoned_ones_leave_nothing(engine, endless):
    with serving(engine) as http:
        connections = [send_raw(http, ENDLESS) for _ in range(200)]
        until(lambda: metric(http, "queue_depth") == 200 and metric(http, "active_generations") == 4)
        assert http.post("/detect", json=ANSWER).is_success
        assert metric(http, "queue_depth") == 200
        for connection in connections:
            connection.close()
        until(lambda: metric(http, "queue_depth") == metric(http, "active_generations") == 0)
        generated = metric(http, "tokens_total", kind="generated")
        assert http.post("/detect", json=ENDLESS | {"max_tokens": 2}).is_success
        assert metric(http, "tokens_total", kind="generated") == generated + 2
        assert (
            metric(http, "dropped_total", reason="client_left") == metric(http, "requests_total", status="499") == 200
        )


def test_late_work_gets_504_and_a_stalled_body_holds_no_place(engine, gate):
    with serving(engine, request_timeout=0.5, max_queue=1) as http, send_raw(http, ANSWER, length=999) as stalled:
        gate.clear()
        assert http.post("/detect", json=ANSWER).status_code == 504
        gate.set()
        assert b" 408 " in stalled.recv(100)
        assert metric(http, "queue_depth") == 0


@pytest.mark.parametrize("fault", [RuntimeError("SECRET"), torch.OutOfMemoryError(), MemoryError(), "nan"])
def test_a_faulty_item_fails_alone(engine, monkeypatch, fault):
    states, poison = engine.backbone.states, engine.backbone.tokenizer.encode("Poison.")

    def faulty(texts, layers):
        if fault != "nan" and any(text[-1] == poison for text in texts):
            raise fault
        return [
            one * torch.nan if text[-1] == poison else one
            for text, one in zip(texts, states(texts, layers), strict=True)
        ]

    monkeypatch.setattr(engine.backbone, "states", faulty)
    poisoned = ANSWER | {"response": "Poison."}
    with serving(engine) as http:
        reply = http.post("/detect/batch", json={"items": [ANSWER, poisoned, ANSWER]})
        assert [one["status"] for one in reply.json()["results"]] == ["scored", "error", "scored"]
        assert "SECRET" not in reply.text
        assert http.post("/detect", json=poisoned).status_code == 500
        assert http.get("/healthz").is_success


def test_a_faulty_generation_fails_alone(engine, detector, monkeypatch):
    good, draw = {"question": "Where is Rome?", "max_tokens": 8}, generation.Generation._draw
    expected = detector.detect(**good).response

    def faulty(self, logits):
        return draw(self, logits * torch.nan if self.sampling.seed == 13 and len(self.tokens) == 2 else logits)

    monkeypatch.setattr(generation.Generation, "_draw", faulty)
    with serving(engine) as http:
        results = http.post("/detect/batch", json={"items": [good, good | {"seed": 13}, good]}).json()["results"]
    assert [one.get("response") for one in results] == [expected, None, expected]


def test_a_stuck_model_thread_fails_liveness_and_answers_its_waiters(engine, gate):
    with serving(engine, stall_timeout=0.2) as http:
        gate.clear()
        assert http.post("/detect", json=ANSWER).status_code == http.get("/healthz").status_code == 503
        gate.set()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_dead_model_thread_fails_liveness_and_answers_its_waiters(engine, monkeypatch):
    monkeypatch.setattr(Worker, "turn", lambda _: 1 / 0)
    with serving(engine) as http:
        assert http.post("/detect", json=ANSWER).status_code == http.get("/healthz").status_code == 503


def test_it_is_alive_but_not_ready_while_loading(engine):
    loaded = threading.Event()
    with serving(lambda: loaded.wait(120) and engine, wait=False) as http:
        assert http.get("/healthz").json() == {"status": "loading"}
        assert http.get("/readyz").status_code == http.post("/detect", json=ANSWER).status_code == 503
        loaded.set()
        until(lambda: http.post("/detect", json=ANSWER).is_success)
