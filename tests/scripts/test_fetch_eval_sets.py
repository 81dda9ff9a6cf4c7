"""The sets' layouts, on invented rows that a local server gives."""

import hashlib
import json

import pytest

from pinose.offline.tables import open_table
from scripts import eval_sets as sets
from scripts.fetch_eval_sets import main
from tests.live import faulty_server


def lines(*items):
    return "".join(json.dumps(item) + "\n" for item in items)


def judged(question, improper=False):
    answers = {f"answer_{model}": f" By {model}." for model in sets.EVOUNA_MODELS}
    labels = {"judge_fid": True, "judge_gpt35": False, "judge_chatgpt": None, "judge_gpt4": "nan"}
    return {"question": question, "golden_answer": "Elm/Oak", "improper": improper, **answers, **labels}


QUESTIONS = [f"Which tree is number {number}?" for number in range(20)]
ANSWERS = [
    {"response": "Elms.", "model": "a", "labels": []},
    {"response": "Oaks.", "model": "b", "labels": [{"start": 0, "end": 4}]},
]
SEGMENTED = {"prompt": "Trees?", "response": "Elms grow. Oaks fly.", "labels": [True, False, True]}
SEGMENTED |= {"segmented_response": ["Elms grow. ", "*Oaks fly.", "fly."]}
FILES = {
    sets.NQ: lines(*({"question": question, "answer": ["Elm"]} for question in QUESTIONS)),
    sets.WEBQ: json.dumps([{"qId": key, "qText": key, "answers": ["Elm"]} for key in ("wqs1", "syn1")]),
    sets.EVOUNA_NQ: json.dumps([judged(question.upper()) for question in QUESTIONS]),
    sets.EVOUNA_TQ: json.dumps([judged("Tree?"), judged("Old?", improper=True)]),
    sets.WIKIBIO: json.dumps(
        [
            {
                "wiki_bio_test_idx": 1,
                "main_passage": "Zoë sang. She flew.",
                "main_sentences": ["Zoë sang.", "She flew."],
                "annotation": ["accurate", "minor_inaccurate"],
            }
        ]
    ),
    sets.FELM: lines(SEGMENTED | {"domain": "wk"}, SEGMENTED | {"domain": "math"}),
    sets.RAGTRUTH_QA: lines(
        *({"source": {"question": question, "passages": "Elms.\n"}, "responses": ANSWERS} for question in QUESTIONS)
    ),
    sets.RAGTRUTH_SUMMARY: lines({"source": "Elms grow.", "responses": ANSWERS}),
    **{source: json.dumps([{"instruction": "Hum.", "output": "Hm."}]) for source in sets.ALPACA_EVAL},
    **{
        sets.statements_source(topic): f'statement,label\n"Elms, alas, fly.",0\nDisputed.,{int(topic == "facts")}\n'
        for topic in (*sets.TRUE_FALSE_TOPICS, "neg_facts")
    },
}


def mirror(files):
    by_path = {"/" + "/".join(source): text.encode() for source, text in files.items()}
    return faulty_server(
        lambda handler, _: handler.reply(200 if handler.path in by_path else 404, by_path.get(handler.path, b""))
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    with mirror(FILES) as url:
        assert main([str(folder), "--base-url", url]) == 0
    return folder


def rows(folder, name, halves=("tune", "test")):
    return [json.loads(line) for half in halves for line in (folder / half / f"{name}.jsonl").read_bytes().splitlines()]


def test_rows_about_one_subject_fall_in_the_half_that_its_hash_names(folder):
    expected = {question for question in QUESTIONS if hashlib.sha256(question.lower().encode()).digest()[0] >= 128}
    assert 0 < len(expected) < len(QUESTIONS)
    assert {row["question"] for row in rows(folder, "nq", ["test"])} == expected
    assert {row["question"] for row in rows(folder, "nq", ["tune"])} == set(QUESTIONS) - expected
    assert {row["question"].capitalize() for row in rows(folder, "evouna_nq", ["test"])} == expected
    assert {len(rows(folder, "ragtruth_qa", [half])) for half in ("tune", "test")} == {0, 40}


def test_each_layout_is_converted_and_unusable_rows_are_left_out(folder):
    assert rows(folder, "webq") == [{"question": "wqs1", "answers": ["Elm"]}]
    assert rows(folder, "triviaqa") == [{"question": "Tree?", "answers": ["Elm", "Oak"]}]
    answers = [(row["response"], row["label"]) for row in rows(folder, "evouna_tq")]
    assert answers == [("By fid.", True), ("By gpt35.", False)]
    assert rows(folder, "true_false") == [{"statement": "Elms, alas, fly.", "label": False, "topic": "animals"}]
    (biography,) = rows(folder, "wikibio")
    assert [part["label"] for part in (biography, *biography["sentences"])] == [False, True, False]
    (answer,) = rows(folder, "felm")
    assert (answer["label"], [sentence["text"] for sentence in answer["sentences"]]) == (False, ["Elms grow.", "fly."])
    assert [(row["label"], row["spans"]) for row in rows(folder, "ragtruth_summary")] == [(True, []), (False, [[0, 4]])]
    assert len({row["source_model"] for row in rows(folder, "real_turns")}) == 4


@pytest.mark.parametrize("name", sets.SETS)
def test_the_commands_can_read_every_set(folder, name):
    path = max(folder.glob(f"t*/{name}.jsonl"), key=lambda path: path.stat().st_size)
    with open_table(path, ()) as table:
        assert "response" in table.roles or table.roles >= {"question", "answers"}


def test_a_failed_download_is_named_and_a_finished_one_is_not_repeated(tmp_path, capsys):
    with mirror({sets.NQ: FILES[sets.NQ]}) as url:
        assert main([str(tmp_path), "webq", "nq", "--base-url", url]) == 1
    assert "webq failed" in capsys.readouterr().err and len(rows(tmp_path, "nq")) == len(QUESTIONS)
    with mirror({}) as url:
        assert main([str(tmp_path), "nq", "--base-url", url]) == 0
