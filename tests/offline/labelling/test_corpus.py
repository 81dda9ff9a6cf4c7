import json

import pytest

from pinose import InputError
from pinose.offline.labelling.corpus import read_corpus


def read(tmp_path, *rows):
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return read_corpus(tmp_path / "rows.jsonl")


def test_a_users_documents_are_kept_whether_they_come_as_context_or_in_messages(tmp_path):
    (row,) = read(tmp_path, {"question": "When?", "response": "At 9.", "context": "We open at 8.", "label": False})
    assert (row.kind, row.context) == ("not_found", ("We open at 8.",))
    turns = [("system", "The pool opens at 8 every day."), ("user", "When?"), ("assistant", "At 8.")]
    (row,) = read(tmp_path, {"messages": [{"role": role, "content": text} for role, text in turns], "label": True})
    assert (row.kind, row.question, row.response, row.context) == ("supported", "When?", "At 8.", (turns[0][1],))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"kind": "suported", "context": "A note."}, "its kind is none of"),
        ({"kind": "supported"}, "needs a context"),
        ({"kind": "twin", "context": "A note."}, "context would be lost"),
        ({"spans": [[0, 99]]}, "not within the response"),
        ({"spans": "all"}, "list of"),
    ],
)
def test_a_row_that_cannot_be_used_whole_is_refused_with_its_line(tmp_path, fields, cause):
    good = {"response": "It is.", "label": True, "kind": "answer", "context": None, "spans": []}
    with pytest.raises(InputError, match=f"2.*{cause}"):
        read(tmp_path, good, good | fields)


def test_training_stops_at_a_row_of_an_unknown_kind(pinose, tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"response": "It is.", "label": true, "kind": "grounded", "context": "Yes."}')
    code, _, error = pinose("train", "--model", "none", "--corpus", tmp_path / "rows.jsonl", "-o", tmp_path / "probe")
    assert code == 1 and "line 1" in error and "its kind is none of" in error
