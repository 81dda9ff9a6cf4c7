import csv
import json

import numpy as np
import pytest

from pinose import InputError
from pinose.core.request import DetectRequest, parse
from pinose.offline.tables import open_table

ASKED = {"role": "user", "content": "Which river flows through Vienna?"}
ANSWERED = {"role": "assistant", "content": "The Danube, it's said."}
PAIR = {"question": ASKED["content"], "response": ANSWERED["content"]}
CHAT = {"messages": [ASKED, ANSWERED]}
NOTES = ["Vienna's river is the Danube.", 'It is called "blue",\nbut is not.']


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
    "documents as objects": (PAIR | {"contexts": [{"page_content": "a", "id": 1}]}, PAIR | {"context": ["a"]}),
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
