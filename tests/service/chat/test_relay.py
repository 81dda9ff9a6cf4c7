"""Whole replies from the upstream, and the routes that are relayed unread."""

import http.client
import json
import logging
import time
from itertools import repeat

import pytest

from tests.live import faulty_server, free_port, metric, serving, until
from tests.service.upstreams import CHAT, QUESTION, chat_stream, client_of, completion, replying, streaming

ROUTE = "/v1/chat/completions"


def detection_of(reply):
    return reply.json()["choices"][0]["detection"]


def test_the_body_goes_on_unchanged_with_the_operators_key_only(tiny):
    seen = []
    answer = completion("Paris.") | {"own": [1.5]}

    def respond(handler, body):
        seen.append((handler.path, body, str(handler.headers)))
        handler.reply(200, json.dumps(answer).encode())

    body = json.dumps(CHAT | {"n": 1, "temperature": 9, "vendor": {"x": 1}}, indent=3).encode()
    keys = {"authorization": "Bearer callers", "x-api-key": "callers", "api-key": "callers"}
    with (
        faulty_server(respond) as url,
        serving(tiny, upstream=url, upstream_api_key="ours", api_key="callers") as proxy,
    ):
        reply = proxy.post(ROUTE, content=body, headers=keys).json()
        proxy.get("/v1/models", headers=keys)
    assert reply["choices"][0].pop("detection")["status"] == "scored"
    assert reply == answer
    assert seen[0][:2] == (ROUTE, body)
    assert [("Bearer ours" in headers, "callers" in headers) for *_, headers in seen] == [(True, False)] * 2


def test_an_azure_url_keeps_its_query_after_the_path(tiny):
    seen = []

    def respond(handler, body):
        seen.append((handler.path, handler.headers["api-key"]))
        replying(completion("Paris."))(handler, body)

    with faulty_server(respond) as url:
        azure = f"{url}/openai/deployments/my%20model/?api-version=2025-01-01"
        with serving(tiny, upstream=azure, upstream_api_key="ours") as proxy:
            assert proxy.post(f"{ROUTE}?api-version=old", json=CHAT).is_success
    assert seen == [("/openai/deployments/my%20model/chat/completions?api-version=2025-01-01", "ours")]


def test_upstream_errors_keep_their_status_and_free_their_place(proxy):
    server = proxy(replying(b"slow down", 429, retry_after=7))
    reply = server.post(ROUTE, json=CHAT | {"stream": True})
    assert (reply.status_code, reply.text, reply.headers["retry-after"]) == (429, "slow down", "7")
    until(lambda: metric(server, "queue_depth") == 0)


def test_a_dead_upstream_is_a_502_that_is_logged_with_its_cause(tiny, caplog):
    caplog.set_level(logging.INFO, "pinose")
    with serving(tiny, upstream=f"http://127.0.0.1:{free_port()}") as proxy:
        assert proxy.post(ROUTE, json=CHAT).status_code == 502
        assert metric(proxy, "dropped_total") == 0
    (line,) = [record.fields for record in caplog.records if record.msg == "request"]
    assert (line["status"], line["error"]) == (502, "upstream_failed")
    assert "ConnectError" in line["cause"]


@pytest.mark.parametrize(
    ("settings", "body"),
    [
        ({"max_characters": 5}, json.dumps(CHAT)),
        ({"max_messages": 2}, json.dumps({"messages": QUESTION * 2})),
        ({}, json.dumps({"messages": [{"role": "narrator", "content": "Hello."}]})),
        ({}, json.dumps({"messages": [{"role": "user", "content": "Half an emoji: \ud83d"}]})),
    ],
    ids=["long answer", "many messages", "unknown role", "lone surrogate"],
)
def test_a_chat_succeeds_unscored_when_it_cannot_be_scored(proxy, settings, body):
    server = proxy(replying(completion("Paris.")), **settings)
    before = metric(server, "unscored_total")
    reply = server.post(ROUTE, content=body)
    (choice,) = reply.json()["choices"]
    assert (choice["message"]["content"], choice["detection"]["flagged"]) == ("Paris.", None)
    assert reply.headers["x-factuality"] == choice["detection"]["status"] == "unscored"
    assert metric(server, "unscored_total") == before + 1


def test_a_long_history_of_which_little_is_read_is_scored(proxy):
    exchange = [{"role": "user", "content": "Name a river."}, {"role": "assistant", "content": "The Rhine. " * 250}]
    reply = proxy(replying(completion("Oslo is its capital."))).post(ROUTE, json={"messages": exchange * 60 + QUESTION})
    assert detection_of(reply)["status"] == "scored"


@pytest.mark.parametrize("role", ["system", "user"])
def test_a_prompt_longer_than_the_token_limit_is_scored_from_its_passages(proxy, role):
    notes = " ".join(f"Locker {number} holds the boots of team {number * 7}." for number in range(600))
    messages = [{"role": role, "content": f"{notes}\n\nWhose boots are in locker 12?"}]
    messages += [] if role == "user" else QUESTION
    reply = proxy(replying(completion("Locker 12 holds the boots of team 84."))).post(
        ROUTE, json={"messages": messages}
    )
    assert detection_of(reply)["status"] == "scored"


def test_the_upstream_has_its_own_time_out(proxy):
    def slowly(handler, body):
        time.sleep(1.2)
        replying(completion("Paris."))(handler, body)

    assert proxy(slowly, request_timeout=1).post(ROUTE, json=CHAT).status_code == 200


