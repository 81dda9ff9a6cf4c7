"""The library that is compiled from the files in c/. An install without a compiler simply lacks it."""

import ctypes
import functools
from importlib import machinery
from pathlib import Path


@functools.cache
def compiled_library() -> ctypes.CDLL | None:
    paths = (Path(__file__).with_name(f"_kernel{suffix}") for suffix in machinery.EXTENSION_SUFFIXES)
    return next((ctypes.CDLL(str(path)) for path in paths if path.exists()), None)
