"""An evaluation's results on standard output."""

import dataclasses
import json
from collections.abc import Sequence

from pinose.offline.evaluation.run import Result, tables


def _as_json(result: Result) -> str:
    rates = dataclasses.asdict(result.rates) if result.rates else {}
    names = {"set": result.dataset.name, "unit": result.dataset.unit, "method": result.method}
    return json.dumps({**names, **dataclasses.asdict(result.quality), **rates, "ms": result.milliseconds})


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)


def print_results(results: Sequence[Result], as_json: bool) -> None:
    if as_json:
        print("\n".join(map(_as_json, results)))
    else:
        print("\n\n".join(f"{title}\n{aligned(rows)}" for title, rows in tables(results).items()))
