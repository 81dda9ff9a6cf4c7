"""The library's front door."""

import os
import threading
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from pinose.core.chunks import chunks
from pinose.core.errors import InputError, PinoseError
from pinose.core.request import DetectRequest, Options, parse
from pinose.core.result import Detection, ErrorDetail, Failure
from pinose.models.engine.engine import Engine
from pinose.models.engine.events import Failed
from pinose.models.engine.loading import load_engine
from pinose.models.executors.vllm.server import server_at

ITEMS_AT_ONCE = 32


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
        vllm: str | None = None,
        vllm_api_key: str | None = None,
    ) -> "Detector":
        """Load a probe, by shipped name or by path, and the model that it names.

        `model` says where else that model is, as a hub name or a folder. With `generate=False` only the
        layers that the probe reads are loaded. With `vllm`, the URL of a server that has the model, none is.
        """
        return cls(load_engine(probe, model, device, precision, generate, vllm=server_at(vllm, vllm_api_key)))

    def detect(self, question: str | None = None, response: str | None = None, **options: Unpack[Options]) -> Detection:
        """Score a response. Given only a question, answer it first. Raises `InputError` for a bad request."""
        request = parse(DetectRequest, {"question": question, "response": response, **options})
        with self._lock:
            (outcome,) = self._engine.run([request])
        if isinstance(outcome, Failed):
            raise outcome.error
        return outcome.detection

    def detect_batch(self, items: Iterable[Mapping[str, Any]]) -> list[Detection | Failure]:
        """Each item holds the arguments of `detect`. A bad one gets a `Failure` in its place."""
        return [result for chunk in chunks(items, ITEMS_AT_ONCE) for result in self._detect_chunk(chunk)]

    def _detect_chunk(self, items: list[Mapping[str, Any]]) -> list[Detection | Failure]:
        results: dict[int, Detection | Failure] = {}
        requests: dict[int, DetectRequest] = {}
        for index, item in enumerate(items):
            try:
                requests[index] = parse(DetectRequest, item)
            except InputError as error:
                results[index] = _failure(error)
        with self._lock:
            outcomes = self._engine.run(requests.values())
        for index, outcome in zip(requests, outcomes, strict=True):
            results[index] = _failure(outcome.error) if isinstance(outcome, Failed) else outcome.detection
        return [results[index] for index in range(len(items))]


def _failure(error: PinoseError) -> Failure:
    return Failure(error=ErrorDetail(code=error.code, message=str(error)))
