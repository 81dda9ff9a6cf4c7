"""A build's folder: its manifest, its lock, and its stages' files. docs/formats.md describes them."""

import json
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pinose.core.errors import InputError
from pinose.core.files import replacing

FORMAT_VERSION = 3


@contextmanager
def _as_private_as(inputs: Iterable[Path]) -> Iterator[None]:
    """Stages append to their files, and SQLite makes its own, so the process's mask is what reaches them all."""
    files = [path for given in inputs for path in (given, *given.rglob("*"))]
    usual = os.umask(0o077)
    if all(path.stat().st_mode & stat.S_IROTH for path in files if path.exists()):
        os.umask(usual)
    try:
        yield
    finally:
        os.umask(usual)


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / "manifest.json"
        self.bootstrap = path / "bootstrap.jsonl"
        self.questions = path / "bootstrapped-questions.jsonl"
        self.responses = path / "responses.jsonl"
        self.reviews = path / "reviews.jsonl"
        self.answer_checks = path / "answer-checks.jsonl"
        self.replies = path / "replies.jsonl"
        self.twins = path / "twins.jsonl"
        self.checks = path / "checks.jsonl"
        self.documents = path / "documents.jsonl"
        self.document_claims = path / "document-claims.jsonl"
        self.corpus = path / "corpus.jsonl"
        self.probe = path / "probe.safetensors"

    def _read_manifest(self) -> tuple[int, dict[str, Any]]:
        try:
            manifest = json.loads(self.manifest.read_bytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has format version {manifest['format_version']}. Upgrade PiNose to use it."
                )
            return manifest["format_version"], {**manifest["settings"], "model": manifest["settings"]["model"]}
        except FileNotFoundError:
            raise InputError(f"{self.path} is not a build folder: it has no manifest.json.") from None
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{self.manifest} is damaged, or is another program's. Use a new folder.") from None

    def settings(self) -> dict[str, Any]:
        """As this release would have recorded them. One that an earlier release lacked is left out."""
        version, settings = self._read_manifest()
        if version < FORMAT_VERSION:
            settings["recipe"] = "paper" if settings.get("recipe") == "paper" else "default"
            for name in ("requests", "num_documents"):  # These were checksums of lists that ship with PiNose.
                settings.pop(name, None)
        return settings

    def has_lost_its_recipe(self) -> bool:
        """Whether it was begun with a recipe for short answers alone, which format 1 called its default."""
        version, settings = self._read_manifest()
        return (version, settings.get("recipe")) in ((1, "default"), (2, "answers"))

    def keeps_every_answer(self) -> bool:
        """Whether it was begun in a format whose default recipe made a row of each answer that was voted on."""
        return self._read_manifest()[0] < FORMAT_VERSION

    def _made_files(self) -> list[Path]:
        answers = (self.bootstrap, self.questions, self.responses, self.reviews, self.answer_checks)
        chats = (self.replies, self.twins, self.checks, self.documents, self.document_claims)
        return [path for path in (*answers, *chats, self.corpus, self.probe) if path.exists() and path.stat().st_size]

    @contextmanager
    def claimed(self, settings: Mapping[str, Any], inputs: Iterable[Path] = ()) -> Iterator[None]:
        """Holds the folder for one build with these settings. Its files are no more open than its `inputs`."""
        if self.path.is_file():
            raise InputError(f"{self.path} is a file, and a build needs a folder.")
        if self.manifest.exists():
            self._read_manifest()
        try:
            with _as_private_as(inputs):
                self.path.mkdir(parents=True, exist_ok=True)
                with FileLock(self.path / ".lock", timeout=0):  # The system frees it if the process is killed.
                    self._check_or_record(settings)
                    yield
        except Timeout:
            raise InputError(f"Another build is running in {self.path}.") from None

    def _check_or_record(self, settings: Mapping[str, Any]) -> None:
        made = self._made_files()
        if not made:  # With nothing made yet, a first attempt's mistake can be put right in place.
            with replacing(self.manifest) as partial:
                partial.write_text(
                    json.dumps({"format_version": FORMAT_VERSION, "settings": settings}, indent=2) + "\n"
                )
        elif not self.manifest.exists():
            raise InputError(f"{self.path} already holds {made[0].name}, and is not a build folder. Use a new folder.")
        recorded = self.settings()
        for name, value in settings.items():
            if recorded.get(name, value) != value:
                raise InputError(
                    f"{self.path} was begun with --{name.replace('_', '-')} {recorded.get(name)}, "
                    f"and now it is {value}. Use the same setting, or a new folder."
                )
