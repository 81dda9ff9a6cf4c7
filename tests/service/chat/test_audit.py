import json
import logging
import resource
from pathlib import Path
from statistics import median

import pytest

from pinose import InputError
from pinose.service.app import create_app
from pinose.service.guard.audit import _append
from pinose.service.logs import JsonFormatter
from pinose.service.scheduler import Scheduler
from pinose.service.settings import Settings
from tests.conftest import FORMAT_1_PROBE
from tests.live import faulty_server, metric, serving
from tests.service.upstreams import CHAT, QUESTION, completion, replying

ROUTE = "/v1/chat/completions"


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def echo(handler, body):
    """Answers with the request's `answer`."""
    replying(completion(json.loads(body)["answer"]))(handler, body)


def test_flagged_and_unscored_chats_are_kept_whole_and_the_log_has_only_verdicts(tiny, mixed, tmp_path, caplog):
    caplog.set_level(logging.INFO, "pinose")
    path, too_long = tmp_path / "audit.jsonl", "Tromsø " * 40
    settings = {"audit_log": path, "on_flag": "block", "threshold": mixed.threshold, "max_characters": 200}
    with faulty_server(echo) as url, serving(tiny, upstream=url, **settings) as http:
        for name, answer in {"good": mixed.passed, "bad": mixed.text, "long": too_long}.items():
            http.post(ROUTE, json=CHAT | {"answer": answer}, headers={"x-request-id": name})

    rows = read_rows(path)
    assert [(row["request_id"], row["messages"], row["response"], row["action"]) for row in rows] == [
        ("bad", QUESTION, mixed.text, "block"),
        ("long", QUESTION, too_long, "allow"),
    ]
    assert [row["detection"]["status"] for row in rows] == ["scored", "unscored"]
    assert path.stat().st_mode & 0o777 == 0o600

    lines = [JsonFormatter().format(record) for record in caplog.records if record.msg == "request"]
    assert [json.loads(line)["verdict"] for line in lines] == ["likely_true", "likely_false", "unscored"]
    assert not any(word in "".join(lines) for word in ("Norway", "Troms", mixed.flagged))


def test_the_commands_read_its_rows_once_they_have_labels(tiny, tmp_path, pinose):
    path = tmp_path / "audit.jsonl"
    answers = [f"Norway has {count} large towns." for count in range(24)]
    with faulty_server(echo) as url, serving(tiny, upstream=url, audit_log=path, threshold=1) as http:
        for answer in answers:
            http.post(ROUTE, json=CHAT | {"answer": answer})

    probe = ["--probe", FORMAT_1_PROBE, "--device", "cpu"]
    code, _, error = pinose("score", path, "-o", tmp_path / "scored.jsonl", *probe)
    assert code == 0, error
    scored = read_rows(tmp_path / "scored.jsonl")
    assert [row["response"] for row in scored] == answers

    middle = median(row["factuality"] for row in scored)  # Calibration refuses labels that the scores do not follow.
    rows = [row | {"label": score["factuality"] > middle} for row, score in zip(read_rows(path), scored, strict=True)]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    code, out, error = pinose("eval", path, *probe)
    assert (code, "24" in out) == (0, True), error
    code, out, error = pinose("calibrate", path, "-o", tmp_path / "probe.safetensors", *probe)
    assert (code, "12 true and 12 false" in out) == (0, True), error


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="There is no /dev/full")
def test_a_full_disk_loses_the_row_and_not_the_chat(tiny, caplog):
    with faulty_server(echo) as url, serving(tiny, upstream=url, audit_log="/dev/full", threshold=1) as http:
        reply = http.post(ROUTE, json=CHAT | {"answer": "Oslo is cold."})
        assert metric(http, "audit_rows_total", outcome="lost") == 1
    assert reply.json()["choices"][0]["detection"]["flagged"]
    assert "audit log" in caplog.text


def test_a_row_that_only_half_fits_is_taken_out_again(tmp_path):
    path, size = tmp_path / "audit.jsonl", 50_000_000  # The limit is the whole process's, so it is above other files.
    with path.open("wb") as file:
        file.truncate(size)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size + 5, limits[1]))
    try:
        with pytest.raises(OSError, match="space"):
            _append(path, b'{"request_id": "1"}\n')
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.stat().st_size == size


def test_a_path_that_cannot_be_written_stops_the_start(tmp_path):
    with pytest.raises(InputError, match="--audit-log"):
        create_app(Scheduler(Settings(audit_log=tmp_path / "nowhere" / "audit.jsonl")))
