import csv
import json

import numpy as np
import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage

from pinose import InputError
from pinose.core.request import DetectRequest, parse
from pinose.offline.tables import open_table

ASKED = {"role": "user", "content": "Which river flows through Vienna?"}
ANSWERED = {"role": "assistant", "content": "The Danube, it's said."}
PAIR = {"question": ASKED["content"], "response": ANSWERED["content"]}
CHAT = {"messages": [ASKED, ANSWERED]}
NOTES = ["Vienna's river is the Danube.", 'It is called "blue",\nbut is not.']
OBJECTS = [{"page_content": "a", "metadata": {"page": 1}}, {"text": "b", "id": "faq"}]
ORDER = '{"type": "refund", "value": 3}'


@pytest.fixture(params=["JSON Lines", "CSV with JSON cells", "CSV from pandas"])
def record_of(request, tmp_path):
    """Saves one row in each of three ways, and reads it back."""

    def read(row):
        if request.param == "JSON Lines":
            path = tmp_path / "rows.jsonl"
            path.write_text(json.dumps(row) + "\n")
        else:
            spell = json.dumps if "JSON" in request.param else repr
            cells = [spell(cell) if isinstance(cell, list | dict) else cell for cell in row.values()]
            path = tmp_path / "rows.csv"
            with path.open("w", newline="") as file:
                csv.writer(file).writerows([["id", *row], [1, *cells]])
        with open_table(path, ()) as table:
            (record,) = table
        return record

    return read


