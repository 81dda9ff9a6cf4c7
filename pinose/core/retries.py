"""When and how soon an HTTP request is tried again, for every client in the package."""

from collections.abc import Collection
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import tenacity

LONGEST_WAIT = 120.0
_BACKOFF = tenacity.wait_exponential(0.25, max=10) + tenacity.wait_random(0, 0.25)


def retry_after(reply: httpx.Response) -> float:
    """The seconds that the server asked for, given as a number or a date; 0 if it did not ask."""
    value = reply.headers.get("retry-after", "0")
    try:
        return max(0.0, float(value))
    except ValueError:
        try:
            return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
        except (ValueError, TypeError):
            return 0.0


def _wait(state: tenacity.RetryCallState) -> float:
    asked = retry_after(state.outcome.result()) if state.outcome and not state.outcome.failed else 0.0
    return min(LONGEST_WAIT, asked + _BACKOFF(state))


def policy(retries: int, statuses: Collection[int], errors: tuple[type[Exception], ...]) -> dict[str, Any]:
    """Arguments for tenacity's `Retrying`. When retries run out, the last reply is returned or error raised."""
    return {
        "stop": tenacity.stop_after_attempt(retries + 1),
        "wait": _wait,
        "retry": tenacity.retry_if_exception_type(errors)
        | tenacity.retry_if_result(lambda reply: reply.status_code in statuses),
        "retry_error_callback": lambda state: state.outcome.result(),
    }
