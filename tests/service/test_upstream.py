import json
import threading

import openai
import pytest

from tests.live import MODEL, faulty_server, free_port, metric, serving, url_of

ASKED = {
    "model": MODEL,
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
    "max_tokens": 10,
    "temperature": 0,
}
COMPLETION = {"id": "1", "own": [1.5], "choices": [{"message": {"content": "Paris."}, "finish_reason": "stop"}]}


def completions(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="callers", max_retries=0).chat.completions


def chunk(text, finish_reason=None):
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish_reason}
    return f"data: {json.dumps({'choices': [choice]})}\r\n\r\n".encode()


def test_a_real_servers_reply_is_relayed_with_its_verdict(engine, other_server):
    direct = completions(other_server).create(**ASKED).choices[0].message.content
    with serving(engine, upstream=other_server) as http:
        (choice,) = completions(url_of(http)).create(**ASKED).choices
        streamed = [one for chunk in completions(url_of(http)).create(**ASKED, stream=True) for one in chunk.choices]
        assert http.get("/v1/models").json()["object"] == "list"
    assert choice.message.content == "".join(one.delta.content or "" for one in streamed) == direct
    assert choice.detection["status"] == "scored"
    assert streamed[-1].detection["factuality"] == choice.detection["factuality"]


def test_the_body_goes_on_unchanged_with_the_operators_key_only(engine):
    seen = []

    def respond(handler, body):
        seen.append((handler.path, body, str(handler.headers)))
        handler.reply(200, json.dumps(COMPLETION).encode())

    body = json.dumps(ASKED | {"n": 1, "vendor": {"x": 1}}, indent=3).encode()
    with (
        faulty_server(respond) as url,
        serving(engine, upstream=url, upstream_api_key="operators", api_key="callers") as http,
    ):
        reply = http.post(
            "/v1/chat/completions", content=body, headers={"authorization": "Bearer callers", "x-api-key": "callers"}
        ).json()
    assert reply["choices"][0].pop("detection")["status"] == "scored"
    assert reply == COMPLETION
    ((path, relayed, headers),) = seen
    assert (path, relayed) == ("/v1/chat/completions", body)
    assert "Bearer operators" in headers and "callers" not in headers


def test_upstream_errors_keep_their_status_and_a_dead_upstream_is_a_502(engine):
    with (
        faulty_server(lambda handler, _: handler.reply(429, b"slow down", retry_after=7)) as url,
        serving(engine, upstream=url) as http,
    ):
        reply = http.post("/v1/chat/completions", json=ASKED | {"stream": True})
    assert (reply.status_code, reply.text, reply.headers["retry-after"]) == (429, "slow down", "7")
    with serving(engine, upstream=f"http://127.0.0.1:{free_port()}") as http:
        assert http.post("/v1/chat/completions", json=ASKED).status_code == 502


def test_a_chat_succeeds_unscored_when_scoring_fails(engine):
    with (
        faulty_server(lambda handler, _: handler.reply(200, json.dumps(COMPLETION).encode())) as url,
        serving(engine, upstream=url, max_characters=5) as http,
    ):
        reply = http.post("/v1/chat/completions", json=ASKED)
        assert metric(http, "unscored_total") == 1
    (choice,) = reply.json()["choices"]
    assert (choice["message"]["content"], choice["detection"]["flagged"]) == ("Paris.", None)
    assert reply.headers["x-factuality"] == choice["detection"]["status"] == "unscored"


@pytest.mark.parametrize("declared", [{}, {"content_length": 9999}])
def test_text_is_relayed_at_once_and_a_stream_that_dies_is_an_error(engine, declared):
    received = threading.Event()

    def respond(handler, _):
        handler.send_response(200)
        for name, value in {"content_type": "text/event-stream", **declared}.items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(chunk("Par"))
        received.wait(120)

    with faulty_server(respond) as url, serving(engine, upstream=url) as http:
        stream = completions(url_of(http)).create(**ASKED, stream=True)
        assert next(stream).choices[0].delta.content == "Par"
        received.set()
        with pytest.raises(openai.APIError, match="upstream"):
            next(stream)
        assert metric(http, "unscored_total") == 1


def test_text_in_the_last_chunk_does_not_wait_for_the_score(engine, gate):
    events = chunk("Par") + chunk("is.", "stop") + b"data: [DONE]\n\n"
    with (
        faulty_server(lambda handler, _: handler.reply(200, events, content_type="text/event-stream")) as url,
        serving(engine, upstream=url) as http,
    ):
        gate.clear()
        stream = completions(url_of(http)).create(**ASKED, stream=True)
        assert [next(stream).choices[0].delta.content for _ in range(2)] == ["Par", "is."]
        gate.set()
        (last,) = stream
    assert (last.choices[0].finish_reason, last.choices[0].detection["response"]) == ("stop", "Paris.")
