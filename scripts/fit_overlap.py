"""Prints the coefficients of `models/text/overlap.py`, fitted to the shipped corpus."""

from collections import defaultdict

from sklearn.linear_model import LogisticRegression

from pinose.models.text.overlap import Match, match_of
from pinose.offline.labelling.corpus import read_corpus


def fit() -> tuple[Match, float]:
    """Right and wrong answers to a question are each set against its other right ones, which stand for samples."""
    # A wrong answer's denial is true, but no sample says so.
    answers = [row for row in read_corpus(None) if row.kind == "answer" and not (row.how == "negation" and row.label)]
    samples = defaultdict(list)
    for row in answers:
        if row.label and row.question:
            samples[row.question].append(row.response)
    pairs = [
        (match, row.label)
        for row in answers
        for sample in samples.get(row.group_name, ())
        if sample != row.response and (match := match_of(row.group_name, row.response, sample))
    ]
    model = LogisticRegression(C=0.1, class_weight="balanced").fit(*zip(*pairs, strict=True))
    return Match(*model.coef_[0].round(2).tolist()), round(float(model.intercept_[0]), 2)


if __name__ == "__main__":
    print(*fit())
