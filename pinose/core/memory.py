"""Running out of memory, as one line that gives the way out. Imports no torch."""

from collections.abc import Iterator
from contextlib import contextmanager

from pinose.core.errors import ModelError

_ON_A_GPU = (
    "The GPU is out of memory. Stop other programs that use it, or choose a smaller model, "
    "half precision (--precision auto) or --device cpu."
)
_ON_THE_CPU = "The machine is out of memory. Choose a smaller model, or int8 (--precision auto)."


def out_of_memory_message(error: BaseException) -> str | None:
    """None for any other error. torch reports most of these as a plain RuntimeError, so the text decides."""
    text = str(error) if isinstance(error, RuntimeError) else ""
    if isinstance(error, MemoryError) or "DefaultCPUAllocator" in text:
        return _ON_THE_CPU
    return _ON_A_GPU if "out of memory" in text or "CUBLAS_STATUS_ALLOC_FAILED" in text else None


@contextmanager
def explaining_out_of_memory() -> Iterator[None]:
    """Turns running out of memory into a ModelError."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if message := out_of_memory_message(error):
            raise ModelError(message) from error
        raise
