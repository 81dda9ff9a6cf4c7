"""Audit logs and feedback files, written by hand so that each row's score is known."""

import json

from pinose.core.feedback import feedback_path
from pinose.offline.review.log import AuditLog
from pinose.offline.tables import open_table


def sentence_in(response, text, factuality, **fields):
    start, flagged = response.index(text), factuality < 0.5
    verdict = {"factuality": factuality, "flagged": flagged, "verdict": "likely_false" if flagged else "likely_true"}
    return {"start": start, "end": start + len(text), "status": "scored", **verdict, **fields}


def row(request_id, factuality=0.3, sentences=("Oslo is cold.", "Bergen is dry."), **fields):
    response = " ".join(sentences)
    scored = [sentence_in(response, text, factuality) for text in sentences]
    detection = {**scored[0], "threshold": 0.5, "sentences": scored}
    heading = {"time": "2026-01-01T10:00:00.000+00:00", "request_id": request_id, "action": "report"}
    return heading | {"question": f"Tell me {request_id}.", "response": response, "detection": detection} | fields


def label(request_id, is_right, **fields):
    heading = {"time": "2026-01-01T12:00:00.000+00:00", "policy": "default"}
    return heading | {"request_id": request_id, "label": is_right} | fields


def write_log(folder, rows, labels=()):
    path = folder / "audit.jsonl"
    for file, lines in [(path, rows), (feedback_path(path), labels)]:
        file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def read_log(path, **options):
    """The log, and each entry's answer."""
    with open_table(path, ()) as table:
        log = AuditLog(table, **options)
        return log, {entry: answer for entry, answer, _ in log.read(log.entries)}


def saved_labels(path):
    return [json.loads(line) for line in feedback_path(path).read_text().splitlines()]
