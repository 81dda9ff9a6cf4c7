"""A small natural language inference model, for the `nli` judge and the SelfCheckGPT-NLI baseline."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from pinose.core.chunks import chunks
from pinose.core.errors import ModelError, first_line
from pinose.models.executors.hub import cached_first, read_tokenizer
from pinose.models.executors.local.hardware import choose_device

DEFAULT_NLI = "cross-encoder/nli-MiniLM2-L6-H768"
LABELS = ("entailment", "neutral", "contradiction")


def _read(name: str, **source: Any) -> tuple[Any, Any]:
    model = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32, use_kernels=False, **source)
    return read_tokenizer(name, **source), model


class Nli:
    def __init__(self, name: str = DEFAULT_NLI, device: str = "auto") -> None:
        self._device = choose_device(device)
        try:
            self._tokenizer, model = cached_first(functools.partial(_read, name))
        except (OSError, ValueError) as error:
            raise ModelError(f"Cannot load the NLI model '{name}': {first_line(error)}") from error
        self._model = model.to(self._device).eval()
        places = {label.lower(): at for at, label in model.config.id2label.items()}
        if not places.keys() >= set(LABELS):
            raise ModelError(f"'{name}' is not an NLI model: its labels are not {', '.join(LABELS)}.")
        self._columns = [places[label] for label in LABELS]

    @torch.inference_mode()
    def logits(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        """[pairs, LABELS] for each premise and hypothesis."""
        found = torch.empty(len(pairs), len(LABELS))
        by_length = sorted(range(len(pairs)), key=lambda at: sum(map(len, pairs[at])))
        for part in chunks(by_length, 16):
            premises, hypotheses = ([pairs[at][side] for at in part] for side in (0, 1))
            inputs = self._tokenizer(
                premises,
                hypotheses,
                padding=True,
                truncation=True,
                split_special_tokens=True,
                return_tensors="pt",
            )
            found[part] = self._model(**inputs.to(self._device)).logits[:, self._columns].cpu()
        return found
