"""Rows that share a conversation or documents are not independent, so cross-validation keeps them together."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet
from sklearn.model_selection import StratifiedGroupKFold

from pinose.core.request import DetectRequest
from pinose.models.text.documents.finding import documents_in
from pinose.offline.evaluation.datasets import Case
from pinose.offline.tuning.rows import Row

FOLDS = 5
LARGEST_SHARE = 1 / 3
"""What more rows than this share, such as a system prompt or a fixed question, is no mark of one conversation."""


def _opening(request: DetectRequest) -> Hashable:
    """Every turn of a chat repeats its first."""
    first_turn = next((message.text for message in request.messages or () if message.is_users_turn), None)
    return first_turn or request.question


def _documents(request: DetectRequest) -> Hashable:
    return frozenset(document.text for document in documents_in(request))


def groups_of(cases: Sequence[Case]) -> list[str]:
    """A name for each case. Repeats of one answer always get the same."""
    joined, requests = DisjointSet(range(len(cases))), [case.request for case in cases]

    def join(key_of: Callable[[DetectRequest], Hashable], largest: float) -> None:
        sharing = defaultdict(list)
        for number, request in enumerate(requests):
            if key := key_of(request):
                sharing[key].append(number)
        for numbers in sharing.values():
            if sum(map(joined.subset_size, {joined[number] for number in numbers})) <= largest:
                for number in numbers:
                    joined.merge(numbers[0], number)

    join(DetectRequest.model_dump_json, len(cases))
    join(_documents, LARGEST_SHARE * len(cases))
    join(_opening, LARGEST_SHARE * len(cases))
    return [str(joined[number]) for number in range(len(cases))]


def folds_of(rows: Sequence[Row]) -> list[NDArray[np.bool_]]:
    """For each fold, which rows it holds: whole groups, with about the same share of right rows in each."""
    labels, groups = [row.label for row in rows], [row.group for row in rows]
    count = min(FOLDS, len(set(groups)), max(labels.count(True), labels.count(False)))
    if count < 2:
        return []
    with warnings.catch_warnings(action="ignore"):  # That a label has fewer rows than there are folds.
        splits = list(StratifiedGroupKFold(count).split(labels, labels, groups))
    return [np.isin(np.arange(len(labels)), held_out) for _, held_out in splits if len(held_out)]
