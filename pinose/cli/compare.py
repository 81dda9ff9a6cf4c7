"""`pinose compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from pinose.cli import options, scorers
from pinose.cli.rows import RowFlags
from pinose.core.errors import InputError
from pinose.core.files import Output
from pinose.core.result import Failure
from pinose.offline.comparison.formats import FORMATS, as_text
from pinose.offline.comparison.pairs import Answer, pairs_by_id, scored_pairs
from pinose.offline.comparison.report import Report
from pinose.offline.scoring import Scoring


def compare(
    old: Annotated[Path, Argument(help="The answers before a change, in any form that score reads.")],
    new: Annotated[Path, Argument(help="The answers after it. Rows are paired by id, or else by question.")],
    max_new_flags: Annotated[int, Option(min=0, help="Exit with 3 if there are more new flags than this.")] = 0,
    report: Annotated[
        Path | None, Option("--report", "--output", "-o", help="Also write a report: .md, .html, or JUnit's .xml.")
    ] = None,
    question_column: options.Column = None,
    response_column: options.Column = None,
    messages_column: options.Column = None,
    context_column: options.Column = None,
    encoding: options.Encoding = None,
    sentences: Annotated[bool, Option("--sentences", help="Show every sentence, not only flagged ones.")] = False,
    grounding: scorers.GroundingFlag = None,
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
    """Show which answers got worse or better between two files."""
    flags = scorers.ScorerFlags(url, api_key, probe, model, device, precision, vllm, vllm_api_key)
    reading = RowFlags(question_column, response_column, messages_column, context_column, encoding, grounding)
    if report and report.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot write {report}: its name must end in one of {', '.join(FORMATS)}.")
    output = Output(report, [old, new]) if report else None
    with reading.open(old) as before, reading.open(new) as after:
        by_id = pairs_by_id(before, after)
        with flags.open(generate=False) as scorer:
            files = [
                (table, Scoring(threshold, grounding, True, reading.reads_context(scorer, table)))
                for table in (before, after)
            ]
            pairs = scored_pairs(scorer, files, by_id)
    _check_scored(old, [pair.old for pair in pairs if pair.old])
    _check_scored(new, [pair.new for pair in pairs if pair.new])
    found = Report(str(old), str(new), pairs, max_new_flags, sentences)
    print(as_text(found), end="")
    if output:
        with output.replacing() as partial:
            partial.write_text(FORMATS[output.path.suffix.lower()](found), "utf-8")
    if not found.passes:
        raise Exit(options.FOUND_FAULT)


def _check_scored(path: Path, answers: list[Answer]) -> None:
    """A file with nothing but errors has no new flags, and must not pass for that."""
    faults = [f"{one.place}: {one.result.error.message}" for one in answers if isinstance(one.result, Failure)]
    if len(faults) == len(answers):
        raise InputError(f"No row of {path} could be scored. The first fault is at {faults[0]}")
