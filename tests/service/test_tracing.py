"""Spans, as a collector on loopback receives them, and what the upstream is told of a request."""

import logging
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as otlp_grpc
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from pinose.service.scheduler import Scheduler
from tests.live import ANSWER, faulty_server, serving, until
from tests.service.applications import as_caller, serving_policies
from tests.service.upstreams import CHAT, chatting, completion, replying

ROUTE = "/v1/chat/completions"
TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
CALLER = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "vendor=1", "x-request-id": "order-7"}


class Collector:
    def __init__(self):
        self.exports = []

    def Export(self, request, context=None):
        self.exports.append(request)
        return otlp.ExportTraceServiceResponse()

    def respond(self, handler, body):
        self.Export(otlp.ExportTraceServiceRequest.FromString(body))
        handler.reply(200)

    def spans(self):
        scopes = [scope for export in self.exports for one in export.resource_spans for scope in one.scope_spans]
        return [span for scope in scopes for span in scope.spans]


def attributes(holder):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in holder.attributes}


@pytest.fixture
def collector(monkeypatch):
    """A server sends its last spans as it stops, so all are here by then."""
    collector = Collector()
    with faulty_server(collector.respond) as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        monkeypatch.setattr("pinose.service.tracing.FLUSH_SECONDS", 120)
        yield collector


@contextmanager
def proxying(engine, respond, **settings):
    """Yields a client, and the headers of each call to the upstream."""
    calls = []
    with (
        faulty_server(lambda handler, body: (calls.append(handler.headers), respond(handler, body))) as url,
        serving(engine, upstream=url, **settings) as http,
    ):
        yield http, calls


@pytest.mark.parametrize("stream", [False, True])
def test_a_chat_is_a_span_in_its_callers_trace_with_its_verdict(tiny, collector, stream):
    with proxying(tiny, chatting("Oslo is in Peru."), threshold=1) as (http, calls):
        reply = http.post(ROUTE, json=CHAT | {"stream": stream}, headers=CALLER)
    call, request = collector.spans()
    assert (request.name, request.kind, call.kind) == (f"POST {ROUTE}", Span.SPAN_KIND_SERVER, Span.SPAN_KIND_CLIENT)
    assert (request.trace_id.hex(), request.parent_span_id.hex()) == (TRACE, PARENT)
    assert (call.parent_span_id, calls[0]["traceparent"]) == (request.span_id, f"00-{TRACE}-{call.span_id.hex()}-01")
    told = attributes(request)
    assert (told["gen_ai.evaluation.name"], told["gen_ai.evaluation.score.label"]) == ("factuality", "likely_false")
    assert repr(told["gen_ai.evaluation.score.value"]) in reply.text
    assert (told["pinose.request_id"], told["pinose.action"]) == ("order-7", "report")
    assert (call.end_time_unix_nano - call.start_time_unix_nano) / 1e6 >= told["pinose.upstream_ms"] - 0.1 > 0
    assert attributes(collector.exports[0].resource_spans[0].resource)["service.name"] == "pinose"


def test_a_span_has_its_policy_and_metadata_and_the_log_has_no_metadata(tiny, collector, tmp_path, caplog):
    caplog.set_level(logging.INFO, "pinose")
    tagged = {"metadata": {"prompt": "friendly"}}
    with faulty_server(chatting("Oslo.")) as url, serving_policies(tiny, tmp_path, {"shop": {}}, upstream=url) as http:
        http.headers.update(as_caller("shop"))
        http.post(ROUTE, json=CHAT | tagged)
        http.post("/detect", json=ANSWER | tagged)
        results = http.post("/detect/batch", json={"items": [{}, ANSWER | tagged]}).json()["results"]
    *single, batch = (span for span in collector.spans() if span.kind == Span.SPAN_KIND_SERVER)
    assert [attributes(span)["pinose.policy"] for span in (*single, batch)] == ["shop"] * 3
    (event,) = batch.events
    assert [attributes(one)["pinose.metadata.prompt"] for one in (*single, event)] == ["friendly"] * 3
    told = attributes(event)
    assert (told["pinose.item"], told["gen_ai.evaluation.score.value"]) == (1, results[1]["factuality"])
    assert "friendly" not in str([getattr(record, "fields", None) for record in caplog.records])


