"""The turns of a chat, in OpenAI's, Anthropic's and Vercel's shapes."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import ConfigDict, Field, model_validator

from pinose.core.strict import Strict
from pinose.core.tools import ToolCall, ToolResult, call_in, id_of, openai_call, result_in

Role = Literal["system", "developer", "user", "assistant", "tool", "function"]

_REASONING = ("reasoning", "thinking", "redacted_thinking")
_BOOKKEEPING = ("refusal", "step-start", "source-", "data-", "tool-approval-")
"""How the types of those parts begin that hold nothing to read."""
_FIELDS_WITH_CONTENT = ("parts", "tool_calls", "function_call", "refusal")
_OTHER_KNOWN_FIELDS = {
    *("role", "name", "tool_call_id", "id", "type", "status", "metadata", "createdAt", "annotations", "audio"),
    *("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks", "provider_specific_fields"),
}


class Part(Strict):
    """Text, reasoning, a tool's call or result, or other media."""

    model_config = ConfigDict(extra="allow")

    type: str
    text: str | None = None

    @property
    def words(self) -> str:
        """Its text, unless that is reasoning."""
        return "" if self.type.startswith(_REASONING) else self.text or ""

    @property
    def call(self) -> ToolCall | None:
        return call_in(self._fields)

    @property
    def result(self) -> ToolResult | None:
        return result_in(self._fields)

    @property
    def has_other_media(self) -> bool:
        if self.text is not None or self.type.startswith(_REASONING + _BOOKKEEPING):
            return False
        return result.has_other_media if (result := self.result) else self.call is None

    @property
    def _fields(self) -> dict[str, Any]:
        return {"type": self.type, **(self.model_extra or {})}


class Message(Strict):
    """One turn, in OpenAI's, Anthropic's or Vercel's shape. Beside its content, other keys are ignored."""

    role: Role
    content: str | list[Part] | None = None
    parts: list[Part] | None = Field(default=None, description="The content, as Vercel's UI messages hold it.")
    tool_calls: list[Any] | None = None
    function_call: Any = None
    tool_call_id: Any = None

    @model_validator(mode="before")
    @classmethod
    def _hides_no_content(cls, fields: object) -> object:
        """A misspelt `content` must not pass for an empty message."""
        if not isinstance(fields, Mapping) or fields.get("content") is not None:
            return fields
        unknown = [str(name) for name, value in fields.items() if value and name not in _OTHER_KNOWN_FIELDS]
        if unknown and not any(map(fields.get, _FIELDS_WITH_CONTENT)):
            raise ValueError(f"the message has no content, and an unknown field '{unknown[0][:40]}'")
        return fields

    @property
    def text(self) -> str:
        """What its own role says. Tools' results are part of that only in a tool's message."""
        return "\n".join(result.text for result in self.tool_results) if self._is_a_tools else self._words

    @property
    def calls(self) -> list[ToolCall]:
        calls = map(openai_call, [*(self.tool_calls or ()), self.function_call])
        return list(filter(None, [*calls, *(part.call for part in self._all_parts)]))

    @property
    def calls_tool(self) -> bool:
        return bool(self.tool_calls or self.function_call or self.calls)

    @property
    def tool_results(self) -> list[ToolResult]:
        """The results that it carries, whatever its role."""
        results = list(filter(None, (part.result for part in self._all_parts)))
        only_approves = any(part.type == "tool-approval-response" for part in self._all_parts)
        if self._is_a_tools and (self._words or not (results or only_approves)):
            results.append(ToolResult(id_of(self.tool_call_id), self._words, has_other_media=self.has_other_media))
        return results

    @property
    def is_users_turn(self) -> bool:
        """Whether a user speaks. Anthropic's API gives that role to turns that hold only tools' results, too."""
        return self.role == "user" and (bool(self._words.strip()) or not self.tool_results)

    @property
    def has_other_media(self) -> bool:
        return any(part.has_other_media for part in self._all_parts)

    @property
    def characters(self) -> int:
        """The length of its text and of the results that it carries."""
        return len(self._words) + sum(len(result.text) for part in self._all_parts if (result := part.result))

    @property
    def _is_a_tools(self) -> bool:
        return self.role in ("tool", "function")

    @property
    def _all_parts(self) -> list[Part]:
        return [*(self.content if isinstance(self.content, list) else ()), *(self.parts or ())]

    @property
    def _words(self) -> str:
        if isinstance(self.content, str) and self.content:
            return self.content
        return "\n".join(filter(None, (part.words for part in self._all_parts)))
