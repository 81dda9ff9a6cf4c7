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
from pinose.models.executors.vllm.server import VllmServer
from pinose.service.policy import DEFAULT_POLICY, Policy, Rules, split_list
from pinose.service.policy_file import mistake, read_policies

DEFAULT_PORT = 8000
GENERATIONS_ON_VLLM = 64
CHARACTERS_PER_TIMEOUT = 4000
"""How much of an answer the default --request-timeout is meant for."""

Repeatable = Annotated[list[str], NoDecode, BeforeValidator(split_list)]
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
    max_generations: int = Field(
        default=4, ge=1, description=f"The most texts generated at once. Default: 4, or {GENERATIONS_ON_VLLM} on vLLM."
    )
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


class Settings(Limits, Rules, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PINOSE_", env_ignore_empty=True)

    probe: str | None = Field(default=None, description=f"A shipped probe's name, or a file. Default: {DEFAULT_PROBE}.")
    model: str | None = Field(default=None, description="A hub name or folder. Default: the probe's model.")
    host: str = Field(default="127.0.0.1", description="The address to listen on.")
    port: int = Field(default=DEFAULT_PORT, ge=0, le=65535, description="The port; 0 takes any free one.")
    device: str = Field(default="auto", description="auto, cpu, cuda, cuda:N or mps.")
    precision: str = Field(default="auto", description="auto, int8, float32, float16 or bfloat16.")
    vllm: str | None = Field(default=None, description="The URL of a vLLM with the model, so that no weights load.")
    vllm_api_key: SecretStr | None = Field(default=None, description="That vLLM's key.")
    api_key: SecretStr | None = Field(default=None, description="Require this key, as a Bearer token or x-api-key.")
    policies: Path | None = Field(
        default=None, description="A TOML file with a table for each application: its key, and its own rules."
    )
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
    audit_log: Path | None = Field(
        default=None, description="Append flagged, unscored and sampled answers to this file. It holds users' text."
    )
    log_level: Literal["debug", "info", "warning", "error", "critical"] = Field(
        default="info", description="debug, info, warning, error or critical."
    )
    cors_origin: Repeatable = Field(
        default=[], description="A site whose pages may call the server. Repeat it, or separate sites with commas."
    )

    _from_file: dict[str, Policy] = {}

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
    def _read_policies(self) -> Self:
        no_upstream = "needs --upstream, from which the other answers are drawn."
        if self.second_opinion and not self.upstream:
            raise InputError(f"--second-opinion {no_upstream}")
        if self.policies:
            self._from_file = read_policies(self.policies, self, self.api_key)
        for policy in self._from_file.values():
            if policy.second_opinion and not self.upstream:
                raise mistake(self.policies, policy.name, "second_opinion", no_upstream)
        return self

    @model_validator(mode="after")
    def _leave_batching_to_vllm(self) -> Self:
        if self.vllm_server and "max_generations" not in self.model_fields_set:
            self.max_generations = GENERATIONS_ON_VLLM
        return self

    @property
    def vllm_server(self) -> VllmServer | None:
        """Its time is up just before a request's own, so that the error names the cause."""
        if self.vllm is None:
            return None
        key = self.vllm_api_key.get_secret_value() if self.vllm_api_key else None
        return VllmServer(self.vllm, key, timeout=0.9 * self.request_timeout, is_watched=True)

    @property
    def policies_by_name(self) -> dict[str, Policy]:
        """Those of the file; or else the one that the flags make, which callers may loosen unless it withholds."""
        if self.policies:
            return self._from_file
        rules = {name: getattr(self, name) for name in Rules.model_fields}
        policy = Policy.model_construct(**rules, key=self.api_key, allow_overrides=not self.may_withhold)
        return {DEFAULT_POLICY: policy}

    @property
    def keys(self) -> dict[str, SecretStr]:
        """Each policy's key, by the policy's name. With none, callers need no key."""
        return {name: policy.key for name, policy in self.policies_by_name.items() if policy.key}

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})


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