def test_no_span_or_log_line_has_a_users_text_whatever_fails(tiny, collector, monkeypatch, caplog):
    monkeypatch.setenv("FASTAPI_OTEL_AUTO_CONFIGURE", "true")
    caplog.set_level(logging.INFO, "pinose")
    headers = {"baggage": "user=secret", "user-agent": "secret", **CALLER, "tracestate": "a secret"}
    chat = {"model": "secret", "messages": [{"role": "user", "content": "A secret."}]}
    replies = [replying(completion("The secret is out.")), replying({"error": "secret"}, 500), replying(b"secret")]
    with proxying(tiny, lambda *asked: replies.pop(0)(*asked), on_flag="annotate", threshold=1) as (http, calls):
        http.headers.update(headers)
        statuses = [http.post(f"{ROUTE}?q=secret", json=chat).status_code for _ in range(2)]
        statuses += [http.get(path).status_code for path in ("/v1/models/secret", "/secret")]
        statuses += [http.post("/detect", json={"secret": "secret"}).status_code]
        monkeypatch.setattr(Scheduler, "submit", lambda *_, **__: int("secret"))
        statuses += [http.post("/detect", json=ANSWER).status_code]
    assert statuses == [200, 500, 200, 404, 422, 500]
    requests = [span for span in collector.spans() if span.kind == Span.SPAN_KIND_SERVER]
    assert [span.status.code == Status.STATUS_CODE_ERROR for span in requests] == [one == 500 for one in statuses]
    logged = [(record.getMessage(), getattr(record, "fields", None)) for record in caplog.records]
    assert "secret" not in f"{collector.exports} {logged}"
    assert not any("baggage" in call for call in calls)


def test_spans_go_by_grpc_too_under_the_operators_name(tiny, collector, monkeypatch):
    server, receiver = grpc.server(ThreadPoolExecutor(1)), Collector()
    otlp_grpc.add_TraceServiceServicer_to_server(receiver, server)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "fact-check")
    server.start()
    with serving(tiny) as http:
        http.post("/detect", json=ANSWER)
    server.stop(0).wait()
    assert [span.name for span in receiver.spans()] == ["POST /detect"]
    assert attributes(receiver.exports[0].resource_spans[0].resource)["service.name"] == "fact-check"


@pytest.mark.parametrize(
    ("variables", "warning"),
    [
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": ""}, ""),
        ({"OTEL_TRACES_EXPORTER": "none"}, ""),
        ({"OTEL_SDK_DISABLED": "true"}, ""),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, "http/protobuf or grpc"),
        ({}, "pinose[otel]"),
    ],
)
def test_unless_spans_can_be_sent_none_are_and_the_trace_still_goes_on(
    tiny, collector, monkeypatch, caplog, variables, warning
):
    default = "opentelemetry.exporter.otlp.proto.http.trace_exporter._resolve_endpoint"
    monkeypatch.setattr(default, lambda *_, url=os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]: url)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    if not variables:
        monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    caplog.set_level(logging.INFO, "pinose")
    with proxying(tiny, chatting("Oslo.")) as (http, calls):
        http.post(ROUTE, json=CHAT, headers=CALLER)
    assert (collector.exports, {name: calls[0][name] for name in CALLER}) == ([], CALLER)
    assert [record.fields["trace_id"] for record in caplog.records if record.msg == "request"] == [TRACE]
    assert ("No spans" in caplog.text, warning in caplog.text) == (bool(warning), True)


def test_a_broken_traceparent_is_dropped_and_a_new_request_id_goes_on(proxy):
    server = proxy(replying({"data": []}))
    reply = server.get("/v1/models", headers={"traceparent": "00-nonsense"})
    (call,) = server.upstream.requests
    assert (call.headers["traceparent"], call.headers["x-request-id"]) == (None, reply.headers["x-request-id"])


def test_calls_that_run_together_have_different_ids_that_begin_with_the_requests(unsure):
    with proxying(unsure, chatting("Oslo lies on a fjord."), second_opinion=3) as (http, calls):
        http.post(ROUTE, json=CHAT, headers=CALLER)
    first, *samples = (call["x-request-id"] for call in calls)
    assert (first, len(set(samples)), {one[: len(first)] for one in samples}) == ("order-7", 3, {first})


def test_a_collector_that_never_answers_holds_up_no_request_and_no_shutdown(tiny, monkeypatch):
    asked, released, earlier = threading.Event(), threading.Event(), set(threading.enumerate())
    monkeypatch.setattr("pinose.service.tracing.FLUSH_SECONDS", 0.1)
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600")
    with faulty_server(lambda handler, _: (asked.set(), released.wait(600), handler.reply(200))) as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        try:
            with serving(tiny) as http:
                until(lambda: http.post("/detect", json=ANSWER).is_success and asked.is_set())
                assert all(http.post("/detect", json=ANSWER).is_success for _ in range(3))
            assert any("shutdown" in thread.name for thread in set(threading.enumerate()) - earlier)  # Still waiting.
        finally:
            released.set()
