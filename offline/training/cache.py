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
from pinose.models.probe.features import Features, FeatureSpec, extract
from pinose.models.probe.inputs import TokenizedInput
from pinose.models.runtime.backbone import Backbone
from pinose.offline.progress import progress

_Item = TypeVar("_Item")

INPUTS_AT_ONCE = 128

Group = list[TokenizedInput]
RemoteExtraction = Callable[[FeatureSpec, list[Group]], Iterable[tuple[Group, list[Features]]]]
"""Gives each group of inputs back with its features, in any order."""


def _key(backbone: Backbone, *parts: object) -> bytes:
    return hashlib.sha256(repr((backbone.weights_id, backbone.precision, *parts)).encode()).digest()


def _feature_keys(backbone: Backbone, spec: FeatureSpec, text: TokenizedInput) -> list[bytes]:
    """Each layer and pooling is stored apart, so that any mix of them can be reused."""
    stem = _key(backbone, text.segments)[:20]
    return [stem + f"{layer}{pooling}".encode() for layer, pooling in spec.keys]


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
        backbone: Backbone,
        label: str,
        items: Sequence[_Item],
        compute: Callable[[list[_Item]], Sequence[Any]],
        at_once: int,
    ) -> list[Any]:
        """What `compute` gives for each item, as JSON values. `label` tells one computation from another."""
        keys = [_key(backbone, label, item) for item in items]
        missing = self._missing(keys)
        pending = {key: item for key, item in zip(keys, items, strict=True) if key in missing}
        with progress(label, len(pending)) as bar:
            for part in chunks(pending, at_once):
                computed = compute([pending[key] for key in part])
                self._put(zip(part, (json.dumps(value).encode() for value in computed), strict=True))
                bar.update(len(part))
        return [json.loads(value) for value in self._get(keys)]

    def fill(
        self,
        backbone: Backbone,
        spec: FeatureSpec,
        inputs: Sequence[TokenizedInput],
        extract_remotely: RemoteExtraction | None = None,
    ) -> None:
        """Compute and store the features that are missing."""
        keys = functools.partial(_feature_keys, backbone, spec)
        missing = self._missing(key for text in inputs for key in keys(text))
        pending = sorted({text for text in inputs if missing.intersection(keys(text))}, key=lambda text: text.segments)
        groups = list(chunks(pending, INPUTS_AT_ONCE))
        here = ((group, extract(backbone, spec, group)) for group in groups)
        with progress("Reading hidden states", len(pending), quiet=len(groups) <= 4) as bar:
            for group, rows in extract_remotely(spec, groups) if extract_remotely and groups else here:
                vectors = (features[key].numpy().tobytes() for features in rows for key in spec.keys)
                self._put(zip((key for text in group for key in keys(text)), vectors, strict=True))
                bar.update(len(group))

    def features(
        self,
        backbone: Backbone,
        spec: FeatureSpec,
        inputs: Sequence[TokenizedInput],
        extract_remotely: RemoteExtraction | None = None,
    ) -> list[Features]:
        """As `features.extract`."""
        self.fill(backbone, spec, inputs, extract_remotely)
        stored = self._get(key for text in inputs for key in _feature_keys(backbone, spec, text))
        vectors = [torch.tensor(np.frombuffer(value, np.float32)).view(-1, backbone.hidden_size) for value in stored]
        return [dict(zip(spec.keys, own, strict=True)) for own in chunks(vectors, len(spec.keys))]


class NoCache:
    """A cache that keeps nothing, for timing the work itself."""

    features = staticmethod(extract)

    def values(
        self,
        backbone: Backbone,
        label: str,
        items: Sequence[_Item],
        compute: Callable[[list[_Item]], Sequence[Any]],
        at_once: int,
    ) -> list[Any]:
        return list(compute(list(items)))
