"""Small workbooks that unpack to something huge. Each is read in a process of its own, whose memory is capped."""

import io
import json
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import openpyxl

from pinose import InputError
from pinose.offline.tables import open_table

CAP_BYTES = 10**9
LONGEST_SECONDS = 30
SHEET = "xl/worksheets/sheet1.xml"


def _row(number: int, pieces: Iterable[str]) -> Iterator[str]:
    """A row whose one cell holds these pieces of text."""
    yield f'<row r="{number}"><c r="A{number}" t="inlineStr"><is><t>'
    yield from pieces
    yield "</t></is></c></row>"


def _sheets() -> dict[str, Iterable[str]]:
    """What follows the header and the first row of each."""
    return {
        "one cell of 600 MB": _row(3, ["a" * 10**6] * 600),
        "row number 2,000,000,000": _row(2_000_000_000, ["Ice is cold."]),
        "20,000 empty cells in column XFD": (f'<row r="{at}"><c r="XFD{at}"/></row>' for at in range(3, 20_003)),
    }


def _write(path: Path, rows: Iterable[str]) -> None:
    """An empty workbook, with these rows put in its sheet."""
    saved = io.BytesIO()
    openpyxl.Workbook().save(saved)
    with zipfile.ZipFile(saved) as empty, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as workbook:
        for name in set(empty.namelist()) - {SHEET}:
            workbook.writestr(name, empty.read(name))
        with workbook.open(SHEET, "w") as sheet:
            sheet.write(b'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>')
            for piece in (*_row(1, ["response"]), *_row(2, ["Water is wet."]), *rows):
                sheet.write(piece.encode())
            sheet.write(b"</sheetData></worksheet>")


def _read_under_cap(path: Path) -> dict[str, object]:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    began = time.perf_counter()
    try:
        with open_table(path, ["response"]) as table:
            outcome = f"read {sum(1 for _ in table)} rows"
    except InputError as error:
        outcome = f"refused: {error}"
    return {"outcome": outcome, "seconds": round(time.perf_counter() - began, 2)}


def measure() -> dict[str, object]:
    """A reader that runs out of memory, or goes silent, ends the run."""
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "answers.xlsx"
        for name, rows in _sheets().items():
            _write(path, rows)
            command = [sys.executable, "-m", "benchmarks.workbooks", str(path)]
            figures[name] = json.loads(subprocess.check_output(command, timeout=LONGEST_SECONDS))
    return figures


if __name__ == "__main__":
    print(json.dumps(_read_under_cap(Path(sys.argv[1]))))
