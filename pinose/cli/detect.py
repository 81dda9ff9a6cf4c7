"""`pinose detect` and `pinose score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pinose.cli import options
from pinose.core.errors import InputError
from pinose.core.files import check_writable
from pinose.core.request import DetectRequest, parse
from pinose.core.result import Detection


def _verdict(result: Detection) -> str:
    if result.factuality is None:
        return f"Skipped: nothing to check ({result.skip_reason})."
    verdict = "Flagged" if result.flagged else "Not flagged"
    return f"{verdict}: factuality {result.factuality:.2f}, threshold {result.threshold:.2f}."


def detect(
    question: Annotated[str | None, Option(help="Without --response, the model answers it first.")] = None,
    response: Annotated[str | None, Option(help="An answer, or without --question a statement.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print what POST /detect would.")] = False,
    sentences: Annotated[bool, Option("--sentences", help="Also give each sentence's score.")] = False,
    threshold: options.Threshold = None,
    probe: options.Probe = None,
    model: options.ProbeModel = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Give one verdict in the terminal."""
    if response is None and not (question or "").strip():
        raise InputError("Give a --response to score, a --question to answer, or both.")
    request = parse(DetectRequest, {"question": question, "response": response, "threshold": threshold})
    from pinose.models.engine.detector import Detector
    from pinose.offline.progress import say

    detector = Detector.load(probe, model=model, device=device, precision=precision, generate=request.generates)
    result = detector.detect(question, response, threshold=threshold, sentences=sentences)
    if as_json:
        return print(result.model_dump_json())
    if result.generated:
        print(result.response)
    for one in result.sentences or ():
        print(
            "   -" if one.factuality is None else f"{one.factuality:.2f}",
            result.response[one.start : one.end],
        )
    print(_verdict(result))
    for warning in result.warnings:
        say(f"Warning: {warning}")


def score(
    file: Annotated[Path, Argument(help="CSV, TSV, JSON, JSON Lines, xlsx or plain text.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Its ending sets the format. Default: JSON Lines on standard output."),
    ] = None,
    question_column: options.Column = None,
    response_column: options.Column = None,
    encoding: options.Encoding = None,
    threshold: options.Threshold = None,
    probe: options.Probe = None,
    model: options.ProbeModel = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Add status, factuality and flagged to every row of a file."""
    from pinose.offline.tables import check_format, open_table

    check_format(output)
    if output:
        check_writable(output)
        if output.exists() and file.exists() and output.samefile(file):
            raise InputError(f"The output would replace {file}. Give it another name.")
    with open_table(file, ("response",), {"question": question_column, "response": response_column}, encoding) as table:
        from pinose.models.engine.detector import Detector
        from pinose.offline.progress import say
        from pinose.offline.scoring import score_table

        if "question" not in table.roles and len(table.columns) > 1:
            say("There is no question column, so each row is scored as a statement. --question-column names one.")
        detector = Detector.load(probe, model=model, device=device, precision=precision, generate=False)
        counts = score_table(detector, table, output, threshold)
    say(
        f"{counts['scored']} scored ({counts['flagged']} flagged), "
        f"{counts['skipped']} skipped, {counts['error']} in error."
    )
