"""Two ways to check a response against documents without a probe."""

from collections.abc import Sequence

from pinose.models.text.documents.evidence import Pointer
from pinose.models.text.documents.finding import documents_in
from pinose.models.text.documents.retrieval import Index
from pinose.models.text.reply.sentences import split_reply
from pinose.models.text.words import content_words
from pinose.offline.evaluation.datasets import Case
from pinose.offline.llm.nli import Nli

PREMISE_CHARACTERS = 600


def has_documents(case: Case) -> bool:
    return bool(documents_in(case.request))


def by_new_words(case: Case) -> float:
    """Minus the number of the response's different content words that neither the documents nor the question hold."""
    given = " ".join([case.question, *(document.text for document in documents_in(case.request))])
    return -len(content_words(case.text) - content_words(given))


def by_entailment(model: Nli, cases: Sequence[Case]) -> list[float]:
    """How surely the documents entail the response's least supported sentence.

    A sentence gets the better of two premises: the passages, and the few sentences, that match it best.
    """
    scores = []
    for case in cases:
        index, pairs = Index(documents_in(case.request)), []
        for sentence in split_reply(case.text):
            if sentence.skip_reason is None:
                passages = index.select(sentence.text, "", PREMISE_CHARACTERS)
                evidence = Pointer(passages).evidence(sentence.text) or passages[0]
                premises = [" ".join(passage.shown for passage in passages), evidence.shown]
                pairs += [(premise, sentence.text) for premise in premises]
        entailment = model.logits(pairs).softmax(1)[:, 0].view(-1, 2)
        scores.append(float(entailment.amax(1).min()) if pairs else 1.0)
    return scores
