"""What earlier releases offered and stored. The files in data/ were made by those releases, and never change."""

import json
import shutil
from pathlib import Path

import pytest

from pinose import Detection, Detector
from tests.live import MODEL
from tests.released.interface import interface

DATA = Path(__file__).parent / "data"
SCORES = json.loads((DATA / "scores-bc011cd.json").read_text())
BUILD_FLAGS = ["--model", MODEL, "--questions", DATA / "questions.txt", "--answers", 3, "--precision", "float32"]


def scores_of(probe):
    """Each request's sentence scores. float32 gives the same on every processor, which int8 does not."""
    detector = Detector.load(probe, device="cpu", precision="float32", generate=False)
    results = detector.detect_batch(request | {"sentences": True} for request in SCORES["requests"])
    return [[sentence.factuality for sentence in result.sentences] for result in results]


def pinned_scores(probe, tolerance):
    return [pytest.approx(scores, abs=tolerance) for scores in SCORES["probes"][probe]]


@pytest.mark.parametrize("pinned", sorted(DATA.glob("interface-*.txt")), ids=lambda path: path.stem)
def test_every_released_route_field_flag_and_export_remains(pinned):
    assert set(pinned.read_text().splitlines()) - interface() == set()


def test_a_released_servers_reply_is_still_a_detection():
    reply = json.loads((DATA / "detection-bc011cd.json").read_text())
    assert Detection.model_validate(reply).model_dump(exclude_unset=True) == reply


@pytest.mark.parametrize("probe", SCORES["probes"])
def test_a_format_1_probe_keeps_its_scores(probe):
    assert scores_of(DATA / probe) == pinned_scores(probe, 1e-4)


def test_a_finished_format_1_build_is_left_as_it_is(pinose, tmp_path):
    folder = shutil.copytree(DATA / "build", tmp_path / "build")
    code, out, error = pinose("build", folder, *BUILD_FLAGS, "--device", "cpu")
    assert code == 0, error
    assert "Answers: 144 sampled" in out
    for stored in (DATA / "build").iterdir():
        assert (folder / stored.name).read_bytes() == stored.read_bytes()


def test_an_unfinished_format_1_build_ends_in_the_same_corpus_and_scores(pinose, tmp_path):
    unfinished = shutil.ignore_patterns("corpus.jsonl", "probe.safetensors")
    folder = shutil.copytree(DATA / "build", tmp_path / "build", ignore=unfinished)
    code, _, error = pinose("build", folder, *BUILD_FLAGS, "--device", "cpu")
    assert code == 0, error
    assert (folder / "corpus.jsonl").read_bytes() == (DATA / "build" / "corpus.jsonl").read_bytes()
    assert scores_of(folder / "probe.safetensors") == pinned_scores("build/probe.safetensors", 0.02)


def test_a_released_corpus_opens_whole_and_the_papers_recipe_makes_the_same_probe(pinose, tmp_path):
    flags = ["--corpus", DATA / "build" / "corpus.jsonl", "--recipe", "paper", "--precision", "float32"]
    code, _, error = pinose("train", "--model", MODEL, "-o", tmp_path / "probe", *flags, "--device", "cpu")
    assert code == 0, error
    assert scores_of(tmp_path / "probe") == pinned_scores("paper.safetensors", 0.02)
