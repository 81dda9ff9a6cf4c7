import openai
import pytest
from langchain_openai import ChatOpenAI

from pinose.service.policy import BLOCK_MESSAGE
from tests.live import MODEL, metric, until, url_of

ASKED = {"model": "any", "messages": [{"role": "user", "content": "What is the capital of France?"}], "max_tokens": 12}


@pytest.fixture
def chat(http):
    return openai.OpenAI(base_url=f"{url_of(http)}/v1", api_key="unused", max_retries=0)


def test_openai_reads_the_score_plain_and_streamed(chat, http):
    raw = chat.chat.completions.with_raw_response.create(**ASKED)
    reply = raw.parse()
    (choice,) = reply.choices
    assert "Paris" in choice.message.content
    assert float(raw.headers["x-factuality"]) == pytest.approx(choice.detection["factuality"], abs=1e-4)
    history = [*ASKED["messages"], {"role": "assistant", "content": choice.message.content}]
    assert http.post("/detect", json={"messages": history}).json()["factuality"] == choice.detection["factuality"]

    *text, last, usage = chat.chat.completions.create(**ASKED, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content for chunk in text) == choice.message.content
    assert last.choices[0].finish_reason == choice.finish_reason
    assert last.choices[0].detection["factuality"] == choice.detection["factuality"]
    assert (usage.choices, usage.usage) == ([], reply.usage)
    assert [model.id for model in chat.models.list()] == [MODEL] == [chat.models.retrieve(MODEL).id]


def test_langchain_reads_the_score_from_the_header(http):
    model = ChatOpenAI(base_url=f"{url_of(http)}/v1", api_key="unused", max_tokens=3, include_response_headers=True)
    reply = model.invoke("What is the capital of France?")
    assert 0 < float(reply.response_metadata["headers"]["x-factuality"]) < 1
    assert (reply.usage_metadata["output_tokens"], reply.response_metadata["finish_reason"]) == (3, "length")


def test_openais_stream_helper_has_the_detection_in_its_last_chunk(chat):
    with chat.chat.completions.stream(**ASKED) as stream:
        chunks = [event.chunk for event in stream if event.type == "chunk"]
        text = stream.current_completion_snapshot.choices[0].message.content
    assert chunks[-1].choices[0].detection["response"] == text


@pytest.mark.parametrize("on_flag", ["annotate", "block"])
def test_the_local_models_answers_are_guarded_like_an_upstreams(chat, http, monkeypatch, on_flag):
    answer = chat.chat.completions.create(**ASKED).choices[0].message.content
    for name, value in {"on_flag": on_flag, "threshold": 1.0, "stream_verdicts": True}.items():
        monkeypatch.setattr(http.scheduler.settings, name, value)
    (plain,) = chat.chat.completions.create(**ASKED).choices
    streamed = [chunk.choices[0].to_dict() for chunk in chat.chat.completions.create(**ASKED, stream=True)]
    text = "".join(choice["delta"].get("content", "") for choice in streamed)
    assert text == plain.message.content
    assert [choice["sentence"] for choice in streamed if "sentence" in choice] == streamed[-1]["detection"]["sentences"]
    if on_flag == "block":
        assert (text, plain.finish_reason, streamed[-1]["finish_reason"]) == (BLOCK_MESSAGE, *["content_filter"] * 2)
        assert "Paris" not in f"{plain} {streamed}"
    else:
        assert text.startswith(f"{answer}\n\nNote:")


def test_the_local_model_is_asked_again_for_a_repair(chat, http, monkeypatch):
    plain = chat.chat.completions.create(**ASKED)
    for name, value in {"on_flag": "repair", "threshold": 1.0}.items():
        monkeypatch.setattr(http.scheduler.settings, name, value)
    reply = chat.chat.completions.create(**ASKED)
    assert metric(http, "repair_attempts_total") == 1
    assert reply.usage.prompt_tokens > 2 * plain.usage.prompt_tokens
    assert reply.choices[0].message.content != plain.choices[0].message.content


def test_sampling_settings_are_honoured(chat):
    def said(**settings):
        stream = chat.chat.completions.create(**ASKED, **settings, stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in stream)

    greedy = said()
    assert said(temperature=2, seed=1) == said(temperature=2, seed=1) != said(temperature=2, seed=2)
    assert said(temperature=2, top_p=0.0001) == greedy
    assert said(stop=["of France"]) == greedy[: greedy.index("of France")]  # Two tokens, and neither is streamed.
    assert said(extra_body={"unheard_of": 1}, tools=[{"type": "function", "function": {"name": "f"}}]) == greedy


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"n": 2}, "'n'"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"max_tokens": 99999}, "max_tokens"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}]}, "only text"),
    ],
)
def test_what_cannot_be_honoured_gets_a_400(chat, stream, change, cause):
    with pytest.raises(openai.BadRequestError, match=cause) as raised:
        chat.chat.completions.create(**ASKED | change, stream=stream)
    assert raised.value.type == "invalid_request_error"


def test_leaving_a_stream_ends_its_generation(chat, http, engine, monkeypatch):
    monkeypatch.setattr(engine.executor.backbone, "end_tokens", frozenset())
    with chat.chat.completions.create(**ASKED | {"max_tokens": 1000}, stream=True) as stream:
        next(stream)
    until(lambda: metric(http, "dropped_total", reason="client_left") == 1 and not metric(http, "active_generations"))
