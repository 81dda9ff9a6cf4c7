"""`pinose detect`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from pinose.cli import options, scorers
from pinose.core.errors import InputError
from pinose.core.request import DetectRequest, parse
from pinose.core.result import Detection, Evidence, SentenceScore
from pinose.offline.progress import say
from pinose.offline.scoring import verdict_of
from pinose.offline.tables import read_text

_HEADLINES = {
    "likely_true": "Not flagged: likely true",
    "uncertain": "Not flagged: uncertain, so it may be right or wrong",
    "likely_false": "Flagged: likely false",
}
_SUPPORT = {
    "supported": "supported by the documents",
    "contradicted": "contradicted by the documents",
    "not_found": "not found in the documents",
}
_EVIDENCE_CHARACTERS = 300


def detect(
    question: Annotated[str | None, Option(help="Without --response, the model answers it first.")] = None,
    response: Annotated[str | None, Option(help="An answer, or without --question a statement.")] = None,
    context: Annotated[list[str] | None, Option(help="A document that must support each claim. Repeatable.")] = None,
    context_file: Annotated[list[Path] | None, Option(help="A text file that holds one. Repeatable.")] = None,
    encoding: options.Encoding = None,
    grounding: scorers.GroundingFlag = None,
    as_json: Annotated[bool, Option("--json", help="Print what POST /detect would.")] = False,
    sentences: Annotated[bool, Option("--sentences", help="Also give each sentence's verdict.")] = False,
    threshold: options.Threshold = None,
    url: scorers.Url = None,
    api_key: scorers.ApiKey = None,
    probe: options.Probe = None,
    model: options.ProbeModel = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Give one verdict in the terminal."""
    flags = scorers.ScorerFlags(url, api_key, probe, model, device, precision)
    if response is None and not (question or "").strip():
        raise InputError("Give a --response to score, a --question to answer, or both.")
    documents = [*(context or ()), *(read_text(path, encoding) for path in context_file or ())]
    body = {
        "question": question,
        "response": response,
        "context": documents or None,
        "grounding": grounding,
        "threshold": threshold,
        "sentences": sentences or (bool(documents) and not as_json),  # Only a sentence has evidence.
    }
    request = parse(DetectRequest, body)
    with flags.open(generate=request.generates) as scorer:
        result = scorer.detect(**request.model_dump(exclude_none=True))
    if as_json:
        print(result.model_dump_json())
        return
    for line in _report(request, result):
        print(line)
    for warning in result.warnings:
        say(f"Warning: {warning}")


def _report(request: DetectRequest, result: Detection) -> Iterator[str]:
    if result.generated:
        yield result.response
    for sentence in result.sentences or ():
        yield _sentence_line(sentence, result.response)
        if sentence.evidence:
            yield _evidence_line(sentence.evidence, request)
    verdict = verdict_of(result)
    if verdict is None:
        yield f"Skipped: nothing to check ({result.skip_reason})."
        return
    support = f", {_SUPPORT[result.support]}" if result.support else ""
    yield f"{_HEADLINES[verdict]}{support} (factuality {result.factuality:.2f}, threshold {result.threshold:.2f})."


def _sentence_line(sentence: SentenceScore, response: str) -> str:
    text = " ".join(response[sentence.start : sentence.end].split())
    verdict = verdict_of(sentence)
    if verdict is None:
        return f"   - {'skipped':<12} {text} ({sentence.skip_reason})"
    support = f" ({_SUPPORT[sentence.support]})" if sentence.support else ""
    return f"{sentence.factuality:.2f} {verdict.replace('_', ' '):<12} {text}{support}"


def _evidence_line(evidence: Evidence, request: DetectRequest) -> str:
    if evidence.source == "context":
        name, source = f"document {evidence.index + 1}", request.documents[evidence.index]
    else:
        name, source = "the question", request.question or ""
    passage = " ".join(source[evidence.start : evidence.end].split())
    if len(passage) > _EVIDENCE_CHARACTERS:
        passage = passage[:_EVIDENCE_CHARACTERS] + "..."
    return f"{'':17} Checked against {name}: {passage}"
