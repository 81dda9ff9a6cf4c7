"""Which /v1 routes reach the upstream. Each goes with the operator's key, so a route is closed unless it is listed."""

import re

from pinose.service.errors import NotFound, UncheckedRoute
from pinose.service.policy import Policy

_SCORED = ("POST /v1/chat/completions", "POST /v1/responses")
_RELAYED = re.compile(
    r"""GET\ /v1/( models(/.+)? | audio/(models|voices) )
    | POST\ /v1/( embeddings | moderations | rerank | reranking | score
                | tokenize | detokenize | responses/input_tokens | messages/count_tokens
                | images/(generations|edits|variations) | audio/(speech|transcriptions|translations) )""",
    re.VERBOSE,
)
"""These neither read nor change what callers have stored upstream. The method matters: DELETE removes a model."""
_HOLDS_ANSWERS = {"completions", "responses", "messages", "conversations", "threads", "batches"}
"""A route with such a segment writes an answer, or gives back a stored one, which may have been withheld."""
_PLAIN_SEGMENT = re.compile(r"(?![. ]+$)[\w.:@+=~,() -]+(?<! )")


def check_relayed(method: str, path: str, opened_routes: list[str], policy: Policy) -> None:
    """Raises the refusal, unless this request may go on. `path` has been percent-decoded."""
    path = path.removesuffix("/")  # Such a path is redirected.
    route = f"{method} {path}"
    if not _is_plain(path):
        raise NotFound("Not Found.")
    if route in _SCORED or _RELAYED.fullmatch(route):
        return
    if f"{method} {path.lower()}" in _SCORED:  # Some servers ignore case, and would answer the chat unscored.
        raise NotFound("Not Found.")
    if policy.may_withhold and method != "DELETE" and _HOLDS_ANSWERS & set(path.lower().split("/")):
        raise UncheckedRoute(
            "This server blocks answers that fail its check, and this route could return text that is not checked. "
            "Use /v1/chat/completions or /v1/responses."
        )
    if not any(f"{path}/".startswith(f"{opened}/") for opened in opened_routes):
        raise UncheckedRoute("This route is not relayed with the upstream's key. Add it with --relay-route.")


def _is_plain(path: str) -> bool:
    """False of a path that the upstream might read as another, by its dot segments, `\\`, `;` or a second decoding."""
    return all(map(_PLAIN_SEGMENT.fullmatch, path.split("/")[1:]))
