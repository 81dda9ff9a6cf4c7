"""Keeping a request's plan up to date while its response grows."""

from collections.abc import Callable, Iterable

from pinose.models.engine.plan import Claim, claim_of, plan
from pinose.models.engine.setting import Setting
from pinose.models.executors.tokenizer import shared_length
from pinose.models.probe.probe import Probe
from pinose.models.text.reply.growing import GrowingReply
from pinose.models.text.reply.reasoning import outside_reasoning_and_code

CountInput = Callable[[Iterable[str], int], int]
"""Counts the texts' tokens on from a number, and raises if they are too many."""


class Planner:
    def __init__(self, response: str, is_whole: bool, probe: Probe, count_input: CountInput) -> None:
        self.response, self.is_whole = response, is_whole
        self.claims: list[Claim] = []
        self.is_final = False
        """Whether `claims` are those of the whole response."""
        self._probe, self._count_input = probe, count_input
        self._reply = GrowingReply()
        self._input_tokens = 0

    @property
    def is_behind(self) -> bool:
        return not self.is_final if self.is_whole else self._reply.is_due

    def extend(self, text: str, in_sentences: bool) -> None:
        self.response += text
        if in_sentences:
            self._reply.add(text)

    def finish(self, response: str) -> None:
        self.response, self.is_whole, self.is_final = response, True, False

    def catch_up(self, setting: Setting) -> int:
        """Plan what is new. Returns how many of the first claims are as they were."""
        if not self.is_whole:
            return self._plan_closed(setting)
        if self.is_final:
            return len(self.claims)
        self._count_input((setting.question.text, outside_reasoning_and_code(self.response)), 0)
        earlier = self.claims
        self.claims, self.is_final = list(plan(setting, self.response, self._probe, earlier).claims), True
        return shared_length(earlier, self.claims)

    def _plan_closed(self, setting: Setting) -> int:
        """A late tag can make reasoning of claims, which then go."""
        del self.claims[self._reply.read() :]
        unchanged = len(self.claims)
        closed = self._reply.closed[unchanged:]
        self._input_tokens = self._count_input((sentence.text for sentence in closed), self._input_tokens)
        self.claims += [claim_of(sentence, self.response, setting, self._probe) for sentence in closed]
        return unchanged
