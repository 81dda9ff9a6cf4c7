import gc
import json
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
import yaml

from pinose import Detector, InputError, ModelError, ProbeError, TooLongError
from pinose.models.executors.vllm import executor as vllm_executor
from pinose.models.executors.vllm.command import CONNECTOR, PLUGIN_FOLDER, serve_arguments
from pinose.models.executors.vllm.loading import connect, connect_by_name, describe_unloaded
from pinose.models.executors.vllm.plugin.pinose_vllm import cpu_sampling, wire
from pinose.models.executors.vllm.server import VllmServer
from pinose.models.executors.writing import Sampling, Writing
from pinose.models.probe.file import choose_probe, load_probe
from tests.live import MODEL, until
from tests.models.executors.vllm.conftest import saved_model
from tests.models.executors.vllm.stand_in import begin_stream, send_tokens
from tests.offline.tuning.rows import ZOO, write

ITEMS = [
    {"question": "Where is Oslo?", "response": "Oslo lies on a fjord. Bergen gets much rain."},
    {"response": "Salmon is exported."},
    {"question": "What is open?", "response": "The pool is open. So is the gym.", "context": "The pool opens early."},
    {"question": "Why?", "max_tokens": 12},
]


def test_scores_and_answers_are_those_of_the_model_in_this_process(saved, vllm):
    items = [item | {"sentences": True} for item in ITEMS]
    remote = Detector.load(saved.probe, vllm=f"{vllm.url}/v1/").detect_batch(items)
    for ours, theirs in zip(saved.local.detect_batch(items), remote, strict=True):
        assert theirs.response == ours.response
        scores = [sentence.factuality for sentence in ours.sentences]
        assert [sentence.factuality for sentence in theirs.sentences] == pytest.approx(scores, abs=1e-3)
    assert remote[-1].generated


def test_many_inputs_are_in_flight_at_once_but_no_more_than_the_limit(saved, vllm, monkeypatch):
    monkeypatch.setattr(vllm_executor, "MAX_IN_FLIGHT", 12)
    monkeypatch.setattr(vllm_executor, "MAX_OF_ONE_READING", 8)
    detector, results = Detector.load(saved.probe, vllm=vllm.url), []
    items = [{"response": " ".join(f"Locker {letter}{name} is red." for letter in "abcdefghij")} for name in "xy"]
    vllm.fault, asked_before = vllm.hold, len(vllm.requests)
    asking = threading.Thread(target=lambda: results.extend(detector.detect_batch(items)))
    asking.start()
    until(lambda: len(vllm.held) == 12)
    assert len(vllm.requests) == asked_before + 12
    vllm.released.set()
    asking.join()
    assert len(vllm.requests) == asked_before + 20
    expected = [result.factuality for result in saved.local.detect_batch(items)]
    assert [result.factuality for result in results] == pytest.approx(expected, abs=1e-3)


def test_a_stop_string_ends_the_text_and_hangs_up(saved, vllm):
    executor = connect(VllmServer(vllm.url), str(saved.folder))
    encode = executor.model.tokenizer.encode

    def write_then_hold(handler, request):
        begin_stream(handler)
        send_tokens(handler, encode("Yes.END more"))
        vllm.hold(handler, request)
        has_hung_up.set()

    vllm.fault, has_hung_up = write_then_hold, threading.Event()
    (written,) = executor.complete([Writing(((), encode("Well?")), Sampling(50, 0.5, 0.9, -1, stop=("END",)))])
    assert (written.text, written.finish_reason) == ("Yes.", "stop")
    assert has_hung_up.wait(60)
    sent = {"temperature": 0.5, "top_p": 0.9, "seed": 2**63 - 1, "top_k": 0, "repetition_penalty": 1}
    assert sent.items() <= vllm.requests[-1].items()


def test_the_next_tokens_odds_are_those_of_the_model_in_this_process(saved, vllm):
    texts, executor = [((1, 2), (3, 4)), ((1, 2), (9,))], connect(VllmServer(vllm.url), str(saved.folder))
    ours, theirs = (torch.stack(list(one.next_token_logits(texts, [5, 7]))) for one in (saved.executor, executor))
    assert torch.allclose(ours.diff(), theirs.diff(), atol=1e-4)


