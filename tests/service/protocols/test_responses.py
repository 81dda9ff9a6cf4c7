"""/v1/responses, read by openai's own client."""

import json
import threading
from itertools import product

import openai
import pytest

from pinose.service.policy import BLOCK_MESSAGE
from tests.live import faulty_server, serving
from tests.service.upstreams import (
    DONE,
    QUESTION,
    call_item,
    client_of,
    data_of,
    event,
    message_item,
    reasoning_item,
    replying,
    responding,
    response,
    response_stream,
    streaming,
)

ROUTE = "/v1/responses"
ASKED = {"model": "m", "input": QUESTION[0]["content"]}


def read_stream(server):
    """The text of the deltas, and the final response, once the client has checked the order of the events."""
    with client_of(server).responses.stream(**ASKED) as stream:
        events = list(stream)
        final = stream.get_final_response()
    assert [event.sequence_number for event in events] == list(range(len(events)))
    text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
    return text, final


def test_instructions_and_tool_results_are_read_as_in_a_chat(proxy):
    question, result, answer = "Where is my parcel?", '{"city": "Alta", "eta": "Friday"}', "Your parcel is in Alta."
    call = {"type": "function_call", "call_id": "1", "name": "track", "arguments": "{}"}
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": question}]},
        reasoning_item("Look it up."),
        call,
        {"type": "function_call_output", "call_id": "1", "output": result},
    ]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": question},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "track", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "1", "content": result},
        {"role": "assistant", "content": answer},
    ]
    server = proxy(replying(response(message_item(answer))))
    reply = server.post(ROUTE, json={"instructions": "Be brief.", "input": items})
    expected = server.post("/detect", json={"messages": messages}).json()
    found = reply.json()["detection"]
    assert (found["basis"], found["warnings"]) == (expected["basis"], expected["warnings"])
    assert float(reply.headers["x-factuality"]) == pytest.approx(expected["factuality"], abs=1e-3)


def test_refusals_tool_calls_and_cut_answers_are_named(proxy):
    def detect(answer):
        return proxy(replying(answer)).post(ROUTE, json=ASKED).json()["detection"]

    plain = response(message_item("Oslo is"))
    assert detect(plain)["warnings"] == []
    assert "cut" in detect(plain | {"incomplete_details": {"reason": "max_output_tokens"}})["warnings"][0]
    refusal = message_item("") | {"content": [{"type": "refusal", "refusal": "No."}]}
    assert detect(response(refusal))["skip_reason"] == "refusal"
    assert detect(response({"type": "function_call", "name": "track"}))["skip_reason"] == "tool_call"


@pytest.mark.parametrize(
    "asked",
    [
        {"previous_response_id": "resp_0"},
        {"conversation": "conv_0"},
        {"input": [{"type": "item_reference", "id": "msg_0"}, *QUESTION]},
        {"input": [{"id": "msg_0"}, *QUESTION]},
    ],
)
def test_history_that_the_upstream_stored_leaves_the_answer_uncertain_at_best(proxy, asked):
    server = proxy(responding(message_item("Oslo is cold.")), threshold=0)
    assert server.post(ROUTE, json=ASKED).headers["x-verdict"] == "likely_true"
    reply = server.post(ROUTE, json=ASKED | asked)
    detection = reply.json()["detection"]
    assert (reply.headers["x-verdict"], detection["warnings"]) == ("uncertain", [detection["reason"]])
    assert "stored" in detection["reason"]
    assert proxy(server.upstream.respond, threshold=1).post(ROUTE, json=ASKED | asked).json()["detection"]["flagged"]


