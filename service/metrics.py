"""What Prometheus scrapes. docs/operations.md says what each series means."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from pinose.core.result import Detection

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"pinose_{name}", meaning, labels, registry=registry)

        def histogram(name: str, meaning: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"pinose_{name}", meaning, labels, registry=registry, buckets=buckets)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"pinose_{name}", meaning, registry=registry)

        self.requests = counter("requests", "Requests answered.", "route", "status")
        self.duration = histogram("request_duration_seconds", "From first byte to last.", _SECONDS, "route")
        self.stage = histogram("stage_duration_seconds", "An item's time in each stage.", _SECONDS, "stage")
        self.batch_size = histogram("batch_size", "Items scored together.", (1, 2, 4, 8, 16, 32, 64, 128))
        self.factuality = histogram("factuality", "Scores given.", tuple(n / 10 for n in range(1, 11)))
        self.tokens = counter("tokens", "Tokens scored or generated.", "kind")
        self.flagged = counter("flagged", "Responses below their threshold.")
        self.skipped = counter("skipped", "Responses with nothing to check.", "reason")
        self.dropped = counter("dropped", "Items refused or given up.", "reason")
        self.unscored = counter("unscored", "Upstream replies relayed without a verdict.")
        self.queue_depth = gauge("queue_depth", "Items admitted and not yet answered.")
        self.generations = gauge("active_generations", "Texts being generated.")
        self.ready = gauge("ready", "1 while the server takes work.")
        self.model = Info("pinose_model", "What is loaded.", registry=registry)
        # A series that first appears at 1 shows no increase, so alerts would miss the first event.
        for reason in ("overloaded", "deadline_exceeded", "client_left"):
            self.dropped.labels(reason)

    def record(self, detection: Detection) -> None:
        for stage, milliseconds in detection.timing_ms:
            if stage != "generate" or detection.generated:
                self.stage.labels(stage).observe(milliseconds / 1000)
        if detection.factuality is None:
            self.skipped.labels(detection.skip_reason).inc()
        else:
            self.factuality.observe(detection.factuality)
            self.flagged.inc(bool(detection.flagged))
