import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from pinose import Detector
from pinose.models.probe import features
from pinose.models.probe.file import load_probe
from pinose.models.probe.inputs import TextInput
from pinose.offline.labelling.corpus import read_corpus, write_corpus
from pinose.offline.training import cache as store
from pinose.offline.training.examples import Example, hold_out
from pinose.offline.training.recipes import recipe_for
from pinose.offline.training.train import train
from tests.live import MODEL


@pytest.fixture(scope="module")
def corpus():
    """Rows to train on, and rows of other questions."""
    rows = read_corpus(None)
    questions = list(dict.fromkeys(row.question for row in rows))
    return [
        [row for row in rows if row.question in part] for part in (set(questions[-200:]), set(questions[-280:-200]))
    ]


@pytest.mark.parametrize(("model", "recipe"), [(MODEL, "default"), ("distilbert/distilgpt2", "paper")])
def test_a_trained_probe_beats_chance_on_questions_that_it_has_not_seen(pinose, corpus, tmp_path, model, recipe):
    seen, unseen = corpus
    write_corpus(seen, tmp_path / "corpus.jsonl")
    flags = ["--corpus", tmp_path / "corpus.jsonl", "--recipe", recipe, "--device", "cpu"]
    code, out, error = pinose("train", "--model", model, "-o", tmp_path / "probe", *flags)
    assert code == 0 and "pinose serve --probe" in out, error
    results = Detector.load(tmp_path / "probe", device="cpu").detect_batch(
        {"question": row.question, "response": row.response} for row in unseen
    )
    assert roc_auc_score([row.label for row in unseen], [one.factuality or 0.5 for one in results]) > 0.62
    assert set(load_probe(tmp_path / "probe").heads) == ({"answer"} if recipe == "paper" else {"answer", "statement"})


def test_training_and_serving_use_the_same_features_and_stored_ones_are_reused(
    engine, detector, corpus, tmp_path, monkeypatch
):
    rows, seen, backbone = corpus[1], {}, engine.backbone
    recipe, stored = recipe_for("default", backbone.layer_count, engine.probe.depth), store.Cache(tmp_path)

    def recording(backbone, view, readings):
        found = stored.features(backbone, view, readings)
        seen.update(zip(readings, found, strict=True))
        return found

    first = train(backbone, rows, recipe, recording)
    served, states = [], backbone.states
    monkeypatch.setattr(backbone, "states", lambda texts, layers: served.extend(texts) or states(texts, layers))
    row, head = next(row for row in rows if row.label), engine.probe.heads["answer"]
    factuality = detector.detect(row.question, row.response).factuality
    (segments,) = served
    assert factuality == pytest.approx(
        head.calibration.probability(float(head.logits(seen[features.TokenizedInput(segments)][None]))), abs=1e-5
    )

    again = train(backbone, rows, recipe, stored.features)
    assert len(served) == 1
    assert torch.equal(first.heads["answer"].steps[0][0], again.heads["answer"].steps[0][0])


def test_validation_holds_out_whole_questions():
    examples = [Example(f"q{at // 4}", TextInput("q", "r"), at % 2) for at in range(400)]
    held_out = hold_out(examples).reshape(100, 4)
    assert np.array_equal(held_out.all(1), held_out.any(1)) and held_out.sum() == 40
