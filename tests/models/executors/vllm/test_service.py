"""`pinose serve --vllm`, while vLLM fails in each way."""

import base64
import json
import socket
from contextlib import contextmanager

import pytest
import torch

from pinose.models.executors.vllm import link
from tests.live import faulty_server, metric, serving, until
from tests.models.executors.vllm.conftest import saved_model
from tests.models.executors.vllm.stand_in import begin_stream, send_tokens

ANSWER = {"question": "Where is Oslo?", "response": "Oslo lies on a fjord."}


@pytest.fixture(autouse=True)
def _quick_checks(monkeypatch):
    monkeypatch.setattr(link, "QUIET_SECONDS", 0.2)


@pytest.fixture
def serve(saved, vllm):
    return lambda **settings: serving(None, probe=saved.probe, vllm=vllm.url, **settings)


def assert_well(http):
    until(lambda: http.get("/readyz").is_success)
    assert http.post("/detect", json=ANSWER).json()["verdict"]


def assert_fails(http, status, code):
    reply = http.post("/detect", json=ANSWER)
    assert (reply.status_code, reply.json()["error"]["code"]) == (status, code)
    assert "Oslo" not in reply.text
    # A check that was answered just before the fault may still arrive, and end the outage until the next one.
    until(lambda: (http.get("/readyz").status_code, metric(http, "ready")) == (503, 0))
    assert http.get("/healthz").is_success


def test_it_scores_generates_and_says_where_its_model_is(serve, saved, vllm):
    vllm.key = "s3cret"
    with serve(vllm_api_key="s3cret") as http:
        expected = saved.local.detect(**ANSWER).factuality
        assert http.post("/detect", json=ANSWER).json()["factuality"] == pytest.approx(expected, abs=1e-3)
        assert http.post("/detect", json={"question": "Why?", "max_tokens": 4}).json()["generated"]
        info = http.get("/info")
        assert (info.json()["device"], info.json()["limits"]["max_generations"]) == ("vllm", 64)
        assert "s3cret" not in info.text


def test_a_relayed_stream_is_scored_as_it_grows_and_is_withheld_if_vllm_is_down(serve, saved, vllm):
    sentences = ["Oslo lies on a fjord. ", "Bergen gets much rain. ", "Salmon is exported."]
    chat = {"messages": [{"role": "user", "content": "Tell me of Norway."}], "stream": True}

    def upstream(handler, _):
        begin_stream(handler)
        choices = [{"delta": {"content": text}} for text in sentences] + [{"delta": {}, "finish_reason": "stop"}]
        for number, choice in enumerate(choices):
            if number == 3 and is_up:
                until(lambda: any("Oslo" in decode(request.get("prompt", ())) for request in vllm.requests))
            handler.wfile.write(f"data: {json.dumps({'choices': [{'index': 0} | choice]})}\n\n".encode())
        handler.wfile.write(b"data: [DONE]\n\n")

    decode, is_up = saved.executor.model.tokenizer.decode, True
    with faulty_server(upstream) as url, serve(upstream=url, on_flag="block", threshold=0) as http:
        assert "Salmon" in http.post("/v1/chat/completions", json=chat).text
        vllm.stop()
        is_up = False
        reply = http.post("/v1/chat/completions", json=chat).text
        assert ("withheld" in reply, "Oslo" in reply) == (True, False)


def test_it_waits_for_vllm_at_start_and_outlives_a_restart(serve, vllm):
    vllm.stop()
    with serve(wait=False) as http:
        assert http.get("/readyz").status_code == http.post("/detect", json=ANSWER).status_code == 503
        vllm.start()
        assert_well(http)
        vllm.stop()
        until(lambda: "cannot be reached" in http.get("/readyz").text)  # With no request to show it.
        assert_fails(http, 503, "vllm_unavailable")
        vllm.name = "renamed"
        vllm.start()
        assert_well(http)


def test_a_restart_with_another_model_or_layer_gives_no_score(serve, saved, vllm, tmp_path):
    with serve() as http:
        for folder, layers in ((saved_model(tmp_path, seed=1), saved.layers), (saved.folder, [1, 3])):
            vllm.load(folder, layers)
            assert_fails(http, 502, "vllm_failed")
            vllm.load(saved.folder, saved.layers)
            assert_well(http)


