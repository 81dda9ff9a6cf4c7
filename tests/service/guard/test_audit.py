import json
import logging
import random
import resource
import threading
import time
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import pytest

from pinose import InputError
from pinose.core.files import append_line
from pinose.service.app import create_app
from pinose.service.logs import JsonFormatter
from pinose.service.routes import litellm
from pinose.service.scheduler import Scheduler
from pinose.service.settings import Settings
from tests.conftest import FORMAT_1_PROBE
from tests.live import ANSWER, faulty_server, metric, serving, until
from tests.service.applications import read_rows
from tests.service.upstreams import CHAT, QUESTION, chunk, client_of, completion, replying, streaming, words

ROUTE = "/v1/chat/completions"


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
        ("long", QUESTION, too_long, "block"),
    ]
    assert [row["detection"]["status"] for row in rows] == ["scored", "unscored"]
    assert [sentence["text"] for sentence in rows[0]["detection"]["sentences"]][1] == mixed.flagged
    assert {"spans", "reason"} <= rows[0]["detection"]["sentences"][1].keys()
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


def test_a_sample_of_passed_answers_is_kept_with_its_rate(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("pinose.service.guard.audit.random", random.Random(0))
    path, items = tmp_path / "audit.jsonl", [{"response": "It is cold.", "threshold": at % 2} for at in range(128)]
    with serving(tiny, audit_log=path, audit_sample=0.25) as http:
        http.post("/detect/batch", json={"items": items})
    kept = [(row["action"], row["sample_rate"]) for row in read_rows(path)]
    assert set(kept) == {("report", 1), ("allow", 0.25)}
    assert (kept.count(("report", 1)), 8 <= kept.count(("allow", 0.25)) <= 24) == (64, True)


def test_each_row_holds_all_that_is_needed_to_score_it_again(tiny, tmp_path, pinose):
    path, fact = tmp_path / "audit.jsonl", "The ferry leaves at 9:30 on weekdays, and a ticket costs 40 euros."
    history = [{"role": "system", "content": fact}, *QUESTION]
    looked_up = {"type": "tool-timetable", "toolCallId": "1", "state": "output-available", "input": {}, "output": fact}
    items = [
        {"response": "Oslo is cold."},
        ANSWER | {"context": [{"text": fact, "id": "ferry.md"}, "Melville was a sailor."], "metadata": {"v": "7"}},
        {"messages": [*history, {"role": "assistant", "content": "It leaves early."}], "trusted_roles": ["tool"]},
        {
            "messages": [
                *QUESTION,
                {"role": "assistant", "parts": [looked_up, {"type": "text", "text": "It is early."}]},
            ]
        },
        {"messages": history, "max_tokens": 4},
    ]
    with (
        faulty_server(replying(completion("It is late.", "It is dear."))) as url,
        serving(tiny, upstream=url, audit_log=path, audit_sample=1) as http,
    ):
        assert [http.post("/detect", json=item).json()["sentences"] for item in items] == [None] * len(items)
        http.post(ROUTE, json=CHAT | {"pinose": {"context": fact}})
        rows = read_rows(path)
        for row in rows:
            body = {name: row[name] for name in ("question", "response", "context", "grounding", "trusted_roles")}
            if row["messages"]:
                body["messages"] = [*row["messages"], {"role": "assistant", "content": body.pop("response")}]
            again = http.post("/detect", json=body | {"sentences": True}).json()["sentences"]
            for new, old in zip(again, row["detection"]["sentences"], strict=True):
                assert new == old | {"factuality": pytest.approx(old["factuality"], abs=1e-4)}
    assert [row["detection"]["basis"] == "context" for row in rows[:4]] == [False, True, False, True]
    assert (rows[1]["metadata"], [row["choice"] for row in rows[-2:]]) == ({"v": "7"}, [0, 1])
    code, out, error = pinose("score", path, "--probe", "smollm2-135m", "--device", "cpu")
    assert (code, len(out.splitlines())) == (0, 2 * len(rows)), error


def test_a_disk_that_is_behind_delays_no_request_and_loses_no_row_at_shutdown(tiny, tmp_path, monkeypatch):
    path, is_free = tmp_path / "audit.jsonl", threading.Event()
    monkeypatch.setattr("pinose.service.guard.line_file.WAIT_SECONDS", 0.01)
    with serving(tiny, audit_log=path, threshold=1) as http:
        stalled = "pinose.service.guard.line_file.append_line"
        monkeypatch.setattr(stalled, lambda *line: is_free.wait(120) and append_line(*line))
        http.post("/detect", json=ANSWER)
        # From here a request that waited would never be answered, since the disk is freed only afterwards.
        monkeypatch.setattr("pinose.service.guard.line_file.WAIT_SECONDS", 1000)
        later = SimpleNamespace(monotonic=lambda: time.monotonic() + 1000)
        monkeypatch.setattr("pinose.service.guard.line_file.time", later)
        assert http.post("/detect/batch", json={"items": [ANSWER] * 9}, timeout=60).is_success
        assert path.read_text() == ""
        threading.Timer(1.5, is_free.set).start()
    assert len(read_rows(path)) == 10


def test_a_file_that_was_there_or_that_a_rotation_made_becomes_private(tiny, tmp_path):
    path = tmp_path / "audit.jsonl"
    path.write_text("{}\n")
    path.chmod(0o644)
    with faulty_server(echo) as url, serving(tiny, upstream=url, audit_log=path, threshold=1) as http:
        rotated = path.rename(tmp_path / "old.jsonl")
        path.touch()
        path.chmod(0o644)
        http.post(ROUTE, json=CHAT | {"answer": "Oslo is cold."})
    assert [(file.stat().st_mode & 0o777, len(read_rows(file))) for file in (rotated, path)] == [(0o600, 1)] * 2


@pytest.mark.parametrize(("on_flag", "action"), [("annotate", "report"), ("block", "block")])
def test_a_caller_who_leaves_a_stream_still_leaves_a_row(tiny, mixed, tmp_path, on_flag, action):
    path, ended = tmp_path / "audit.jsonl", threading.Event()
    settings = {"audit_log": path, "on_flag": on_flag, "threshold": mixed.threshold, "stream_verdicts": True}
    respond = streaming([*map(chunk, words(mixed.text)), ended])
    with faulty_server(respond) as url, serving(tiny, upstream=url, **settings) as http:
        with client_of(http).chat.completions.create(**CHAT, stream=True) as stream:
            next(data for data in stream if data.choices[0].to_dict().get("sentence", {}).get("flagged"))
        (row,) = until(lambda: read_rows(path))
        ended.set()
    assert (mixed.flagged in row["response"], row["detection"]["flagged"], row["action"]) == (True, True, action)
    assert "caller left" in row["detection"]["warnings"][-1]


def test_a_caller_who_leaves_as_the_server_stops_leaves_an_unscored_row(tiny, tmp_path, gate):
    path, ended = tmp_path / "audit.jsonl", threading.Event()
    with faulty_server(streaming([chunk("Oslo is"), ended])) as url:
        with serving(tiny, upstream=url, audit_log=path) as http:
            gate.clear()
            with client_of(http).chat.completions.create(**CHAT, stream=True) as stream:
                next(stream)
            until(lambda: metric(http, "dropped_total", reason="client_left") and metric(http, "queue_depth"))
            http.server.should_exit = True
            (row,) = until(lambda: read_rows(path))
            gate.set()
        ended.set()
    assert (row["response"], row["detection"]["status"]) == ("Oslo is", "unscored")


def test_no_row_is_lost_of_many_answers_or_of_a_call_too_large_to_read(tiny, tmp_path):
    path, answers = tmp_path / "audit.jsonl", [f"Norway has {count} towns." for count in range(100)]
    settings = {"audit_log": path, "max_characters": 5, "max_body_bytes": 1000}
    with faulty_server(replying(completion(*answers))) as url, serving(tiny, upstream=url, **settings) as http:
        http.post(ROUTE, json=CHAT | {"n": 100})
        http.post(litellm.PATH, json={"input_type": "response", "texts": answers})
        until(lambda: metric(http, "audit_rows_total") == 101)
    rows = read_rows(path)
    assert [row["response"] for row in rows] == [*answers, ""]
    assert rows[-1]["detection"]["error"]["code"] == "body_too_large"


def test_rows_that_wait_for_a_slow_disk_are_bounded_in_bytes(tiny, tmp_path, monkeypatch):
    written = threading.Event()
    monkeypatch.setattr("pinose.service.guard.line_file.append_line", lambda *_: written.wait(120))
    monkeypatch.setattr("pinose.service.guard.line_file.WAIT_SECONDS", 0)
    monkeypatch.setattr("pinose.service.guard.line_file.MAX_WAITING_BYTES", 50_000)
    settings = {"audit_log": tmp_path / "audit.jsonl", "max_characters": 5}
    with faulty_server(echo) as url, serving(tiny, upstream=url, **settings) as http:
        for length in (10, 10, 60_000, 10):
            http.post(ROUTE, json=CHAT | {"answer": "x" * length})
        written.set()
        until(lambda: metric(http, "audit_rows_total") == 4)
        assert metric(http, "audit_rows_total", outcome="lost") == 1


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
            append_line(path, b'{"request_id": "1"}\n')
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.stat().st_size == size


def test_a_path_that_cannot_be_written_stops_the_start(tmp_path):
    with pytest.raises(InputError, match="--audit-log"):
        create_app(Scheduler(Settings(audit_log=tmp_path / "nowhere" / "audit.jsonl")))
