"""Settles the claims that the probe is unsure of, with more answers from the upstream."""

import asyncio

from pinose.core.errors import PinoseError
from pinose.core.messages import Message
from pinose.core.result import Detection, SentenceScore
from pinose.models.engine.second_opinion import reconsider
from pinose.service.guard.events import Prompt
from pinose.service.policy import Policy
from pinose.service.scheduler import Scheduler

MAX_SAMPLE_CHARACTERS = 10_000
"""Each doubtful claim is compared with each sample, so only this much of one is read."""
NO_SAMPLES_WARNING = "The second opinion got no answer from the upstream, so the first verdict stands."


class SecondOpinion:
    """The samples are drawn once, when one of a chat's answers first needs them."""

    def __init__(self, scheduler: Scheduler, policy: Policy, prompt: Prompt) -> None:
        self._scheduler = scheduler
        self._policy = policy
        self._draw_sample = prompt.draw_sample
        self._count = policy.second_opinion if prompt.draw_sample else 0
        self._samples: list[str] | None = None
        self._drawing = asyncio.Lock()

    def may_change(self, sentence: SentenceScore) -> bool:
        return bool(self._count) and sentence.verdict == "uncertain" and sentence.basis == "knowledge"

    async def on(self, detection: Detection, history: list[Message]) -> Detection:
        if not any(map(self.may_change, detection.sentences or [])):
            return detection
        async with self._drawing:
            if self._samples is None:
                self._samples = list(filter(None, await asyncio.gather(*(self._draw() for _ in range(self._count)))))
        if not self._samples:
            return detection.model_copy(update={"warnings": [*detection.warnings, NO_SAMPLES_WARNING]})
        question = next((message.text for message in reversed(history) if message.is_users_turn), "")
        return await asyncio.to_thread(
            reconsider, detection, question, self._samples, self._scheduler.probe_of(self._policy)
        )

    async def _draw(self) -> str:
        """One sample's text, or nothing if it fails or is late."""
        assert self._draw_sample
        metrics = self._scheduler.metrics
        try:
            async with asyncio.timeout(self._scheduler.settings.second_opinion_timeout):
                draft = await self._draw_sample()
        except (TimeoutError, PinoseError) as error:
            metrics.second_opinion_calls.labels("late" if isinstance(error, TimeoutError) else "failed").inc()
            return ""
        text = draft.text[:MAX_SAMPLE_CHARACTERS].strip()
        metrics.second_opinion_calls.labels("ok" if text else "failed").inc()
        metrics.second_opinion_tokens.labels("prompt").inc(draft.prompt_tokens)
        metrics.second_opinion_tokens.labels("completion").inc(draft.completion_tokens)
        return text
