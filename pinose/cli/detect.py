"""`pinose detect`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from pinose.cli import options, scorers
from pinose.core.errors import InputError
from pinose.core.request import DetectRequest, parse
from pinose.core.result import Detection, SentenceScore
from pinose.offline.findings import SUPPORT, details, one_line
from pinose.offline.progress import say
from pinose.offline.tables import read_text

_HEADLINES = {
    "likely_true": "Not flagged: likely true",
    "uncertain": "Not flagged: uncertain, so it may be right or wrong",
    "likely_false": "Flagged: likely false",
}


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
    vllm: options.Vllm = None,
    vllm_api_key: options.VllmApiKey = None,
) -> None:
    """Give one verdict in the terminal."""
    flags = scorers.ScorerFlags(url, api_key, probe, model, device, precision, vllm, vllm_api_key)
    if response is None and not (question or "").strip():
        raise InputError("Give a --response to score, a --question to answer, or both.")
    documents = [*(context or ()), *(read_text(path, encoding) for path in context_file or ())]
    body = {
        "question": question,
        "response": response,
        "context": documents or None,
        "grounding": grounding,
        "threshold": threshold,
        "sentences": sentences or not as_json,  # Only a sentence has evidence.
    }
    request = parse(DetectRequest, body)
    with flags.open(generate=request.generates) as scorer:
        result = scorer.detect(**request.model_dump(exclude_none=True))
    if as_json:
        print(result.model_dump_json())
        return
    for line in _report(result, sentences or bool(documents)):
        print(line)
    for warning in result.warnings:
        say(f"Warning: {warning}")


def _report(result: Detection, every_sentence: bool) -> Iterator[str]:
    if result.generated:
        yield result.response
    for sentence in result.sentences or ():
        found = details(sentence, result.response)
        if every_sentence or sentence.reason or (sentence.flagged and (found or len(result.sentences or ()) > 1)):
            yield _sentence_line(sentence, result.response)
            yield from (f"{'':17} {label}: {text}" for label, text in found.items())
    if result.verdict is None:
        yield f"Skipped: nothing to check ({result.skip_reason})."
        return
    support = f", {SUPPORT[result.support]}" if result.support else ""
    scores = f"factuality {result.factuality:.2f}, threshold {result.threshold:.2f}"
    yield f"{_HEADLINES[result.verdict]}{support} ({scores})."
    if result.reason and not any(sentence.reason == result.reason for sentence in result.sentences or ()):
        yield f"Reason: {one_line(result.reason)}"


def _sentence_line(sentence: SentenceScore, response: str) -> str:
    text = one_line(response[sentence.start : sentence.end])
    if sentence.verdict is None:
        return f"   - {'skipped':<12} {text} ({sentence.skip_reason})"
    support = f" ({SUPPORT[sentence.support]})" if sentence.support else ""
    return f"{sentence.factuality:.2f} {sentence.verdict.replace('_', ' '):<12} {text}{support}"
