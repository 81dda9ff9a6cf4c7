"""The server's settings. Each is a flag of `pinose serve`, and a variable: PINOSE_ and its name."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from pinose.core.errors import InputError
from pinose.core.request import DEFAULT_PROBE

DEFAULT_PORT = 8000
DEFAULT_POLICY = "default"
BLOCK_MESSAGE = "This answer was withheld because it did not pass a check of its facts."
CHARACTERS_PER_TIMEOUT = 4000
"""How much of an answer the default --request-timeout is meant for."""


def _split(given: str | list[str]) -> list[str]:
    joined = given if isinstance(given, str) else ",".join(given)
    return [item.rstrip("/") for item in joined.replace(",", " ").split()]


Repeatable = Annotated[list[str], NoDecode, BeforeValidator(_split)]
"""A flag that may be given several times, and whose variable holds a list with commas."""


class Limits(BaseModel):
    """What bounds the cost of a request. An item is one body for /detect, or one answer of a chat."""

    max_body_bytes: int = Field(default=4_000_000, ge=1, description="The largest request body.")
    max_json_values: int = Field(default=100_000, ge=1, description="The most JSON values in one request body.")
    max_batch_items: int = Field(default=128, ge=1, description="The most items in one /detect/batch.")
    max_messages: int = Field(default=2048, ge=1, description="The most messages in one item.")
    max_parts: int = Field(default=4096, ge=1, description="The most content parts in one item's messages.")
    max_documents: int = Field(default=1024, ge=1, description="The most documents in one item's context.")
    max_characters: int = Field(
        default=200_000, ge=1, description="The most characters of one item's question, answer or prompt."
    )
    max_context_characters: int = Field(
        default=1_000_000, ge=1, description="The most characters of one item's documents and earlier messages."
    )
    max_input_tokens: int = Field(default=20_480, ge=1, description="The most tokens of one item's own text.")
    max_read_tokens: int = Field(
        default=524_288, ge=1, description="The most tokens that the model reads to score one item, documents included."
    )
    max_generated_tokens: int = Field(default=1024, ge=1, description="The highest max_tokens.")
    max_reply_bytes: int = Field(default=64_000_000, ge=1, description="The largest chat reply from the upstream.")
    max_queue: int = Field(default=256, ge=1, description="The most items waiting or in progress; more get 429.")
    max_queue_bytes: int = Field(
        default=256_000_000, ge=1, description="The most bytes of request bodies held at once; more get 429."
    )
    max_generations: int = Field(default=4, ge=1, description="The most texts generated at once; others wait.")
    header_timeout: float = Field(default=10, gt=0, description="Seconds that a connection has to send its headers.")
    request_timeout: float = Field(
        default=120, gt=0, description="Seconds before a request gets 504. Unless it is set, long answers get more."
    )
    upstream_timeout: float = Field(default=600, gt=0, description="Seconds that the upstream has for a whole reply.")
    second_opinion_timeout: float = Field(default=20, gt=0, description="Seconds to wait for a second opinion.")
    drain_timeout: int = Field(default=30, ge=1, description="Seconds that admitted work gets after SIGTERM.")
    stall_timeout: float = Field(default=300, gt=0, description="Seconds in one model step before the server exits.")

    def seconds_to_score(self, characters: int) -> float:
        """The time that an answer of this length has. A time-out that the operator chose holds for any length."""
        if "request_timeout" in self.model_fields_set:
            return self.request_timeout
        return self.request_timeout * max(1, characters / CHARACTERS_PER_TIMEOUT)


class Settings(Limits, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PINOSE_", env_ignore_empty=True)

    probe: str | None = Field(default=None, description=f"A shipped probe's name, or a file. Default: {DEFAULT_PROBE}.")
    model: str | None = Field(default=None, description="A hub name or folder. Default: the probe's model.")
    host: str = Field(default="127.0.0.1", description="The address to listen on.")
    port: int = Field(default=DEFAULT_PORT, ge=0, le=65535, description="The port; 0 takes any free one.")
    device: str = Field(default="auto", description="auto, cpu, cuda, cuda:N or mps.")
    precision: str = Field(default="auto", description="auto, int8, float32, float16 or bfloat16.")
    api_key: SecretStr | None = Field(default=None, description="Require this key, as a Bearer token or x-api-key.")
    no_api_key: bool = Field(default=False, description="Listen beyond loopback with no key, so open to anyone.")
    allowed_host: Repeatable = Field(
        default=[], description="Another Host that a server with no key answers to. Repeat it, or use commas."
    )
    no_generate: bool = Field(default=False, description="Only score, and load only the layers that the probe reads.")
    upstream: str | None = Field(default=None, description="An OpenAI-compatible server to pass /v1 requests to.")
    upstream_api_key: SecretStr | None = Field(default=None, description="The key for that server.")
    relay_route: Repeatable = Field(
        default=[], description="Also relay this /v1 route, and those below it, unread. Repeat it, or use commas."
    )
    threshold: float | None = Field(
        default=None, ge=0, le=1, description="Flag below this, on every route. Default: the probe's own."
    )
    on_flag: Literal["report", "annotate", "block", "repair"] = Field(
        default="report", description="What to do with a chat's flagged answer: report, annotate, block or repair."
    )
    repair_attempts: int = Field(
        default=1, ge=1, le=8, description="With --on-flag repair, how often to ask again before blocking."
    )
    on_error: Literal["allow", "block"] = Field(
        default="allow",
        description="What to do with a chat's answer that cannot be scored: allow or block. "
        "Default: block with --on-flag block or repair, and else allow.",
    )
    block_message: str = Field(default=BLOCK_MESSAGE, description="What stands in place of a blocked answer.")
    stream_verdicts: bool = Field(default=False, description="Send each sentence's verdict during a stream.")
    second_opinion: int = Field(
        default=0, ge=0, le=32, description="Check uncertain claims against this many more answers from the upstream."
    )
    audit_log: Path | None = Field(
        default=None, description="Append flagged and unscored chats to this file. It holds users' text."
    )
    log_level: Literal["debug", "info", "warning", "error", "critical"] = Field(
        default="info", description="debug, info, warning, error or critical."
    )
    cors_origin: Repeatable = Field(
        default=[], description="A site whose pages may call the server. Repeat it, or separate sites with commas."
    )

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: object) -> object:
        """Kubernetes sets PINOSE_PORT to tcp://ADDRESS:PORT in every pod beside a Service named pinose."""
        return DEFAULT_PORT if str(port).startswith("tcp://") else port

    @field_validator("api_key", "upstream_api_key")
    @classmethod
    def _not_blank(cls, key: SecretStr | None, field: ValidationInfo) -> SecretStr | None:
        if key is None:
            return None
        secret = key.get_secret_value().strip()
        if not secret and field.field_name == "api_key":
            raise ValueError("is blank, which would let anyone in")
        return SecretStr(secret) if secret else None

    @field_validator("upstream")
    @classmethod
    def _is_url(cls, url: str | None) -> str | None:
        if url is not None and not (urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname):
            raise ValueError("must be a URL such as http://127.0.0.1:8080/v1")
        return url

    @field_validator("second_opinion")
    @classmethod
    def _has_someone_to_ask(cls, samples: int, earlier: ValidationInfo) -> int:
        if samples and not earlier.data.get("upstream"):
            raise ValueError("needs --upstream, from which the other answers are drawn")
        return samples

    @field_validator("log_level", mode="before")
    @classmethod
    def _in_lower_case(cls, level: object) -> str:
        return str(level).lower()

    @field_validator("allowed_host")
    @classmethod
    def _are_names(cls, hosts: list[str]) -> list[str]:
        if any("/" in host for host in hosts):
            raise ValueError("must be a name such as pinose.example, not a URL")
        return hosts

    @field_validator("relay_route")
    @classmethod
    def _are_under_v1(cls, routes: list[str]) -> list[str]:
        if not all(re.fullmatch(r"/v1(/[\w.:-]+)*", route) for route in routes):
            raise ValueError("must be a path such as /v1/files")
        return routes

    @model_validator(mode="after")
    def _fail_closed_when_blocking(self) -> Self:
        if self.on_flag not in ("report", "annotate") and "on_error" not in self.model_fields_set:
            self.on_error = "block"
        return self

    @property
    def keys(self) -> dict[str, SecretStr]:
        """Each policy's key, by the policy's name. With none, callers need no key."""
        return {DEFAULT_POLICY: self.api_key} if self.api_key else {}

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})

    @property
    def may_block(self) -> bool:
        """Whether some answers are blocked, so that no text may go out before it is scored."""
        return self.on_flag in ("block", "repair") or self.on_error == "block"


def read_settings(**flags: object) -> Settings:
    """Settings from these flags and from the environment. Flags win."""
    try:
        return Settings(**flags)  # type: ignore[arg-type]
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        cause = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{flag_of(name)} (PINOSE_{name.upper()}): {cause}.") from None


def flag_of(setting: str) -> str:
    return "--" + setting.replace("_", "-")
