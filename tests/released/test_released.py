"""What earlier releases stored. The files in data/ were made by those releases, and never change."""

import json
import shutil
from pathlib import Path

import pytest

from pinose import Detector
from pinose.offline.labelling.corpus import read_corpus
from tests.live import MODEL

DATA = Path(__file__).parent / "data"
SCORES = json.loads((DATA / "scores-bc011cd.json").read_text())
BUILD_FLAGS = ["--model", MODEL, "--questions", DATA / "questions.txt", "--answers", 3, "--precision", "float32"]


FORMAT_2 = DATA / "e74f06f"
FORMAT_2_FLAGS = [*BUILD_FLAGS, "--num-requests", 3, "--num-documents", 2]
NO_NEW_ROWS = ["--num-requests", 0, "--num-documents", 0]


def detect_all(probe, requests):
    """float32 gives the same on every processor, which int8 does not."""
    return Detector.load(probe, device="cpu", precision="float32", generate=False).detect_batch(requests)


def one_sentence_scores(probe, pinned_as):
    """Now and then, for the answers of one sentence. How a longer reply is divided may change."""
    pinned = zip(SCORES["requests"], SCORES["probes"][pinned_as], strict=True)
    requests, scores = zip(*((request, own[0]) for request, own in pinned if len(own) == 1 and own[0]), strict=True)
    assert len(requests) >= 3
    return [result.factuality for result in detect_all(probe, requests)], list(scores)


@pytest.mark.parametrize("probe", SCORES["probes"])
def test_a_format_1_probe_keeps_its_scores(probe):
    now, then = one_sentence_scores(DATA / probe, probe)
    assert now == pytest.approx(then, abs=1e-4)


@pytest.mark.parametrize(("probe", "pinned"), json.loads((FORMAT_2 / "scores.json").read_text()).items())
def test_a_format_2_probe_keeps_its_scores_and_flags(probe, pinned):
    results = detect_all(FORMAT_2 / probe, [row["request"] for row in pinned])
    assert [result.factuality for result in results] == [pytest.approx(row["factuality"], abs=1e-4) for row in pinned]
    assert [result.flagged for result in results] == [row["flagged"] for row in pinned]


@pytest.mark.parametrize(("stored", "flags"), [(DATA / "build", BUILD_FLAGS), (FORMAT_2 / "build", FORMAT_2_FLAGS)])
def test_a_finished_build_is_left_as_it_is(pinose, tmp_path, stored, flags):
    folder = shutil.copytree(stored, tmp_path / "build")
    code, out, error = pinose("build", folder, *flags, "--device", "cpu")
    assert code == 0, error
    assert "Answers: 144 sampled" in out
    made = {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}
    assert made == {path.name: path.read_bytes() for path in stored.iterdir()}


@pytest.mark.parametrize(
    ("stored", "flags", "changes_recipe"),
    [(DATA / "build", [*BUILD_FLAGS, *NO_NEW_ROWS], True), (FORMAT_2 / "build", [*BUILD_FLAGS, *NO_NEW_ROWS], False)],
)
def test_an_unfinished_build_keeps_its_rows_and_ends_in_a_probe(pinose, tmp_path, stored, flags, changes_recipe):
    def answers(folder):
        rows = read_corpus(folder / "corpus.jsonl")
        return [(row.question, row.response, row.vote_share) for row in rows if row.kind == "answer" and not row.how]

    unfinished = shutil.ignore_patterns("corpus.jsonl", "probe.safetensors")
    folder = shutil.copytree(stored, tmp_path / "build", ignore=unfinished)
    code, out, error = pinose("build", folder, *flags, "--num-seed-replies", 0, "--device", "cpu")
    assert code == 0 and ("recipe that is gone" in out) == changes_recipe, error
    assert answers(folder) == answers(stored)
    for stage in stored.glob("*.jsonl"):
        assert stage.name == "corpus.jsonl" or (folder / stage.name).read_bytes() == stage.read_bytes()
    assert any(row.context for row in read_corpus(folder / "corpus.jsonl")) != changes_recipe
    assert detect_all(folder / "probe.safetensors", [{"response": "Rome is in Italy."}])[0].status == "scored"


def test_a_format_1_corpus_opens_whole_and_the_papers_recipe_makes_the_same_probe(pinose, tmp_path):
    flags = ["--corpus", DATA / "build" / "corpus.jsonl", "--recipe", "paper", "--precision", "float32"]
    code, _, error = pinose("train", "--model", MODEL, "-o", tmp_path / "probe", *flags, "--device", "cpu")
    assert code == 0, error
    now, then = one_sentence_scores(tmp_path / "probe", "paper.safetensors")
    assert now == pytest.approx(then, abs=0.02)


def test_a_format_2_corpus_opens_whole():
    stored = list(map(json.loads, (FORMAT_2 / "corpus.jsonl").read_text().splitlines()))
    for fields, row in zip(stored, read_corpus(FORMAT_2 / "corpus.jsonl"), strict=True):
        assert fields == json.loads(json.dumps({name: getattr(row, name) for name in fields}))


def test_a_released_audit_log_is_scored_whole(pinose, tmp_path):
    flags = ["--probe", "smollm2-135m", "--device", "cpu", "-o", tmp_path / "scores.jsonl"]
    code, _, error = pinose("score", FORMAT_2 / "audit.jsonl", *flags)
    assert code == 0, error
    stored, scored = (
        [json.loads(line)["response"] for line in path.read_text().splitlines()]
        for path in (FORMAT_2 / "audit.jsonl", tmp_path / "scores.jsonl")
    )
    assert scored == stored
