"""What may be asked of a detector, checked the same way in Python and over HTTP. Imports no torch."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self, TypedDict, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from pinose.core.context import ContextItem
from pinose.core.errors import InputError
from pinose.core.messages import Message as Message
from pinose.core.messages import Role as Role
from pinose.core.strict import Strict as Strict

DEFAULT_PROBE = "smollm3-3b"

Grounding = Literal["auto", "strict", "off"]
Stop = Annotated[str, Field(min_length=1, max_length=256)]
METADATA_KEYS, METADATA_KEY_LENGTH, METADATA_VALUE_LENGTH = 16, 64, 512
Metadata = Annotated[
    dict[
        Annotated[str, Field(max_length=METADATA_KEY_LENGTH)], Annotated[str, Field(max_length=METADATA_VALUE_LENGTH)]
    ],
    Field(max_length=METADATA_KEYS),
]
"""Bounded as OpenAI bounds a chat's own."""
_Model = TypeVar("_Model", bound=BaseModel)


class SamplingFields(Strict):
    max_tokens: int | None = Field(default=None, ge=1, description="The most tokens to generate.")
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    seed: int | None = None
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] | None = None


class CheckFields(Strict):
    """What an answer is checked against, and how strictly."""

    context: str | list[ContextItem] | None = Field(
        default=None, description="Documents that must support each claim. [] means that retrieval found nothing."
    )
    grounding: Grounding | None = Field(
        default=None,
        description="auto: documents in the messages judge the claims that they settle. "
        "strict: every claim needs their support. off: the model's knowledge alone.",
    )
    trusted_roles: list[Role] | None = Field(
        default=None,
        max_length=16,
        description="The roles whose messages may be documents. system covers developer, and tool covers any tool's "
        "result. Default: all but assistant.",
    )
    threshold: float | None = Field(default=None, ge=0, le=1, description="Flag below this. Default: the probe's own.")

    @model_validator(mode="after")
    def _has_usable_context(self) -> Self:
        if self.context is None:
            return self
        if self.documents and not any(document.strip() for document in self.documents):
            raise ValueError("context is empty: send the documents' text, or leave the field out")
        if self.grounding == "off":
            raise ValueError("context would not be read with grounding 'off': send only one of them")
        return self

    @property
    def documents(self) -> list[str]:
        """The texts of `context`."""
        return [item if isinstance(item, str) else item.text for item in self._context_items]

    @property
    def document_ids(self) -> list[str | None]:
        return [None if isinstance(item, str) else item.id for item in self._context_items]

    @property
    def _context_items(self) -> list[ContextItem]:
        return [self.context] if isinstance(self.context, str) else self.context or []


class DetectRequest(CheckFields, SamplingFields):
    """A `response` to score, with or without its `question`; a `question` to answer first; or `messages`."""

    model_config = ConfigDict(
        extra="forbid",  # A misspelt `response` must not turn into a generation.
        json_schema_extra={"examples": [{"question": "Who wrote Moby-Dick?", "response": "Jane Austen."}]},
    )

    needs_documents: ClassVar[bool] = True
    """Whether `strict` with no documents is refused. Otherwise it means that retrieval found nothing."""

    question: str | None = None
    response: str | None = None
    messages: list[Message] | None = Field(default=None, min_length=1)
    sentences: bool | None = Field(default=None, description="Add a score for each sentence.")
    metadata: Metadata | None = Field(default=None, description="Short strings for the audit row and the trace.")

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if self.messages is not None:
            if self.question is not None or self.response is not None:
                raise ValueError("send either messages, or question and response, not both")
        elif self.response is None and not (self.question or "").strip():
            raise ValueError("send a response to score, a question to answer, or messages")
        return self

    @property
    def generates(self) -> bool:
        return self.messages[-1].role != "assistant" if self.messages else self.response is None

    @property
    def characters(self) -> int:
        in_messages = sum(message.characters for message in self.messages or ())
        return len(self.question or "") + len(self.response or "") + in_messages


class Options(TypedDict, total=False):
    """The keyword arguments of every `detect` method. They mean what they do in `POST /detect`."""

    messages: list[dict[str, Any]] | None
    context: str | list[Any] | None
    grounding: Grounding | None
    trusted_roles: list[Role] | None
    threshold: float | None
    sentences: bool | None
    metadata: dict[str, str] | None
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
    problems = problems[:8]
    paths = list(map(_path_of, problems))
    # Each branch of a union complains. The one that got furthest is the one that the sender meant.
    deepest = [
        problem
        for problem, path in zip(problems, paths, strict=True)
        if not any(other.startswith(f"{path}.") for other in paths)
    ]
    return InputError(f"Bad request: {'; '.join(map(_describe, deepest[:3]))}.")


def _path_of(problem: Mapping[str, Any]) -> str:
    """A union's branches show in pydantic's path as their types, which mean nothing to the sender."""
    steps = map(str, problem["loc"])
    return ".".join(step[:40] for step in steps if "[" not in step and not step.endswith("str"))


def _describe(problem: Mapping[str, Any]) -> str:
    if problem["type"] == "extra_forbidden":
        return f"unknown field '{str(problem['loc'][-1])[:40]}'"
    path = _path_of(problem)
    cause: str = problem["msg"].removeprefix("Value error, ")
    return f"{path}: {cause}" if path else cause