def test_a_reply_that_drips_gets_a_504(proxy):
    def drip():
        while True:
            time.sleep(0.02)
            yield b" "

    reply = proxy(streaming(drip(), content_type="application/json"), upstream_timeout=0.3).post(ROUTE, json=CHAT)
    assert reply.status_code == 504
    assert "--upstream-timeout" in reply.json()["error"]["message"]


def test_an_endless_reply_gets_a_502(proxy):
    endless = streaming(repeat(b" " * 65_536), content_type="application/json")
    reply = proxy(endless, max_reply_bytes=1_000_000).post(ROUTE, json=CHAT)
    assert reply.status_code == 502
    assert "--max-reply-bytes" in reply.json()["error"]["message"]


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b'{"choices": [{"message": {"content": "Par', b"{}", b"[1]"])
def test_a_200_that_is_no_completion_is_marked_or_refused(proxy, body):
    reply = proxy(replying(body)).post(ROUTE, json=CHAT)
    assert (reply.status_code, reply.content, reply.headers["x-factuality"]) == (200, body, "unscored")
    assert proxy(replying(body), on_error="block").post(ROUTE, json=CHAT).status_code == 502


def test_a_header_that_is_not_latin_1_is_relayed(proxy):
    value = "残り 5".encode()
    reply = proxy(replying(completion("Paris."), x_ratelimit_note=value.decode("latin-1"))).post(ROUTE, json=CHAT)
    assert dict(reply.headers.raw)[b"x-ratelimit-note"] == value


@pytest.mark.parametrize("order", [1, -1])
def test_the_header_has_the_lowest_score_of_several_choices(proxy, order):
    answers = completion(*["Oslo is cold.", "", "Bergen is wet."][::order])
    reply = proxy(replying(answers)).post(ROUTE, json=CHAT | {"n": 3})
    first, empty, last = (choice["detection"]["factuality"] for choice in reply.json()["choices"])
    assert empty is None
    assert abs(first - last) > 0.001
    assert reply.headers["x-factuality"] == f"{min(first, last):.4f}"


def test_a_refusal_a_tool_call_and_a_cut_answer_are_named(proxy):
    def detect(answer):
        return detection_of(proxy(replying(answer)).post(ROUTE, json=CHAT))

    assert detect(completion(None, refusal="No."))["skip_reason"] == "refusal"
    assert detect(completion(None, tool_calls=[{"id": "1"}]))["skip_reason"] == "tool_call"
    assert detect(completion(None, audio={"transcript": "Oslo is in Peru."}))["status"] == "unscored"
    cut = completion("Oslo is the")
    assert not any("cut" in warning for warning in detect(cut)["warnings"])
    cut["choices"][0]["finish_reason"] = "length"
    assert any("cut" in warning for warning in detect(cut)["warnings"])


def test_events_sent_as_plain_text_are_still_guarded(proxy):
    respond = streaming(chat_stream(["Oslo is cold."]), content_type="text/plain")
    reply = proxy(respond, on_flag="block", threshold=1).post(ROUTE, json=CHAT | {"stream": True})
    assert "content_filter" in reply.text
    assert "Oslo" not in reply.text


def test_other_routes_are_relayed_as_they_are(proxy):
    server = proxy(replying({"object": "list", "data": [{"embedding": [0.5], "index": 0}], "id": "org/m"}))
    client = client_of(server)
    assert client.embeddings.create(model="m", input="x", encoding_format="float").data[0].embedding == [0.5]
    assert client.models.retrieve("org/m").id == "org/m"
    client.files.create(file=("notes.txt", b"some notes"), purpose="user_data")
    server.post("/v1/completions?a=b", content=b"{ }")
    embedding, model, upload, legacy = server.upstream.requests
    assert (embedding.path, model.path) == ("/v1/embeddings", "/v1/models/org%2Fm")
    assert upload.headers["content-type"].partition("boundary=")[2].encode() + b"--" in upload.body
    assert (legacy.path, legacy.body) == ("/v1/completions?a=b", b"{ }")


@pytest.mark.parametrize("setting", ["on_flag", "on_error"])
def test_block_refuses_routes_that_could_return_unchecked_text(proxy, setting):
    server = proxy(replying({}), **{setting: "block"})
    refused = [
        server.post("/v1/completions", json={}),
        server.post("/v1/messages", json={}),
        server.post("/v1/responses", json={"input": "Hello", "background": True}),
        server.get("/v1/responses/resp_1"),
        server.get("/v1/chat/completions/chatcmpl-1"),
        server.get("/v1/files/file-1/content"),
    ]
    assert {(reply.status_code, reply.json()["error"]["code"]) for reply in refused} == {(403, "unchecked_route")}
    assert server.upstream.requests == []
    assert server.post("/v1/embeddings", json={}).is_success
    assert server.get("/v1/models/m").is_success


@pytest.mark.parametrize(
    "path",
    ["models/../chat/completions", "models/%2e%2e/completions", "../admin", "/chat/completions", "chat/completions/"],
)
def test_an_odd_path_is_not_a_way_round_the_guard(proxy, path):
    server = proxy(replying({}))
    connection = http.client.HTTPConnection("127.0.0.1", server.base_url.port)  # httpx would tidy the path.
    connection.request("POST", f"/v1/{path}", b"{}")
    assert connection.getresponse().status == (307 if path.endswith("/") else 404)
    connection.close()
    assert server.upstream.requests == []
