"""The stages that the default recipe adds to the paper's: chat replies, claims about documents, and hard rows."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pinose.offline.labelling.corpus import BY_CONSTRUCTION, Row, seed_lines
from pinose.offline.labelling.document_claims import CLAIMS_A_DOCUMENT, write_claims
from pinose.offline.labelling.documents import built_in_briefs, invented_briefs, write_documents
from pinose.offline.labelling.grounded_rows import grounded_rows, unknowable_rows
from pinose.offline.labelling.hard_rows import hard_rows
from pinose.offline.labelling.replies import write_replies
from pinose.offline.labelling.seeds import rows_of, shipped_seeds
from pinose.offline.labelling.self_check import check_replies
from pinose.offline.labelling.sentence_rows import sentence_rows
from pinose.offline.labelling.twins import twin_replies
from pinose.offline.pipeline import journal, stages
from pinose.offline.pipeline.folder import Folder
from pinose.offline.pipeline.plan import Plan
from pinose.offline.pipeline.resume import resume

TEXTS_AT_ONCE = 32
"""Being written together. Each holds a KV cache, and on a CPU more of them are no faster."""


def _with_those_done(inputs: Sequence[str], path: Path, key: str) -> list[str]:
    """A folder keeps what it has made, even if a later release no longer has that input among its own."""
    return list(dict.fromkeys([*inputs, *(row[key] for row in journal.read_journal(path))]))


def _signed(rows: Iterable[Row], plan: Plan, labelled_by: str) -> list[Row]:
    return [replace(row, written_by=plan.writer.name, labelled_by=labelled_by) for row in rows]


def _reply_rows(plan: Plan, folder: Folder, run: stages.Runner) -> list[Row]:
    requests = (plan.requests or seed_lines("requests.txt"))[: plan.num_requests]
    requests = _with_those_done(requests, folder.replies, "request")
    write = functools.partial(stages.writing, write_replies, plan.writer, plan.seed)
    replies = resume("Writing replies", folder.replies, "request", requests, write, run, TEXTS_AT_ONCE)
    twin = functools.partial(stages.writing, twin_replies, plan.writer, plan.seed)
    twinned = resume("Changing details", folder.twins, "request", replies, twin, run)
    check = functools.partial(stages.checking, check_replies, plan.model)
    checked = resume("Checking sentences", folder.checks, "request", twinned, check, run)
    return _signed(sentence_rows(checked), plan, f"{BY_CONSTRUCTION} and self-check")


def _document_rows(plan: Plan, folder: Folder, run: stages.Runner) -> list[Row]:
    briefs = [] if plan.documents else built_in_briefs()[: plan.num_documents]
    briefs = _with_those_done(briefs, folder.documents, "brief")
    write = functools.partial(stages.writing, write_documents, plan.writer, plan.seed)
    written = resume("Writing documents", folder.documents, "brief", briefs, write, run, TEXTS_AT_ONCE)
    texts = [*plan.documents, *(document["text"] for document in written if document["text"])]
    claim = functools.partial(stages.writing, write_claims, plan.writer, plan.seed)
    at_once = TEXTS_AT_ONCE // CLAIMS_A_DOCUMENT
    claimed = resume("Writing claims", folder.document_claims, "document", texts, claim, run, at_once)
    made_up = set(invented_briefs())
    invented = {document["text"] for document in written if document["brief"] in made_up}
    return _signed(grounded_rows(claimed, plan.seed) + unknowable_rows(claimed, invented), plan, BY_CONSTRUCTION)


def chat_rows(plan: Plan, folder: Folder, run: stages.Runner) -> list[Row]:
    """The seeds' rows and the writer's, then the hard rows that are made from both."""
    rows = [row for seed in shipped_seeds()[: plan.num_seed_replies] for row in rows_of(seed)]
    rows += _reply_rows(plan, folder, run) + _document_rows(plan, folder, run)
    return rows + hard_rows(rows, plan.seed)