LAYOUTS = {
    "ragas": (
        {"user_input": PAIR["question"], "retrieved_contexts": NOTES, "response": PAIR["response"], "reference": "x"},
        PAIR | {"context": NOTES},
    ),
    "ragas, several turns": (
        {"user_input": [{"type": "human", "content": "a"}, {"type": "ai", "content": "b"}]},
        {
            "messages": [
                {"type": "human", "role": "user", "content": "a"},
                {"type": "ai", "role": "assistant", "content": "b"},
            ]
        },
    ),
    "deepeval": (
        {"input": PAIR["question"], "actual_output": PAIR["response"], "context": ["x"], "retrieval_context": NOTES},
        PAIR | {"context": NOTES},
    ),
    "deepeval, nothing retrieved": (
        {"input": PAIR["question"], "actual_output": PAIR["response"], "context": NOTES, "retrieval_context": None},
        PAIR | {"context": NOTES},
    ),
    "one document": (PAIR | {"context": "[1] A note."}, PAIR | {"context": ["[1] A note."]}),
    "documents as objects": (PAIR | {"contexts": OBJECTS}, PAIR | {"context": OBJECTS}),
    "other objects": (PAIR | {"contexts": [{"content": "a"}, {"sku": 1}]}, PAIR | {"context": ["a", '{"sku": 1}']}),
    "retrieval found nothing": (PAIR | {"contexts": []}, PAIR | {"context": []}),
    "a blank cell of documents": (PAIR | {"contexts": ""}, PAIR),
    "a chain's trace": ({"inputs": [ASKED], "outputs": ANSWERED["content"]}, CHAT),
    "a question that is JSON": (PAIR | {"question": ORDER}, PAIR | {"question": ORDER}),
    "an answer that spells a message": (
        {"messages": [ASKED], "response": json.dumps(ANSWERED)},
        {"messages": [ASKED, {"role": "assistant", "content": json.dumps(ANSWERED)}]},
    ),
    "a quotation": (PAIR | {"response": '"Blue"'}, PAIR | {"response": '"Blue"'}),
    "two quotations": ({"question": '"Who?"', "response": '"I"'}, {"question": '"Who?"', "response": '"I"'}),
    "doubled quotes": ({"input": '"A ""b""?"', "output": '"I"'}, {"question": '"A ""b""?"', "response": '"I"'}),
    "a pair encoded again": ({"input": json.dumps(PAIR["question"]), "output": json.dumps(PAIR["response"])}, PAIR),
    "a numpy array": (PAIR | {"contexts": str(np.array(NOTES * 2, dtype=object))}, PAIR | {"context": NOTES * 2}),
    "no documents": (PAIR | {"contexts": [" "]}, PAIR),
    "a chat": (CHAT, CHAT),
    "a chat and its answer again": (CHAT | {"response": PAIR["response"]}, CHAT),
    "the audit log": (
        {
            "time": "2026-01-01T00:00:00Z",
            "request_id": "r1",
            "messages": [ASKED],
            "response": PAIR["response"],
            "detection": {"status": "scored", "response": "x"},
            "action": "report",
        },
        CHAT,
    ),
    "a first message with no content": (
        {"messages": [{"role": "system"}, ASKED], "response": PAIR["response"]},
        {"messages": [{"role": "system"}, ASKED, ANSWERED]},
    ),
    "a blank answer": (
        {"messages": [ASKED], "response": None},
        {"messages": [ASKED, {"role": "assistant", "content": ""}]},
    ),
    "a pair beside a chat": (PAIR | {"messages": [{"role": "user", "content": "x"}]}, PAIR),
    "a count of messages": ({"response": "a", "messages": 3}, {"question": "", "response": "a"}),
    "turns that are no chat": ({"response": "a", "turns": ["b"]}, {"question": "", "response": "a"}),
    "older names win": (
        {"prompt": PAIR["question"], "user_input": "x", "answer": PAIR["response"], "actual_output": "y"},
        PAIR,
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_row_becomes_a_request_that_generates_nothing(record_of, layout):
    row, body = LAYOUTS[layout]
    assert record_of(row).request() == body
    assert not parse(DetectRequest, body).generates


def twice(value):
    return json.dumps(json.dumps(value))


def in_phoenix(message):
    return [{f"message.{key}": value for key, value in message.items()}]


TEXT_PARTS = [{"type": "text", "text": ANSWERED["content"]}]
TRACES = {
    "langfuse": {"input": [ASKED], "output": ANSWERED},
    "langfuse, with tools": {"input": {"messages": [ASKED], "tools": []}, "output": ANSWERED},
    "langfuse, encoded twice": {"input": twice([ASKED]), "output": twice(ANSWERED)},
    "langfuse, with text encoded twice": {"input": twice([ASKED]), "output": twice(ANSWERED["content"])},
    "a prompt and a message": {"input": ASKED["content"], "output": ANSWERED},
    "openai's bodies": {"inputs": {"messages": [ASKED]}, "outputs": {"choices": [{"index": 0, "message": ANSWERED}]}},
    "responses": {
        "input": {"input": [ASKED]},
        "output": {"output": [{"type": "reasoning"}, {"type": "message", "role": "assistant", "content": TEXT_PARTS}]},
    },
    "langsmith": {
        "inputs": {"messages": [[dumpd(HumanMessage(ASKED["content"]))]]},
        "outputs": {"generations": [[{"text": "", "message": dumpd(AIMessage(ANSWERED["content"]))}]]},
    },
    "an agent's state": {"inputs": {"messages": [ASKED]}, "outputs": CHAT},
    "phoenix": {
        "attributes.input.value": "{}",
        "attributes.llm.input_messages": in_phoenix(ASKED),
        "attributes.llm.output_messages": in_phoenix(ANSWERED),
    },
    "phoenix, in parts": {
        "attributes.llm.input_messages": in_phoenix(ASKED),
        "attributes.llm.output_messages": in_phoenix(
            {
                "role": "assistant",
                "contents": [{"message_content.type": "text", "message_content.text": ANSWERED["content"]}],
            }
        ),
    },
}


@pytest.mark.parametrize("tool", TRACES)
def test_a_trace_is_read_as_the_chat_that_it_holds(record_of, tool):
    request = parse(DetectRequest, record_of(TRACES[tool]).request())
    assert [{"role": message.role, "content": message.text} for message in request.messages] == [ASKED, ANSWERED]


def test_a_system_prompt_beside_the_messages_comes_first(record_of):
    record = record_of({"input": {"system": NOTES[0], "messages": [ASKED]}, "output": ANSWERED})
    assert record.request() == {"messages": [{"role": "system", "content": NOTES[0]}, ASKED, ANSWERED]}


def test_documents_that_are_objects_also_give_their_text(record_of):
    assert record_of(PAIR | {"contexts": [*OBJECTS, {"node": {"text": "c"}}]}).documents() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"question": "Who?"}, "no response"),
        ({"messages": [ASKED]}, "do not end with the assistant's answer"),
        ({"messages": '[{"role": "user"', "response": "a"}, "not a list"),
        ({"messages": [ASKED, "Hello"], "response": "a"}, "not an object"),
        ({"response": "a", "contexts": "['cut sho"}, "starts like a list"),
    ],
)
def test_a_row_that_cannot_be_a_request_says_why(record_of, row, cause):
    with pytest.raises(InputError, match=cause):
        record_of(row).request()


@pytest.mark.parametrize(("label", "has_label"), [(None, False), (" ", False), (False, True), (0, True), ("?", True)])
def test_only_a_blank_label_is_missing(record_of, label, has_label):
    assert record_of(PAIR | {"label": label}).has_label is has_label
