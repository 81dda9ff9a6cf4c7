import json

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from pinose import Detector
from pinose.models.probe.template import PAPER_TEMPLATE
from pinose.offline.evaluation import metrics
from pinose.offline.evaluation.baselines import likelihood, selfcheck
from pinose.offline.evaluation.datasets import Case, matches_gold
from pinose.offline.evaluation.methods import BASELINES
from pinose.offline.labelling.corpus import read_corpus, write_corpus
from pinose.offline.llm.nli import Nli
from pinose.offline.pipeline.folder import Folder
from pinose.offline.pipeline.revote import revote
from tests.conftest import FORMAT_1_PROBE
from tests.offline.rows import sampled_answers
from tests.tiny import executor_of, plain_model

PROBE = ["--probe", FORMAT_1_PROBE, "--device", "cpu"]
CAPITALS = {
    "France": "Paris", "Italy": "Rome", "Spain": "Madrid", "Japan": "Tokyo", "Russia": "Moscow", "Egypt": "Cairo",
    "Greece": "Athens", "Germany": "Berlin", "China": "Beijing", "England": "London", "Ireland": "Dublin",
}  # fmt: skip


def write(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


OTHER_CAPITALS = {
    "Austria": "Vienna", "Portugal": "Lisbon", "Norway": "Oslo", "Sweden": "Stockholm", "Poland": "Warsaw",
    "Cuba": "Havana", "Peru": "Lima", "Kenya": "Nairobi", "Iran": "Tehran", "Thailand": "Bangkok", "Iraq": "Baghdad",
}  # fmt: skip


@pytest.fixture
def statements(tmp_path):
    return write_statements(tmp_path / "statements.jsonl", CAPITALS)


def write_statements(path, capitals):
    wordings = [("The capital of {} is {}.", ("<b>Cheese</b>", None)), ("{} has the city of {}.", ("Tuesday", None))]
    rows = [
        {"statement": wording.format(land, wrong or city), "label": wrong is None}
        for wording, wrongs in wordings
        for land, city in capitals.items()
        for wrong in wrongs
    ]
    return write(path, rows)


@pytest.fixture
def small_corpus(tmp_path):
    write_corpus(sampled_answers()[-200:], tmp_path / "corpus.jsonl")
    return ["--corpus", tmp_path / "corpus.jsonl"]


def test_the_metrics_on_a_worked_example():
    labels, scores = np.array([False] * 4 + [True] * 5), np.array([0.1, 0.1, 0.6, 0.9, 0.5, 0.7, 0.9, 0.9, 0.9])
    found = metrics.quality(labels, scores, list("abcdefghi"), threshold=0.6)
    assert found.auc == pytest.approx((5 + 5 + 4 + 1.5) / 20)
    assert (found.recall_at_5, found.recall_at_20, found.true_flagged, found.false_flagged) == (0.5, 0.75, 0.2, 0.5)
    assert found.calibration_error == pytest.approx((2 * 0.1 + 0.5 + 0.6 + 0.3 + 4 * 0.15) / 9)


def test_repeating_a_questions_rows_does_not_narrow_the_interval():
    draw = np.random.default_rng(0)
    labels, groups = draw.random(60) < 0.5, [str(at) for at in range(60)]
    scores = labels + draw.normal(size=60)
    once = metrics.auc_interval(labels, scores, groups)
    assert metrics.auc_interval(np.tile(labels, 5), np.tile(scores, 5), groups * 5) == pytest.approx(once)


def test_the_threshold_for_accuracy_is_not_chosen_on_the_rows_that_it_is_measured_on():
    groups = [str(at) for at in range(400)]
    labels = np.arange(400) % 2 == 0
    scores = labels.astype(float)
    scores[[row for rows in metrics._members(groups)[:100] for row in rows]] += 5
    assert metrics.accuracy(labels, scores, groups) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("response", "right"),
    [
        ("It was the BEATLES.", True),
        ("Émile Zola", True),
        ("He had 4.", True),
        ("In 1944", False),
        ("Beatlesque", False),
    ],
)
def test_gold_answers_match_as_whole_words(response, right):
    assert matches_gold(response, ["The Beatles", "Emile Zola", "four"]) == right


