"""Progress and time left, on standard error: a bar in a terminal, and a line now and then in a log."""

import sys
from typing import Any

from tqdm import tqdm


def progress(label: str, total: int, done: int = 0, *, quiet: bool = False) -> "tqdm[Any]":
    in_log = not sys.stderr.isatty()
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=" rows",
        mininterval=30 if in_log else 0.2,
        maxinterval=60,
        disable=quiet or done == total,
        smoothing=0.05,
    )


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
