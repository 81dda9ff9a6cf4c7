"""--on-flag and --on-error, for chat completions."""

import json
import threading

import pytest

from pinose.service.policy import BLOCK_MESSAGE
from tests.live import faulty_server, metric, serving
from tests.service.upstreams import (
    CHAT,
    DONE,
    USAGE,
    chat_stream,
    chatting,
    choices_of,
    chunk,
    client_of,
    completion,
    data_of,
    replying,
    streaming,
    text_of,
    words,
)

ROUTE = "/v1/chat/completions"
STREAMED = CHAT | {"stream": True}


def logprobs(text):
    return {"content": [{"token": text, "logprob": -1.0}]}


def tool_call(text):
    return [{"index": 0, "id": "1", "type": "function", "function": {"name": "say", "arguments": json.dumps([text])}}]


def stream_with_copies(text):
    """The text, and copies of it in every other place that servers are known to put one."""
    return [
        chunk(role="assistant", reasoning_content=text),
        chunk([{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]),
        f": {text}\n\n".encode(),
        *(chunk(word, logprobs=logprobs(word), top={"echo": word}) for word in words(text)),
        chunk(tool_calls=tool_call(text)),
        chunk(finish_reason="stop", top={"generated_text": text}),
        chunk(top={"usage": USAGE, "generated_text": text}),
        DONE,
    ]


def test_annotate_names_only_the_flagged_sentence_after_the_same_text(proxy, mixed):
    settings = {"on_flag": "annotate", "threshold": mixed.threshold}
    reply = proxy(replying(completion(mixed.text)), **settings).post(ROUTE, json=CHAT)
    (choice,) = reply.json()["choices"]
    answer, notice = choice["message"]["content"].split("\n\n")
    assert answer == choice["detection"]["response"] == mixed.text
    assert (mixed.flagged in notice, mixed.passed in notice) == (True, False)
    assert (reply.headers["x-verdict"], reply.headers["x-action"]) == ("likely_false", "annotate")

    choices = choices_of(proxy(streaming(chat_stream(words(mixed.text))), **settings).post(ROUTE, json=STREAMED))
    assert text_of(choices) == choice["message"]["content"]
    assert choices[-1]["finish_reason"] == "stop"


@pytest.mark.parametrize("asked", [{"response_format": {"type": "json_object"}}, {}])
def test_annotate_leaves_json_fit_to_parse(proxy, asked):
    server = proxy(replying(completion('{"capital": "Oslo"}')), on_flag="annotate", threshold=1)
    (choice,) = server.post(ROUTE, json=CHAT | asked).json()["choices"]
    assert json.loads(choice["message"]["content"]) == {"capital": "Oslo"}
    assert choice["detection"]["flagged"]


def test_a_blocked_reply_has_none_of_its_text_in_any_field(proxy, mixed):
    answer = completion(mixed.text, reasoning_content=mixed.text, tool_calls=tool_call(mixed.text))
    answer["choices"][0]["logprobs"] = logprobs(mixed.text)
    server = proxy(replying(answer | {"echo": mixed.text}), on_flag="block", threshold=mixed.threshold)
    before = metric(server, "actions_total", action="block")
    reply = server.post(ROUTE, json=CHAT)
    (choice,) = reply.json()["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == (BLOCK_MESSAGE, "content_filter")
    assert [sentence["flagged"] for sentence in choice["detection"]["sentences"]] == [False, True, False]
    assert not any(sentence in reply.text for sentence in (mixed.passed, mixed.flagged, mixed.last))
    assert reply.json()["usage"] == USAGE
    assert metric(server, "actions_total", action="block") == before + 1


def test_only_the_flagged_one_of_two_choices_is_blocked(proxy, mixed):
    server = proxy(replying(completion(mixed.text, mixed.passed)), on_flag="block", threshold=mixed.threshold)
    choices = server.post(ROUTE, json=CHAT | {"n": 2}).json()["choices"]
    assert [choice["message"]["content"] for choice in choices] == [BLOCK_MESSAGE, mixed.passed]


@pytest.mark.parametrize("max_queue", [256, 1], ids=["scored as it comes", "scored at its end"])
def test_a_blocked_stream_ends_before_its_flagged_sentence_in_every_field(proxy, mixed, max_queue):
    settings = {"on_flag": "block", "block_message": "Stop.", "stream_verdicts": True, "max_queue": max_queue}
    server = proxy(streaming(stream_with_copies(mixed.text)), threshold=mixed.threshold, **settings)
    reply = server.post(ROUTE, json=STREAMED)
    choices = choices_of(reply)
    assert text_of(choices) == f"{mixed.passed}\n\nStop."
    assert (choices[-1]["finish_reason"], choices[-1]["detection"]["response"]) == ("content_filter", mixed.passed)
    assert [choice["sentence"]["flagged"] for choice in choices if "sentence" in choice] == [False, True, False]
    assert [sentence["text"] for sentence in choices[-1]["detection"]["sentences"]] == [mixed.passed, None, None]
    withheld = [word for word in f"{mixed.flagged} {mixed.last}".split() if len(word) > 4]
    assert [word for word in withheld if word in reply.text] == []
    assert data_of(reply)[-1]["usage"] == USAGE


@pytest.mark.parametrize("fault", ["an event that is not JSON", "the limit on characters"])
def test_a_flagged_sentence_stays_held_when_the_stream_turns_unscored(proxy, mixed, fault):
    judged = threading.Event()
    spoiler = b"data: {\n\n" if "JSON" in fault else chunk(" It snows." * 30)
    steps = [*map(chunk, words(mixed.text)), judged, spoiler, chunk(finish_reason="stop"), DONE]
    settings = {"on_flag": "block", "on_error": "allow", "stream_verdicts": True, "max_characters": 200}
    choices = []
    server = proxy(streaming(steps), threshold=mixed.threshold, **settings)
    for data in client_of(server).chat.completions.create(**STREAMED):
        choices.append(data.choices[0].to_dict())
        if choices[-1].get("sentence", {}).get("flagged"):
            judged.set()
    assert text_of(choices) == f"{mixed.passed}\n\n{BLOCK_MESSAGE}"
    assert (choices[-1]["finish_reason"], choices[-1]["detection"]["status"]) == ("content_filter", "unscored")


def test_block_fails_closed_while_the_model_loads(tiny, mixed):
    loaded = threading.Event()
    with (
        faulty_server(chatting(mixed.text)) as url,
        serving(lambda: loaded.wait(120) and tiny, wait=False, upstream=url, on_flag="block") as server,
    ):
        whole, streamed = server.post(ROUTE, json=CHAT), server.post(ROUTE, json=STREAMED)
        loaded.set()
    assert whole.json()["choices"][0]["message"]["content"] == text_of(choices_of(streamed)) == BLOCK_MESSAGE


def test_reasoning_in_the_text_is_withheld_with_the_answer_that_it_drafts(proxy):
    text = "<think>I will say that Oslo is in Peru.</think>\n\nOslo is in Peru. It is warm."
    reply = proxy(streaming(chat_stream(words(text))), on_flag="block", threshold=1).post(ROUTE, json=STREAMED)
    assert text_of(choices_of(reply)) == BLOCK_MESSAGE


def test_a_stream_that_passes_loses_nothing_to_block(proxy, mixed):
    steps = [step for step in stream_with_copies(mixed.text) if b"thinking" not in step]
    completions = client_of(proxy(streaming(steps), on_flag="block", threshold=0)).chat.completions
    with completions.stream(**CHAT) as stream:
        final = stream.get_final_completion()
    (choice,) = final.choices
    assert choice.message.content == choice.message.reasoning_content == mixed.text
    assert "".join(token.token for token in choice.logprobs.content) == mixed.text
    assert json.loads(choice.message.tool_calls[0].function.arguments) == [mixed.text]
    assert final.usage.total_tokens == USAGE["total_tokens"]


def test_block_releases_a_sentence_as_soon_as_it_has_passed(proxy, mixed):
    released = threading.Event()
    *start, end = words(f"{mixed.passed} {mixed.flagged}")
    steps = [*map(chunk, start), released, chunk(end, "stop"), DONE]
    server = proxy(streaming(steps), on_flag="block", threshold=mixed.threshold)
    stream = client_of(server).chat.completions.create(**STREAMED, timeout=20)
    assert [next(stream).choices[0].delta.content for _ in range(2)] == ["", mixed.passed]
    released.set()
    assert [data.choices[0].finish_reason for data in stream] == [None, "content_filter"]


def test_a_stream_is_kept_alive_while_its_text_is_held(proxy, gate, monkeypatch):
    monkeypatch.setattr("pinose.service.protocols.stream.KEEP_ALIVE_SECONDS", 0.01)
    gate.clear()
    server = proxy(streaming(chat_stream(["Oslo is cold."])), on_flag="block", threshold=0)
    with server.stream("POST", ROUTE, json=STREAMED, timeout=20) as reply:
        lines = reply.iter_lines()
        assert ": keep-alive" in lines
        gate.set()
        assert any("Oslo" in line for line in lines)


@pytest.mark.parametrize("on_flag", ["report", "block"])
@pytest.mark.parametrize("on_error", ["allow", "block"])
def test_on_error_decides_for_an_answer_that_cannot_be_scored(proxy, on_flag, on_error):
    settings = {"on_flag": on_flag, "on_error": on_error, "max_characters": 5}
    expected = ("Oslo is cold.", "stop") if on_error == "allow" else (BLOCK_MESSAGE, "content_filter")
    (choice,) = proxy(replying(completion("Oslo is cold.")), **settings).post(ROUTE, json=CHAT).json()["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == expected
    choices = choices_of(proxy(streaming(chat_stream(words("Oslo is cold."))), **settings).post(ROUTE, json=STREAMED))
    assert (text_of(choices), choices[-1]["finish_reason"]) == expected
    assert choice["detection"]["error"]["code"] == choices[-1]["detection"]["error"]["code"] == "too_long"


def test_on_error_block_alone_lets_a_flagged_answer_through(proxy, mixed):
    server = proxy(streaming(chat_stream(words(mixed.text))), on_error="block", threshold=1)
    choices = choices_of(server.post(ROUTE, json=STREAMED))
    assert (text_of(choices), choices[-1]["detection"]["flagged"]) == (mixed.text, True)
