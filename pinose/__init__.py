"""Tells in one forward pass whether an LLM's answer is likely to be false.

The names in `__all__` are the public Python interface. Every submodule is internal.
"""

from typing import TYPE_CHECKING

from pinose.client import AsyncClient, Client, ServiceError
from pinose.core.errors import InputError, ModelError, PinoseError, ProbeError, TooLongError
from pinose.core.result import Detection, ErrorDetail, Evidence, Failure, SentenceScore, Span, Timing

if TYPE_CHECKING:
    from pinose.models.engine.detector import Detector

__all__ = [
    "AsyncClient",
    "Client",
    "Detection",
    "Detector",
    "ErrorDetail",
    "Evidence",
    "Failure",
    "InputError",
    "ModelError",
    "PinoseError",
    "ProbeError",
    "SentenceScore",
    "ServiceError",
    "Span",
    "Timing",
    "TooLongError",
]


def __getattr__(name: str) -> "type[Detector]":
    if name == "Detector":  # On first use, because it imports torch.
        from pinose.models.engine.detector import Detector

        return Detector
    raise AttributeError(f"module 'pinose' has no attribute '{name}'")
