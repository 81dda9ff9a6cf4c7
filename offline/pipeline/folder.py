"""A build's folder: its manifest, its lock, and its stages' files. docs/formats.md describes them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pinose.core.errors import InputError
from pinose.core.files import replacing

FORMAT_VERSION = 1


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / "manifest.json"
        self.bootstrap = path / "bootstrap.jsonl"
        self.questions = path / "bootstrapped-questions.jsonl"
        self.responses = path / "responses.jsonl"
        self.reviews = path / "reviews.jsonl"
        self.corpus = path / "corpus.jsonl"
        self.probe = path / "probe.safetensors"

    def settings(self) -> dict[str, Any]:
        try:
            manifest = json.loads(self.manifest.read_bytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has format version {manifest['format_version']}. Upgrade PiNose to use it."
                )
            return dict(manifest["settings"])
        except FileNotFoundError:
            raise InputError(f"{self.path} is not a build folder: it has no manifest.json.") from None
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{self.manifest} is damaged.") from None

    @contextmanager
    def claimed(self, settings: Mapping[str, Any]) -> Iterator[None]:
        """Holds the folder for one build with these settings."""
        if self.path.is_file():
            raise InputError(f"{self.path} is a file, and a build needs a folder.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.path / ".lock", timeout=0):  # The system frees it if the process is killed.
                self._check_or_record(settings)
                yield
        except Timeout:
            raise InputError(f"Another build is running in {self.path}.") from None

    def _check_or_record(self, settings: Mapping[str, Any]) -> None:
        stages = (self.bootstrap, self.responses, self.reviews, self.corpus, self.probe)
        made = [path for path in stages if path.exists() and path.stat().st_size]
        if not made:  # With nothing made yet, a first attempt's mistake can be put right in place.
            with replacing(self.manifest) as partial:
                partial.write_text(
                    json.dumps({"format_version": FORMAT_VERSION, "settings": settings}, indent=2) + "\n"
                )
        elif not self.manifest.exists():
            raise InputError(f"{self.path} already holds {made[0].name}, and is not a build folder. Use a new folder.")
        recorded = self.settings()
        for name, value in settings.items():
            if recorded.get(name) != value:
                raise InputError(
                    f"{self.path} was begun with --{name.replace('_', '-')} {recorded.get(name)}, "
                    f"and now it is {value}. Use the same setting, or a new folder."
                )
