"""What a second opinion adds, on EVOUNA: a JSON Lines file of `question`, `response`, `label` and `source_model`.

The other GPT models' answers to a question stand in for the samples. That flatters it: a model repeats its own
mistakes more often than other models do.
"""

import json
import random
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import typer
from sklearn.metrics import roc_auc_score

from pinose.core.request import DEFAULT_PROBE, DetectRequest
from pinose.core.result import Detection
from pinose.models.engine.events import Done
from pinose.models.engine.loading import load_engine
from pinose.models.engine.second_opinion import reconsider

Row = dict[str, Any]


def _rows_with_samples(path: Path, limit: int) -> list[Row]:
    """One GPT answer to each of `limit` questions, chosen by a fixed seed, with the others as its `samples`."""
    by_question = defaultdict(list)
    for row in map(json.loads, path.read_bytes().splitlines()):
        if "gpt" in row["source_model"]:
            by_question[row["question"]].append(row)
    draw = random.Random(0)
    rows = []
    for answers in draw.sample(list(by_question.values()), min(limit, len(by_question))):
        chosen, *others = draw.sample(answers, len(answers))
        rows.append(chosen | {"samples": [other["response"] for other in others]})
    return rows


def _figures(labels: list[bool], detections: list[Detection]) -> dict[str, float]:
    is_right = np.array(labels)
    is_flagged = np.array([detection.flagged for detection in detections])
    shares = {
        "AUC": roc_auc_score(is_right, [detection.factuality for detection in detections]),
        "right answers flagged": is_flagged[is_right].mean(),
        "wrong answers flagged": is_flagged[~is_right].mean(),
        "uncertain": np.mean([detection.verdict == "uncertain" for detection in detections]),
    }
    return {name: round(100 * float(share), 1) for name, share in shares.items()}


def main(files: list[Path], probe: str = DEFAULT_PROBE, limit: int = 500) -> None:
    engine = load_engine(probe, generate=False)
    for path in files:
        rows = _rows_with_samples(path, limit)
        outcomes = engine.run(
            DetectRequest(question=row["question"], response=row["response"], sentences=True) for row in rows
        )
        labels, first, second, needed = [], [], [], 0
        for row, outcome in zip(rows, outcomes, strict=True):
            if not isinstance(outcome, Done) or outcome.detection.status != "scored":
                continue
            detection = outcome.detection
            labels.append(row["label"])
            first.append(detection)
            second.append(reconsider(detection, row["question"], row["samples"], engine.probe))
            needed += any(sentence.verdict == "uncertain" for sentence in detection.sentences or ())
        figures = {
            "answers scored": len(labels),
            "per cent that needed it": round(100 * needed / len(labels), 1),
            "the probe alone": _figures(labels, first),
            "with a second opinion": _figures(labels, second),
        }
        print(json.dumps({path.name: figures}, indent=2), flush=True)


if __name__ == "__main__":
    typer.run(main)
