import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from pinose.cli import app, main
from pinose.models.engine.detector import Detector
from pinose.models.engine.engine import Engine
from pinose.models.engine.loading import load_engine
from pinose.models.probe.file import load_probe
from tests.live import MODEL, client_for, free_port, process, until, url_of

FORMAT_1_PROBE = Path(__file__).parent / "released" / "data" / "smollm2-135m.safetensors"

os.environ["PINOSE_WEIGHT_CACHE"] = "off"  # No test, nor any process that it starts, writes to the home folder.
os.environ["PINOSE_EMBEDDER"] = "off"  # Its own tests ask for it.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, which the processes under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    # Parallel workers inherit this. A small model gains more from a second worker than from a second thread.
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        config.option.loadscopereorder = False  # xdist would start with the files that have the most tests.


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker is left with one of them while the others idle."""
    slowest = ("test_ray.py", "test_build.py", "test_evaluation.py", "test_training.py", "test_litellm.py")
    items.sort(key=lambda item: item.path.name not in slowest)


@pytest.fixture(scope="session")
def engine():
    """The smallest shipped probe on its real model. Tests take turns with it, so one thread has it at a time."""
    return load_engine("smollm2-135m", device="cpu")


@pytest.fixture(scope="session")
def default_engine():
    """The default probe on its real model, which is slow to load."""
    return load_engine(device="cpu", generate=False)


@pytest.fixture(scope="session")
def detector(engine):
    return Detector(engine)


@pytest.fixture(scope="session")
def format_1_engine(engine):
    """A probe that takes every sentence for a claim, and has no context head, on the same model."""
    return Engine(engine.executor, load_probe(FORMAT_1_PROBE))


@pytest.fixture(scope="session")
def _cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def pinose(monkeypatch, capfd, _cache):
    """Runs the command in this process, and gives its exit code, output and errors."""

    def run(*arguments):
        given = [str(one) for one in arguments]
        if given[0] in ("train", "eval", "calibrate", "tune", "ablate") and "--cache" not in given:
            given += ["--cache", str(_cache)]
        monkeypatch.setattr("sys.argv", ["pinose", *given])
        capfd.readouterr()
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capfd.readouterr()
        code = ending.value.code
        return (1, out, code) if isinstance(code, str) else (code, out, err)

    return run


@pytest.fixture(scope="module")
def browser():
    """Chromium, in which every name under .test is 127.0.0.1 and no other name is found."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not installed")
    names = "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    quiet = ["--disable-quic", "--disable-background-networking", "--no-proxy-server"]
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[names, *quiet])


@pytest.fixture(scope="session")
def other_server():
    """The URL of an OpenAI-compatible server that is not ours: `transformers serve`, on the small model."""

    port = free_port()
    program = Path(sys.executable).with_name("transformers")
    flags = ["--host", "127.0.0.1", "--port", port, "--device", "cpu", "--dtype", "float32"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with process(program, "serve", MODEL, *flags, **quiet), client_for(port) as http:
        until(lambda: http.get("/health").is_success)
        yield url_of(http)


LANDS = """France Italy Spain Germany Japan China Russia Egypt Greece Portugal Ireland England Austria Poland Norway
Sweden Denmark Finland Belgium Hungary Peru Chile Cuba Kenya Iran Iraq Thailand Mexico
Argentina Scotland Iceland Syria"""


@pytest.fixture(scope="session")
def build_flags(tmp_path_factory):
    """A small real build, with questions easy enough and hard enough to give both labels."""
    questions = [f"What language is spoken in {land}?" for land in LANDS.split()]
    questions += [f"On which continent is {land}?" for land in LANDS.split()[:16]]
    path = tmp_path_factory.mktemp("questions") / "questions.txt"
    path.write_text("\n".join(questions))
    few_chats = ["--num-requests", 2, "--num-documents", 0, "--num-seed-replies", 0]
    return ["--model", MODEL, "--questions", path, "--answers", 3, *few_chats, "--device", "cpu"]


@pytest.fixture(scope="session")
def built(build_flags, tmp_path_factory, worker_id):
    """A copy of that build's folder. Parallel workers share one run, which has no break."""
    base = tmp_path_factory.getbasetemp()
    shared = (base if worker_id == "master" else base.parent) / "shared-build"
    with FileLock(shared.with_suffix(".lock")):
        app(["build", str(shared), *map(str, build_flags)], standalone_mode=False)
        return shutil.copytree(shared, base / "built")
