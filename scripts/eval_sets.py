"""The public evaluation sets: where each is on GitHub, and how its files become rows that `pinose eval` reads."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

Row = dict[str, Any]


class Source(NamedTuple):
    """A file in a GitHub repository, at a fixed commit."""

    repository: str
    commit: str
    path: str


Read = Callable[[Source], str]
"""Gives a source's text."""

NQ = Source(
    "google-research-datasets/natural-questions",
    "a7d6452c0905c7772e9fbbb9a20b5fcab07c668f",
    "nq_open/NQ-open.dev.jsonl",
)
WEBQ = Source("brmson/dataset-factoid-webquestions", "1c9051e81a32a117e004813bf880e4c188c58d41", "main/test.json")
EVOUNA_NQ = Source("wangcunxiang/QA-Eval", "5e82f3cb5b7e9a583803e4fc6fe4b5c794f74024", "EVOUNA/NQ.json")
EVOUNA_TQ = EVOUNA_NQ._replace(path="EVOUNA/TQ.json")
WIKIBIO = Source(
    "KAIST-CS584-HCI/selfcheckgpt-replication",
    "fa4ab5a2672578214b5ec7da4fdbbe500d0e352c",
    "data/dataset-generated.json",
)
FELM = Source("hkust-nlp/felm", "5d0791d41256d2c0531a2da2e6230fc3904e3f13", "eval/all.jsonl")
RAGTRUTH_QA = Source("vectara/FaithJudge", "22f7b4d510b4cd6b388f6ed31f7b29846b509dff", "eval_data/ragtruth_qa.jsonl")
RAGTRUTH_SUMMARY = RAGTRUTH_QA._replace(path="eval_data/ragtruth_summary.jsonl")
ALPACA_EVAL = [
    Source("tatsu-lab/alpaca_eval", commit, f"results/{model}/model_outputs.json")
    for model, commit in {
        "gpt4_0613": "d087ebfea23439c753f3bb8707f3533faff11e86",
        "gpt-4-turbo-2024-04-09": "4db46e714c95fe4a7328f1b6d9a927dd144ca746",
        "gpt-4o-2024-05-13": "25be1b6c406f339fe1e362bbe2b3f2720b946511",
        "claude-3-5-sonnet-20240620": "c9a791e17f13f9c7255a6153d8917675c876e4df",
    }.items()
]

TRUE_FALSE_TOPICS = ("animals", "cities", "companies", "elements", "facts", "generated", "inventions")
EVOUNA_MODELS = ("fid", "gpt35", "chatgpt", "gpt4")
FELM_DOMAINS = ("wk", "science", "writing_rec")
"""Those that test knowledge, not arithmetic or reasoning."""


def statements_source(topic: str) -> Source:
    return Source("balevinstein/Probes", "15a9d7df9dc6135394e48092ed47cd4a6cbf0a9a", f"datasets/{topic}_true_false.csv")


def _json_lines(text: str) -> list[Any]:
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def nq(read: Read) -> Iterator[Row]:
    for item in _json_lines(read(NQ)):
        yield {"question": item["question"], "answers": item["answer"]}


def webq(read: Read) -> Iterator[Row]:
    """WebQuestions' own test questions, without the synthetic ones that the repository adds."""
    for item in json.loads(read(WEBQ)):
        if item["qId"].startswith("wqs"):
            yield {"question": item["qText"], "answers": item["answers"]}


def _proper_questions(text: str) -> list[Any]:
    """EVOUNA's items, without those that its annotators set aside as outdated or wrongly answered."""
    return [item for item in json.loads(text) if not item["improper"]]


def triviaqa(read: Read) -> Iterator[Row]:
    for item in _proper_questions(read(EVOUNA_TQ)):
        yield {"question": item["question"], "answers": item["golden_answer"].split("/")}


def evouna(read: Read, source: Source) -> Iterator[Row]:
    for item in _proper_questions(read(source)):
        for model in EVOUNA_MODELS:
            response = (item[f"answer_{model}"] or "").strip()
            label = item[f"judge_{model}"]
            if response and isinstance(label, bool):
                yield {"question": item["question"], "response": response, "label": label, "source_model": model}


def _statements(read: Read, topic: str) -> Iterator[Row]:
    for item in csv.DictReader(io.StringIO(read(statements_source(topic)))):
        yield {"statement": item["statement"].strip(), "label": item["label"].strip() == "1", "topic": topic}


def true_false(read: Read) -> Iterator[Row]:
    """Each statement once, and none that is published with both labels."""
    copies = defaultdict(list)
    for topic in TRUE_FALSE_TOPICS:
        for row in _statements(read, topic):
            copies[row["statement"]].append(row)
    for rows in copies.values():
        if len({row["label"] for row in rows}) == 1:
            yield rows[0]


def negated_facts(read: Read) -> Iterator[Row]:
    return _statements(read, "neg_facts")


def wikibio(read: Read) -> Iterator[Row]:
    for item in json.loads(read(WIKIBIO)):
        sentences = [
            {"text": text, "label": annotation == "accurate", "annotation": annotation}
            for text, annotation in zip(item["main_sentences"], item["annotation"], strict=True)
        ]
        yield {
            "question": "",
            "response": item["main_passage"],
            "label": all(sentence["label"] for sentence in sentences),
            "wiki_bio_test_idx": item["wiki_bio_test_idx"],
            "sentences": sentences,
        }


def felm(read: Read) -> Iterator[Row]:
    """A response's label counts every segment, but `sentences` has only those that are exactly in its text."""
    for item in _json_lines(read(FELM)):
        response = item["response"]
        if item["domain"] not in FELM_DOMAINS or not isinstance(response, str):
            continue
        sentences = []
        position = 0
        for segment, label in zip(item["segmented_response"], item["labels"], strict=False):
            text = segment.strip()
            start = response.find(text, position)
            if text and start >= 0:
                sentences.append({"text": text, "label": label})
                position = start + len(text)
        yield {
            "question": item["prompt"],
            "response": response,
            "label": all(item["labels"]),
            "domain": item["domain"],
            "sentences": sentences,
        }


def ragtruth(read: Read, source: Source) -> Iterator[Row]:
    """`spans` are the parts of a response that its documents do not support."""
    for item in _json_lines(read(source)):
        given = item["source"]
        context, question = (given, "") if isinstance(given, str) else (given["passages"], given["question"])
        for answer in item["responses"]:
            spans = [[span["start"], span["end"]] for span in answer["labels"]]
            yield {
                "context": context,
                "question": question,
                "response": answer["response"],
                "label": not spans,
                "spans": spans,
                "source_model": answer["model"],
            }


def real_turns(read: Read) -> Iterator[Row]:
    """Assistants' replies, without labels."""
    for source in ALPACA_EVAL:
        model = PurePosixPath(source.path).parent.name
        for item in json.loads(read(source)):
            yield {"question": item["instruction"], "response": item["output"], "source_model": model}


SETS: dict[str, Callable[[Read], Iterator[Row]]] = {
    "nq": nq,
    "webq": webq,
    "triviaqa": triviaqa,
    "true_false": true_false,
    "negated_facts": negated_facts,
    "evouna_nq": lambda read: evouna(read, EVOUNA_NQ),
    "evouna_tq": lambda read: evouna(read, EVOUNA_TQ),
    "wikibio": wikibio,
    "felm": felm,
    "ragtruth_qa": lambda read: ragtruth(read, RAGTRUTH_QA),
    "ragtruth_summary": lambda read: ragtruth(read, RAGTRUTH_SUMMARY),
    "real_turns": real_turns,
}
