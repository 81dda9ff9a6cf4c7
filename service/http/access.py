"""Who may call the server, and what for. `admit` decides for every request, before its body is read."""

import hmac
import ipaddress
import logging
import os
import re
from fnmatch import fnmatchcase

from starlette.datastructures import Headers
from starlette.requests import Request

from pinose.core.errors import InputError
from pinose.service.errors import Forbidden, Unauthorized
from pinose.service.http.relaying import check_relayed
from pinose.service.policy import DEFAULT_POLICY, Policy
from pinose.service.settings import Settings

log = logging.getLogger(__name__)

PAGE_HEADER = "x-pinose-page"
"""Our own page sends it. A browser lets another site's page do so only if CORS allows that site."""


def check_exposure(settings: Settings, address: str) -> None:
    """Refuses to start a server at this IP address if anyone could use it, unless that was asked for."""
    if settings.keys or settings.no_api_key:
        return
    if not _is_loopback(address):
        raise InputError(
            f"With no key, anyone who can reach {address} could use the server. "
            "Set PINOSE_API_KEY, or pass --no-api-key."
        )
    if os.environ.get("PINOSE_API_KEY") == "":
        log.warning("PINOSE_API_KEY is empty, so no key is required.")


def admit(request: Request, path: str, settings: Settings, *, is_open: bool) -> Policy | None:
    """The caller's policy. Raises the refusal, if there is one. An open route needs no key, and has no policy."""
    if not settings.keys:
        _check_address(request, settings)
        _check_host(request.headers, settings)
    if settings.policies and path == "/metrics":
        _check_scraper(request, settings)
    if is_open:
        return None
    _check_site(request.headers, settings)
    policy = _policy_of(request.headers, settings)
    if settings.upstream and path.startswith("/v1/"):
        check_relayed(request.method, path, settings.relay_route, policy)
    return policy


def _check_address(request: Request, settings: Settings) -> None:
    """Under Ray Serve the port is not ours, so only a request shows which address it listens on."""
    address, _ = request.scope["server"]
    if not (settings.no_api_key or _is_loopback(address)):
        raise Forbidden("With no key, this server answers only on loopback. Set PINOSE_API_KEY, or pass --no-api-key.")


def _check_host(headers: Headers, settings: Settings) -> None:
    """Stops DNS rebinding, in which a site points its own name at this server and so becomes its origin."""
    name = _name_of(headers.get("host", "localhost"))  # No browser leaves it out.
    names = ["localhost", "*.localhost", _name_of(settings.host), *map(_name_of, settings.allowed_host)]
    is_own_address = _is_loopback(name) or (settings.no_api_key and _address_of(name) is not None)
    if not (is_own_address or any(fnmatchcase(name, pattern) for pattern in names)):
        raise Forbidden("This server has no key, and does not answer to that Host. Name it with --allowed-host.")


def _check_scraper(request: Request, settings: Settings) -> None:
    """The metrics name each application and show its traffic, so they are for the operator alone."""
    address, _ = request.scope["server"]
    host = _name_of(request.headers.get("host", "localhost"))
    is_local = _is_loopback(address) and (host == "localhost" or _is_loopback(host))
    if not (is_local or _owner_of_key(request.headers, settings) == DEFAULT_POLICY):
        raise Unauthorized("With --policies, /metrics needs the key of --api-key, except on loopback.")


def _check_site(headers: Headers, settings: Settings) -> None:
    """CORS only keeps another site's page from reading the reply. This keeps its request from running."""
    if not (_is_from_own_site(headers, settings) or {"*", headers.get("origin")} & set(settings.cors_origin)):
        raise Forbidden("Pages on other sites may not call this server. Name the site with --cors-origin.")


def _is_from_own_site(headers: Headers, settings: Settings) -> bool:
    """True also of a request that no page made."""
    if site := headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    # Browsers leave that header out over plain HTTP, except to loopback. A reverse proxy may have changed the Host.
    if "origin" not in headers or PAGE_HEADER in headers:
        return True
    own_hosts = [headers.get("host"), headers.get("x-forwarded-host"), *settings.allowed_host]
    return headers["origin"].partition("://")[2] in filter(None, own_hosts)


def _policy_of(headers: Headers, settings: Settings) -> Policy:
    name = _owner_of_key(headers, settings) if settings.keys else DEFAULT_POLICY
    if name is None:
        raise Unauthorized("The API key is missing or wrong. Send it as a Bearer token or in x-api-key.")
    return settings.policies_by_name[name]


def _owner_of_key(headers: Headers, settings: Settings) -> str | None:
    """The name of the policy whose key the request has."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    bearer_token = token.strip() if scheme.lower() == "bearer" else ""
    for offer in (bearer_token, headers.get("x-api-key", ""), headers.get("api-key", "")):
        for name, key in settings.keys.items():
            if hmac.compare_digest(offer.encode("latin-1"), key.get_secret_value().encode()):
                return name
    return None


def _name_of(host: str) -> str:
    """A Host header's name or IP address, without its port."""
    if found := re.fullmatch(r"(\[.*\]|[^:]*)(:\d*)?", host):
        host = found[1]
    return host.strip("[]").removesuffix(".").lower()


def _address_of(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address_of(name)
    return address is not None and address.is_loopback
