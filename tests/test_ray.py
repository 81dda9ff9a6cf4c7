import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from huggingface_hub.constants import HF_HOME

from pinose import Client, ServiceError
from tests.live import ANSWER, free_port, until

os.environ |= {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this keeps a cluster on loopback. Read at import.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_worker_niceness": "0",  # By default, other work on the machine starves Ray's.
}
ray = pytest.importorskip("ray")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # Without this file, Ray asks the clouds' metadata addresses where it is, even with usage statistics off.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)
        patch.setenv("HOME", str(home))
        started = ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=200_000_000)
    yield started.address_info["gcs_address"]
    ray.shutdown()


def workers(title):
    """The processes of this test's own cluster that have this in their title."""
    children = psutil.Process().children(recursive=True)
    return [child for child in children if child.status() != "zombie" and title in " ".join(child.cmdline())]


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
    arguments = {"replicas": "2", "gpus": "0", "probe": "smollm2-135m", "device": "cpu"}
    try:
        serve.run(application(arguments | {"host": "127.0.0.1", "port": str(port)}))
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
        scores = [outcome for outcome in outcomes if not isinstance(outcome, ServiceError)]
        assert len(scores) >= 80 - 4  # Only those inside the victim may fail.
        assert scores == pytest.approx([expected] * len(scores), abs=0.02)
        assert survivor in until(lambda: len(found := workers("ServeReplica")) == 2 and found)
    finally:
        serve.shutdown()
