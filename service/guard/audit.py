"""The audit log and the feedback beside it. They are the one place that keeps users' text."""

import asyncio
import json
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from pinose.core.errors import InputError
from pinose.core.feedback import Feedback, FeedbackRow, feedback_path
from pinose.core.files import append_line
from pinose.core.result import Detection
from pinose.service.errors import NotFound, NotReady
from pinose.service.guard.events import Json, Prompt
from pinose.service.guard.line_file import LineFile
from pinose.service.guard.ruling import Action, Unscored
from pinose.service.logs import timestamp
from pinose.service.metrics import Metrics
from pinose.service.policy import Policy


@dataclass(frozen=True)
class Entry:
    """One answer, and what became of it."""

    response: str
    tool_messages: list[Json]
    detection: Detection | Unscored
    action: Action
    choice: int = 0
    attempt: int = 0
    """Which attempt at a repair it is, or 0 for the first answer."""

    def sample_rate(self, policy: Policy) -> float:
        is_always_kept = self.attempt or isinstance(self.detection, Unscored) or self.detection.flagged
        return 1 if is_always_kept else policy.audit_sample


class AuditLog:
    def __init__(self, path: Path, metrics: Metrics) -> None:
        """Creates the file, so that a path that cannot be written stops the server at its start."""
        try:
            append_line(path, b"")
        except OSError as error:
            raise InputError(f"Cannot write the audit log {path}: {error.strerror} (--audit-log).") from None
        self._answers = LineFile(path, metrics.audit_rows)
        self._feedback = LineFile(feedback_path(path), metrics.feedback_rows)
        self._takes_feedback = path.is_file()

    async def record(self, request_id: str, policy: Policy, prompt: Prompt, entries: Sequence[Entry]) -> None:
        """Keeps the answers that are flagged, unscored or repairs, and a sample of the others."""
        if not (kept := [entry for entry in entries if random.random() < entry.sample_rate(policy)]):
            return
        rows = [
            {
                "time": timestamp(time.time()),
                "request_id": request_id,
                "policy": policy.name,
                "choice": entry.choice,
                "attempt": entry.attempt,
                "sample_rate": entry.sample_rate(policy),
                "metadata": prompt.metadata,
                "question": prompt.question,
                "messages": [*prompt.messages, *entry.tool_messages] if prompt.question is None else None,
                "context": policy.context,
                "grounding": policy.grounding,
                "trusted_roles": policy.trusted_roles,
                "response": entry.response,
                "detection": entry.detection,
                "action": entry.action,
            }
            for entry in kept
        ]
        shared = [prompt.metadata, prompt.question, prompt.messages, policy.context]
        own = [(entry.response, entry.tool_messages) for entry in kept]
        await self._answers.append(rows, len(json.dumps([shared, own], default=BaseModel.model_dump)))

    async def label(self, policy: Policy, feedback: Feedback) -> None:
        """Returns only once the label is in the file."""
        if not self._takes_feedback:
            raise NotFound("Feedback is kept beside the audit log, and --audit-log is not a plain file.")
        row = FeedbackRow(time=timestamp(time.time()), policy=policy.name, **dict(feedback))
        if not await self._feedback.append([row.model_dump()], len(row.model_dump_json())):
            raise NotReady("The feedback could not be written, as the disk is full or slow. Send it again.")

    async def close(self, seconds: float) -> None:
        await asyncio.gather(self._answers.close(seconds), self._feedback.close(seconds))