def test_a_silent_vllm_gives_504(serve, vllm):
    with serve(request_timeout=3) as http:
        vllm.fault = vllm.hold
        assert_fails(http, 504, "vllm_timeout")
        vllm.fault = None
        assert_well(http)


def test_a_bad_reply_of_any_kind_gives_no_score(serve, vllm):
    def cut_off(handler, _):
        handler.send_response(200)
        handler.send_header("content-length", "100")
        handler.end_headers()

    def replying(status, body=b"", **headers):
        return lambda handler, _: handler.reply(status, body, **headers)

    faults = [
        (replying(200, b"<html>Oslo"), 502),
        (replying(200, b"[]"), 502),
        (replying(200, b" " * 2**24), 502),
        (lambda handler, _: handler.wfile.write(b"not HTTP\r\n\r\n"), 502),
        (replying(307, location=f"{vllm.url}/v1/completions"), 502),
        (replying(400, b'{"error": {"message": "Oslo"}}'), 502),
        (replying(401), 502),
        (replying(500), 502),
        (replying(429), 503),
        (cut_off, 503),
        (lambda *_: None, 503),
    ]
    with serve() as http:
        for vllm.fault, status in faults:
            assert_fails(http, status, "vllm_failed" if status == 502 else "vllm_unavailable")
            vllm.fault = None
            assert_well(http)


def test_states_that_make_no_sense_give_no_score(serve, vllm):
    def changing(change):
        def spoil(reply):
            ours = reply["kv_transfer_params"]["pinose"]
            states = torch.frombuffer(bytearray(base64.b64decode(ours["states"])), dtype=torch.float32)
            ours["states"] = base64.b64encode(change(states).numpy().tobytes()).decode()

        return spoil

    spoilers = [
        changing(lambda states: states.index_fill(0, torch.tensor(3), torch.nan)),
        changing(lambda states: states * torch.inf),
        changing(lambda states: states * 0),
        changing(lambda states: states[1:]),
        lambda reply: reply.update(kv_transfer_params=None),
        lambda reply: reply["kv_transfer_params"]["pinose"].update(version=99),
        lambda reply: reply["kv_transfer_params"]["pinose"]["served"].update(dtype="int8"),
        lambda reply: reply["usage"].update(prompt_tokens=0),
    ]
    with serve() as http:
        for vllm.spoil in spoilers:
            assert_fails(http, 502, "vllm_failed")
            vllm.spoil = None
            assert_well(http)


@pytest.mark.parametrize("ending", [b"", b"data: [DONE]\n\n", b'data: {"error": {"message": "Oslo"}}\n\n'])
def test_an_answer_that_breaks_off_is_not_scored(serve, vllm, ending):
    def break_off(handler, request):
        if not request.get("stream"):
            return vllm.answer(handler, request)
        begin_stream(handler)
        send_tokens(handler, [70, 71, 72])
        handler.wfile.write(ending)

    with serve() as http:
        vllm.fault = break_off
        reply = http.post("/detect", json={"question": "Why?"})
        assert (reply.status_code, "Oslo" in reply.text) == (502, False)


def test_one_request_that_vllm_refuses_leaves_the_service_ready(serve, vllm, monkeypatch):
    monkeypatch.setattr(link, "QUIET_SECONDS", 600)
    with serve() as http:
        vllm.fault = lambda handler, _: handler.reply(400)
        assert (http.post("/detect", json=ANSWER).status_code, http.get("/readyz").status_code) == (502, 200)


@contextmanager
def unread_request(http, item):
    body = json.dumps(item).encode()
    with socket.create_connection(("127.0.0.1", http.base_url.port)) as connection:
        connection.sendall(b"POST /detect HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n" % len(body) + body)
        yield


@pytest.mark.parametrize("item", [ANSWER, {"question": "Why?"}])
def test_a_caller_that_leaves_has_its_request_cancelled_at_vllm(serve, vllm, monkeypatch, item):
    monkeypatch.setattr(link, "QUIET_SECONDS", 600)
    with serve() as http:
        vllm.fault = vllm.hold
        with unread_request(http, item):
            until(lambda: vllm.held)
        until(lambda: not vllm.held, seconds=60)
        assert http.get("/readyz").is_success
