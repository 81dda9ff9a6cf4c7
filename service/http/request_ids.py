"""Gives each request its id, and later tells whose it was."""

import hashlib
import re
import secrets
from collections.abc import Iterable

from cachetools import LRUCache

from pinose.service.errors import Forbidden

REMEMBERED_IDS = 10_000
"""For each policy, of those that its callers chose."""
_USABLE = re.compile(r"[\w-]{1,64}", re.ASCII)
_RANDOM_DIGITS = 24


class RequestIds:
    """An id that is made here ends in a checksum of its policy's name, so any replica knows its owner, at any time.

    This only lets a mistake be refused. A label is stored with its sender's policy, and counts for no other's rows.
    """

    def __init__(self, policies: Iterable[str]) -> None:
        self._chosen = {policy: LRUCache[str, None](REMEMBERED_IDS) for policy in policies}

    def issue(self, offered: str, policy: str | None) -> str:
        """The id that the caller offered, or else a new one. With no policy, it is nobody's."""
        if not _USABLE.fullmatch(offered):
            return _marked(secrets.token_hex(_RANDOM_DIGITS // 2), policy or "")
        if policy in self._chosen:
            self._chosen[policy][offered] = None
        return offered

    def refuse_foreign(self, request_id: str, policy: str) -> None:
        """Raises `Forbidden` if the request is known to be another policy's."""
        whole = request_id.partition(".")[0]
        start = whole[:_RANDOM_DIGITS]
        owners = [name for name, chosen in self._chosen.items() if whole in chosen or whole == _marked(start, name)]
        if owners and policy not in owners:
            raise Forbidden("That request was another policy's. Send its feedback with the key that sent the request.")


def _marked(digits: str, policy: str) -> str:
    return digits + hashlib.blake2s(f"{digits}{policy}".encode(), digest_size=4).hexdigest()
