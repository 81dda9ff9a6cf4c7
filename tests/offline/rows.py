"""Rows to train on in tests."""

from pathlib import Path

from pinose.offline.labelling.corpus import read_corpus


def sampled_answers():
    """SmolLM2-1.7B's answers to 280 questions that it wrote, model-labelled by their agreement."""
    return read_corpus(Path(__file__).parent / "data" / "answers.jsonl")
