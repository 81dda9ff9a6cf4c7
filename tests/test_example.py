import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.live import client_for, free_port, process, serving, until, url_of

TYPESCRIPT = Path(__file__).parents[1] / "examples" / "typescript"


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


@pytest.mark.skipif(not (TYPESCRIPT / "node_modules").exists(), reason="`npm ci` has not run in examples/typescript")
def test_the_typescript_example_fits_the_schema_and_marks_sentences_among_emoji(engine):
    def npm(*arguments, **variables):
        command, environment = ["npm", "run", "--silent", *arguments], os.environ | variables
        ran = subprocess.run(command, cwd=TYPESCRIPT, env=environment, capture_output=True, encoding="utf-8")
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    npm("build")
    code, first, second = "```\n👨‍👩‍👧 🇳🇴\n```\n\n", "Oslo 🏔️ is in Peru.", "Bergen 🌧️ is in Chile."
    with serving(engine, threshold=1, api_key="key") as http:
        printed = npm("start", f"{code}{first} {second}", PINOSE_URL=url_of(http), PINOSE_API_KEY="key")
    assert printed == f"{code}🚩[{first}] 🚩[{second}]\n"
