"""The compiled attention for AVX-512, which c/attention.c explains."""

import ctypes
import functools
from collections.abc import Callable

import torch
from torch import Tensor

from pinose.models.runtime.cpu.library import compiled_library

TILE = 8
MIN_ROWS = 16
"""With fewer queries to a key-value head, as when generating, most of the kernel's lanes would be idle."""


class _Heads(ctypes.Structure):
    """As in attention.c."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("heads", ctypes.c_int64),
        ("tokens", ctypes.c_int64),
        ("head_stride", ctypes.c_int64),
        ("token_stride", ctypes.c_int64),
    )

    @classmethod
    def of(cls, heads: Tensor) -> "_Heads":
        return cls(heads.data_ptr(), *heads.shape[:2], *heads.stride()[:2])


@functools.cache
def _compiled_attention() -> Callable[..., None] | None:
    library = compiled_library()
    if library is None or not library.attention_supported():
        return None
    heads, integer = ctypes.POINTER(_Heads), ctypes.c_int64
    library.attention.argtypes = (heads, heads, heads, integer, integer, ctypes.c_float, ctypes.c_void_p, integer)
    library.attention.restype = None
    return library.attention


def fits(query: Tensor, kv: Tensor) -> bool:
    """Whether `attend` can take these, and would be faster than torch."""
    _, heads, tokens, head_size = query.shape
    is_readable = all(part.is_cpu and part.dtype == torch.float32 and part.stride(3) == 1 for part in (query, kv))
    has_rows = tokens * heads // kv.shape[1] >= MIN_ROWS
    return is_readable and has_rows and head_size % TILE == 0 and _compiled_attention() is not None


def attend(query: Tensor, kv: Tensor, scale: float | None, window: int | None) -> Tensor:
    """Causal attention of the last tokens. Shapes as for `attention.attend`."""
    attention = _compiled_attention()
    assert attention is not None
    _, heads, tokens, head_size = query.shape
    result = query.new_empty(1, tokens, heads, head_size)
    attention(
        _Heads.of(query[0]),
        _Heads.of(kv[0]),
        _Heads.of(kv[1]),
        head_size,
        min(window or kv.shape[2], kv.shape[2]),
        scale or head_size**-0.5,
        result.data_ptr(),
        torch.get_num_threads(),
    )
    return result.transpose(1, 2)
