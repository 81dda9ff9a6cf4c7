"""The field `pinose` of a body under /v1. It is for PiNose alone, and never goes on to the upstream."""

import json
import re

from pydantic import ConfigDict

from pinose.core.request import CheckFields, Strict, parse
from pinose.service.guard.events import Json
from pinose.service.http.admission import as_object, check_counts, read_json
from pinose.service.protocols.openai import only, without
from pinose.service.settings import Limits

FIELD = "pinose"
_IN_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{.*?"pinose"\s*:', re.DOTALL)


class Overrides(CheckFields):
    """How this chat's answers are checked, as far as its policy allows. The fields are those of /detect."""

    model_config = ConfigDict(extra="forbid")


class _Body(Strict):
    pinose: Overrides | None = None


def may_have_overrides(body: bytes) -> bool:
    return bool(_IN_JSON.match(body))


def overrides_in(request: Json, limits: Limits) -> Overrides | None:
    check_counts(only(request, FIELD), limits)
    return parse(_Body, only(request, FIELD)).pinose


def without_overrides(body: bytes, limits: Limits) -> bytes:
    """For a route that is relayed unread. Any other body goes on as it came."""
    request = as_object(read_json(body, limits)) if may_have_overrides(body) else {}
    return json.dumps(without(request, FIELD)).encode() if FIELD in request else body
