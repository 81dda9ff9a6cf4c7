import json

import pytest
from langchain_core.documents import Document
from langchain_core.load import dumpd

from pinose import Client, ServiceError
from pinose.core.errors import InputError, TooLongError
from pinose.core.request import DetectRequest, Message, parse
from pinose.service.http.admission import read_item
from pinose.service.settings import Limits
from tests.live import faulty_server

TEXT = "The kiln is fired on Mondays."


def request_with(**fields):
    return parse(DetectRequest, {"response": "On Mondays.", **fields})


@pytest.mark.parametrize(
    "item",
    [
        {"text": TEXT, "id": "7"},
        {"text": TEXT, "id": 7, "title": "Firing"},
        Document(TEXT, id="7", metadata={"page": 2}),
        Document(TEXT, id="7").model_dump(),
        dumpd(Document(TEXT, id="7")),
        {"pageContent": TEXT, "metadata": {}, "id": "7"},
        {"id_": "7", "embedding": None, "metadata": {}, "text": TEXT, "class_name": "TextNode"},
        {"node": {"id_": "7", "text_resource": {"text": TEXT}}, "score": 0.8, "class_name": "NodeWithScore"},
    ],
)
def test_a_document_may_come_in_a_librarys_shape(item):
    request = request_with(context=["Clay is sold by the bag.", item])
    assert (request.documents, request.document_ids) == (["Clay is sold by the bag.", TEXT], [None, "7"])
    assert parse(DetectRequest, request.model_dump_json().encode()) == request


@pytest.mark.parametrize(
    "item", [None, 5, [TEXT], {}, {"txt": TEXT}, {"text": 5}, {"node": {}}, {"text": TEXT, "id": ["a"]}]
)
def test_a_malformed_document_is_refused_with_its_place(item):
    body = {"response": "Yes.", "context": [TEXT, TEXT, item]}
    for data in (body, json.dumps(body).encode()):
        with pytest.raises(InputError, match=r"^Bad request: context\.2: a document[^;]+$"):
            parse(DetectRequest, data)


def test_no_documents_are_an_answer_of_retrieval_and_blank_ones_a_mistake():
    assert request_with(context=[]).context == []
    for blank in ("", [" "], [{"text": ""}]):
        with pytest.raises(InputError, match="context is empty"):
            request_with(context=blank)


@pytest.mark.parametrize(
    "fields",
    [
        {"metadata": {"prompt": "v" * 513}},
        {"metadata": {"k" * 65: "v3"}},
        {"metadata": dict.fromkeys("abcdefghijklmnopq", "")},
        {"metadata": {"prompt": 3}},
        {"trusted_roles": ["admin"]},
    ],
)
def test_metadata_and_roles_are_bounded(fields):
    assert request_with(metadata={"prompt": "v3"}, trusted_roles=["tool"]).metadata == {"prompt": "v3"}
    with pytest.raises(InputError, match=f"^Bad request: {next(iter(fields))}"):
        request_with(**fields)


@pytest.mark.parametrize("fields", [{"contnet": TEXT}, {"content": None, "text": TEXT}, {"parts": [], "body": TEXT}])
def test_a_misspelt_content_is_refused_with_its_place(fields):
    with pytest.raises(InputError, match=r"messages\.1: the message has no content, and an unknown field"):
        parse(DetectRequest, {"messages": [{"role": "user", "content": "When?"}, {"role": "assistant", **fields}]})


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"content": None, "reasoning_content": "Hm.", "annotations": [], "novelty": None},
        {"refusal": "No.", "novelty": 1},
        {"tool_calls": [{"id": "1"}], "novelty": 1},
        {"content": "", "novelty": 1},
    ],
)
def test_a_message_may_be_truly_empty(fields):
    assert parse(Message, {"role": "assistant", **fields}).text == ""


def test_reasoning_and_bookkeeping_are_neither_text_nor_other_media():
    parts = [
        {"type": "step-start"},
        {"type": "reasoning", "text": "Hm."},
        {"type": "thinking", "thinking": "Hm.", "signature": "x"},
        {"type": "tool-kiln", "toolCallId": "1", "state": "input-available", "input": {}},
        {"type": "source-url", "sourceId": "1", "url": "https://example.org"},
        {"type": "text", "text": TEXT},
    ]
    message = parse(Message, {"role": "assistant", "parts": parts})
    assert (message.text, message.has_other_media, message.calls_tool, message.tool_results) == (TEXT, False, True, [])
    image = {"type": "file", "mediaType": "image/png", "url": "data:,"}
    assert parse(Message, {"role": "user", "parts": [image]}).has_other_media


def test_a_tools_result_is_not_the_users_words():
    result = {"type": "tool_result", "tool_use_id": "1", "content": TEXT}
    alone = parse(Message, {"role": "user", "content": [result]})
    beside = parse(Message, {"role": "user", "content": [result, {"type": "text", "text": "And?"}]})
    assert [(message.text, message.is_users_turn) for message in (alone, beside)] == [("", False), ("And?", True)]


def test_results_inside_parts_count_towards_the_limits():
    part = {"type": "tool-kiln", "toolCallId": "1", "state": "output-available", "input": {}, "output": "x" * 60}
    item = {"messages": [{"role": "assistant", "parts": [part, part, {"type": "text", "text": "Done."}]}]}
    assert read_item(item, Limits(max_context_characters=120, max_characters=5)).characters == 125
    with pytest.raises(TooLongError, match="120 characters of documents"):
        read_item(item, Limits(max_context_characters=119))
    with pytest.raises(TooLongError, match="3 content parts"):
        read_item(item, Limits(max_parts=2))


def test_the_client_sends_a_librarys_documents_as_their_text_and_id():
    bodies = []

    def record(handler, body):
        bodies.append(json.loads(body))
        handler.reply(500, b"")

    with faulty_server(record) as url, Client(url) as client:
        with pytest.raises(ServiceError):
            client.detect(response="On Mondays.", context=[Document(TEXT, id="7", metadata={"shelf": object()})])
        with pytest.raises(InputError, match="set is not a JSON value"):
            client.detect(response="On Mondays.", context=[{TEXT}])
    assert [body["context"] for body in bodies] == [[{"text": TEXT, "id": "7"}]]
