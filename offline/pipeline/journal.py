"""An append-only JSON Lines file that survives being interrupted at any byte."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pinose.core.errors import InputError
from pinose.core.files import json_line


def read_journal(path: Path) -> list[Any]:
    """The rows written whole. An unfinished last line is removed, so that the next one starts cleanly."""
    if not path.exists():
        return []
    data = path.read_bytes()
    whole = data[: data.rfind(b"\n") + 1]
    if len(whole) < len(data):
        os.truncate(path, len(whole))
    rows = []
    for number, line in enumerate(whole.splitlines(), 1):
        try:
            rows.append(json.loads(line))
        except ValueError:
            raise InputError(f"{path}, line {number} is damaged. Remove that line to resume.") from None
    return rows


def append(path: Path, rows: Iterable[object]) -> None:
    with path.open("ab") as file:
        file.write(b"".join(map(json_line, rows)))
        file.flush()
        os.fsync(file.fileno())
