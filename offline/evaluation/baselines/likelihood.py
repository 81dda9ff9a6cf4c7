"""The confidence baselines of the paper's Table 2, from the model's own token probabilities."""

from collections.abc import Sequence

from pinose.core.errors import TooLongError
from pinose.models.probe.template import PAPER_TEMPLATE, Template
from pinose.models.runtime.backbone import Backbone, distinct
from pinose.offline.evaluation.datasets import Case

_BARE = Template(opening="", bridge="\n")


def _log_probabilities(backbone: Backbone, texts: Sequence[tuple[Template, str, str]]) -> list[list[float]]:
    """Of each token of the response, after its template and question."""
    rows = []
    for template, question, response in texts:
        prompt, answer = backbone.tokenizer.encode(question + template.bridge), backbone.tokenizer.encode(response)
        # The prompt's last token goes with the response, because its logits predict the first.
        rows.append((backbone.tokenizer.encode_prefix(template.opening), prompt[:-1], prompt[-1:] + answer))
        if (length := sum(map(len, rows[-1]))) > backbone.context_length:
            raise TooLongError(f"A row has {length} tokens, and the model reads at most {backbone.context_length}.")
    found = []
    for part in backbone.batches(rows):
        paths = backbone.spans(rows[part])
        ends = [path[-1] for path in paths]
        logits = backbone.logits(distinct(paths), ends, every_token=True).log_softmax(1).cpu()
        for end, own in zip(ends, logits.split([len(end.tokens) for end in ends]), strict=True):
            found.append(own[list(range(len(own) - 1)), list(end.tokens[1:])].tolist())
    return found


def token_log_probabilities(backbone: Backbone, cases: Sequence[Case]) -> list[list[float]]:
    """A sentence of a longer response is read after the text before it."""
    texts = list(dict.fromkeys((case.question, case.response) for case in cases))
    asked = [(PAPER_TEMPLATE if question else _BARE, question, response) for question, response in texts]
    whole = dict(zip(texts, _log_probabilities(backbone, asked), strict=True))
    found = []
    for case in cases:
        values = whole[case.question, case.response]
        if case.span:
            first, last = (len(backbone.tokenizer.encode(case.response[:at].rstrip())) for at in case.span)
            values = values[first:last]
        found.append(values or [0.0])
    return found


def it_is_true(backbone: Backbone, cases: Sequence[Case]) -> list[float]:
    """How much likelier the text is after "It is true that" than after "It is false that"."""
    texts = [" " + f"{case.question} {case.text}".strip() for case in cases]
    true, false = (
        _log_probabilities(backbone, [(Template(f"It is {word}", " that"), "", text) for text in texts])
        for word in ("true", "false")
    )
    return [sum(if_true) - sum(if_false) for if_true, if_false in zip(true, false, strict=True)]
