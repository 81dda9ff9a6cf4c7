"""What the operator wants done with one application's answers, and how far its callers may change that."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, SecretStr, model_validator
from pydantic_settings import NoDecode

from pinose.core.context import ContextItem
from pinose.core.request import CheckFields, DetectRequest, Grounding, Role
from pinose.service.errors import Forbidden

DEFAULT_POLICY = "default"
BLOCK_MESSAGE = "This answer was withheld because it did not pass a check of its facts."

_USUALLY_TRUSTED: list[Role] = ["system", "tool", "user"]
_SAME_ROLES = {"system": {"system", "developer"}, "function": {"tool"}}


def split_list(given: object) -> object:
    """A flag's values, which may also have commas between them."""
    joined = ",".join(map(str, given)) if isinstance(given, list) else given
    return [item.rstrip("/") for item in joined.replace(",", " ").split()] if isinstance(joined, str) else given


class Rules(BaseModel):
    """The settings that each policy may choose for itself."""

    threshold: float | None = Field(
        default=None, ge=0, le=1, description="Flag below this, on every route. Default: the probe's own."
    )
    grounding: Grounding | None = Field(
        default=None, description="How documents are used, on every route: auto, strict or off. Default: auto."
    )
    trusted_roles: Annotated[list[Role] | None, NoDecode, BeforeValidator(split_list)] = Field(
        default=None,
        description="The roles whose messages may be documents, such as system,tool. Default: all but assistant.",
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
    audit_sample: float = Field(
        default=0, ge=0, le=1, description="The share of passed answers that also go to the audit log."
    )

    @model_validator(mode="after")
    def _fail_closed_when_blocking(self) -> Self:
        if self.withholds_flagged and "on_error" not in self.model_fields_set:
            self.on_error = "block"
            self.model_fields_set.remove("on_error")  # It was not chosen, so no policy inherits it.
        return self

    @property
    def withholds_flagged(self) -> bool:
        return self.on_flag in ("block", "repair")

    @property
    def may_withhold(self) -> bool:
        """Whether some answers are withheld, so that nothing may go out before it is checked."""
        return self.withholds_flagged or self.on_error == "block"


class _RuledRequest(DetectRequest):
    """Its sender did not ask for `strict`, so to have no documents is the answer's fault and not the request's."""

    needs_documents: ClassVar[bool] = False


class Policy(Rules):
    name: str = DEFAULT_POLICY
    key: SecretStr | None = None
    probe: str | None = None
    """None for the server's."""
    allow_overrides: bool = False
    context: str | list[ContextItem] | None = None
    """The documents of the request in hand, if it brought its own."""

    @property
    def check_fields(self) -> dict[str, Any]:
        """How an answer is checked, as fields of a request."""
        return {name: getattr(self, name) for name in CheckFields.model_fields}

    def with_overrides(self, asked: CheckFields) -> Self:
        """The policy for one request. Call `refuse_looser` first."""
        changes = {name: value for name in CheckFields.model_fields if (value := getattr(asked, name)) is not None}
        if asked.context is not None and self.grounding == "off":
            changes["grounding"] = asked.grounding
        return self.model_copy(update=changes)

    def applied_to(self, request: DetectRequest) -> DetectRequest:
        """The request as the model gets it. It has sentences, since the guard and the audit log need them."""
        kind = DetectRequest if request.grounding == "strict" else _RuledRequest
        fields: dict[str, Any] = {**dict(request), **self.check_fields, "sentences": True}
        return kind.model_construct(**fields)

    def refuse_looser(self, asked: CheckFields, in_chat: bool, probes_threshold: Callable[[], float]) -> None:
        """Raises `Forbidden` for an override that could let an answer pass which the policy would flag."""
        if self.allow_overrides:
            return
        if asked.context is not None and in_chat:
            raise self._refusal("send 'context' in place of the documents in their messages")
        if asked.threshold is not None:
            lowest = probes_threshold() if self.threshold is None else self.threshold
            if asked.threshold < lowest:
                raise self._refusal(f"set 'threshold' below {lowest}")
        grounding = self.grounding or "auto"
        if asked.grounding not in (None, grounding) and (grounding, asked.grounding) != ("auto", "strict"):
            raise self._refusal(f"change 'grounding' from {grounding} to {asked.grounding}")
        if asked.trusted_roles is not None:
            own, wanted = _roles(self.trusted_roles), _roles(asked.trusted_roles)
            # A dropped document can no longer contradict an answer, which matters if anything else can pass it.
            may_drop_any = (asked.grounding or grounding) == "strict" and "user" not in wanted
            if wanted - own or (own - wanted - {"user"} and not may_drop_any):
                raise self._refusal("change 'trusted_roles' in this way")

    def _refusal(self, act: str) -> Forbidden:
        return Forbidden(f"Callers of the policy '{self.name}' may not {act}. That needs allow_overrides (--policies).")


def _roles(trusted: list[Role] | None) -> set[str]:
    named = _USUALLY_TRUSTED if trusted is None else trusted
    return {same for role in named for same in _SAME_ROLES.get(role, {role})}