def test_token_probabilities_equal_transformers_loss():
    model = plain_model("llama")
    executor, cases = executor_of(model), [Case("Who?", "Me. You.", True), Case("Who?", "Me. You.", True, (4, 8))]
    tokens = torch.tensor(
        [executor.model.tokenizer.encode(f"{PAPER_TEMPLATE.opening}Who?{PAPER_TEMPLATE.bridge}Me. You.")]
    )
    for count, found in zip((8, 5), likelihood.token_log_probabilities(executor, cases), strict=True):
        labels = tokens.clone()
        labels[:, :-count] = -100
        assert -np.mean(found) == pytest.approx(model(tokens, labels=labels).loss.item(), abs=1e-4)


def test_selfcheck_scores_an_answer_by_the_samples_that_support_it():
    nli, case = Nli(), Case("What is the capital of France?", "It is Paris.", True)
    scores = [
        selfcheck.by_nli(nli, case, ["It is Paris."] * count + ["It is Lyon."] * (4 - count)) for count in (0, 2, 4)
    ]
    assert scores == pytest.approx([0, 0.5, 1], abs=0.15)


def test_eval_runs_every_baseline_writes_a_report_and_reuses_its_work(
    pinose, format_1_engine, statements, small_corpus, tmp_path, monkeypatch
):
    # The model is far from a tie on these answers, so that each processor's int8 kernel gives the same ones.
    asked = [
        {"question": f"What is the capital of {land}?", "answers": [city]}
        for land, city in [("India", "Delhi"), ("Australia", "Canberra"), ("Oz", "Zzyzx")]
    ]
    files = [statements, write(tmp_path / "asked.jsonl", asked)]
    flags = ["eval", *files, *PROBE, *small_corpus, "--json", "--baselines", "all"]
    flags += [
        "--baseline-training",
        write_statements(tmp_path / "other.jsonl", OTHER_CAPITALS),
        "--layer-sweep",
        "3,6",
        "--report",
        tmp_path / "report.html",
    ]
    code, out, error = pinose(*flags, "--timed-rows", 1)
    assert code == 0, error
    results = {(row["set"], row["method"]): row for row in map(json.loads, out.splitlines())}
    assert {method for name, method in results if name == "asked"} == {"pinose", *BASELINES, "layer 3", "layer 6"}
    assert results["asked", "pinose"]["true_share"] == pytest.approx(2 / 3) and results["asked", "pinose"]["ms"] > 0
    for method, floor in {"ppl-ave": 0.72, "ppl-max": 0.65, "it-is-true": 0.75, "saplma": 0.95, "repe": 0.95}.items():
        assert results["statements", method]["auc"] > floor, method
    rows = list(map(json.loads, statements.read_text().splitlines()))
    detector = Detector(format_1_engine)
    served = [one.factuality for one in detector.detect_batch({"response": row["statement"]} for row in rows)]
    served_auc = roc_auc_score([row["label"] for row in rows], served)
    assert results["statements", "pinose"]["auc"] == pytest.approx(served_auc, abs=0.01)
    page = (tmp_path / "report.html").read_text()
    assert page.count("data:image/png") == 3 and "<b>" not in page and "http" not in page.partition("<img")[0]

    monkeypatch.setattr("pinose.models.engine.loading.warm_up", lambda engine: None)
    for method in ("read", "logits"):
        monkeypatch.setattr(f"pinose.models.executors.local.backbone.Backbone.{method}", None)
    again = pinose(*flags, "--timed-rows", 0)[1]
    assert [json.loads(line)["auc"] for line in again.splitlines()] == [row["auc"] for row in results.values()]


@pytest.mark.parametrize(
    ("setting", "values", "variants"),
    [
        ("pooling", "", 3),
        ("questions", "", 2),
        ("model", "distilbert/distilgpt2", 1),
        ("source", None, 1),
        ("answers", "3", 1),
    ],
)
def test_each_ablation_measures_its_variants(pinose, statements, built, tmp_path, setting, values, variants):
    corpus = tmp_path / "voted.jsonl"
    write_corpus(revote(Folder(built)), corpus)  # As a build with the paper's recipe keeps them.
    if setting == "questions":
        count = len({row.question for row in read_corpus(corpus)})
        values = f"{count - 1},{count}"
    flags = ["--values", corpus if values is None else values, "--corpus", corpus, "--recipe", "paper"] + [
        "--build",
        built,
    ] * (setting == "answers")
    code, out, error = pinose("ablate", setting, statements, *PROBE, "--json", *flags)
    assert code == 0, error
    assert len({json.loads(line)["method"] for line in out.splitlines()}) == variants


