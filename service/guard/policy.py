"""What the operator wants done with one request's answers."""

from dataclasses import dataclass, fields
from typing import Literal, Self

from pinose.service.settings import Settings


@dataclass(frozen=True)
class Policy:
    """Each field means what the setting of its name does."""

    threshold: float | None
    on_flag: Literal["report", "annotate", "block", "repair"]
    repair_attempts: int
    on_error: Literal["allow", "block"]
    block_message: str
    stream_verdicts: bool
    second_opinion: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(**{field.name: getattr(settings, field.name) for field in fields(cls)})

    @property
    def withholds_flagged(self) -> bool:
        return self.on_flag in ("block", "repair")

    @property
    def may_withhold(self) -> bool:
        """Whether some answers are withheld, so that nothing may go out before it is checked."""
        return self.withholds_flagged or self.on_error == "block"
