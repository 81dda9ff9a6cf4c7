"""`pinose score`: a verdict for every row of a file."""

from collections import Counter
from pathlib import Path
from typing import Any

from pinose.core.chunks import chunks
from pinose.core.errors import InputError
from pinose.core.result import Detection, Failure
from pinose.models.engine.detector import ITEMS_AT_ONCE, Detector
from pinose.offline.progress import progress
from pinose.offline.tables import Record, Table, open_output

ADDED = ("status", "factuality", "flagged", "note")


def _added_names(columns: list[str]) -> list[str]:
    """A file's own `status`, or an earlier run's, is kept, and ours goes beside it."""
    names = []
    for name in ADDED:
        while name in map(str.casefold, columns):
            name = f"pinose_{name}"
        names.append(name)
    return names


def _item(record: Record, threshold: float | None) -> dict[str, Any]:
    question, response = record.text("question"), record.text("response")
    if "response" not in record.roles:
        raise InputError("the row has no response")
    return {"question": question, "response": response, "threshold": threshold}


def _cells(record: Record, result: Detection | Failure | InputError) -> tuple[Any, ...]:
    if isinstance(result, Detection):
        factuality = None if result.factuality is None else round(result.factuality, 4)
        return (
            result.status,
            factuality,
            result.flagged,
            result.skip_reason or " ".join(result.warnings) or None,
        )
    return (
        "error",
        None,
        None,
        f"line {record.line}: {result.error.message if isinstance(result, Failure) else result}",
    )


def score_table(detector: Detector, table: Table, output: Path | None, threshold: float | None) -> Counter[str]:
    """Returns how many rows were scored, flagged, skipped, or in error."""
    added, counts = _added_names(table.columns), Counter[str]()
    with open_output(output, table.columns + added) as write, progress("Scoring", table.row_count) as bar:
        for records in chunks(table, ITEMS_AT_ONCE):
            results: dict[int, Detection | Failure | InputError] = {}
            items = {}
            for at, record in enumerate(records):
                try:
                    items[at] = _item(record, threshold)
                except InputError as error:
                    results[at] = error
            results.update(zip(items, detector.detect_batch(items.values()), strict=True))
            for at, record in enumerate(records):
                status, _, flagged, _ = cells = _cells(record, results[at])
                write({**record.cells, **dict(zip(added, cells, strict=True))})
                counts.update({status: 1, "flagged": bool(flagged)})
            bar.update(len(records))
    return counts
