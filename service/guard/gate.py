"""The one decision to pass, annotate or withhold. Nothing of an answer reaches its caller but through here."""

import sys
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby

from pinose.core.result import Detection, SentenceScore
from pinose.service.guard.events import AnswerEvent
from pinose.service.guard.notice import is_json, notice, paragraph_after
from pinose.service.guard.ruling import Ruling, Unscored, as_shown
from pinose.service.policy import Policy

Output = AnswerEvent | SentenceScore | Ruling
"""What a stream's caller gets, in order. The `Ruling` stands where its `addition` belongs."""


class Gate:
    """Takes one answer's events and its sentences' verdicts, in any order, and sends on what may leave.

    Where answers may be withheld, text leaves a passed sentence at a time. All else that the model wrote is unchecked,
    so it leaves only once the whole answer has passed, and only text of its own place may overtake it.
    """

    def __init__(self, policy: Policy, send: Callable[[Output], None]) -> None:
        self._policy = policy
        self._send = send
        self._held: deque[AnswerEvent] = deque()
        self._overtaken: list[AnswerEvent] = []
        self._shown_until = 0 if policy.may_withhold else sys.maxsize
        self._judged_until = 0
        self._is_stopped = False
        """A sentence must wait for the ruling, and so must all that follows it."""
        self._withheld_a_flag = False
        self._unsent_verdicts: list[SentenceScore] = []
        """Of sentences that a repair may yet replace."""

    def take(self, event: AnswerEvent) -> None:
        if event.opens:
            self._send(event)
        elif self._policy.may_withhold:
            if event.text:
                self._held.append(AnswerEvent(text=event.text, place=event.place))
            if event.extra:
                self._held.append(AnswerEvent(extra=event.extra, place=event.place))
        elif self._may_add_to_text and not event.text and (event.closes or self._held):
            self._held.append(event)
        else:
            while self._held:
                self._send(self._held.popleft())
            self._send(event)

    def judge(self, sentence: SentenceScore) -> None:
        """Takes a sentence's verdict. A sentence may come again, as the final verdict has it."""
        if self._policy.withholds_flagged:
            self._withheld_a_flag |= bool(sentence.flagged)
            # Reasoning is not checked, and often drafts the sentences that follow it.
            self._is_stopped |= bool(sentence.flagged) or sentence.skip_reason == "reasoning"
        if sentence.start < self._judged_until:
            return
        self._judged_until = sentence.end
        if self._policy.may_withhold and not self._is_stopped:
            self._send_joined(self._text_until(sentence.end))
        verdict = as_shown(sentence, self._shown_until)
        if self._policy.on_flag == "repair" and sentence.end > self._shown_until:
            self._unsent_verdicts.append(verdict)
        elif self._policy.stream_verdicts:
            self._send(verdict)

    def rule(self, detection: Detection | Unscored, text: str, wants_json: bool, broke_off: bool) -> Ruling:
        """What is done with the answer, given its final verdict. This changes nothing, and reads all the text."""
        policy = self._policy
        if isinstance(detection, Unscored):
            withholds = policy.on_error == "block" or self._withheld_a_flag or (broke_off and policy.may_withhold)
        else:
            withholds = bool(detection.flagged) and policy.withholds_flagged
        if withholds:
            shown = text[: self._shown_until]
            return Ruling(detection, "block", paragraph_after(shown, policy.block_message), shown)
        if not detection.flagged:
            return Ruling(detection, "allow")
        if policy.on_flag == "annotate" and not (wants_json or is_json(text)):
            return Ruling(detection, "annotate", paragraph_after(text, notice(detection)))
        return Ruling(detection, "report")

    def close(self, ruling: Ruling) -> None:
        """Carries out the ruling."""
        passed = [] if ruling.withholds else [*self._overtaken, *self._held]
        text_end = max((position + 1 for position, event in enumerate(passed) if event.text), default=0)
        self._send_joined(passed[:text_end])
        self._send(ruling)
        if ruling.action == "repair" and isinstance(ruling.detection, Detection):
            self._unsent_verdicts = [one for one in ruling.detection.sentences or [] if one.end > self._shown_until]
        for verdict in self._unsent_verdicts if self._policy.stream_verdicts else []:
            self._send(verdict)
        self._send_joined(passed[text_end:])

    @property
    def _may_add_to_text(self) -> bool:
        return self._policy.on_flag == "annotate" or self._policy.stream_verdicts

    def _text_until(self, end: int) -> list[AnswerEvent]:
        """Takes out the held text before this offset, as far as it can go without changing the order of places."""
        passed = []
        while self._held and self._shown_until < end:
            event = self._held[0]
            if event.place is None or (self._overtaken and self._overtaken[-1].place != event.place):
                break
            self._held.popleft()
            if not event.text:
                self._overtaken.append(event)
                continue
            count = min(len(event.text), end - self._shown_until)
            if remainder := event.text[count:]:
                self._held.appendleft(replace(event, text=remainder))
            passed.append(replace(event, text=event.text[:count]))
            self._shown_until += count
        return passed

    def _send_joined(self, events: Iterable[AnswerEvent]) -> None:
        """Sends each run of text as one event."""
        for (is_text, place), run in groupby(events, lambda event: (bool(event.text), event.place)):
            for event in [AnswerEvent(text="".join(piece.text for piece in run), place=place)] if is_text else run:
                self._send(event)
