"""`pinose score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from pinose.cli import options, scorers
from pinose.core.errors import InputError
from pinose.core.files import Output
from pinose.offline.progress import say
from pinose.offline.scoring import Scorer, Scoring, context_refusal, score_table
from pinose.offline.tables import check_format, open_table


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
) -> None:
    """Add a verdict and its score to every row of a file."""
    flags = scorers.ScorerFlags(url, api_key, probe, model, device, precision)
    check_format(output)
    target = Output(output, [file]) if output else None
    if context_column and grounding == "off":
        raise InputError("--context-column would not be read with --grounding off. Give only one of them.")
    chosen = {
        "question": question_column,
        "response": response_column,
        "messages": messages_column,
        "context": context_column,
    }
    ignored = ["label", "answers", "question"] if messages_column else ["label", "answers"]
    with open_table(file, ("response",), chosen, encoding, ignored) as table:
        check_format(output, table.row_count)
        if not table.roles & {"question", "messages"} and len(table.columns) > 1:
            say("There is no question column, so each row is scored as a statement. --question-column names one.")
        with flags.open(generate=False) as scorer:
            is_required = bool(context_column) or grounding == "strict"
            is_offered = "context" in table.roles and grounding != "off"
            reads_context = (is_required or is_offered) and _can_read_context(scorer, is_required)
            tally = score_table(scorer, table, target, Scoring(threshold, grounding, sentences, reads_context))
    say(str(tally))
    if tally.statuses["error"] == table.row_count:
        raise InputError(f"No row of {file} could be scored. The first fault is at {tally.first_error}")
    if tally.first_error:
        say(f"The first fault is at {tally.first_error}")
        raise Exit(options.FOUND_FAULT)


def _can_read_context(scorer: Scorer, is_required: bool) -> bool:
    """A probe that reads no documents still scores a file that merely has some, and says so."""
    refusal = context_refusal(scorer)
    if refusal is None:
        return True
    if is_required:
        raise InputError(f"{refusal} To score by the model's knowledge alone, give only --grounding off.")
    say(
        f"Warning: the file's documents are not read, and its rows are scored by the model's knowledge. {refusal} "
        "--grounding off asks for this without the warning."
    )
    return False
