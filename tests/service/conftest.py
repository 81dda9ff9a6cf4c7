import threading
from dataclasses import dataclass
from itertools import permutations
from types import SimpleNamespace

import pytest

from benchmarks.random_weights import random_probe
from pinose import Detector
from pinose.models.engine.engine import Engine
from pinose.service.settings import Settings
from tests.live import faulty_server, serving
from tests.service.upstreams import QUESTION
from tests.tiny import executor_of, plain_model

SENTENCES = ["Oslo lies on a fjord.", "Bergen gets much rain.", "Reindeer graze up north.", "Salmon is exported."]


@pytest.fixture(scope="module")
def http(engine):
    with serving(engine) as client:
        yield client


@pytest.fixture(scope="session")
def tiny():
    """An engine with every head on a tiny random model. It takes every sentence for a claim, and is never unsure."""
    executor = executor_of(plain_model("llama", max_position_embeddings=16_384))
    return Engine(executor, random_probe(executor.model).with_bands(threshold=0.5, likely_true_from=0.0))


@pytest.fixture(scope="session")
def unsure(tiny):
    """The tiny engine, but `uncertain` of every claim that scores between 0.1 and 0.7, as all of its own do."""
    return Engine(tiny.executor, tiny.probe.with_bands(threshold=0.1, likely_true_from=0.7))


@dataclass(frozen=True)
class MixedAnswer:
    """Three sentences, of which only the middle one is flagged at this threshold."""

    passed: str
    flagged: str
    last: str
    threshold: float

    @property
    def text(self):
        return f"{self.passed} {self.flagged} {self.last}"


@pytest.fixture(scope="session")
def mixed(tiny):
    for sentences in permutations(SENTENCES, 3):
        messages = [*QUESTION, {"role": "assistant", "content": " ".join(sentences)}]
        detection = Detector(tiny).detect(messages=messages, sentences=True)
        first, middle, last = (sentence.factuality for sentence in detection.sentences)
        if min(first, last) - middle > 0.002:
            return MixedAnswer(*sentences, threshold=(middle + min(first, last)) / 2)
    raise AssertionError("No order of the sentences has its lowest score in the middle.")


@pytest.fixture(scope="session")
def _shared_proxy(tiny):
    upstream = SimpleNamespace(respond=None, requests=[])

    def respond(handler, body):
        upstream.requests.append(SimpleNamespace(path=handler.path, body=body, headers=handler.headers))
        upstream.respond(handler, body)

    with faulty_server(respond) as url, serving(tiny, upstream=url) as http:
        http.upstream = upstream
        yield http


@pytest.fixture
def proxy(_shared_proxy, monkeypatch):
    """Gives a client of the tiny engine's server, with these settings, in front of an upstream that does `respond`.

    Tests share the server, since starting one takes longer than most of them. `upstream.requests` is this test's own.
    """
    _shared_proxy.upstream.requests.clear()

    def configure(respond=None, **settings):
        _shared_proxy.upstream.respond = respond
        if settings.get("on_flag") in ("block", "repair"):
            settings.setdefault("on_error", Settings(on_flag=settings["on_flag"]).on_error)
        for name, value in settings.items():
            monkeypatch.setattr(_shared_proxy.scheduler.settings, name, value)
        return _shared_proxy

    return configure


@pytest.fixture
def gate(monkeypatch):
    """While it is clear, any engine stops in its next step."""
    opened = threading.Event()
    opened.set()
    step = Engine.step
    monkeypatch.setattr(Engine, "step", lambda engine: opened.wait(120) and step(engine))
    yield opened
    opened.set()
