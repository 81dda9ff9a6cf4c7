"""The stages that the default recipe adds to the paper's: chat replies, and claims about documents."""

import functools

from pinose.offline.labelling.corpus import Row
from pinose.offline.labelling.document_claims import CLAIMS_A_DOCUMENT, write_claims
from pinose.offline.labelling.documents import invented_briefs, write_documents
from pinose.offline.labelling.grounded_rows import grounded_rows, unknowable_rows
from pinose.offline.labelling.replies import write_replies
from pinose.offline.labelling.sentence_rows import sentence_rows
from pinose.offline.labelling.twins import twin_replies
from pinose.offline.pipeline import stages
from pinose.offline.pipeline.folder import Folder
from pinose.offline.pipeline.plan import Plan
from pinose.offline.pipeline.resume import resume

TEXTS_AT_ONCE = 32
"""Being written together. Each holds a KV cache, and on a CPU more of them are no faster."""


def reply_rows(plan: Plan, folder: Folder, run: stages.Runner) -> list[Row]:
    write = functools.partial(stages.writing, write_replies, plan.sampler, plan.seed)
    replies = resume("Writing replies", folder.replies, "request", plan.requests, write, run, TEXTS_AT_ONCE)
    twin = functools.partial(stages.writing, twin_replies, plan.sampler, plan.seed)
    twinned = resume("Changing details", folder.twins, "request", replies, twin, run)
    check = functools.partial(stages.checking, plan.model)
    return sentence_rows(resume("Checking sentences", folder.checks, "request", twinned, check, run))


def document_rows(plan: Plan, folder: Folder, run: stages.Runner) -> list[Row]:
    write = functools.partial(stages.writing, write_documents, plan.sampler, plan.seed)
    written = resume("Writing documents", folder.documents, "brief", plan.briefs, write, run, TEXTS_AT_ONCE)
    texts = [*plan.documents, *(document["text"] for document in written if document["text"])]
    claim = functools.partial(stages.writing, write_claims, plan.sampler, plan.seed)
    at_once = TEXTS_AT_ONCE // CLAIMS_A_DOCUMENT
    claimed = resume("Writing claims", folder.document_claims, "document", texts, claim, run, at_once)
    made_up = set(invented_briefs())
    invented = {document["text"] for document in written if document["brief"] in made_up}
    return grounded_rows(claimed, plan.seed) + unknowable_rows(claimed, invented)
