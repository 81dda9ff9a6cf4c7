"""The server's settings. Each is a flag of `pinose serve`, and a variable: PINOSE_ and its name."""

from urllib.parse import urlsplit

from pydantic import BaseModel, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from pinose.core.errors import InputError


class Limits(BaseModel):
    max_body_bytes: int = Field(default=4_000_000, ge=1, description="The largest request body.")
    max_batch_items: int = Field(default=128, ge=1, description="The most items in one /detect/batch.")
    max_characters: int = Field(default=100_000, ge=1, description="The most characters of text in one item.")
    max_input_tokens: int = Field(default=4096, ge=1, description="The most tokens that the model reads for one item.")
    max_generated_tokens: int = Field(default=1024, ge=1, description="The highest max_tokens.")
    max_queue: int = Field(default=256, ge=1, description="The most items waiting or in progress; more get 429.")
    max_generations: int = Field(default=4, ge=1, description="The most texts generated at once; others wait.")
    request_timeout: float = Field(default=120, gt=0, description="Seconds before a request gets 504.")
    drain_timeout: int = Field(default=30, ge=1, description="Seconds that admitted work gets after SIGTERM.")
    stall_timeout: float = Field(default=300, gt=0, description="Seconds in one model step before liveness fails.")


class Settings(Limits, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PINOSE_", env_ignore_empty=True)

    probe: str | None = Field(default=None, description="A shipped probe's name, or a file. Default: smollm2-1.7b.")
    model: str | None = Field(default=None, description="A hub name or folder. Default: the probe's model.")
    host: str = Field(default="127.0.0.1", description="The address to listen on.")
    port: int = Field(default=8000, ge=0, le=65535, description="The port; 0 takes any free one.")
    device: str = Field(default="auto", description="auto, cpu, cuda, cuda:N or mps.")
    precision: str = Field(default="auto", description="auto, int8, float32, float16 or bfloat16.")
    api_key: SecretStr | None = Field(default=None, description="Require this key, as a Bearer token or x-api-key.")
    no_generate: bool = Field(default=False, description="Only score, and load only the layers that the probe reads.")
    upstream: str | None = Field(default=None, description="An OpenAI-compatible server to pass /v1 requests to.")
    upstream_api_key: SecretStr | None = Field(default=None, description="The key for that server.")

    @field_validator("api_key")
    @classmethod
    def _not_blank(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and not key.get_secret_value().strip():
            raise ValueError("is blank, which would let anyone in")
        return key and SecretStr(key.get_secret_value().strip())

    @field_validator("upstream")
    @classmethod
    def _is_url(cls, url: str | None) -> str | None:
        if url is not None and not (urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname):
            raise ValueError("must be a URL such as http://127.0.0.1:8080/v1")
        return url

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})


def read_settings(**flags: object) -> Settings:
    """Flags win over variables."""
    try:
        return Settings(**flags)  # type: ignore[arg-type]
    except ValidationError as error:
        problem = error.errors()[0]
        name, cause = str(problem["loc"][0]), problem["msg"].removeprefix("Value error, ")
        raise InputError(f"--{name.replace('_', '-')} (PINOSE_{name.upper()}): {cause}.") from None
