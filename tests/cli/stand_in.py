"""A server whose verdict on a sentence is set by its first word, so that tests need not rely on a probe's."""

import itertools
import json
import re
from contextlib import contextmanager

from pinose import Detection, ErrorDetail, Evidence, Failure, SentenceScore, Timing
from pinose.core.request import DetectRequest, parse
from pinose.core.result import Span
from tests.live import faulty_server

SCORES = {
    "Wrong": (0.1, "likely_false", "contradicted"),
    "Unsure": (0.6, "uncertain", "not_found"),
    "Right": (0.9, "likely_true", "supported"),
}


def sentence_score(match, documents):
    place = {"start": match.start(), "end": match.end()}
    if match[1] == "Hello":
        return SentenceScore(**place, status="skipped", factuality=None, flagged=None, skip_reason="greeting")
    factuality, verdict, support = SCORES.get(match[1], SCORES["Right"])
    grounds = {"basis": "knowledge"}
    if documents:
        evidence = Evidence(
            source="context", index=len(documents) - 1, start=0, end=len(documents[-1]), text=documents[-1]
        )
        grounds = {"basis": "context", "support": support, "evidence": evidence}
        if factuality < 0.5:
            grounds["spans"] = [Span(start=match.start(1), end=match.end(1))]
    if match[0] == "Wrong sum.":
        grounds["reason"] = "2 + 2 is 4, not 5"
    return SentenceScore(
        **place, **grounds, status="scored", factuality=factuality, flagged=factuality < 0.5, verdict=verdict
    )


def result_of(body, reads_context):
    request = parse(DetectRequest, body)
    if request.documents and not reads_context:
        return Failure(error=ErrorDetail(code="invalid_request", message="No head reads documents."))
    response = request.messages[-1].text if request.messages else request.response
    sentences = [sentence_score(match, request.documents) for match in re.finditer(r"(\w+)[^.]*\.", response)]
    lowest = min(sentences, key=lambda sentence: sentence.factuality or 1)
    return Detection(
        **lowest.model_dump(exclude={"start", "end", "evidence", "text", "spans"}),
        threshold=0.5,
        response=response,
        generated=False,
        sentences=sentences if request.sentences else None,
        warnings=[],
        model="m",
        probe="p",
        timing_ms=Timing(),
    )


@contextmanager
def stand_in_server(reads_context=True, on_second_batch=None, before_second_batch=None):
    """Gives its URL, and the list of the items that it is sent."""
    received, numbers = [], itertools.count(1)

    def respond(handler, body):
        is_second = next(numbers) == 2
        if is_second and on_second_batch:
            return on_second_batch(handler)
        if is_second and before_second_batch:
            before_second_batch(handler)
        sent = json.loads(body)
        items = sent.get("items", [sent])
        received.extend(items)
        results = [result_of(item, reads_context).model_dump() for item in items]
        handler.reply(200, json.dumps({"results": results} if "items" in sent else results[0]).encode())

    with faulty_server(respond) as url:
        yield url, received
