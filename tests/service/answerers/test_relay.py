"""Whole replies from the upstream, and the routes that are relayed unread."""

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


@pytest.mark.parametrize(
    ("base", "expected"),
    [
        ("/openai/v1/", "/openai/v1/chat/completions?api-version=old"),
        (
            "/openai/deployments/my%20model/?api-version=2025-01-01",
            "/openai/deployments/my%20model/chat/completions?api-version=2025-01-01",
        ),
    ],
)
def test_an_azure_url_keeps_its_path_and_its_query(tiny, base, expected):
    seen = []

    def respond(handler, body):
        seen.append((handler.path, handler.headers["api-key"]))
        replying(completion("Paris."))(handler, body)

    with faulty_server(respond) as url, serving(tiny, upstream=url + base, upstream_api_key="ours") as proxy:
        assert proxy.post(f"{ROUTE}?api-version=old", json=CHAT).is_success
    assert seen == [(expected, "ours")]


def test_a_cookie_from_the_upstream_reaches_neither_the_caller_nor_the_next_chat(proxy):
    server = proxy(replying(completion("Paris."), set_cookie="session=first-callers; Path=/"))
    replies = [server.post(ROUTE, json=CHAT), server.get("/v1/models"), server.post(ROUTE, json=CHAT)]
    assert [request.headers["cookie"] for request in server.upstream.requests] == [None] * 3
    assert not any("set-cookie" in reply.headers for reply in replies)


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"error": {"message": "Bad call.", "code": "tool_use_failed", "failed_generation": "Oslo is in Peru."}}),
        (500, {"error": {"message": "Failed to parse input at pos 0: Oslo is in Peru.", "type": "server_error"}}),
        (422, {"detail": "Oslo is in Peru."}),
        (429, {"error": {"message": "Slow down.", "code": "Oslo is in Peru.", "partial": "Oslo is in Peru."}}),
    ],
)
def test_generated_text_in_an_error_is_withheld_while_blocking(proxy, status, error):
    relayed = proxy(replying(error, status)).post(ROUTE, json=CHAT).json()
    assert bool(relayed.pop("warnings", None)) == (status == 400)
    assert relayed == error
    reply = proxy(replying(error, status, retry_after=3), on_flag="block").post(ROUTE, json=CHAT)
    assert (reply.status_code, reply.headers["retry-after"], "Peru" in reply.text) == (status, "3", False)


def test_an_error_in_the_request_keeps_its_words_while_blocking(proxy):
    error = {"message": "Too long.", "type": "invalid_request_error", "code": "context_length_exceeded", "param": None}
    assert proxy(replying({"error": error}, 400), on_flag="block").post(ROUTE, json=CHAT).json() == {"error": error}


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
        ({}, json.dumps({"messages": [{"role": "system", "contnet": "Paris is shut."}, *QUESTION]})),
        ({}, json.dumps({"messages": [{"role": "user", "content": "Half an emoji: \ud83d"}]})),
    ],
    ids=["long answer", "many messages", "unknown role", "misspelt content", "lone surrogate"],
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


@pytest.mark.parametrize(
    "choice",
    [
        {"text": "Oslo is in Peru."},
        {"message": {"role": "assistant"}},
        {"message": {"role": "assistant", "content": None, "answer": "Oslo is in Peru."}},
        {"message": {"role": "assistant", "content": [{"type": "prose", "words": "Oslo is in Peru."}]}},
    ],
)
def test_a_choice_of_an_unknown_shape_is_unscored(proxy, choice):
    answer = completion() | {"choices": [choice]}
    assert detection_of(proxy(replying(answer)).post(ROUTE, json=CHAT))["status"] == "unscored"
    reply = proxy(replying(answer), on_flag="block").post(ROUTE, json=CHAT)
    assert (reply.headers["x-action"], "Peru" in reply.text) == ("block", False)


def test_what_came_beside_the_text_is_said_to_be_unchecked(proxy):
    def warnings(**fields):
        return " ".join(detection_of(proxy(replying(completion("Oslo.", **fields))).post(ROUTE, json=CHAT))["warnings"])

    assert warnings(annotations=[], refusal=None, vendors_own="x") == ""
    assert "reasoning was not checked" in warnings(reasoning_content="It is in Peru.")
    assert "refusal was not checked" in warnings(refusal="No.")
    assert "tool calls were not checked" in warnings(tool_calls=[{"id": "1"}])


@pytest.mark.parametrize("option", [{"context": "Oslo is cold."}, {"grounding": "strict"}, {"threshold": 1}])
def test_an_option_of_detect_in_a_chat_gets_a_warning(proxy, option):
    detection = detection_of(proxy(replying(completion("Oslo.")), threshold=0).post(ROUTE, json=CHAT | option))
    assert (detection["flagged"], 'extra_body={"pinose"' in detection["warnings"][0]) == (False, True)


def test_a_part_that_was_not_read_leaves_the_answer_uncertain_and_a_flag_in_place(proxy):
    answer = completion([{"type": "text", "text": "Oslo is cold."}, {"type": "image_url", "image_url": {"url": "x"}}])
    reply = proxy(replying(answer), threshold=0).post(ROUTE, json=CHAT)
    assert (reply.headers["x-verdict"], "not read" in detection_of(reply)["reason"]) == ("uncertain", True)
    assert proxy(replying(answer), threshold=1).post(ROUTE, json=CHAT).headers["x-verdict"] == "likely_false"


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
    server = proxy(
        replying({"object": "list", "data": [{"embedding": [0.5], "index": 0}], "id": "org/m"}),
        relay_route=["/v1/files", "/v1/completions"],
    )
    client = client_of(server)
    assert client.embeddings.create(model="m", input="x", encoding_format="float").data[0].embedding == [0.5]
    assert client.models.retrieve("org/m").id == "org/m"
    client.files.create(file=("notes.txt", b"some notes"), purpose="user_data")
    server.post("/v1/completions?a=b", content=b"{ }")
    embedding, model, upload, legacy = server.upstream.requests
    assert (embedding.path, model.path) == ("/v1/embeddings", "/v1/models/org%2Fm")
    assert upload.headers["content-type"].partition("boundary=")[2].encode() + b"--" in upload.body
    assert (legacy.path, legacy.body) == ("/v1/completions?a=b", b"{ }")
