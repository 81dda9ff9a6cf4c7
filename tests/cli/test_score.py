import json
import signal
import subprocess
import sys
import threading

import openpyxl
import pytest

from pinose.offline.evaluation.datasets import read_datasets
from pinose.offline.scoring import ROWS_AT_ONCE
from tests.cli.rows import responses_in, rows_in, write_rows
from tests.cli.stand_in import stand_in_server
from tests.live import free_port, pinose_process, serving, url_of

SUFFIXES = [".jsonl", ".json", ".csv", ".tsv", ".xlsx"]


FIRST_BATCH = [f"Claim {number}." for number in range(ROWS_AT_ONCE)]


def test_score_keeps_every_row_and_column_and_writes_no_formula(pinose, detector, tmp_path):
    (source := tmp_path / "in.csv").write_text(
        "id,Status,question,answer\n007,new,Sum?,=1+1\n8,,Who?,\n9,,Who?,Me,too\n"
    )
    flags = ["score", source, "--probe", "smollm2-135m", "--device", "cpu"]
    code, out, error = pinose(*flags)
    rows = [json.loads(line) for line in out.splitlines()]
    assert code == 3 and "1 skipped, 1 in error" in error
    assert [(row["id"], row["Status"], row["pinose_status"]) for row in rows] == [
        ("007", "new", "scored"),
        ("8", "", "skipped"),
        ("9", "", "error"),
    ]
    assert rows[0]["factuality"] == pytest.approx(detector.detect("Sum?", "=1+1").factuality, abs=1e-3)
    assert rows[2]["note"].startswith("line 4")
    assert pinose(*flags, "-o", tmp_path / "out.csv")[0] == pinose(*flags, "-o", tmp_path / "out.xlsx")[0] == 3
    assert ",'=1+1," in (tmp_path / "out.csv").read_text()
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["D2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert "would replace" in pinose(*flags, "-o", source)[2]


def test_a_real_server_scores_chats_and_sentences_as_the_library_does(pinose, engine, detector, tmp_path, monkeypatch):
    history = [{"role": "user", "content": "Tell me of Rome."}]
    answer = "Rome is in Italy. It lies on the Tiber."
    source = write_rows(tmp_path / "audit.jsonl", [{"request_id": "r", "messages": history, "response": answer}])
    with serving(engine, api_key="key") as http:
        flags = ["score", source, "--url", url_of(http), "--sentences", "--threshold", 1]
        assert "--api-key" in pinose(*flags)[2]
        monkeypatch.setenv("PINOSE_API_KEY", "key")
        code, out, error = pinose(*flags)
    (row,) = rows_in(out)
    expected = detector.detect(messages=[*history, {"role": "assistant", "content": answer}])
    assert code == 0 and "1 scored (1 flagged)" in error
    assert (row["verdict"], row["factuality"]) == ("likely_false", pytest.approx(expected.factuality, abs=1e-3))
    assert [sentence["text"] for sentence in row["sentences"]] == ["Rome is in Italy.", "It lies on the Tiber."]


def test_rows_are_counted_by_verdict(pinose, tmp_path):
    texts = ["Right.", "Wrong.", "Wrong.", "Unsure.", "Unsure.", "Unsure.", "Hello.", ["a list"]]
    source = write_rows(tmp_path / "in.jsonl", [{"response": text} for text in texts])
    with stand_in_server() as (url, _):
        code, out, error = pinose("score", source, "--url", url)
    rows = rows_in(out)
    assert code == 3 and "first fault is at line 8" in error
    assert [row["verdict"] for row in rows] == ["likely_true", *["likely_false"] * 2, *["uncertain"] * 3, None, None]
    assert list(rows[0]) == ["response", "status", "factuality", "flagged", "note", "verdict"]
    assert "6 scored (2 flagged), 1 skipped, 1 in error" in error
    assert "1 likely true, 3 uncertain, 2 likely false" in error


def test_a_file_whose_every_row_fails_is_a_failure(pinose, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [{"messages": [{"role": "user", "content": "Who?"}]}] * 2)
    with stand_in_server() as (url, received):
        code, out, error = pinose("score", source, "--url", url)
    assert code == 1 and "line 1: the messages do not end" in error
    assert [row["status"] for row in rows_in(out)] == ["error", "error"] and received == []


def test_documents_are_sent_unless_grounding_is_off(pinose, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [{"response": "Wrong.", "contexts": ["a", "b"], "notes": "c"}])
    with stand_in_server() as (url, received):
        (row,) = rows_in(pinose("score", source, "--url", url)[1])
        assert (received[-1]["context"], row["basis"], row["support"]) == (["a", "b"], "context", "contradicted")
        pinose("score", source, "--url", url, "--context-column", "notes")
        assert received[-1]["context"] == ["c"]
        (row,) = rows_in(pinose("score", source, "--url", url, "--grounding", "off")[1])
    assert received[-1] == {"question": "", "response": "Wrong.", "grounding": "off"} and "basis" not in row


def test_a_column_that_may_hold_documents_gets_a_note(pinose, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [{"input": "Who?", "output": "Right.", "Reference": "A page."}])
    with stand_in_server() as (url, received):
        assert "--context-column 'Reference'" in pinose("score", source, "--url", url)[2]
        assert "--context-column" not in pinose("score", source, "--url", url, "--context-column", "reference")[2]
    assert "context" not in received[0] and received[-1]["context"] == ["A page."]


def test_eval_reads_what_score_wrote_by_the_users_labels_alone(pinose, tmp_path):
    rows, output = (
        [{"response": "Right. Wrong.", "label": False}, {"response": "Right.", "label": True}],
        tmp_path / "out.jsonl",
    )
    with stand_in_server() as (url, _):
        pinose("score", write_rows(tmp_path / "in.jsonl", rows), "--url", url, "--sentences", "-o", output)
    (dataset,) = read_datasets(output, None, {})
    assert [(case.label, case.span) for case in dataset.cases] == [(False, None), (True, None)]
    output.write_text(output.read_text().replace('"label"', '"remark"'))
    assert "has no label" in pinose("eval", output)[2]


def test_a_probe_that_reads_no_documents_warns_unless_they_were_asked_for(pinose, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [{"response": "Right.", "context": "['cut sho"}])
    with stand_in_server(reads_context=False) as (url, _):
        code, out, error = pinose("score", source, "--url", url)
        assert (code, rows_in(out)[0]["verdict"]) == (0, "likely_true") and "documents are not read" in error
        for flags in (["--context-column", "context"], ["--grounding", "strict"]):
            code, out, error = pinose("score", source, "--url", url, *flags)
            assert (code, out) == (1, "") and "No head" in error and "--grounding off" in error


def test_a_named_column_of_messages_wins_over_the_question(pinose, tmp_path):
    chat = [{"role": "user", "content": "Why?"}]
    source = write_rows(tmp_path / "in.jsonl", [{"question": "Who?", "log": chat, "response": "Right."}])
    with stand_in_server() as (url, received):
        pinose("score", source, "--url", url, "--messages-column", "log")
    assert received == [{"messages": [*chat, {"role": "assistant", "content": "Right."}]}]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--url", "localhost"], "--url must be"),
        (["--url", "{url}", "--probe", "smollm2-135m"], "server's own --probe"),
        (["--url", "{url}", "--context-column", "a", "--grounding", "off"], "only one"),
    ],
)
def test_flags_that_cannot_hold_are_refused(pinose, claims, flags, cause):
    url = f"http://127.0.0.1:{free_port()}"
    code, _, error = pinose("score", claims, *(flag.format(url=url) for flag in flags))
    assert code == 1 and cause in error


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_late_fault_loses_no_scored_row_and_no_earlier_output(pinose, claims, suffix):
    output = claims.with_name(f"out{suffix}")
    for kept in (output, output.with_name(f"out.partial-1{suffix}")):
        with stand_in_server(on_second_batch=lambda handler: handler.reply(500)) as (url, _):
            assert pinose("score", claims, "--url", url, "-o", output)[0] == 1
        assert responses_in(kept) == FIRST_BATCH
    assert len(list(claims.parent.iterdir())) == 3


