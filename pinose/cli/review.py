"""`pinose review`."""

import secrets
import shlex
import socket
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pinose.cli import options
from pinose.core.errors import InputError


def review(
    audit_log: Annotated[Path, Argument(help="The file that `pinose serve --audit-log` writes.")],
    policy: options.Policy = None,
    feedback: options.Feedback = None,
    port: Annotated[int | None, Option(min=1, max=65535, help="The port on 127.0.0.1. Default: a free one.")] = None,
) -> None:
    """Label an audit log's answers as right or wrong, in a browser."""
    import uvicorn

    from pinose.offline.review.app import create_app
    from pinose.offline.review.log import AuditLog
    from pinose.offline.review.session import Session
    from pinose.offline.tables import open_table

    if feedback and feedback.exists() and feedback.samefile(audit_log):
        raise InputError("--feedback names the audit log itself. Labels go in a file of their own.")
    with open_table(audit_log, ()) as table:
        session = Session(AuditLog(table, feedback, policy))
    if len(session):
        session.check_writable()
        token, listener = secrets.token_urlsafe(16), socket.create_server(("127.0.0.1", port or 0))
        print(f"{len(session)} answers wait. Labels go to {session.feedback_path}. Stop with Ctrl-C.")
        print(f"Open http://127.0.0.1:{listener.getsockname()[1]}/#{token}", flush=True)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(uvicorn.Config(create_app(session, token), log_level="warning")).run([listener])
    else:
        print("No answer waits: each has been reviewed, or had nothing to check.")
    flags = [*(["--policy", policy] if policy else []), *(["--feedback", str(feedback)] if feedback else [])]
    print("{right} answers are labelled right, and {wrong} wrong.".format(**session.tally))
    print(f"Next: {shlex.join(['pinose', 'tune', str(audit_log), *flags, '-o', 'tuned.safetensors'])}")