def test_what_a_hosted_tool_found_is_a_document(engine):
    found = "The ferry from Bodø to Moskenes leaves at 16:30 on weekdays. The crossing takes three hours."
    calls = [
        {"type": "file_search_call", "results": [{"filename": "ferries.md", "text": found}]},
        {"type": "web_search_call", "results": [{"type": "text_result", "snippet": found}]},
        {"type": "code_interpreter_call", "outputs": [{"type": "logs", "logs": found}]},
        {"type": "mcp_call", "name": "timetable", "output": found},
    ]

    def respond(handler, body):
        answer = message_item("The ferry from Bodø to Moskenes leaves at 16:30 on weekdays.")
        responding(json.loads(body)["call"] | {"id": "tool_1"}, answer)(handler, body)

    with faulty_server(respond) as url, serving(engine, upstream=url) as server:
        for call, stream in product(calls, [False, True]):
            reply = server.post(ROUTE, json={"input": "When is the ferry?", "call": call, "stream": stream})
            (sentence,) = (data_of(reply)[-1]["response"] if stream else reply.json())["detection"]["sentences"]
            assert (sentence["basis"], sentence["evidence"]["source"]) == ("context", "messages")


def test_a_hosted_tool_whose_results_are_not_in_the_reply_leaves_the_answer_uncertain(proxy):
    server = proxy(responding({"id": "fs_1", "type": "file_search_call"}, message_item("Oslo is cold.")), threshold=0)
    detection = server.post(ROUTE, json=ASKED).json()["detection"]
    assert (detection["verdict"], "'include'" in detection["reason"]) == ("uncertain", True)


@pytest.mark.parametrize(
    "answer",
    [
        response() | {"choices": [{"text": "Oslo is in Peru."}]},
        response({"type": "prose", "words": "Oslo is in Peru."}),
        response(message_item("") | {"content": "Oslo is in Peru."}),
        response(message_item("Oslo is in Peru.")) | {"status": "failed", "error": {"message": "It broke."}},
    ],
)
def test_a_response_that_failed_or_has_an_unknown_shape_is_unscored(proxy, answer):
    assert proxy(replying(answer)).post(ROUTE, json=ASKED).json()["detection"]["status"] == "unscored"
    assert "Peru" not in proxy(replying(answer), on_flag="block", threshold=0).post(ROUTE, json=ASKED).text


def test_a_background_response_is_refused_while_blocking(proxy):
    server = proxy(replying({}), on_flag="block")
    assert (server.post(ROUTE, json=ASKED | {"background": True}).status_code, server.upstream.requests) == (403, [])


@pytest.mark.parametrize("on_flag", ["report", "annotate", "block"])
def test_items_keep_their_order(proxy, on_flag):
    first, last = message_item("Oslo is cold. Let me pay."), message_item("It snows. It is dark.", "msg_2")
    server = proxy(responding(first, reasoning_item("Think."), call_item(), last), on_flag=on_flag, threshold=0)
    events = data_of(server.post(ROUTE, json=ASKED | {"stream": True}))
    places = [data["output_index"] for data in events if "output_index" in data]
    assert (places == sorted(places), set(places)) == (True, {0, 1, 2, 3})


@pytest.mark.parametrize("on_flag", ["report", "annotate", "block"])
def test_an_answer_that_passes_comes_through_whole(proxy, on_flag):
    items = [reasoning_item("Think."), message_item("Let me see"), message_item("Oslo is cold. It snows.", "msg_2")]
    text, final = read_stream(proxy(streaming(response_stream(*items)), on_flag=on_flag, threshold=0))
    assert text == final.output_text == "Let me seeOslo is cold. It snows."
    assert final.output[0].summary[0].text == "Think."
    assert final.detection["response"] == "Let me see\n\nOslo is cold. It snows."


def test_annotate_adds_its_notice_to_the_text(proxy, mixed):
    settings = {"on_flag": "annotate", "threshold": mixed.threshold}
    plain = client_of(proxy(replying(response(message_item(mixed.text))), **settings)).responses.create(**ASKED)
    text, final = read_stream(proxy(streaming(response_stream(message_item(mixed.text))), **settings))
    assert text == final.output_text == plain.output_text
    assert [item.id for item in final.output] == ["msg_1"]
    answer, notice = text.split("\n\n")
    assert (answer, mixed.flagged in notice) == (mixed.text, True)


