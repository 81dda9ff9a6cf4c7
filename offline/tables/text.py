"""A user's file as text."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import chardet

from pinose.core.errors import InputError
from pinose.offline.progress import say
from pinose.offline.tables.cells import clean_text

SAMPLE_BYTES = 16_000_000
MARKS = "\ufeff\x1a"
"""The byte order mark and DOS's end of file, which also stand between files that were joined."""

_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be",
    "cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5",
)  # fmt: skip
"""What spreadsheets and editors save. Among all that chardet knows, a lone symbol is often taken for a rare one's."""


def decoded(file: IO[bytes], path: Path, encoding: str | None) -> IO[str]:
    """The text in the encoding that the user named, or else chardet's. Bytes that it lacks spoil only their cell."""
    if not encoding:
        sample = file.read(SAMPLE_BYTES + 1)
        encoding = chardet.detect(sample, max_bytes=SAMPLE_BYTES, include_encodings=_ENCODINGS)["encoding"]
        if not encoding:
            raise InputError("it is not a text file; save it as xlsx or as UTF-8 text, or give --encoding")
        if not encoding.lower().startswith(("ascii", "utf")):
            say(f"{path}: its encoding is guessed to be {encoding}; if letters come out wrong, give --encoding.")
    file.seek(0)
    try:
        return io.TextIOWrapper(file, "utf-8" if encoding == "ascii" else encoding, errors="surrogateescape")
    except LookupError:
        raise InputError(f"there is no encoding called '{encoding}'") from None


def read_text(path: Path, encoding: str | None = None) -> str:
    """A whole text file, decoded as a table's would be."""
    with naming(path), open_seekable(path) as file, decoded(file, path, encoding) as text:
        return clean_text(text.read().strip(MARKS), "document")


def open_seekable(path: Path) -> IO[bytes]:
    """The file itself, or a copy of a pipe, which can be read only once."""
    if path.is_file():
        return path.open("rb")
    with path.open("rb") as pipe:
        shutil.copyfileobj(pipe, copy := tempfile.TemporaryFile())  # noqa: SIM115
    copy.seek(0)
    return copy


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Names the file in any error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    except UnicodeError as error:
        raise InputError(f"Cannot read {path}: {error}; name its encoding with --encoding.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
