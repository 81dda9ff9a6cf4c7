"""docs/rollout.md, run block by block. Only the ports, the probe and the upstream's answers are the test's own."""

import json
import re
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np

from pinose.service.policy import BLOCK_MESSAGE
from tests.live import client_for, faulty_server, free_port, pinose_process, until
from tests.offline.tuning.rows import EXHIBITS, OTHER_EXHIBITS
from tests.service.upstreams import chatting

GUIDE = (Path(__file__).parents[1] / "docs" / "rollout.md").read_text()
PROBE = "smollm2-135m"


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", GUIDE, re.S)


def arguments(command):
    program, *rest = shlex.split(command)
    assert program == "pinose"
    return rest


@contextmanager
def application(serve, policies):
    """Starts the guide's server. Gives a function that has its application get a row's answer, and its `on_thumb`."""
    Path("policies.toml").write_text(policies)
    port, answers, program = free_port(), [], {}

    def ask(row):
        answers.append(row["response"])
        return program["ask"]([{"role": "user", "content": row["question"]}])

    with faulty_server(lambda handler, body: chatting(answers.pop())(handler, body)) as upstream:
        flags = [*arguments(serve.replace("http://127.0.0.1:8080", upstream)), "--port", port, "--probe", PROBE]
        with pinose_process(*flags), client_for(port) as http:
            until(lambda: http.get("/readyz").is_success, 300)
            (code,) = blocks("python")
            exec(code.replace(":8000", f":{port}"), program)
            with program["client"], program["checker"]:
                yield ask, program["on_thumb"]


def label_in_review(command, rows):
    """By the calls that the page makes."""
    labels = {row["response"]: row["label"] for row in rows}
    with pinose_process(*arguments(command), stdout=subprocess.PIPE) as review:
        review.stdout.readline()
        address, token = review.stdout.readline().split()[-1].split("#")
        with httpx.Client(base_url=f"{address}api/", headers={"x-token": token}, timeout=60) as page:
            for number in range(page.get("queue").json()["length"]):
                if (label := labels.get(page.get(f"answers/{number}").json()["response"])) is not None:
                    page.post(f"answers/{number}/labels", json={"label": label}).raise_for_status()


def test_the_guide_leads_from_shadow_mode_to_blocking(pinose, tmp_path, monkeypatch):
    (watching, blocking), (export, serve, review, tune) = blocks("toml"), blocks("sh")
    monkeypatch.chdir(tmp_path)
    key = subprocess.check_output(["bash", "-c", f"{export}printenv SUPPORT_KEY"], text=True)
    monkeypatch.setenv("SUPPORT_KEY", key.strip())

    thumbed, reviewed = EXHIBITS[::5], [*EXHIBITS[1::5], *EXHIBITS[2::15]]
    with application(serve, watching) as (ask, on_thumb):
        for row in thumbed:
            shown, request_id = ask(row)
            assert shown == row["response"]
            on_thumb(request_id, row["label"])
        for row in reviewed:
            ask(row)
        label_in_review(review, reviewed)
    sources = [json.loads(line)["source"] for line in Path("audit.feedback.jsonl").read_text().splitlines()]
    assert sources.count("caller") == len(thumbed) and sources.count("review") >= 20

    code, out, error = pinose(*arguments(tune), "--probe", PROBE)
    assert code == 0, error
    assert all(f"| {line} |" in GUIDE and line in out for line in ("Right ones flagged", "Errors caught"))

    with application(serve, blocking) as (ask, _):
        is_blocked = np.array([ask(row)[0] == BLOCK_MESSAGE for row in OTHER_EXHIBITS])
    is_right = np.array([row["label"] for row in OTHER_EXHIBITS])
    assert is_blocked[is_right].mean() < 0.25 and is_blocked[~is_right].mean() > 0.6
