"""Opens the port before anything slow is imported, so that a mistake in it is reported at once."""

import contextlib
import ipaddress
import logging
import os
import socket
import sys
from typing import Any

from pinose.core.errors import InputError
from pinose.service.settings import Settings

log = logging.getLogger(__name__)

WANTED_OPEN_FILES = 65_536


def resolve(host: str, port: int) -> tuple[socket.AddressFamily, tuple[Any, ...]]:
    """The address family, and the socket address, which begins with the IP address."""
    family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    return family, address


def listen(host: str, port: int) -> socket.socket:
    try:
        family, address = resolve(host, port)
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    return listener


def check_exposure(settings: Settings, address: str) -> None:
    """Warns of a server that anyone can use, and refuses one whose key was meant to be set."""
    if settings.api_key is not None:
        return
    is_public = not ipaddress.ip_address(address).is_loopback
    key_is_empty = os.environ.get("PINOSE_API_KEY") == ""
    if key_is_empty and is_public:
        raise InputError(
            f"PINOSE_API_KEY is empty, which would let anyone in on {address}. Give it a key, or unset it."
        )
    if key_is_empty:
        log.warning("PINOSE_API_KEY is empty, so no key is required.")
    elif is_public:
        log.warning("Listening beyond loopback with no --api-key: anyone who can reach the port can use it.")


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
