import threading

import pytest

from tests.live import serving


@pytest.fixture(scope="module")
def http(engine):
    with serving(engine) as client:
        yield client


@pytest.fixture
def gate(engine, monkeypatch):
    """While it is clear, the model thread stops in its next scoring pass."""
    opened, states = threading.Event(), engine.backbone.states
    opened.set()
    monkeypatch.setattr(engine.backbone, "states", lambda *given: opened.wait(120) and states(*given))
    yield opened
    opened.set()
