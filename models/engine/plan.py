"""What must be read to judge a request. Text only: pure functions."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pinose.models.engine.setting import Setting
from pinose.models.engine.sources import Sources
from pinose.models.probe.inputs import TextInput
from pinose.models.probe.probe import CONTEXT_HEADS, KNOWLEDGE_HEADS, SHORT_ANSWER_HEADS, STATEMENT_HEADS, Probe
from pinose.models.text.documents.document import Excerpt
from pinose.models.text.exact import Facts, Finding, check_references
from pinose.models.text.reply.sentences import Sentence, split_reply
from pinose.models.text.small_talk import skip_reason


@dataclass(frozen=True)
class Check:
    """One reading of a sentence, and the head whose probability is its factuality."""

    head: str
    text: TextInput


@dataclass(frozen=True)
class Grounds:
    """Documents that a sentence is checked against, by a head and by code."""

    check: Check
    sources: Sources
    excerpts: tuple[Excerpt, ...]
    """The parts of them that the check reads."""
    findings: tuple[Finding, ...]
    """What code found, at offsets into the response."""


@dataclass(frozen=True)
class Claim:
    """A sentence of the response, and the ways in which it can be checked, unless it has a `skip_reason`."""

    sentence: Sentence
    by_documents: tuple[Grounds, ...]
    """In the order in which they are believed."""
    by_knowledge: Check
    if_in_question: Check | None = None
    """By knowledge, after the pasted text, for a user who asks whether that text is true."""


@dataclass(frozen=True)
class Plan:
    setting: Setting
    response: str
    claims: Sequence[Claim]


@functools.lru_cache(maxsize=16)
def _facts(documents: tuple[str, ...], question: str) -> Facts:
    return Facts(documents, question)


def with_figures(text: TextInput, written: str = "") -> tuple[TextInput, list[Finding]]:
    """No layer can add, so code checks the sentence's figures, and the model is shown those that it derived."""
    findings = _facts(text.documents, text.question).check(text.sentence, written)
    derived = dict.fromkeys(finding.reason for finding in findings if finding.status == "derived")
    return replace(text, worked_out="; ".join(derived)), findings


def _moved(finding: Finding, start: int, end: int) -> Finding:
    return replace(finding, start=start, end=end)


def _grounds(sentence: Sentence, written: str, question: str, sources: Sources) -> Grounds:
    excerpts = sources.excerpts_for(f"{sentence.lead_in} {sentence.text}", question)
    shown = tuple(excerpt.shown for excerpt in excerpts)
    text, figures = with_figures(TextInput(question, sentence.text, sentence.lead_in, shown), written)
    references = check_references(written, sentence.text, [document.text for document in sources.documents], question)
    findings = (
        *(_moved(figure, *sentence.locate(figure.start, figure.end)) for figure in figures),
        *(_moved(found, sentence.start + found.start, sentence.start + found.end) for found in references),
    )
    return Grounds(Check(CONTEXT_HEADS.factuality, text), sources, excerpts, findings)


def _by_knowledge(sentence: Sentence, question: str, probe: Probe, is_alone: bool = False) -> Check:
    """By the head that is meant for such a sentence, if the probe has it."""
    for_an_answer = SHORT_ANSWER_HEADS if is_alone else KNOWLEDGE_HEADS
    meant = for_an_answer if question.strip() else STATEMENT_HEADS
    heads = meant if meant.factuality in probe.heads else KNOWLEDGE_HEADS
    return Check(heads.factuality, TextInput(question, sentence.text, sentence.lead_in))


def claim_of(sentence: Sentence, response: str, setting: Setting, probe: Probe, is_alone: bool = False) -> Claim:
    """A sentence `is_alone` if it is all that its response says."""
    if sentence.skip_reason:
        return Claim(sentence, (), _by_knowledge(sentence, setting.question.text, probe))
    question, believed = setting.question.text, setting.sources
    if setting.with_pasted and not (setting.strict or setting.with_pasted.may_settle(sentence.text, question)):
        believed.pop()
    written = response[sentence.start : sentence.end]
    by_documents = tuple(_grounds(sentence, written, question, sources) for sources in believed)
    in_question = _by_knowledge(sentence, f"{question}\n{setting.pasted}", probe) if setting.pasted else None
    return Claim(sentence, by_documents, _by_knowledge(sentence, question, probe, is_alone), in_question)


def _sole_answer(sentences: Sequence[Sentence]) -> Sentence | None:
    """The last sentence, if only reasoning and greetings such as "Sure!" stand before it."""
    said = [sentence for sentence in sentences if sentence.skip_reason != "reasoning"]
    return said[-1] if said and all(skip_reason(before.text) == "greeting" for before in said[:-1]) else None


def plan(setting: Setting, response: str, probe: Probe, earlier: Sequence[Claim] = ()) -> Plan:
    """Divide a whole response into claims. Those of `earlier`, from while it grew, are not worked out again."""
    known, sentences = {claim.sentence: claim for claim in earlier}, split_reply(response)
    alone = _sole_answer(sentences)
    claims = (known.get(one) or claim_of(one, response, setting, probe, one is alone) for one in sentences)
    return Plan(setting, response, tuple(claims))


def read_ahead(setting: Setting) -> list[Check]:
    """Checks that put short documents and the question in the prefix cache, for a response that has yet to arrive."""
    question = setting.question.text
    if not setting.sources:
        return [Check(KNOWLEDGE_HEADS.factuality, TextInput(question, "."))] if question.strip() else []
    shown = (tuple(excerpt.shown for excerpt in sources.whole) for sources in setting.sources if sources.is_short)
    return [Check(CONTEXT_HEADS.factuality, TextInput(question, ".", documents=documents)) for documents in shown]
