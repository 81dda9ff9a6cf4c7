"""Verdicts on replies to documents by kind of error, and how well `spans` find the words at fault.

Each row of a file has a `context`, a `response`, a `label` and its `spans`, and may have a `question` and a `how`.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import typer
from numpy.typing import NDArray
from sklearn.metrics import f1_score, roc_auc_score

from pinose import Detection, Detector
from pinose.core.request import DEFAULT_PROBE
from pinose.models.engine.engine import Engine
from pinose.models.engine.loading import load_engine
from pinose.offline.training.cache import Cache

Scored = tuple[dict[str, Any], Detection]


def _characters(response: str, spans: Sequence[Sequence[int]]) -> NDArray[np.bool_]:
    marked = np.zeros(len(response), bool)
    for start, end in spans:
        marked[start:end] = True
    return marked


def _marked(detection: Detection) -> NDArray[np.bool_]:
    flagged = (sentence for sentence in detection.sentences or () if sentence.flagged)
    return _characters(detection.response, [(span.start, span.end) for one in flagged for span in one.spans or ()])


def _figures(scored: Sequence[Scored]) -> dict[str, float]:
    is_wrong = np.array([not row["label"] for row, _ in scored])
    is_flagged = np.array([bool(detection.flagged) for _, detection in scored])
    at_fault = [_characters(row["response"], row["spans"]) for row, _ in scored]
    marked = [_marked(detection) for _, detection in scored]
    is_near = np.array(
        [(ours & true).any() and ours.mean() <= 0.5 for ours, true in zip(marked, at_fault, strict=True)]
    )
    factualities = [0.5 if detection.factuality is None else detection.factuality for _, detection in scored]
    shares = {
        "right ones flagged": is_flagged[~is_wrong].mean(),
        "wrong ones flagged": is_flagged[is_wrong].mean(),
        "AUC": roc_auc_score(~is_wrong, factualities),
        "F1 on replies": f1_score(is_wrong, is_flagged),
        "F1 on characters": f1_score(np.concatenate(at_fault), np.concatenate(marked)),
        "caught ones whose spans touch the fault and cover at most half": is_near[is_wrong & is_flagged].mean(),
    }
    return {name: round(100 * float(share), 1) for name, share in shares.items()}


def main(files: list[Path], probe: str = DEFAULT_PROBE, cache: Path | None = None) -> None:
    engine = load_engine(probe, generate=False)
    detector = Detector(Engine(Cache(cache).over(engine.executor), engine.probe))
    for path in files:
        rows = list(map(json.loads, path.read_bytes().splitlines()))
        scored = [
            (row, detector.detect(row.get("question"), row["response"], context=row["context"], sentences=True))
            for row in rows
        ]
        print(json.dumps({"set": path.name, **_figures(scored)}), flush=True)
        for how in sorted({row["how"] for row in rows if "how" in row}):
            print(json.dumps({"how": how, **_figures([pair for pair in scored if pair[0].get("how") == how])}))


if __name__ == "__main__":
    typer.run(main)
