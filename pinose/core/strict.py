"""The base of every model that checks a caller's input."""

from pydantic import BaseModel, ConfigDict


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)