@pytest.mark.parametrize(("suffix", "number"), [(".xlsx", signal.SIGINT), (".json", signal.SIGTERM)])
def test_an_interrupt_loses_no_scored_row(claims, suffix, number):
    output = claims.with_name(f"out{suffix}")
    is_waiting, has_ended = threading.Event(), threading.Event()

    def hang(_):
        is_waiting.set()
        has_ended.wait(120)

    with (
        stand_in_server(on_second_batch=hang) as (url, _),
        pinose_process("score", claims, "--url", url, "-o", output, stderr=subprocess.PIPE) as running,
    ):
        assert is_waiting.wait(120)
        running.send_signal(number)
        error = running.communicate(timeout=120)[1]
        has_ended.set()
    assert running.returncode == 128 + number
    assert f"after row {ROWS_AT_ONCE}" in error and "Traceback" not in error
    assert responses_in(output) == FIRST_BATCH


def test_a_cell_too_long_for_xlsx_is_cut_and_named(pinose, tmp_path):
    rows = [{"response": "Right.", "log": "short", "id": 2**60}, {"response": "Right.", "log": "🙂" * 20_000}]
    output = tmp_path / "out.xlsx"
    with stand_in_server() as (url, _):
        code, _, error = pinose("score", write_rows(tmp_path / "in.jsonl", rows), "--url", url, "-o", output)
    sheet = openpyxl.load_workbook(output).active
    assert code == 0 and "row 3, column 'log'" in error
    assert (sheet["B3"].value, sheet["C2"].value) == ("🙂" * 16_383 + "…", str(2**60))
    assert len(responses_in(output)) == 2


def test_scoring_on_a_server_imports_no_torch(claims):
    code = """
import sys
from pinose.cli import app
app(sys.argv[1:], standalone_mode=False)
sys.exit("torch" in sys.modules)
"""
    with stand_in_server() as (url, _):
        output = subprocess.check_output([sys.executable, "-c", code, "score", claims, "--url", url], text=True)
    assert len(rows_in(output)) == 2 * ROWS_AT_ONCE + 1
