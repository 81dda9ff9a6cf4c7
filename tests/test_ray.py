import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from pinose import Client, ServiceError
from tests.live import ANSWER, free_port, until

ray = pytest.importorskip("ray")


@pytest.fixture(scope="module")
def cluster():
    os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112  By default, other work on the machine starves Ray's.
    started = ray.init(
        "local", num_cpus=2, include_dashboard=False, object_store_memory=200_000_000, _node_ip_address="127.0.0.1"
    )
    yield started.address_info["gcs_address"]
    ray.shutdown()


def workers(title):
    """The processes of this test's own cluster that have this in their title."""
    return [
        one
        for one in psutil.Process().children(recursive=True)
        if one.status() != "zombie" and title in " ".join(one.cmdline())
    ]


def test_a_build_survives_a_killed_worker_and_equals_one_made_here(cluster, built, build_flags, pinose, tmp_path):
    def kill_one_at_work():
        until(lambda: (tmp_path / "responses.jsonl").exists(), 300)
        os.kill(until(lambda: workers("_Actor"))[0].pid, signal.SIGKILL)

    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_one_at_work)
        code, _, error = pinose("build", tmp_path, *build_flags, "--ray", cluster, "--ray-cpus", 2)
    killing.result()
    assert code == 0, error
    assert (tmp_path / "corpus.jsonl").read_bytes() == (built / "corpus.jsonl").read_bytes()
    assert (tmp_path / "responses.jsonl").read_text().count("\n") == 48
    assert (tmp_path / "probe.safetensors").exists()


def test_two_replicas_keep_serving_when_one_is_killed_under_load(cluster, detector):
    from ray import serve

    from pinose.service.cluster import application

    port, expected = free_port(), detector.detect(**ANSWER).factuality
    serve.start(http_options={"host": "127.0.0.1", "port": port})
    try:
        serve.run(application({"replicas": "2", "gpus": "0", "probe": "smollm2-135m", "device": "cpu"}))
        victim, survivor = workers("ServeReplica")
        with Client(f"http://127.0.0.1:{port}") as client, ThreadPoolExecutor(4) as pool:

            def ask(number):
                if number == 20:
                    victim.kill()
                try:
                    return client.detect(**ANSWER).factuality
                except ServiceError as error:
                    return error

            outcomes = list(pool.map(ask, range(80)))
        scores = [one for one in outcomes if not isinstance(one, ServiceError)]
        assert len(scores) >= 80 - 4  # Only those inside the victim may fail.
        assert scores == pytest.approx([expected] * len(scores), abs=0.02)
        assert survivor in until(lambda: len(found := workers("ServeReplica")) == 2 and found)
    finally:
        serve.shutdown()
