"""The one way of writing a file: checked first, never over an input, whole or not at all, and kept private."""

import errno
import json
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pinose.core.errors import InputError

PRIVATE = 0o600


class Output:
    """A file that is to be written. Make it before the work, since that is when a bad path is refused.

    `inputs` are what the command reads. Those that name no file, such as a shipped probe, are passed over.
    """

    def __init__(self, path: Path, inputs: Iterable[Path | str | None] = ()) -> None:
        self.path = path
        self.inputs = [Path(source) for source in inputs if source and Path(source).exists()]
        self._target = Path(os.path.realpath(path))
        self._is_stream = path.exists() and not path.is_file()
        self._check()

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yields a path to write to, which takes the output's place if the block succeeds."""
        if self._is_stream:  # A device or a pipe must not be replaced.
            yield self.path
            return
        with self._private_folder() as folder:
            partial = Path(folder) / self._target.name
            yield partial
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            self._set_permissions(partial)
            partial.replace(self._target)

    def _check(self) -> None:
        if self.path.is_dir():
            raise InputError(f"Cannot write {self.path}: it is a folder.")
        if self._is_stream:
            return
        if not self.path.parent.is_dir():
            raise InputError(f"Cannot write {self.path}: there is no folder {self.path.parent}.")
        if self.path.exists():
            if source := next(filter(self.path.samefile, self.inputs), None):
                raise InputError(f"The output would replace {source}. Give it another name.")
            if not os.access(self.path, os.W_OK):
                raise InputError(f"Cannot write {self.path}: it is read-only.")
        self._private_folder().cleanup()

    def _private_folder(self) -> TemporaryDirectory[str]:
        """Each run has its own, so two runs cannot mix their rows, and nobody else can read an unfinished file."""
        try:
            return TemporaryDirectory(prefix=".pinose-", suffix=".partial", dir=self._target.parent)
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: its folder takes no new file ({error.strerror}).") from None

    def _set_permissions(self, partial: Path) -> None:
        """Those of the file that is replaced, less the access of anyone who cannot read an input."""
        earlier = self._target.stat() if self._target.exists() else partial.stat()
        if hasattr(os, "chown"):
            with suppress(OSError):  # Only root may give a file away, and only a member may give it to a group.
                os.chown(partial, -1, earlier.st_gid)
                os.chown(partial, earlier.st_uid, -1)
        group = partial.stat().st_gid
        mode = stat.S_IMODE(earlier.st_mode)
        for source in [earlier, *(path.stat() for path in self.inputs if path.exists())]:
            if not source.st_mode & stat.S_IROTH:
                shares_group = source.st_mode & stat.S_IRGRP and source.st_gid == group
                mode &= stat.S_IRWXU | (stat.S_IRWXG if shares_group else 0)
        partial.chmod(mode)


def replacing(path: Path, inputs: Iterable[Path | str | None] = ()) -> AbstractContextManager[Path]:
    """An `Output` that is written at once."""
    return Output(path, inputs).replacing()


def make_private(path: Path) -> None:
    """Creates a file that is changed in place, such as a database, or closes one that exists to other users."""
    path.touch(PRIVATE)
    path.chmod(PRIVATE)


def append_line(path: Path, line: bytes) -> None:
    """Writes the whole line or none of it, to a private file. It is opened each time, so renaming rotates it."""
    if path.is_file():
        make_private(path)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, PRIVATE), "ab", buffering=0) as file:
        written = file.write(line) if line else 0
        if written < len(line):  # The disk has filled. Half a line would spoil the next one too.
            file.truncate(file.tell() - written)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def json_line(row: object) -> bytes:
    return (json.dumps(row, ensure_ascii=False) + "\n").encode()
