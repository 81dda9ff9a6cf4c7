"""How every HTTP client in the package connects, and tries a request again."""

import urllib.request
from collections.abc import Callable, Collection
from typing import Any

import httpx
from httpx_retries import Retry, RetryTransport

from pinose.core.errors import InputError

LONGEST_WAIT = 120.0


def policy(
    retries: int,
    statuses: Collection[int],
    errors: Collection[type[Exception]],
    check: Callable[[httpx.Response], None] | None = None,
) -> Retry:
    """Tries a POST again on these statuses and errors, which `check` may raise too about any other reply.

    The wait is what Retry-After asks, or else doubles from half a second. When the retries run out, the last reply
    is returned, or the last error raised.
    """
    return Retry(
        total=max(retries, 0),
        allowed_methods=["POST"],
        status_forcelist=statuses,
        retry_on_exceptions=errors,
        backoff_factor=0.25,
        backoff_jitter=0.25,
        max_backoff_wait=LONGEST_WAIT,
        validate_response=check,
    )


def client_settings(
    url: str,
    api_key: str | None,
    timeout: float,
    retry: Retry,
    transport: type[httpx.HTTPTransport | httpx.AsyncHTTPTransport] = httpx.HTTPTransport,
    connections: int = 100,
) -> dict[str, Any]:
    """Arguments for `httpx.Client` or, with its transport, `httpx.AsyncClient`."""
    try:
        base_url = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise InputError(f"The server's URL is not valid: {error}.") from None
    headers = {"content-type": "application/json"}
    if key := (api_key or "").strip():
        if not (key.isascii() and key.isprintable()):
            raise InputError("The API key holds a character that a header cannot, such as a curly quote.")
        headers["authorization"] = f"Bearer {key}"
    sender = transport(proxy=_proxy_for(base_url), limits=httpx.Limits(max_connections=connections))
    return {"base_url": base_url, "headers": headers, "timeout": timeout, "transport": RetryTransport(sender, retry)}


def _proxy_for(url: httpx.URL) -> str | None:
    """The proxy that HTTPS_PROXY and its like name. httpx ignores them once it is given a transport."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
