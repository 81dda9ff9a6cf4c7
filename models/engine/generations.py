"""The responses that the model writes itself. They reach a job as an upstream's do, through `extend` and `finish`."""

import functools
import itertools
import time
from dataclasses import dataclass, field, replace

from pinose.models.engine.answering import answer_in, writing_for
from pinose.models.engine.events import Done, Event, StepCounts, Text
from pinose.models.engine.job import Job, Status, milliseconds_since
from pinose.models.engine.text_work import TextWork
from pinose.models.engine.turns import Turns
from pinose.models.executors.writing import Writing, Written


@dataclass
class _Answer:
    writing: Writing | None = None
    """None while its prompt is being made."""
    text: str = ""
    tokens: int = 0
    finish_reason: str | None = None
    began: float = field(default_factory=time.perf_counter)
    milliseconds: float = 0.0


class Generations:
    """Only so many are written at once, since each holds its KV cache. The others wait for a place."""

    def __init__(self, turns: Turns, text_work: TextWork) -> None:
        self._turns, self._text_work = turns, text_work
        self._answers: dict[Job, _Answer] = {}

    @property
    def count(self) -> int:
        return sum(answer.finish_reason is None for answer in self._answers.values())

    @property
    def writings(self) -> list[Writing]:
        return [answer.writing for answer in self._answers.values() if answer.writing and not answer.finish_reason]

    def fill_places(self, places: int) -> None:
        """With one request from each group in turn."""
        queued = [[job for job in jobs if job.status is Status.QUEUED] for jobs in self._turns.groups()]
        in_rounds = (job for jobs in itertools.zip_longest(*queued) for job in jobs if job)
        for job in itertools.islice(in_rounds, max(0, places - self.count)):
            self._answers[job] = _Answer()
            self._turns.mark_served(job)
            make_prompt = functools.partial(writing_for, job.model, job.request, limits=job.limits)
            self._text_work.run(job, make_prompt, functools.partial(self._begin, job))

    def _begin(self, job: Job, writing: Writing) -> None:
        self._answers[job].writing = replace(writing, owner=job.id)

    def take(self, job: Job, written: Written, counts: StepCounts) -> list[Event]:
        """Pass what is new on to the job."""
        answer = self._answers[job]
        counts.prompt_tokens += written.prompt_tokens_read
        counts.generated_tokens += written.tokens - answer.tokens
        piece, is_first = written.text[len(answer.text) :], written.tokens and not answer.tokens
        answer.text += piece
        answer.tokens, answer.finish_reason = written.tokens, written.finish_reason
        self._text_work.tell(job, functools.partial(job.extend, piece))
        if written.finish_reason:
            answer.milliseconds = milliseconds_since(answer.began)
            # It is scored from its text, so that sending it back gives the same score.
            self._text_work.tell(job, functools.partial(job.finish, job.request, answer_in(written.text, job.request)))
        return [Text(job.id, piece)] if piece or is_first else []

    def with_usage(self, job: Job, done: Done) -> Done:
        """The job's last event, with what was generated for it, if anything."""
        answer = self._answers.get(job)
        if answer is None or answer.writing is None:
            return done
        done.detection.timing_ms.generate = round(answer.milliseconds, 2)
        if answer.finish_reason == "length":
            done.detection.warnings.append("The generated answer was cut at max_tokens.")
        prompt_tokens = sum(map(len, answer.writing.prompt))
        return replace(
            done, finish_reason=answer.finish_reason, prompt_tokens=prompt_tokens, completion_tokens=answer.tokens
        )

    def remove(self, job: Job) -> Writing | None:
        """Returns what the executor may still be writing for it."""
        answer = self._answers.pop(job, None)
        return answer.writing if answer else None
