"""Opens the port before anything slow is imported, so that a mistake in it is reported at once."""

import contextlib
import socket
import sys
from typing import Any

from pinose.core.errors import InputError

WANTED_OPEN_FILES = 65_536


def resolve(host: str, port: int) -> tuple[socket.AddressFamily, tuple[Any, ...]]:
    """The address family, and the socket address, which begins with the IP address."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except OSError as error:
        raise _cannot_listen(host, port, error) from None
    return family, address


def listen(host: str, port: int) -> socket.socket:
    family, address = resolve(host, port)
    try:
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise _cannot_listen(host, port, error) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    return listener


def _cannot_listen(host: str, port: int, error: OSError) -> InputError:
    cause = str(error.strerror).partition(" (")[0]
    return InputError(f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port.")


def allow_many_connections() -> None:
    """Raises the limit on open files, whose usual 1,024 a few idle clients can use up."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = WANTED_OPEN_FILES if hard == resource.RLIM_INFINITY else min(WANTED_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):  # macOS allows less than it says.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
