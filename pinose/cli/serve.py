"""`pinose serve`. Its flags are made from `Settings`, so that each is declared once."""

import inspect
import logging
import os
import signal
import sys
from typing import Annotated, Any

from pydantic_settings import NoDecode
from typer import Option

from pinose.core.errors import PinoseError
from pinose.service.http.access import check_exposure
from pinose.service.http.listener import allow_many_connections, listen, resolve
from pinose.service.logs import configure_logging
from pinose.service.policy import Rules
from pinose.service.settings import Limits, Settings, flag_of, read_settings

log = logging.getLogger(__name__)


def serve(**flags: Any) -> None:
    """Load the model and answer over HTTP. Each flag is also a variable: PINOSE_ and its name."""
    settings = read_settings(**{name: value for name, value in flags.items() if value not in (None, [])})
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # Until the server runs, there is nothing to drain.
    configure_logging(settings.log_level)
    check_exposure(settings, resolve(settings.host, settings.port)[1][0])
    listener = listen(settings.host, settings.port)
    address, port = listener.getsockname()[:2]
    allow_many_connections()
    log.info("Loading the model. A first start downloads it.", extra={"fields": {"host": address, "port": port}})

    from pinose.service import server
    from pinose.service.scheduler import Scheduler

    exit_code = 0
    try:
        server.serve(Scheduler(settings), listener)
    except PinoseError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        exit_code = 1
    # The model thread may be deep inside torch, where tearing the interpreter down around it can crash or hang.
    os._exit(exit_code)


def _flag(name: str) -> inspect.Parameter:
    """The parameter that typer turns into this setting's flag. `Settings` checks the value."""
    field = Settings.model_fields[name]
    kind: Any = list[str] if NoDecode in field.metadata else str
    for candidate in (int, float, bool):
        if field.annotation in (candidate, candidate | None):
            kind = candidate
    has_default = field.default not in (None, []) and kind is not bool and "Default:" not in str(field.description)
    default = f" Default: {str(field.default).rstrip('.')}." if has_default else ""
    option = Option(flag_of(name), help=f"{field.description}{default}")
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


_LAST = [*Rules.model_fields, *Limits.model_fields]
_FLAGS = [_flag(name) for name in [*(name for name in Settings.model_fields if name not in _LAST), *_LAST]]
serve.__signature__ = inspect.Signature(_FLAGS)  # type: ignore[attr-defined]
serve.__annotations__ = {flag.name: flag.annotation for flag in _FLAGS}
