"""What Prometheus scrapes. docs/operations.md says what each series means."""

from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from pinose.core.result import Detection, Verdict
from pinose.models.engine.engine import Engine
from pinose.models.engine.events import StepCounts

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)
_TENTHS = tuple(tenths / 10 for tenths in range(1, 11))


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"pinose_{name}", meaning, labels, registry=registry)

        def counter_by(name: str, meaning: str, label: str, values: tuple[str, ...]) -> Counter:
            """Starts each series at 0: one that first appears at 1 shows no increase, so alerts would miss it."""
            family = counter(name, meaning, label)
            for value in values:
                family.labels(value)
            return family

        def histogram(name: str, meaning: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"pinose_{name}", meaning, labels, registry=registry, buckets=buckets)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"pinose_{name}", meaning, registry=registry)

        self.requests = counter("requests", "Requests answered.", "route", "status")
        self.duration = histogram("request_duration_seconds", "From first byte to last.", _SECONDS, "route")
        self.stage = histogram("stage_duration_seconds", "An item's time in each stage.", _SECONDS, "stage")
        self.upstream = histogram("upstream_duration_seconds", "A call, to its last byte.", _SECONDS, "route")
        self.batch_size = histogram("batch_size", "Items scored together.", (1, 2, 4, 8, 16, 32, 64, 128))
        self.tokens = counter("tokens", "Tokens scored, read as a prompt, or generated.", "kind")
        self.dropped = counter_by(
            "dropped", "Items refused or given up.", "reason", ("overloaded", "deadline_exceeded", "client_left")
        )
        self.queue_depth = gauge("queue_depth", "Items admitted and not yet answered.")
        self.queue_bytes = gauge("queue_bytes", "Bytes of request bodies that are held.")
        self.generations = gauge("active_generations", "Texts being generated.")
        self.ready = gauge("ready", "1 while the server takes work.")
        self.model = Info("pinose_model", "What is loaded.", registry=registry)

        self.factuality = histogram("factuality", "Scores given.", _TENTHS, "policy")
        self.verdicts = counter("verdicts", "Responses scored.", "policy", "verdict", "basis")
        self.flagged = counter("flagged", "Responses below their threshold.", "policy")
        self.skipped = counter("skipped", "Responses with nothing to check.", "policy", "reason")
        self.feedback = counter("feedback", "Labels sent by callers.", "policy", "label")

        self.unscored = counter("unscored", "Chat answers that got no verdict.", "policy")
        self.actions = counter("actions", "What was done with chat answers.", "policy", "action")
        self.repair_attempts = counter("repair_attempts", "New answers asked for in place of flagged ones.", "policy")
        self.second_opinion_calls = counter_by(
            "second_opinion_calls", "Extra answers asked of the upstream.", "outcome", ("ok", "failed", "late")
        )
        self.second_opinion_tokens = counter_by(
            "second_opinion_tokens", "Their tokens, as the upstream counts them.", "kind", ("prompt", "completion")
        )
        self.audit_rows = counter_by("audit_rows", "Rows for the audit log.", "outcome", ("written", "lost"))
        self.feedback_rows = counter_by("feedback_rows", "Rows for the feedback file.", "outcome", ("written", "lost"))
        self.litellm_misses = counter("litellm_question_misses", "Answers from LiteLLM whose question was not known.")
        self.litellm_unfinished = counter("litellm_unfinished_answers", "Streams' texts that LiteLLM sent half done.")

    def add_policy(self, policy: str) -> None:
        """Starts its series at 0, as `counter_by` does."""
        for family in (self.factuality, self.flagged, self.unscored, self.repair_attempts):
            family.labels(policy)
        for verdict, basis in product(get_args(Verdict), ("knowledge", "context")):
            self.verdicts.labels(policy, verdict, basis)
        for action in ("allow", "report", "annotate", "repair", "block"):
            self.actions.labels(policy, action)
        for label in ("right", "wrong"):
            self.feedback.labels(policy, label)

    def record_model(self, engine: Engine) -> None:
        model = engine.model
        self.model.info(
            {
                "model": model.name,
                "revision": model.revision or "",
                "probe": engine.probe.name,
                "device": model.device,
                "precision": model.precision,
            }
        )

    def record_step(self, step: StepCounts) -> None:
        if step.scored_requests:
            self.batch_size.observe(step.scored_requests)
        self.tokens.labels("scored").inc(step.scored_tokens)
        self.tokens.labels("prompt").inc(step.prompt_tokens)
        self.tokens.labels("generated").inc(step.generated_tokens)

    def record_timing(self, detection: Detection) -> None:
        for stage, milliseconds in detection.timing_ms:
            if stage != "generate" or detection.generated:
                self.stage.labels(stage).observe(milliseconds / 1000)

    def record_verdict(self, policy: str, detection: Detection) -> None:
        """Counts a detection in its final form, which is after any second opinion."""
        if detection.factuality is None:
            self.skipped.labels(policy, detection.skip_reason).inc()
            return
        self.factuality.labels(policy).observe(detection.factuality)
        self.verdicts.labels(policy, detection.verdict, detection.basis).inc()
        self.flagged.labels(policy).inc(bool(detection.flagged))
