import os
import sys
from pathlib import Path

from tests.live import client_for, free_port, process, serving, until, url_of


def test_the_example_backend_passes_on_flagged_sentences(engine):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "examples.chat_backend:app", "--port", port]
    with serving(engine, threshold=1) as http, client_for(port) as backend:
        variables = os.environ | {"CHAT_URL": f"{url_of(http)}/v1"}
        with process(*command, env=variables, cwd=Path(__file__).parents[1]):
            reply = until(lambda: backend.post("/chat", json={"message": "What is the capital of France?"})).json()
    assert (reply["checked"], reply["verdict"]) == (True, "likely_false")
    assert "Paris" in reply["doubtful"][0]
    assert reply["answer"].startswith(reply["doubtful"][0])