def test_a_text_past_the_servers_length_is_refused_here(saved, vllm):
    detector = Detector.load(saved.probe, vllm=vllm.url)
    asked_before = len(vllm.requests)
    with pytest.raises(TooLongError):
        detector.detect(question="Why? " * 300, max_tokens=1000)
    assert len(vllm.requests) == asked_before


@pytest.mark.parametrize(
    ("change", "layers", "error", "words"),
    [
        ({"seed": 1}, (2, 3), ProbeError, "does not fit stand-in, which has other weights"),
        ({"num_hidden_layers": 5}, (2, 3), ModelError, "serves stand-in, with 5 layers of 64"),
        ({}, (3, 4), ModelError, "does not keep layer 2. Start it with"),
    ],
)
def test_another_model_or_layer_is_refused_in_one_line(saved, vllm, tmp_path, change, layers, error, words):
    vllm.load(saved_model(tmp_path, **change), layers)
    with pytest.raises(error, match=rf"^[^\n]*{words}[^\n]*$"):
        Detector.load(saved.probe, vllm=vllm.url)


def test_a_fine_tune_with_the_same_embeddings_is_refused(saved, vllm, tmp_path):
    vllm.model.model.layers[1].mlp.up_proj.weight.data += 0.01
    vllm.model.save_pretrained(tmp_path)
    vllm.load(tmp_path, saved.layers)
    with pytest.raises(ProbeError, match="other weights"):
        Detector.load(saved.probe, vllm=vllm.url)


def test_with_no_probe_to_go_by_two_hub_names_must_agree(saved, vllm, monkeypatch):
    described = describe_unloaded(str(saved.folder))
    monkeypatch.setattr("pinose.models.executors.vllm.loading.describe_unloaded", lambda *_: described)
    vllm.name = "someone/base"
    assert connect_by_name(VllmServer(vllm.url), "someone/base").model.fingerprint == saved.executor.model.fingerprint
    with pytest.raises(ModelError, match="serves someone/base, and not someone/tuned"):
        connect_by_name(VllmServer(vllm.url), "someone/tuned")


def test_the_key_is_sent_and_a_missing_one_is_named(saved, vllm):
    vllm.key = "s3cret"
    with pytest.raises(ModelError, match="wants its key"):
        Detector.load(saved.probe, vllm=vllm.url)
    assert Detector.load(saved.probe, vllm=vllm.url, vllm_api_key="s3cret").detect(**ITEMS[1]).verdict


def test_a_library_call_does_not_wait_for_a_server_that_is_down(saved, vllm):
    vllm.stop()
    with pytest.raises(ModelError, match=f"vLLM at {vllm.url} cannot be reached"):
        Detector.load(saved.probe, vllm=vllm.url)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"vllm": "localhost:8001"}, "must be a URL"),
        ({"vllm": "http://127.0.0.1:port"}, "must be a URL"),
        ({"vllm": "http://me:s3cret@127.0.0.1"}, "no user or password"),
        ({"vllm_api_key": "“s3cret”"}, "curly quote"),
        ({"precision": "float32"}, "give neither"),
    ],
)
def test_a_bad_setting_is_named_without_its_secret(saved, vllm, options, words):
    with pytest.raises(InputError, match=words) as refusal:
        Detector.load(saved.probe, **{"vllm": vllm.url} | options)
    assert "s3cret" not in str(refusal.value)


def test_a_dropped_detector_leaves_no_thread(saved, vllm):
    before = set(threading.enumerate())
    detector = Detector.load(saved.probe, vllm=vllm.url)
    (thread,) = (thread for thread in set(threading.enumerate()) - before if thread.name == "pinose-vllm")
    del detector
    gc.collect()
    until(lambda: not thread.is_alive())


