"""What the server is compared with: plain transformers, SelfCheckGPT, and the machine's own limit."""

import time
from collections.abc import Callable
from typing import Any

import torch

from benchmarks.harness import Item
from pinose.models.engine.engine import Engine
from pinose.models.probe.template import PAPER_TEMPLATE
from pinose.models.runtime.cpu.int8 import working_kernel
from pinose.models.runtime.cpu.linear import Int8Linear
from pinose.models.runtime.generation import Generation, Sampling, finish
from pinose.offline.evaluation.baselines import selfcheck
from pinose.offline.evaluation.datasets import Case
from pinose.offline.labelling.responses import MAX_TOKENS
from pinose.offline.llm.completions import LocalCompleter, first_sentence
from pinose.offline.llm.nli import Nli

GENERATED_TOKENS = 24


def timed(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return (time.perf_counter() - began) * 1000


class Peers:
    """`plain` is the same model as the engine's, in float32 as transformers loads it."""

    def __init__(self, engine: Engine, plain: Any) -> None:
        self._backbone, self._plain = engine.backbone, plain.eval().requires_grad_(False)

    def _tokens(self, question: str, response: str = "") -> torch.Tensor:
        text = PAPER_TEMPLATE.opening + question + PAPER_TEMPLATE.bridge + response
        return torch.tensor([self._backbone.tokenizer.encode_prefix(text)], device=self._backbone.device)

    @torch.inference_mode()
    def plain_pass(self, item: Item) -> None:
        """As the paper's code does: the whole `AutoModel`, and then its middle state."""
        states = self._plain.base_model(self._tokens(**item), output_hidden_states=True).hidden_states
        states[len(states) // 2][0, -1].cpu()

    def half_pass(self, item: Item) -> None:
        base, layers = self._plain.base_model, self._plain.base_model.layers
        base.layers = layers[: len(layers) // 2]
        self.plain_pass(item)
        base.layers = layers

    def selfcheck_plain(self, nli: Nli, item: Item) -> None:
        prompt, tokenizer = self._tokens(item["question"]), self._backbone.tokenizer.pretrained
        made = self._plain.generate(
            prompt, do_sample=True, top_k=0, num_return_sequences=selfcheck.SAMPLES, max_new_tokens=MAX_TOKENS,
            stop_strings=["\n", ". "], tokenizer=tokenizer, attention_mask=torch.ones_like(prompt),
        )  # fmt: skip
        samples = [
            first_sentence(self._backbone.tokenizer.decode(one[prompt.shape[1] :].tolist()), True).text for one in made
        ]
        selfcheck.by_nli(nli, Case(item["question"], item["response"], True), samples)

    def selfcheck_ours(self, nli: Nli, item: Item) -> None:
        (samples,) = selfcheck.draw_samples(LocalCompleter(self._backbone), [item["question"]])
        selfcheck.by_nli(nli, Case(item["question"], item["response"], True), samples)

    def generate_plain(self, item: Item) -> None:
        prompt, length = self._tokens(item["question"]), GENERATED_TOKENS
        self._plain.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=False,
            min_new_tokens=length,
            max_new_tokens=length,
        )

    def generate_ours(self, item: Item) -> None:
        backbone, ends = self._backbone, self._backbone.end_tokens
        prompt = (
            backbone.tokenizer.encode_prefix(PAPER_TEMPLATE.opening),
            backbone.tokenizer.encode(item["question"] + PAPER_TEMPLATE.bridge),
        )
        backbone.end_tokens = frozenset()  # Both sides write the same number of tokens.
        finish(backbone, [Generation(backbone, prompt, Sampling(GENERATED_TOKENS))])
        backbone.end_tokens = ends

    def operations_per_token(self, depth: int) -> int:
        return 2 * sum(one.numel() for one in self._plain.base_model.layers[:depth].parameters() if one.ndim == 2)

    def best_matrix_rate(self) -> float:
        """Operations a second of the bare kernel, in its luckiest run on its best size, with the weights in cache."""
        device, rates = self._backbone.device, []
        for rows in (96, 256, 1024) if device.type == "cpu" else (8192,):
            width = 2048 if device.type == "cpu" else 8192
            product: Callable[[torch.Tensor], torch.Tensor]
            if self._backbone.precision == "int8" and (kernel := working_kernel()):
                product = Int8Linear([torch.randn(width, width)], None, kernel)
                x = torch.randn(rows, width)
            else:
                dtype = getattr(torch, self._backbone.precision)
                product = torch.nn.Linear(width, width, False, device, dtype).requires_grad_(False)
                x = torch.randn(rows, width, device=device, dtype=dtype)
            rates += [2 * rows * width**2 / timed(product, x) * 1000 for _ in range(20)]
        return max(rates)
