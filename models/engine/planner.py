"""Keeping a request's plan up to date while its response grows."""

import re
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from pinose.models.engine.plan import Claim, claim_of, plan
from pinose.models.engine.setting import Setting
from pinose.models.probe.probe import Probe
from pinose.models.text.reply.growing import GrowingReply
from pinose.models.text.reply.reasoning import outside_reasoning_and_code

CountInput = Callable[[Iterable[str], int], int]
"""Counts the texts' tokens on from a number, and raises if they are too many."""

_MAY_CLOSE_A_SENTENCE = re.compile(r"[.!?…\n。！？]")  # noqa: RUF001
_SEARCHES = ThreadPoolExecutor(2, "pinose-search")
"""Searching long documents by meaning can take seconds, which other requests must not spend waiting for the model."""


class Planner:
    def __init__(self, response: str, is_whole: bool, probe: Probe, count_input: CountInput) -> None:
        self.response, self.is_whole = response, is_whole
        self.claims: list[Claim] = []
        self.is_final = False
        """Whether `claims` are those of the whole response."""
        self.search: Future[list[Claim]] | None = None
        self._probe, self._count_input = probe, count_input
        self._reply = GrowingReply()
        self._unparsed = ""
        self._may_have_closed = False
        self._input_tokens = 0

    @property
    def is_behind(self) -> bool:
        if self.is_whole:
            return not self.is_final
        return len(self._reply.closed) > len(self.claims) or bool(self._unparsed and self._may_have_closed)

    def extend(self, text: str, in_sentences: bool) -> None:
        """Only keeps the text, since many streams can send words faster than they could be parsed one by one."""
        self.response += text
        if in_sentences:
            self._unparsed += text
            self._may_have_closed = self._may_have_closed or bool(_MAY_CLOSE_A_SENTENCE.search(text))

    def parse(self) -> None:
        """Divide what has come since the last time. A late tag can make reasoning of claims, which then go."""
        if self.is_whole or not self._unparsed:
            return
        closed_before, kept = len(self._reply.closed), self._reply.extend(self._unparsed)
        if kept < closed_before:
            del self.claims[kept:]
            self.stop_search()
        closed_at = self._reply.closed[-1].end if self._reply.closed else 0
        self._unparsed = ""
        self._may_have_closed = bool(_MAY_CLOSE_A_SENTENCE.search(self.response[closed_at:].lstrip()))

    def finish(self, response: str) -> None:
        self.response, self.is_whole, self.is_final = response, True, False
        self.stop_search()

    def stop_search(self) -> None:
        if self.search:
            self.search.cancel()
        self.search = None

    def catch_up(self, setting: Setting) -> None:
        """Plan what is new. With long documents that only starts `search`: call this again when that is done."""
        if self.search and self.search.done():
            self._take(self.search.result())
        if self.search or not self.is_behind:
            return
        work = self._whole_work(setting) if self.is_whole else self._next_work(setting)
        if all(sources.is_short for sources in setting.sources):
            self._take(work())
        else:
            self.search = _SEARCHES.submit(work)

    def _whole_work(self, setting: Setting) -> Callable[[], list[Claim]]:
        response, earlier = self.response, tuple(self.claims)
        self._count_input((setting.question.text, outside_reasoning_and_code(response)), 0)
        return lambda: list(plan(setting, response, self._probe, earlier).claims)

    def _next_work(self, setting: Setting) -> Callable[[], list[Claim]]:
        response, closed = self.response, self._reply.closed[len(self.claims) :]
        self._input_tokens = self._count_input((sentence.text for sentence in closed), self._input_tokens)
        return lambda: [claim_of(sentence, response, setting, self._probe) for sentence in closed]

    def _take(self, claims: list[Claim]) -> None:
        if self.is_whole:
            self.claims, self.is_final = [], True
        self.claims += claims
        self.search = None
