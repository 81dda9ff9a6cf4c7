"""The parts of vLLM's replies that are used. Anything else in their place is an error."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, FiniteFloat, JsonValue

from pinose.models.executors.vllm.plugin.pinose_vllm.wire import Served

Token = Annotated[int, Field(ge=0, lt=2**31)]


class _Name(BaseModel):
    id: str


class Models(BaseModel):
    data: list[_Name] = Field(min_length=1)


class _Usage(BaseModel):
    prompt_tokens: int


class StatesReply(BaseModel):
    usage: _Usage
    kv_transfer_params: dict[str, JsonValue] | None = None


class States(BaseModel):
    served: Served
    states: str


class _Piece(BaseModel):
    token_ids: list[Token]
    finish_reason: Literal["stop", "length"] | None = None


class Chunk(BaseModel):
    choices: tuple[_Piece]


class _LogProbabilities(BaseModel):
    token_logprobs: tuple[FiniteFloat]


class _Choice(BaseModel):
    logprobs: _LogProbabilities


class NextToken(BaseModel):
    choices: tuple[_Choice]
