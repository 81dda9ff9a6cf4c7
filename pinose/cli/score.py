"""`pinose score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from pinose.cli import options, scorers
from pinose.cli.rows import RowFlags
from pinose.core.errors import InputError
from pinose.core.files import Output
from pinose.offline.progress import say
from pinose.offline.scoring import Scoring, score_table
from pinose.offline.tables import check_format


def score(
    file: Annotated[Path, Argument(help="CSV, TSV, JSON, JSON Lines, xlsx or plain text.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Its ending sets the format. Default: JSON Lines on standard output."),
    ] = None,
    question_column: options.Column = None,
    response_column: options.Column = None,
    messages_column: options.Column = None,
    context_column: options.Column = None,
    encoding: options.Encoding = None,
    sentences: Annotated[bool, Option("--sentences", help="Add a column with each sentence's verdict.")] = False,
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
    """Add a verdict and its score to every row of a file."""
    flags = scorers.ScorerFlags(url, api_key, probe, model, device, precision, vllm, vllm_api_key)
    check_format(output)
    target = Output(output, [file]) if output else None
    reading = RowFlags(question_column, response_column, messages_column, context_column, encoding, grounding)
    with reading.open(file) as table:
        check_format(output, table.row_count)
        with flags.open(generate=False) as scorer:
            scoring = Scoring(threshold, grounding, sentences, reading.reads_context(scorer, table))
            tally = score_table(scorer, table, target, scoring)
    say(str(tally))
    if tally.statuses["error"] == table.row_count:
        raise InputError(f"No row of {file} could be scored. The first fault is at {tally.first_error}")
    if tally.first_error:
        say(f"The first fault is at {tally.first_error}")
        raise Exit(options.FOUND_FAULT)