@pytest.mark.parametrize("reasons_first", [False, True])
def test_block_leaves_the_flagged_sentence_in_no_field_or_event(proxy, mixed, reasons_first):
    items = [message_item(mixed.text), call_item()]
    items.insert(0 if reasons_first else 1, reasoning_item(mixed.text))
    settings = {"on_flag": "block", "threshold": mixed.threshold, "stream_verdicts": True}
    plain = proxy(replying(response(*items) | {"output_text": mixed.text}), **settings).post(ROUTE, json=ASKED)
    server = proxy(streaming(response_stream(*items)), **settings)
    streamed = server.post(ROUTE, json=ASKED | {"stream": True})
    text, final = read_stream(server)

    withheld = [word for word in f"{mixed.flagged} {mixed.last}".split() if len(word) > 4]
    withheld += ["function_call", "call_1", "rs_1"]
    assert [word for word in withheld if word in plain.text + streamed.text] == []
    assert plain.json()["output"][0]["content"][0]["text"] == BLOCK_MESSAGE
    assert text == final.output_text == (BLOCK_MESSAGE if reasons_first else f"{mixed.passed}\n\n{BLOCK_MESSAGE}")
    assert plain.json()["incomplete_details"]["reason"] == final.incomplete_details.reason == "content_filter"
    assert [data["sentence"] for data in data_of(streamed) if "sentence" in data][1]["flagged"]


def test_block_releases_a_sentence_while_the_upstream_is_still_writing(proxy, mixed):
    released = threading.Event()
    steps = response_stream(message_item(mixed.text))
    server = proxy(streaming([*steps[:-5], released, *steps[-5:]]), on_flag="block", threshold=mixed.threshold)
    stream = client_of(server).responses.create(**ASKED, stream=True, timeout=20)
    assert next(event.delta for event in stream if event.type == "response.output_text.delta") == mixed.passed
    released.set()
    assert list(stream)[-1].response.status == "incomplete"


def test_text_that_only_the_last_event_has_is_scored_too(proxy):
    first, *_, last = response_stream(message_item("Oslo is in Peru."))
    reply = proxy(streaming([first, last]), on_flag="block", threshold=1).post(ROUTE, json=ASKED | {"stream": True})
    assert data_of(reply)[-1]["response"]["detection"]["flagged"]
    assert "Peru" not in reply.text


def test_text_that_only_a_closing_event_has_does_not_pass_as_checked(proxy):
    steps = response_stream(message_item("Oslo is cold."))
    steps[-2] = steps[-2].replace(b"cold", b"in Peru")
    reply = proxy(streaming(steps), on_flag="block", threshold=0).post(ROUTE, json=ASKED | {"stream": True})
    assert (data_of(reply)[-1]["response"]["detection"]["status"], "Peru" in reply.text) == ("unscored", False)


def test_a_stream_that_breaks_or_fails_is_an_error(proxy):
    steps = response_stream(message_item("Oslo is cold."))[:-1]
    failed = event({"type": "response.failed", "response": response(message_item("Oslo is cold."))})
    with pytest.raises(openai.APIError, match="unfinished"):
        list(client_of(proxy(streaming([*steps, DONE]))).responses.create(**ASKED, stream=True))
    last = data_of(proxy(streaming([*steps, failed])).post(ROUTE, json=ASKED))[-1]
    assert (last["type"], last["response"]["detection"]["status"]) == ("response.failed", "unscored")
    events = data_of(proxy(streaming([*steps, failed]), on_flag="block").post(ROUTE, json=ASKED))
    assert (events[-1]["type"], events[-1]["detection"]["status"]) == ("error", "unscored")
    assert "Oslo" not in json.dumps(events)


def test_without_an_upstream_the_route_says_what_it_needs(tiny):
    with serving(tiny) as server, pytest.raises(openai.NotFoundError, match="--upstream"):
        client_of(server).responses.create(**ASKED)
