import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE

import pytest

from pinose.models.probe.file import SHIPPED
from tests.live import ANSWER, MODEL, client_for, faulty_server, free_port, metric, pinose_process, until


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
                    items = [ANSWER | {"question": f"Who wrote book {at}?"} for at in range(100)]
                    work = pool.submit(http.post, "/detect/batch", json={"items": items})
                    until(lambda: metric(http, "queue_depth"))
                server.terminate()
            assert server.wait(60) == 0
            logged = server.stderr.read()
    assert not any("SmolLM2" in path for path in asked)
    if state == "busy":
        assert [one["status"] for one in work.result().json()["results"]] == ["scored"] * 100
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
            (line,) = server.stderr.read().splitlines()
    assert cause in line


def test_listening_beyond_loopback_without_a_key_is_warned_of(monkeypatch, caplog):
    from pinose.service import scheduler, server, settings

    monkeypatch.setattr(server, "configure_logging", lambda: None)
    monkeypatch.setattr(server.Server, "run", lambda *_: None)
    for host, key, warned in [("127.0.0.1", None, False), ("0.0.0.0", "key", False), ("0.0.0.0", None, True)]:
        with socket.socket() as bound:  # Never listening.
            bound.bind((host, 0))
            server.serve(scheduler.Scheduler(settings.Settings(api_key=key)), bound)
        assert ("no --api-key" in caplog.text) == warned
