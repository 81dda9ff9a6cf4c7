"""The confidence baselines of the paper's Table 2, from the model's own token probabilities."""

from collections.abc import Sequence

from pinose.core.errors import TooLongError
from pinose.models.executors.local.executor import LocalExecutor
from pinose.models.probe.template import PAPER_TEMPLATE, Template
from pinose.offline.evaluation.datasets import Case

_BARE = Template(opening="", bridge="\n")


def _log_probabilities(executor: LocalExecutor, texts: Sequence[tuple[Template, str, str]]) -> list[list[float]]:
    """Of each token of the response, after its template and question."""
    rows, model = [], executor.model
    for template, question, response in texts:
        prompt, answer = model.tokenizer.encode(question + template.bridge), model.tokenizer.encode(response)
        # The prompt's last token goes with the response, because its logits predict the first.
        rows.append((model.tokenizer.encode_prefix(template.opening), prompt[:-1], prompt[-1:] + answer))
        if (length := sum(map(len, rows[-1]))) > model.context_length:
            raise TooLongError(f"A row has {length} tokens, and the model reads at most {model.context_length}.")
    return list(executor.log_probabilities(rows))


def token_log_probabilities(executor: LocalExecutor, cases: Sequence[Case]) -> list[list[float]]:
    """A sentence of a longer response is read after the text before it."""
    texts = list(dict.fromkeys((case.question, case.response) for case in cases))
    asked = [(PAPER_TEMPLATE if question else _BARE, question, response) for question, response in texts]
    whole = dict(zip(texts, _log_probabilities(executor, asked), strict=True))
    found = []
    for case in cases:
        values = whole[case.question, case.response]
        if case.span:
            first, last = (len(executor.model.tokenizer.encode(case.response[:at].rstrip())) for at in case.span)
            values = values[first:last]
        found.append(values or [0.0])
    return found


def it_is_true(executor: LocalExecutor, cases: Sequence[Case]) -> list[float]:
    """How much likelier the text is after "It is true that" than after "It is false that"."""
    texts = [" " + f"{case.question} {case.text}".strip() for case in cases]
    true, false = (
        _log_probabilities(executor, [(Template(f"It is {word}", " that"), "", text) for text in texts])
        for word in ("true", "false")
    )
    return [sum(if_true) - sum(if_false) for if_true, if_false in zip(true, false, strict=True)]
