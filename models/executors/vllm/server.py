"""Which vLLM to use. Importing this is quick."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pinose.core.errors import InputError

TIMEOUT = 120.0


@dataclass(frozen=True)
class VllmServer:
    url: str
    """With or without its `/v1`."""
    api_key: str | None = field(default=None, repr=False)
    timeout: float = TIMEOUT
    """Seconds to wait for one reply, or for the next token of a text."""
    is_watched: bool = False
    """For a service: wait for vLLM to come up, and from then on keep checking that it is well."""

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.query
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InputError("--vllm must be a URL such as http://127.0.0.1:8001.")
        if "@" in parts.netloc:
            raise InputError("--vllm takes no user or password in its URL. Give the key with --vllm-api-key.")
        if self.api_key and not (self.api_key.isascii() and self.api_key.strip().isprintable()):
            raise InputError("vLLM's key holds a character that a header cannot, such as a curly quote.")

    @property
    def root(self) -> str:
        return self.url.rstrip("/").removesuffix("/v1")

    @property
    def headers(self) -> dict[str, str]:
        key = (self.api_key or "").strip()
        return {"authorization": f"Bearer {key}"} if key else {}


def check_left_to_vllm(device: str, precision: str) -> None:
    if (device, precision) != ("auto", "auto"):
        raise InputError("With --vllm, that server chooses the device and the precision; give neither.")


def server_at(url: str | None, api_key: str | None = None) -> VllmServer | None:
    """From flags that may have been left out."""
    return None if url is None else VllmServer(url, api_key)
