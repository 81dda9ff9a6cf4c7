"""`pinose serve`. Its flags are made from `Settings`, so that each is declared once."""

import inspect
import os
import signal
import sys
from typing import Annotated, Any

from typer import Option

from pinose.service.settings import Settings, read_settings


def serve(**flags: Any) -> None:
    """Load the model and answer over HTTP. Each flag is also a variable: PINOSE_ and its name."""
    settings = read_settings(**{name: value for name, value in flags.items() if value is not None})
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # Until the server runs, there is nothing to drain.
    from pinose.service.listener import listen

    listener = listen(settings.host, settings.port)
    from pinose.service import server
    from pinose.service.scheduler import Scheduler

    server.serve(Scheduler(settings), listener)
    # The model thread may be deep inside torch, where tearing the interpreter down around it can crash.
    sys.stdout.flush()
    os._exit(0)


def _flag(name: str) -> inspect.Parameter:
    field = Settings.model_fields[name]
    kind = field.annotation if field.annotation in (int, float, bool) else str
    default = "" if field.default is None or kind is bool else f" Default: {field.default}."
    option = Option(f"--{name.replace('_', '-')}", help=f"{field.description}{default}")
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


_FLAGS = [
    _flag(name)
    for name in sorted(Settings.model_fields, key=lambda name: name.startswith("max_") or name.endswith("_timeout"))
]
serve.__signature__ = inspect.Signature(_FLAGS)  # type: ignore[attr-defined]
serve.__annotations__ = {flag.name: flag.annotation for flag in _FLAGS}
