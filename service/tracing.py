"""Requests as OpenTelemetry spans. With no collector named, nothing is recorded, and a caller's trace only goes on.

The libraries' instrumentation is not used: it records paths, query strings and exceptions, which hold users' text.
"""

import logging
import os
import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager
from http import HTTPMethod
from importlib import import_module
from typing import Any

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

log = logging.getLogger(__name__)
logging.getLogger("opentelemetry.trace.span").setLevel(logging.ERROR)  # Its warnings quote a caller's tracestate.

FLUSH_SECONDS = 2
"""How long a server that is stopping waits for the collector to take the last spans."""

_PROPAGATOR = TraceContextTextMapPropagator()  # Not baggage, which may say anything of a user.
_PROTOCOLS = {"http/protobuf": "http", "grpc": "grpc"}
_STANDARD_NAMES = {
    "route": "http.route",
    "status": "http.response.status_code",
    "error": "error.type",
    "verdict": "gen_ai.evaluation.score.label",
    "factuality": "gen_ai.evaluation.score.value",
}


class Tracing:
    def __init__(self, version: str) -> None:
        self._provider = _exporting_provider(version)
        self._tracer = (self._provider or trace.NoOpTracerProvider()).get_tracer("pinose", version)

    def request(self, method: str, route: str, headers: Mapping[str, str]) -> AbstractContextManager[Span]:
        """The span of a request, in its caller's trace. It is the current one while the block lasts."""
        method = method if method in HTTPMethod.__members__ else "_OTHER"
        caller = _PROPAGATOR.extract(headers)
        span = self._tracer.start_span(f"{method} {route}", caller, SpanKind.SERVER, {"http.request.method": method})
        return trace.use_span(span, end_on_exit=True, record_exception=False, set_status_on_exception=False)

    def call(self, method: str, host: str) -> Span:
        """The span of a call to the upstream, under the current one. The caller ends it."""
        attributes = {"http.request.method": method, "server.address": host}
        return self._tracer.start_span(f"{method} upstream", kind=SpanKind.CLIENT, attributes=attributes)

    def close(self) -> None:
        """The SDK would wait 30 s for a collector that is down."""
        if self._provider:
            flushing = threading.Thread(target=self._provider.shutdown, daemon=True)
            flushing.start()
            flushing.join(FLUSH_SECONDS)


def headers_for(span: Span) -> dict[str, str]:
    """What makes another server's spans children of this one."""
    headers: dict[str, str] = {}
    _PROPAGATOR.inject(headers, trace.set_span_in_context(span))
    return headers


def describe(span: Span, fields: Mapping[str, Any], has_failed: bool = False) -> None:
    """Gives a span fields of the kind that a log line has."""
    span.set_attributes(_attributes(fields))
    if has_failed:
        span.set_status(StatusCode.ERROR)


def note_metadata(metadata: Mapping[str, str] | None) -> None:
    """Puts a request's metadata on its span. It stays out of the log, since a caller may write anything there."""
    describe(trace.get_current_span(), {"metadata": metadata})


def note_item(fields: Mapping[str, Any]) -> None:
    """Puts one of a batch's results on its span."""
    trace.get_current_span().add_event("gen_ai.evaluation.result", _attributes(fields))


def _attributes(fields: Mapping[str, Any]) -> dict[str, Any]:
    attributes = {"gen_ai.evaluation.name": "factuality"} if fields.get("verdict") else {}
    for name, value in fields.items():
        if isinstance(value, Mapping):
            attributes |= {f"pinose.{name}.{key}": part for key, part in value.items()}
        elif value is not None:
            attributes[_STANDARD_NAMES.get(name, f"pinose.{name}")] = value
    return attributes


def _otlp_variable(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")


def _exporting_provider(version: str) -> Any:
    """The SDK's provider, or None. A cluster may set the variables for every program, so none stops the server."""
    exporter = os.environ.get("OTEL_TRACES_EXPORTER") or ("otlp" if _otlp_variable("ENDPOINT") else "none")
    protocol = _PROTOCOLS.get(_otlp_variable("PROTOCOL") or "http/protobuf")
    if exporter == "none":
        return None
    if "otlp" not in exporter.split(",") or not protocol:
        log.warning("No spans are sent: OTEL_TRACES_EXPORTER must be otlp, and its protocol http/protobuf or grpc.")
        return None
    try:
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        otlp = import_module(f"opentelemetry.exporter.otlp.proto.{protocol}.trace_exporter")
    except ImportError:
        log.warning("No spans are sent: the OTEL_ variables ask for them, but pinose[otel] is not installed.")
        return None
    defaults = Resource.create({"service.name": "pinose", "service.version": version})
    provider = TracerProvider(resource=defaults.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(otlp.OTLPSpanExporter()))
    return provider
