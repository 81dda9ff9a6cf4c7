"""Against a real vLLM that serves smollm2-135m. `scripts/test_on_vllm.sh` starts one, and runs these."""

import os
import re

import httpx
import pytest

from pinose import Detector, ModelError
from pinose.models.probe.file import load_probe
from pinose.offline.random_engine import sample_items
from tests.live import MODEL, serving, until
from tests.models.executors.vllm.test_service import unread_request

URL, PROBE = os.environ.get("PINOSE_TEST_VLLM"), "smollm2-135m"
POLICY = "Returns are accepted for 45 days. Standard delivery costs $4, and express delivery $11. We close on Sundays."
REPLIES = [
    "Happy to help! Express delivery costs $11. You can return an item for 45 days.",
    "The shop is open on Sundays. Standard delivery is free, and it comes by bicycle.",
    "Paris is the capital of France. It lies on the Danube, and has about two million people.",
]

pytestmark = pytest.mark.skipif(not URL, reason="PINOSE_TEST_VLLM names no server")


@pytest.fixture(scope="module")
def local():
    return Detector.load(PROBE, device="cpu", precision="float32")


@pytest.fixture(scope="module")
def remote():
    return Detector.load(PROBE, vllm=URL)


def chat(reply):
    return {"messages": [{"role": "user", "content": "Tell me more."}, {"role": "assistant", "content": reply}]}


def scores(detector, items):
    results = detector.detect_batch([item | {"sentences": True} for item in items])
    return [sentence.factuality for result in results for sentence in result.sentences]


@pytest.mark.parametrize("context", [None, POLICY, " ".join(f"Locker {n} is blue." for n in range(90)) + f" {POLICY}"])
def test_scores_are_those_of_local_float32_from_a_cold_cache_and_a_warm_one(local, remote, context):
    items = [chat(reply) | {"context": context} for reply in REPLIES] + ([] if context else sample_items()[:20])
    expected = scores(local, items)
    for _ in range(2):
        found = scores(remote, items)
        gaps = [abs(ours - theirs) for ours, theirs in zip(expected, found, strict=True) if ours and theirs]
        print(f"{len(gaps)} sentences differ by at most {max(gaps):.6f}")
        assert found == pytest.approx(expected, abs=0.02)


def test_a_question_alone_gets_a_generated_and_scored_answer(local):
    question = {"question": "What is the capital of France?"}
    with serving(None, probe=PROBE, vllm=URL) as http:
        result = http.post("/detect", json=question).json()
        answer = http.post("/v1/chat/completions", json={"messages": [{"role": "user", "content": "Say hello."}]})
    assert result["generated"] and "Paris" in result["response"]
    expected = local.detect(**question, response=result["response"])
    assert result["factuality"] == pytest.approx(expected.factuality, abs=0.02)
    assert answer.json()["choices"][0]["finish_reason"] == "stop"


def test_sampling_keeps_to_its_settings_and_spoils_no_greedy_answer_beside_it(local, remote):
    question = {"messages": [{"role": "user", "content": "Describe Paris."}], "max_tokens": 12}
    settings = [{}, {"temperature": 0.7, "top_p": 0.001}, {"temperature": 1, "seed": 1}]
    greedy, narrow, sampled = (result.response for result in remote.detect_batch(question | one for one in settings))
    print(sampled)
    assert greedy == narrow == local.detect(**question).response != sampled


def vllm_metric(name):
    return sum(map(float, re.findall(rf"^vllm:{name}{{.*}} (.*)", httpx.get(f"{URL}/metrics").text, re.MULTILINE)))


def test_a_caller_that_leaves_stops_the_generation():
    story = {"messages": [{"role": "user", "content": "Write a very long story about a fox."}], "max_tokens": 1000}
    with serving(None, probe=PROBE, vllm=URL) as http:
        before = vllm_metric("generation_tokens_total")
        with unread_request(http, story):
            until(lambda: http.scheduler.engine.generations and vllm_metric("generation_tokens_total") > before + 5)
        until(lambda: not http.scheduler.engine.generations and not vllm_metric("num_requests_running"))
        assert vllm_metric("generation_tokens_total") < before + 60


def test_a_probe_of_another_model_is_refused():
    with pytest.raises(ModelError, match="serves"):
        Detector.load("smollm2-360m", vllm=URL)


def test_a_build_needs_no_model_here_and_its_probe_fits_the_local_one(pinose, build_flags, tmp_path, monkeypatch):
    flags = [flag for flag in build_flags if flag not in ("--device", "cpu")]
    with monkeypatch.context() as patch:
        patch.setattr("pinose.models.executors.local.executor.LocalExecutor.load", None)
        code, _, errors = pinose("build", tmp_path, *flags, "--vllm", URL)
    assert code == 0, errors
    assert load_probe(tmp_path / "probe.safetensors").model.id == MODEL
    assert Detector.load(tmp_path / "probe.safetensors", device="cpu").detect(response="Paris is in France.")
