"""Writing a file so that it is either whole or as it was."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pinose.core.errors import InputError


def json_line(row: object) -> bytes:
    return (json.dumps(row, ensure_ascii=False) + "\n").encode()


def check_writable(path: Path) -> None:
    """Call before long work, so that a mistyped output path does not waste it."""
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if the block succeeds."""
    check_writable(path)
    if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
        yield path
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