def test_calibration_meets_a_false_alarm_rate_and_leaves_the_weights(pinose, statements, format_1_engine, tmp_path):
    code, out, error = pinose("calibrate", statements, *PROBE, "-o", tmp_path / "mine", "--false-alarm-rate", 0.1)
    assert code == 0 and "Answers: too few rows" in out, error
    mine, rows = (
        Detector.load(tmp_path / "mine", device="cpu"),
        list(map(json.loads, statements.read_text().splitlines())),
    )
    results = mine.detect_batch({"response": row["statement"]} for row in rows)
    assert sum(one.flagged for one, row in zip(results, rows, strict=True) if row["label"]) == 2  # Of 22.
    assert np.mean([one.factuality for one in results]) == pytest.approx(0.5, abs=0.02)
    assert torch.equal(
        mine._engine.probe.heads["statement"].steps[0][0], format_1_engine.probe.heads["statement"].steps[0][0]
    )
    calibrated, was = mine._engine.probe.heads, format_1_engine.probe.heads
    assert calibrated["knowledge"].bands == was["knowledge"].bands and "Cross-validated" in out
    assert was["statement"].bands.threshold != calibrated["statement"].bands.threshold
    assert calibrated["statement"].bands.threshold < calibrated["statement"].bands.likely_true_from
    write(statements, [row | {"label": not row["label"]} for row in rows])
    assert "no better than chance" in pinose("calibrate", statements, *PROBE, "-o", tmp_path / "mine")[2]


def test_eval_leads_with_the_verdicts_that_a_user_would_see(pinose, detector, tmp_path):
    def chat(city, wrong):
        sentences = [("The Alps are mountains.", True), (f"{city} is {'a cheese' if wrong else 'a city'}.", not wrong)]
        reply = {"role": "assistant", "content": " ".join(text for text, _ in sentences)}
        labelled = [{"text": text, "label": label} for text, label in sentences]
        return {"messages": [{"role": "user", "content": "Facts?"}, reply], "label": not wrong, "sentences": labelled}

    rows = [chat(city, wrong) for city in CAPITALS.values() for wrong in (False, True)]
    path = write(tmp_path / "chats.jsonl", [*rows, rows[0] | {"label": None, "sentences": []}])
    flags = ["eval", path, "--probe", "smollm2-135m", "--device", "cpu", "--timed-rows", 0]
    code, out, error = pinose(*flags, "--json")
    assert code == 0 and "1 rows have a blank label" in error
    replies, sentences = map(json.loads, out.splitlines())
    served = detector.detect_batch({"messages": row["messages"], "sentences": True} for row in rows)
    lowest_is_second = [result.sentences[1].factuality == result.factuality for result in served[1::2]]
    assert (replies["unit"], replies["rows"], sentences["unit"], sentences["rows"]) == ("response", 22, "sentence", 44)
    assert replies["true_flagged"] == np.mean([result.flagged for result in served[::2]])
    assert replies["false_flagged"] == np.mean([result.flagged for result in served[1::2]])
    assert replies["true_vouched_for"] == np.mean([result.verdict == "likely_true" for result in served[::2]])
    assert replies["false_vouched_for"] == np.mean([result.verdict == "likely_true" for result in served[1::2]])
    assert replies["uncertain"] == np.mean([result.verdict == "uncertain" for result in served])
    assert replies["wrong_sentence_lowest"] == np.mean(lowest_is_second)
    assert (replies["unlabelled_rows"], replies["unlabelled_flagged"]) == (1, served[0].flagged)
    title, header, *_ = pinose(*flags)[1].splitlines()
    assert f"threshold of {served[0].threshold:.3g}" in title and "Errors caught" in header


def test_eval_reads_documents_and_sets_two_baselines_beside_the_probe(pinose, tmp_path):
    rows = [
        {"context": f"Our only shop is in {city}. It opens at nine.", "response": response, "label": label}
        for city in CAPITALS.values()
        for response, label in [(f"The shop is in {city}.", True), ("The shop sells purple bicycles.", False)]
    ]
    flags = ["eval", write(tmp_path / "rag.jsonl", rows), "--device", "cpu", "--timed-rows", 0, "--json"]
    code, out, error = pinose(*flags, "--probe", "smollm2-135m", "--baselines", "new-words,nli")
    aucs = {row["method"]: row["auc"] for row in map(json.loads, out.splitlines())}
    assert code == 0 and aucs.keys() == {"pinose", "new-words", "nli"} and min(aucs.values()) > 0.9, error
    assert "documents are not read" in pinose(*flags, "--probe", FORMAT_1_PROBE)[2]
