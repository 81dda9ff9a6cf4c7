"""`pinose tune` and `pinose calibrate`, which take the same flags."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pinose.cli import options
from pinose.cli.scorers import GroundingFlag
from pinose.core.errors import InputError
from pinose.core.feedback import feedback_path
from pinose.core.files import Output

if TYPE_CHECKING:
    from pinose.models.probe.probe import Probe
    from pinose.offline.tuning.fit import Goal
    from pinose.offline.tuning.tune import Tuning

Files = Annotated[list[Path], Argument(help="An audit log with its feedback, or labelled rows. About 100 work well.")]
FalseAlarmRate = Annotated[float | None, Option(min=0, max=1, help="Flag no more than this share of true rows.")]


def _command(name: str, summary: str, keeps_weights: bool) -> Callable[..., None]:
    def command(
        files: Files,
        output: options.ProbeOutput,
        false_alarm_rate: FalseAlarmRate = None,
        policy: options.Policy = None,
        feedback: options.Feedback = None,
        note: Annotated[str | None, Option(help="Where the rows come from, for the probe's card.")] = None,
        limit: options.Limit = None,
        question_column: options.Column = None,
        response_column: options.Column = None,
        label_column: options.Column = None,
        answers_column: options.Column = None,
        context_column: options.Column = None,
        messages_column: options.Column = None,
        grounding: GroundingFlag = None,
        encoding: options.Encoding = None,
        probe: options.Probe = None,
        model: options.ProbeModel = None,
        cache: options.Cache = None,
        device: options.Device = "auto",
        precision: options.Precision = "auto",
        vllm: options.Vllm = None,
        vllm_api_key: options.VllmApiKey = None,
    ) -> None:
        written = Output(output, [*files, *(feedback_path(path) for path in files if path.name), feedback, probe])
        from pinose.models.engine.engine import Engine
        from pinose.models.engine.loading import load_engine
        from pinose.models.executors.vllm.server import server_at
        from pinose.models.probe.file import save_probe
        from pinose.offline.evaluation.datasets import ready_for
        from pinose.offline.training.cache import Cache
        from pinose.offline.tuning.files import LabelledFiles
        from pinose.offline.tuning.fit import Goal
        from pinose.offline.tuning.tune import scored_rows, tuned

        columns = {
            "question": question_column,
            "response": response_column,
            "context": context_column,
            "messages": messages_column,
            "label": label_column,
            "answers": answers_column,
        }
        datasets = list(map(LabelledFiles(limit, columns, encoding, grounding, policy, feedback).read, files))
        has_open_questions = any(case.gold for dataset in datasets for case in dataset.cases)
        engine = load_engine(probe, model, device, precision, has_open_questions, vllm=server_at(vllm, vllm_api_key))
        stored = Cache(cache)
        cases = [case for dataset in datasets for case in ready_for(dataset, engine, stored).cases]
        cached, goal = Engine(stored.over(engine.executor), engine.probe), Goal(false_alarm_rate, keeps_weights)
        tuning = tuned(cached, scored_rows(cached, cases), goal)
        _print(tuning, goal)
        if tuning.fault:
            raise InputError(f"Nothing was written: {tuning.fault}. To set only the bands, use `pinose calibrate`.")
        source = {"on": note or "labelled rows", "files": [path.name for path in files], "limit": limit}
        with written.replacing() as partial:
            save_probe(_with_card(tuning, goal, source), partial)
        if policy:
            print(f"Next: make {output} the probe of the policy {policy}, and start the server again.")
        else:
            print(f"Next: pinose serve --probe {shlex.quote(str(output))}")

    command.__name__, command.__doc__ = name, summary
    return command


def _print(tuning: "Tuning", goal: "Goal") -> None:
    from pinose.cli.results import aligned
    from pinose.offline.tuning import report

    print(*report.head_lines(tuning), "", aligned(report.table(tuning)), "", *report.remarks(tuning, goal), sep="\n")


def _with_card(tuning: "Tuning", goal: "Goal", source: dict[str, Any]) -> "Probe":
    rows = {name: own.true + own.false for name, own in tuning.counts.items() if name in tuning.fits}
    card = {**tuning.probe.card, "calibration": source | {"rows": rows, "false_alarm_rate": goal.false_alarm_rate}}
    if moved := [name for name, fit in tuning.fits.items() if fit.has_moved]:
        card["tuning"] = {"from": tuning.probe.name, "heads": moved}
    return replace(tuning.probe, card=card)


tune = _command("tune", "Fit a probe's heads and bands to your own labelled answers.", keeps_weights=False)
calibrate = _command("calibrate", "Refit only its probabilities and bands, and keep its weights.", keeps_weights=True)
