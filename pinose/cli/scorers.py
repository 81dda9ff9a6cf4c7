"""What `pinose detect` and `pinose score` share: a model in this process, or a running server."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pinose.client import Client, ServiceError
from pinose.core.errors import InputError
from pinose.core.request import Grounding

if TYPE_CHECKING:
    from pinose.models.engine.detector import Detector

Url = Annotated[str | None, Option(help="A running `pinose serve`, to ask instead of loading a model.")]
ApiKey = Annotated[str | None, Option(envvar="PINOSE_API_KEY", help="That server's key.")]
GroundingFlag = Annotated[
    Grounding | None,
    Option(
        help="auto (default): documents in a question or chat judge the claims that they settle. "
        "strict: every claim needs their support. off: the model's knowledge alone."
    ),
]


@dataclass(frozen=True)
class ScorerFlags:
    """The flags that say who scores."""

    url: str | None
    api_key: str | None = field(repr=False)
    probe: str | None
    model: str | None
    device: str
    precision: str
    vllm: str | None = None
    vllm_api_key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.url is None:
            return
        if not self.url.lower().startswith(("http://", "https://")):
            raise InputError("--url must be a URL such as http://127.0.0.1:8000.")
        if self.vllm:
            raise InputError("--url is for a PiNose server, and --vllm for a model's. Give only one.")
        if self.probe or self.model or self.device != "auto" or self.precision != "auto":
            raise InputError("With --url the server's own --probe, --model, --device and --precision hold; give none.")

    @contextmanager
    def open(self, generate: bool) -> Iterator["Detector | Client"]:
        """A client, which imports no torch, or else a detector."""
        if self.url is None:
            from pinose.models.engine.detector import Detector

            yield Detector.load(
                self.probe,
                model=self.model,
                device=self.device,
                precision=self.precision,
                generate=generate,
                vllm=self.vllm,
                vllm_api_key=self.vllm_api_key,
            )
            return
        try:
            with Client(self.url, api_key=self.api_key) as client:
                yield client
        except ServiceError as error:
            if error.status == 401:
                raise InputError("The server wants its key: give it with --api-key or PINOSE_API_KEY.") from None
            raise
