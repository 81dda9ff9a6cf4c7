import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE

import pytest

from pinose.models.probe.file import SHIPPED
from tests.live import ANSWER, MODEL, client_for, faulty_server, free_port, metric, pinose_process, process, until


@pytest.mark.parametrize("state", ["loading", "idle", "busy"])
def test_sigterm_finishes_admitted_work_and_ends_cleanly_with_no_network(engine, state):
    port, asked = free_port(), []
    with faulty_server(lambda handler, _: (asked.append(handler.path), handler.reply(500))) as hub:
        variables = os.environ | {"PINOSE_PROBE": "smollm2-135m", "PINOSE_PORT": str(port), "HF_ENDPOINT": hub}
        with pinose_process("serve", env=variables, stdout=PIPE, stderr=PIPE) as server, client_for(port) as http:
            until(lambda: http.get("/healthz").is_success)
            if state != "loading":
                assert f"127.0.0.1:{port}" in server.stdout.readline()
                assert "curl " in server.stdout.readline()
            with ThreadPoolExecutor(1) as pool:
                if state == "busy":
                    items = [ANSWER | {"question": f"Who wrote book {number}?"} for number in range(100)]
                    work = pool.submit(http.post, "/detect/batch", json={"items": items})
                    until(lambda: metric(http, "queue_depth"))
                server.terminate()
            assert server.wait(60) == 0
            logged = server.stderr.read()
    assert "Loading" in json.loads(logged.splitlines()[0])["message"]
    assert not any("SmolLM2" in path for path in asked)
    if state == "busy":
        assert [result["status"] for result in work.result().json()["results"]] == ["scored"] * 100
        assert json.loads(logged.splitlines()[-1])["route"] == "/detect/batch"


@pytest.mark.parametrize("mistake", ["port", "model", "probe", "mismatch", "limit"])
def test_a_mistake_at_start_gets_one_line_and_a_failing_exit(tmp_path, mistake):
    (cut := tmp_path / "cut.safetensors").write_bytes((SHIPPED / "smollm2-135m.safetensors").read_bytes()[:-9])
    with socket.create_server(("127.0.0.1", 0)) as busy:
        flags, cause = {
            "port": (["--port", busy.getsockname()[1]], "already in use"),
            "model": (["--probe", "smollm2-135m", "--model", tmp_path / "nowhere"], "Cannot load the model"),
            "probe": (["--probe", cut], "corrupt"),
            "mismatch": (["--probe", "smollm2-1.7b", "--model", MODEL], f"pinose train --model {MODEL}"),
            "limit": (["--max-queue", 0], "--max-queue"),
        }[mistake]
        with pinose_process("serve", "--port", 0, *flags, stderr=PIPE) as server:
            assert server.wait(120) == 1
            *progress, line = server.stderr.read().splitlines()
    assert cause in line
    assert all("loading" in json.loads(entry)["message"].lower() for entry in progress)


WITH_A_FAILING_DEVICE = """
from pinose.cli import main
from pinose.models.executors.local.backbone import Backbone
from pinose.service import policy_probes

def lose_device(*_, **__):
    raise RuntimeError("CUDA error: an illegal memory access was encountered")

def load_and_fail(*arguments, load=policy_probes.load_engine):
    engine = load(*arguments)
    Backbone.read = Backbone.check_device = lose_device
    return engine

policy_probes.load_engine = load_and_fail
main()
"""


def test_a_lost_device_answers_its_waiters_and_ends_the_process_with_a_failing_exit():
    port = free_port()
    command = [sys.executable, "-c", WITH_A_FAILING_DEVICE, "serve", "--port", port, "--probe", "smollm2-135m"]
    with process(*command, "--no-generate", stdout=PIPE, stderr=PIPE) as server, client_for(port) as http:
        assert "ready" in server.stdout.readline()
        assert http.post("/detect", json=ANSWER).json()["error"]["code"] == "not_ready"
        assert server.wait(60) == 1
        assert "The model has failed" in server.stderr.read().splitlines()[-1]
