"""Real clients, through the guard, to a real server that is not ours."""

import openai
import pytest
from langchain_openai import ChatOpenAI

from pinose.service.policy import BLOCK_MESSAGE
from tests.live import MODEL, metric, serving, url_of
from tests.service.upstreams import client_of

QUESTION = "What is the capital of France?"
CHAT = {"model": MODEL, "messages": [{"role": "user", "content": QUESTION}], "max_tokens": 7, "temperature": 0}
RESPONSE = {"model": MODEL, "input": QUESTION, "max_output_tokens": 7, "temperature": 0}


@pytest.fixture(scope="module")
def direct(other_server):
    """What the server answers when it is asked directly."""
    with openai.OpenAI(base_url=f"{other_server}/v1", api_key="unused") as client:
        return client.chat.completions.create(**CHAT).choices[0].message.content


@pytest.fixture(scope="module", params=["pass", "annotate", "block"])
def guarded(request, tiny, other_server, direct):
    """A guard that passes every answer, or flags every one; and a check of the text that a client then gets."""
    action = request.param
    settings = {"on_flag": "block", "threshold": 0} if action == "pass" else {"on_flag": action, "threshold": 1}

    def check(text):
        if action == "annotate":
            answer, notice = text.split("\n\n")
            assert (answer, direct in notice) == (direct, True)
        else:
            assert text == (direct if action == "pass" else BLOCK_MESSAGE)

    with serving(tiny, upstream=other_server, **settings) as http:
        yield http, check, action


def test_openai_chat_plain_and_streamed(guarded):
    http, check, action = guarded
    completions = client_of(http).chat.completions
    (choice,) = completions.create(**CHAT).choices
    streamed = [choice for data in completions.create(**CHAT, stream=True) for choice in data.choices]
    check(choice.message.content)
    check("".join(choice.delta.content or "" for choice in streamed))
    for ending in (choice, streamed[-1]):
        assert (ending.finish_reason == "content_filter") == (action == "block")
        assert ending.detection["flagged"] == (action != "pass")
    assert streamed[-1].detection["factuality"] == pytest.approx(choice.detection["factuality"], abs=1e-4)
    assert http.get("/v1/models").json()["object"] == "list"


def test_openai_responses_plain_and_streamed(guarded):
    http, check, action = guarded
    plain = client_of(http).responses.create(**RESPONSE)
    events = list(client_of(http).responses.create(**RESPONSE, stream=True))
    check(plain.output_text)
    check("".join(event.delta for event in events if event.type == "response.output_text.delta"))
    check(events[-1].response.output_text)
    assert plain.detection["flagged"] == events[-1].response.detection["flagged"] == (action != "pass")


def test_langchain_plain_and_streamed(guarded):
    http, check, action = guarded
    connection = {"base_url": f"{url_of(http)}/v1", "api_key": "unused", "include_response_headers": True}
    model = ChatOpenAI(model=MODEL, temperature=0, extra_body={"max_tokens": 7}, **connection)
    reply = model.invoke(QUESTION)
    check(reply.text)
    check("".join(piece.text for piece in model.stream(QUESTION)))
    assert reply.response_metadata["headers"]["x-action"] == ("allow" if action == "pass" else action)


def test_a_second_opinion_from_a_real_server(unsure, other_server):
    with serving(unsure, upstream=other_server, second_opinion=2, second_opinion_timeout=100) as http:
        (choice,) = client_of(http).chat.completions.create(**CHAT).choices
        assert metric(http, "second_opinion_calls_total", outcome="ok") == 2
        assert 2 <= metric(http, "second_opinion_tokens_total", kind="completion") <= 2 * CHAT["max_tokens"]
    assert choice.detection["status"] == "scored"
