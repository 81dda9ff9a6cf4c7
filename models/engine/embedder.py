"""A small multilingual model that tells how alike two texts are in meaning. It is loaded at its first use."""

import functools
import logging
import os
import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

from pinose.core.errors import first_line
from pinose.models.executors.hub import without_loading_bar

VARIABLE = "PINOSE_EMBEDDER"
"""The folder of a mean-pooled sentence-transformers model, or "off"."""
MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
FILES = ("config.json", "tokenizer.json", "model.safetensors")
MOST_TOKENS = 128
"""What the model was trained on. It also bounds the cost of one text."""
KEPT_VECTORS = 4096
SECONDS_FOR_AN_ANSWER, SECONDS_FOR_THE_DOWNLOAD = 2.0, 20.0
"""How long the first use waits for the hub. Later ones never wait, and a slower download goes on behind them."""

log = logging.getLogger(__name__)


class Embedder:
    """Runs on the CPU. If the model cannot be had, `is_ready` is false and `problem` says why."""

    def __init__(self, choice: str = "") -> None:
        self.problem: str | None = None
        self.vector = functools.lru_cache(KEPT_VECTORS)(self._vector)
        self._is_off = choice == "off"
        self._folder = Path(choice) if choice else None
        self._lock = threading.Lock()
        self._has_looked = self._has_tried_loading = False
        self._tokenizer: Any = None
        self._model: Any = None

    def is_ready(self) -> bool:
        """Loads the model, if it has yet to be."""
        if self._is_off:
            return False
        with self._lock:
            if not self._folder and not self._has_looked:
                self._has_looked = True
                self._look_for_files()
            if self._folder and not self._has_tried_loading:
                self._has_tried_loading = True
                self._load(self._folder)
        return self._model is not None

    def _vector(self, text: str) -> NDArray[np.float32]:
        """Of length 1. Each text has a pass to itself, so that its vector never depends on the others."""
        ids = self._tokenizer.encode(text[: 16 * MOST_TOKENS].encode(errors="replace").decode()).ids
        with torch.inference_mode():
            states = self._model(torch.tensor([ids])).last_hidden_state[0]
            return torch.nn.functional.normalize(states.mean(0), dim=0).numpy()

    def _look_for_files(self) -> None:
        try:
            self._folder = _fetch(*FILES, local_files_only=True)
        except OSError:
            self.problem = "the embedding model has yet to be downloaded"
            answered = threading.Event()
            download = threading.Thread(target=self._download, args=[answered], daemon=True)
            download.start()
            if answered.wait(SECONDS_FOR_AN_ANSWER):
                download.join(SECONDS_FOR_THE_DOWNLOAD)

    def _download(self, answered: threading.Event) -> None:
        log.info("Downloading %s (480 MB), to search long documents by meaning.", MODEL)
        try:
            _fetch(FILES[0])
            answered.set()
            self._folder = _fetch(*FILES)
        except Exception as error:  # The hub's client passes on those of its HTTP library too.
            self._fail("downloaded", error)
        answered.set()

    def _load(self, folder: Path) -> None:
        from transformers import AutoModel  # On vLLM, nothing else needs the memory that this takes.

        try:
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._tokenizer.no_padding()
            self._tokenizer.enable_truncation(MOST_TOKENS)
            with without_loading_bar():
                self._model = AutoModel.from_pretrained(
                    folder, dtype=torch.float32, trust_remote_code=False, use_kernels=False
                )
            self.problem = None
        except Exception as error:  # tokenizers raises nothing narrower.
            self._fail("loaded", error)

    def _fail(self, step: str, error: Exception) -> None:
        self.problem = f"the embedding model could not be {step}"
        log.warning("Long documents are searched by their words alone: %s. %s", self.problem, first_line(error))


def _fetch(*files: str, local_files_only: bool = False) -> Path:
    """The folder that holds the files."""
    paths = [hf_hub_download(MODEL, file, revision=REVISION, local_files_only=local_files_only) for file in files]
    return Path(paths[0]).parent


@functools.cache
def shared_embedder() -> Embedder:
    return Embedder(os.environ.get(VARIABLE, ""))