def test_score_reads_a_file_through_vllm(pinose, saved, vllm, tmp_path):
    (rows := tmp_path / "rows.jsonl").write_text(json.dumps(ITEMS[0]))
    asked_before = len(vllm.requests)
    code, out, _ = pinose("score", rows, "--probe", saved.probe, "--vllm", vllm.url)
    assert (code, len(vllm.requests) > asked_before) == (0, True)
    assert json.loads(out)["factuality"] == pytest.approx(saved.local.detect(**ITEMS[0]).factuality, abs=1e-3)


def test_tune_and_calibrate_read_their_rows_through_vllm(pinose, saved, vllm, tmp_path):
    ranked = sorted(ZOO[:60], key=lambda row: saved.local.detect(row["question"], row["response"]).factuality)
    rows = write(tmp_path / "rows.jsonl", [row | {"label": rank >= 30} for rank, row in enumerate(ranked)])
    output = tmp_path / "tuned.safetensors"
    code, _, errors = pinose("calibrate", rows, "-o", output, "--probe", saved.probe, "--vllm", vllm.url)
    assert (code, len(vllm.requests) > 60) == (0, True), errors
    assert (
        Detector.load(output, vllm=vllm.url).detect(**ITEMS[1]).factuality != saved.local.detect(**ITEMS[1]).factuality
    )


def test_the_printed_line_has_the_probes_model_and_layers(pinose, saved):
    probe = load_probe("smollm2-135m")
    layers = sorted({layer for head in probe.heads.values() for layer in head.spec.layers})
    path, *command = shlex.split(pinose("vllm", "--probe", "smollm2-135m")[1])
    assert command[:5] == ["vllm", "serve", MODEL, "--revision", probe.model.revision]
    assert json.loads(command[6])["draft_model_config"]["hf_config"]["eagle_aux_hidden_state_layer_ids"] == layers
    module = CONNECTOR["kv_connector_module_path"].replace(".", "/")
    assert Path(path.removeprefix("PYTHONPATH="), f"{module}.py").is_file()
    assert str(saved.layers) in pinose("vllm", "--model", saved.folder, "--recipe", "default")[1]
    assert "different models" in pinose("vllm", "--probe", "smollm2-135m", "--probe", saved.probe)[2]


def test_the_compose_file_starts_vllm_for_the_default_probe():
    probe = choose_probe(None, None)
    layers = [layer for head in probe.heads.values() for layer in head.spec.layers]
    root = Path(__file__).parents[4]
    service = yaml.safe_load((root / "compose.vllm.yaml").read_text())["services"]["vllm"]
    assert service["command"] == serve_arguments(probe.model.id, probe.model.revision, layers)
    assert (root / service["volumes"][0].split(":")[0]).resolve() == PLUGIN_FOLDER


def test_the_plug_in_stands_alone():
    check = "import sys, pinose_vllm.wire, pinose_vllm.fingerprints; assert 'pinose' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], cwd=PLUGIN_FOLDER, check=True)


def test_each_requests_temperature_is_repeated_for_its_drafted_tokens():
    ends = torch.tensor([2, 2, 3], dtype=torch.int32)
    assert cpu_sampling.expand_batch_to_tokens(torch.tensor([0.5, 2, 0]), ends, 3, 0, 1).tolist() == [0.5, 0.5, 1]


def test_a_prompts_last_states_are_gathered_from_scattered_blocks():
    states, cache = torch.randn(2, 12, 5), torch.zeros(8, 2, 4, 5)
    for number, block in enumerate([6, 1, 3]):
        cache[block] = states[:, number * 4 : number * 4 + 4]
    assert torch.equal(wire.gather(cache, [6, 1, 3], prompt_length=10, tokens=7), states[:, 3:10])


@pytest.mark.parametrize(
    "ours", [None, 3, {}, {"tokens": 0, "layers": []}, {"tokens": 9, "layers": []}, {"tokens": 1, "layers": [[]]}]
)
def test_the_plug_in_passes_over_a_request_that_makes_no_sense(ours):
    assert wire.Wanted.in_params({wire.KEY: ours}, prompt_length=8) is None
