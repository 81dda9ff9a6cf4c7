"""What may be asked of a detector, checked the same way in Python and over HTTP. Imports no torch."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypedDict, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from pinose.core.errors import InputError

DEFAULT_PROBE = "smollm3-3b"

Grounding = Literal["auto", "strict", "off"]
Stop = Annotated[str, Field(min_length=1, max_length=256)]
_Model = TypeVar("_Model", bound=BaseModel)


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class Part(Strict):
    type: str
    text: str | None = None


class Message(Strict):
    """One turn, in OpenAI's shape. Other keys are ignored."""

    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None = None
    tool_calls: list[Any] | None = None
    function_call: Any = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if part.text)
        return self.content or ""

    @property
    def has_other_media(self) -> bool:
        return isinstance(self.content, list) and any(part.text is None for part in self.content)


class SamplingFields(Strict):
    max_tokens: int | None = Field(default=None, ge=1, description="The most tokens to generate.")
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    seed: int | None = None
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] | None = None


class DetectRequest(SamplingFields):
    """A `response` to score, with or without its `question`; a `question` to answer first; or `messages`."""

    model_config = ConfigDict(
        extra="forbid",  # A misspelt `response` must not turn into a generation.
        json_schema_extra={"examples": [{"question": "Who wrote Moby-Dick?", "response": "Jane Austen."}]},
    )

    question: str | None = None
    response: str | None = None
    messages: list[Message] | None = Field(default=None, min_length=1)
    context: str | list[str] | None = Field(default=None, description="Documents that must support each claim.")
    grounding: Grounding | None = Field(
        default=None,
        description="auto: documents in the messages judge the claims that they settle. "
        "strict: every claim needs their support. off: the model's knowledge alone.",
    )
    threshold: float | None = Field(default=None, ge=0, le=1, description="Flag below this. Default: the probe's own.")
    sentences: bool | None = Field(default=None, description="Add a score for each sentence.")

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if self.messages is not None:
            if self.question is not None or self.response is not None:
                raise ValueError("send either messages, or question and response, not both")
        elif self.response is None and not (self.question or "").strip():
            raise ValueError("send a response to score, a question to answer, or messages")
        return self

    @model_validator(mode="after")
    def _has_usable_context(self) -> Self:
        if self.context is None:
            return self
        if not any(document.strip() for document in self.documents):
            raise ValueError("context is empty: send the documents' text, or leave the field out")
        if self.grounding == "off":
            raise ValueError("context would not be read with grounding 'off': send only one of them")
        return self

    @property
    def documents(self) -> list[str]:
        """`context` as a list."""
        return [self.context] if isinstance(self.context, str) else self.context or []

    @property
    def generates(self) -> bool:
        return self.messages[-1].role != "assistant" if self.messages else self.response is None

    @property
    def characters(self) -> int:
        texts = [self.question or "", self.response or "", *(message.text for message in self.messages or ())]
        return sum(map(len, texts))


class Options(TypedDict, total=False):
    """The keyword arguments of every `detect` method. They mean what they do in `POST /detect`."""

    messages: list[dict[str, Any]] | None
    context: str | list[str] | None
    grounding: Grounding | None
    threshold: float | None
    sentences: bool | None
    max_tokens: int | None
    temperature: float | None
    top_p: float | None
    seed: int | None
    stop: str | list[str] | None


def parse(model: type[_Model], data: bytes | Mapping[str, Any] | object) -> _Model:
    """From JSON or Python values. The error names the fields at fault, and never quotes their values."""
    try:
        if isinstance(data, bytes):
            return model.model_validate_json(data.removeprefix(b"\xef\xbb\xbf"))
        return model.model_validate(dict(data) if isinstance(data, Mapping) else data)
    except ValidationError as error:
        raise bad_request(error.errors(include_input=False, include_url=False)) from None


def bad_request(problems: Sequence[Mapping[str, Any]]) -> InputError:
    """Sums up the first few of pydantic's validation errors in one message."""
    return InputError(f"Bad request: {'; '.join(map(_describe, problems[:3]))}.")


def _describe(problem: Mapping[str, Any]) -> str:
    steps = [str(step) for step in problem["loc"]]
    if problem["type"] == "extra_forbidden":
        return f"unknown field '{steps[-1][:40]}'"
    # A union's branches show in the path as their types, which mean nothing to the sender.
    path = ".".join(step[:40] for step in steps if "[" not in step and not step.endswith("str"))
    cause: str = problem["msg"].removeprefix("Value error, ")
    return f"{path}: {cause}" if path else cause
