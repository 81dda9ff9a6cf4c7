"""The library's front door."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, Unpack

from pinose.core.chunks import chunks
from pinose.core.errors import PinoseError
from pinose.core.request import DetectRequest, Options, parse
from pinose.core.result import Detection, ErrorDetail, Failure
from pinose.models.engine.job import Engine, Job, score
from pinose.models.probe.file import choose_probe
from pinose.models.runtime import generation
from pinose.models.runtime.backbone import Backbone
from pinose.models.runtime.cuda.graphs import BUCKETS

ITEMS_AT_ONCE = 32

_In = TypeVar("_In")
_Out = TypeVar("_Out")


def load_engine(
    probe: str | os.PathLike[str] | None = None,
    model: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    generate: bool = True,
) -> Engine:
    chosen = choose_probe(probe, model)
    name = model or chosen.model.id
    revision = chosen.model.revision if name == chosen.model.id else None
    depth = None if generate else chosen.depth
    backbone = Backbone.load(name, revision, device=device, precision=precision, depth=depth)
    chosen.check_fits(backbone)
    return Engine(backbone, chosen)


def warm_up(engine: Engine) -> None:
    """Read each opening and, on a GPU, record each bucket's graph, so that no request pays for it."""
    backbone = engine.backbone
    for head in engine.probe.heads.values():
        opening, filler = (
            backbone.tokenizer.encode_prefix(head.view.template.opening),
            backbone.tokenizer.encode("a")[:1],
        )
        for size in BUCKETS if backbone.graphs else BUCKETS[:1]:
            if len(opening) + size <= backbone.context_length:
                backbone.states([(opening, filler * size)], head.view.layers)
    if backbone.can_generate:
        run(engine, [Job(engine, DetectRequest(question="Why?", max_tokens=2))])


def run(engine: Engine, jobs: list[Job]) -> None:
    generation.finish(engine.backbone, [job.generation for job in jobs if job.generation])
    for job in jobs:
        if job.generation:
            job.read()
    score(engine, jobs)


class Detector:
    """A model and its probe, in this process. Make one with `Detector.load`. Threads may share it."""

    def __init__(self, engine: Engine) -> None:
        """Internal."""
        self._engine = engine
        self._lock = threading.Lock()

    @classmethod
    def load(
        cls,
        probe: str | os.PathLike[str] | None = None,
        *,
        model: str | None = None,
        device: str = "auto",
        precision: str = "auto",
        generate: bool = True,
    ) -> "Detector":
        """Load a probe, by shipped name or by path, and the model that it names.

        `model` says where else that model is, as a hub name or a folder. With `generate=False` only the
        layers that the probe reads are loaded.
        """
        return cls(load_engine(probe, model, device, precision, generate))

    def detect(self, question: str | None = None, response: str | None = None, **options: Unpack[Options]) -> Detection:
        """Score a response. Given only a question, answer it first. Raises `InputError` for a bad request."""
        request = parse(DetectRequest, {"question": question, "response": response, **options})
        with self._lock:
            job = Job(self._engine, request)
            run(self._engine, [job])
        return job.result()

    def detect_batch(self, items: Iterable[Mapping[str, Any]]) -> list[Detection | Failure]:
        """Each item holds the arguments of `detect`. A bad one gets a `Failure` in its place."""
        return [result for chunk in chunks(items, ITEMS_AT_ONCE) for result in self._detect_chunk(chunk)]

    def _detect_chunk(self, items: list[Mapping[str, Any]]) -> list[Detection | Failure]:
        with self._lock:
            jobs = [_or_failure(lambda item: Job(self._engine, parse(DetectRequest, item)), one) for one in items]
            run(self._engine, [job for job in jobs if isinstance(job, Job)])
        return [_or_failure(Job.result, job) if isinstance(job, Job) else job for job in jobs]


def _or_failure(work: Callable[[_In], _Out], given: _In) -> _Out | Failure:
    try:
        return work(given)
    except PinoseError as error:
        return Failure(error=ErrorDetail(code=error.code, message=str(error)))
