"""Running a stage so that it can be stopped at any moment, and go on from its file."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pinose.core.chunks import chunks
from pinose.offline.pipeline import journal
from pinose.offline.pipeline.stages import Runner, Work
from pinose.offline.progress import progress

INPUTS_AT_ONCE = 16


def resume(
    label: str,
    path: Path,
    key: str,
    inputs: Sequence[Any],
    stage: Callable[[], Work],
    run: Runner,
    at_once: int = INPUTS_AT_ONCE,
) -> list[Any]:
    """Each input's row of a stage's file, making those that are missing.

    A row is found by its field `key`. An input is that text, or an earlier stage's row that has the field too.
    """
    by_key = {given if isinstance(given, str) else given[key]: given for given in inputs}
    done = {row[key]: row for row in journal.read_journal(path)}
    # A half-written chunk is redone whole: in floating point, a row's last digits depend on its batch.
    parts = [part for part in chunks(by_key, at_once) if not done.keys() >= set(part)]
    with progress(label, len(by_key), len(done)) as bar:
        for rows in run(stage, [[by_key[name] for name in part] for part in parts]):
            new = {row[key]: row for row in rows if row[key] not in done}
            journal.append(path, new.values())
            done |= new
            bar.update(len(new))
    return [done[name] for name in by_key]
