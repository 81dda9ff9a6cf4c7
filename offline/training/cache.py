"""Results that are slow to compute, kept in one SQLite file so that a second run takes seconds."""

import functools
import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from pinose.core.chunks import chunks
from pinose.core.errors import InputError
from pinose.core.files import make_private
from pinose.models.executors.base import Executor, Model, Reading, TokenizedInput, read_now
from pinose.models.executors.blocking import BlockingExecutor
from pinose.models.executors.pooling import Features
from pinose.offline.progress import progress

_Item = TypeVar("_Item")

INPUTS_AT_ONCE = 128

ReadGroups = Callable[[list[Reading]], Iterable[tuple[Reading, list[Features]]]]
"""Gives each reading back with its features, in any order, as a cluster does."""


def _key(model: Model, *parts: object) -> bytes:
    return hashlib.sha256(repr((model.weights_id, model.precision, *parts)).encode()).digest()


def _feature_keys(model: Model, reading: Reading, text: TokenizedInput) -> list[bytes]:
    """Each layer and pooling is stored apart, so that any mix of them can be reused."""
    stem = _key(model, text.segments)[:20]
    return [stem + f"{layer}{pooling}".encode() for layer, pooling in reading.keys]


class Cache:
    """A value is found by the weights, the precision and the exact tokens or text that gave it."""

    def __init__(self, folder: Path | None) -> None:
        folder = folder or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pinose"
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / "cache.sqlite"
        make_private(self._path)  # It holds generated answers, and states from which users' text could be recovered.
        with self._transaction() as database:
            database.execute("CREATE TABLE IF NOT EXISTS cache (key BLOB PRIMARY KEY, value BLOB NOT NULL)")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            database = sqlite3.connect(self._path, timeout=60)
            try:
                with database:
                    yield database
            finally:
                database.close()
        except sqlite3.Error as error:
            raise InputError(f"Cannot use the cache {self._path}: {error}. It is safe to delete.") from None

    def _missing(self, keys: Iterable[bytes]) -> set[bytes]:
        with self._transaction() as database:
            return {key for key in keys if not database.execute("SELECT 1 FROM cache WHERE key = ?", [key]).fetchone()}

    def _get(self, keys: Iterable[bytes]) -> Iterator[bytes]:
        with self._transaction() as database:
            for key in keys:
                yield database.execute("SELECT value FROM cache WHERE key = ?", [key]).fetchone()[0]

    def _put(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO cache VALUES (?, ?)", entries)

    def values(
        self,
        model: Model,
        label: str,
        items: Sequence[_Item],
        compute: Callable[[list[_Item]], Sequence[Any]],
        at_once: int,
    ) -> list[Any]:
        """What `compute` gives for each item, as JSON values. `label` tells one computation from another."""
        keys = [_key(model, label, item) for item in items]
        missing = self._missing(keys)
        pending = {key: item for key, item in zip(keys, items, strict=True) if key in missing}
        with progress(label, len(pending)) as bar:
            for part in chunks(pending, at_once):
                computed = compute([pending[key] for key in part])
                self._put(zip(part, (json.dumps(value).encode() for value in computed), strict=True))
                bar.update(len(part))
        return [json.loads(value) for value in self._get(keys)]

    def over(self, executor: Executor, read_groups: ReadGroups | None = None) -> Executor:
        """An executor that gives stored features. What is missing is read by `executor`, or else by `read_groups`."""
        return BlockingExecutor(executor, functools.partial(self.features, executor, read_groups=read_groups))

    def fill(self, executor: Executor, reading: Reading, read_groups: ReadGroups | None = None) -> None:
        """Compute and store the features that are missing."""
        keys = functools.partial(_feature_keys, executor.model, reading)
        missing = self._missing(key for text in reading.inputs for key in keys(text))
        pending = {text for text in reading.inputs if missing.intersection(keys(text))}
        in_order = sorted(pending, key=lambda text: text.segments)
        groups = [Reading(group, reading.layers, reading.poolings) for group in chunks(in_order, INPUTS_AT_ONCE)]
        here = ((group, read_now(executor, group)) for group in groups)
        with progress("Reading hidden states", len(pending), quiet=len(groups) <= 4) as bar:
            for group, rows in read_groups(groups) if read_groups and groups else here:
                vectors = (features[key].numpy().tobytes() for features in rows for key in reading.keys)
                self._put(zip((key for text in group.inputs for key in keys(text)), vectors, strict=True))
                bar.update(len(group.inputs))

    def features(self, executor: Executor, reading: Reading, read_groups: ReadGroups | None = None) -> list[Features]:
        self.fill(executor, reading, read_groups)
        model = executor.model
        stored = self._get(key for text in reading.inputs for key in _feature_keys(model, reading, text))
        vectors = [torch.tensor(np.frombuffer(value, np.float32)).view(-1, model.hidden_size) for value in stored]
        return [dict(zip(reading.keys, own, strict=True)) for own in chunks(vectors, len(reading.keys))]


class NoCache:
    """A cache that keeps nothing, for timing the work itself."""

    def over(self, executor: Executor) -> Executor:
        return executor

    def values(
        self,
        model: Model,
        label: str,
        items: Sequence[_Item],
        compute: Callable[[list[_Item]], Sequence[Any]],
        at_once: int,
    ) -> list[Any]:
        return list(compute(list(items)))
