"""A user's file as text."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TextIO

import charset_normalizer

from pinose.core.errors import InputError

_UNICODE = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_ENCODINGS = [*_UNICODE, "cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5"]
"""Unicode, and Windows' code page for each script. Other Latin ones would often be taken for the far commoner 1252."""
_JSON_ENCODINGS = [*_UNICODE, "cp1252"]
"""JSON is Unicode by its standard, but Python on Windows writes the code page unless it is told otherwise."""

_SAMPLE_RUNS, _RUN_BYTES = 64, 512
_BLOCK_CHARACTERS = 8192
_BYTE_ORDER_MARK = "\ufeff"
_DOS_END_OF_FILE = "\x1a"


@dataclass(frozen=True)
class TextFile:
    """Each method reads the file anew. Bytes that a named encoding lacks spoil only their own cell."""

    path: Path
    encoding: str

    def _open(self) -> TextIO:
        return self.path.open(encoding=self.encoding, errors="surrogateescape", newline="")

    def lines(self) -> Iterator[str]:
        """The lines with their endings, without the marks that stand between files that were joined."""
        with self._open() as file:
            for line in file:
                yield line.strip(_BYTE_ORDER_MARK + _DOS_END_OF_FILE) or "\n"

    def blocks(self) -> Iterator[str]:
        """The text in pieces of a bounded size. They end with a line if they can, where a parser drops its buffer."""
        with self._open() as file:
            block = file.read(1).removeprefix(_BYTE_ORDER_MARK) + file.read(_BLOCK_CHARACTERS)
            while block:
                yield block + file.readline(_BLOCK_CHARACTERS)
                block = file.read(_BLOCK_CHARACTERS)

    def start(self) -> str:
        """The text's beginning, from its first visible character."""
        return next(self.blocks(), "").lstrip()


def _runs(file: BinaryIO) -> Iterator[bytearray]:
    """The file in parts that cut no character, in any encoding: each ends on a fourth byte that is below "0"."""
    while run := bytearray(file.read(_RUN_BYTES)):
        while run[-1] >= ord("0") and (more := file.read(4)):
            run += more
        yield run


def _sample(path: Path) -> bytes:
    """The file's start, and its first parts that are not ASCII. The library would hold a whole file in memory."""
    with path.open("rb") as file:
        telling = (run for number, run in enumerate(_runs(file)) if number == 0 or not run.isascii())
        return b"".join(itertools.islice(telling, _SAMPLE_RUNS))


def text_file(path: Path, encoding: str | None, tell: Callable[[str], None]) -> TextFile:
    """The file in the encoding that the user named, or else that charset-normalizer finds. `tell` hears of a guess."""
    if encoding:
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(f"there is no encoding called '{encoding}'") from None
        return TextFile(path, encoding)
    match = charset_normalizer.from_bytes(
        _sample(path),
        cp_isolation=_JSON_ENCODINGS if path.suffix.lower() in (".json", ".jsonl") else _ENCODINGS,
        threshold=math.inf,  # Under any limit, a file that is rich in symbols is read against its byte order mark.
        preemptive_behaviour=False,  # "charset=..." in a cell says nothing of the file.
    ).best()
    if match is None:
        raise InputError("it is not text in a known encoding; save it as UTF-8 or xlsx, or give --encoding")
    if not match.bom and match.encoding not in ("ascii", "utf_8"):
        tell(f"its encoding is guessed to be {match.encoding}; if letters come out wrong, name it with --encoding")
    return TextFile(path, match.encoding)
