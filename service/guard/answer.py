"""One answer, gathered from its events, and its verdict."""

import codecs
from collections.abc import Set
from dataclasses import replace

from pinose.core.errors import PinoseError
from pinose.core.messages import Message
from pinose.core.result import Detection
from pinose.models.engine.decide import unvouched
from pinose.service.errors import UpstreamFailed
from pinose.service.guard.events import AnswerEvent, Draft, Json, Note
from pinose.service.guard.scoring import Scoring

_UNREAD = (Note.STORED_HISTORY, Note.HIDDEN_RESULTS, Note.MEDIA)
"""The verdict may depend on these, so it cannot be `likely_true`."""
_OF_THE_CHAT = {Note.STORED_HISTORY, Note.HIDDEN_RESULTS, Note.MISPLACED_OPTION}


class Answer:
    def __init__(self, scoring: Scoring, notes: Set[Note]) -> None:
        self.scoring = scoring
        self._notes = set(notes)
        self._pieces: list[str] = []
        self._tool_turns: list[tuple[Json, ...]] = []
        self._has_unknown_parts = False
        self._fault: PinoseError | None = None
        # A stream's JSON may cut an emoji between its two UTF-16 halves.
        self._joiner = codecs.getincrementaldecoder("utf-16-le")(errors="replace")

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    @property
    def tool_messages(self) -> list[Json]:
        """What the upstream's own tools found, as if the caller had run them."""
        return [message for turn in self._tool_turns for message in turn]

    @property
    def fault(self) -> PinoseError | None:
        """Why no verdict on its text can stand for the answer."""
        has_known_parts = self.text.strip() or self._notes & {Note.TOOL_CALL, Note.REFUSAL}
        if self._has_unknown_parts and not has_known_parts:
            return UpstreamFailed("The upstream's answer has a shape that PiNose does not know.")
        return self._fault

    def add(self, event: AnswerEvent) -> AnswerEvent:
        """Takes the event, and gives it back with only whole characters in its text."""
        self._notes |= event.notes
        self._has_unknown_parts |= event.is_unknown
        self._fault = self._fault or event.fault
        if event.tool_turn and event.tool_turn not in self._tool_turns:  # A stream's last event repeats them.
            self._tool_turns.append(event.tool_turn)
            self.scoring.close(PinoseError("The scoring began without these documents."))
        if text := self._joiner.decode(event.text.encode("utf-16-le", "surrogatepass")):
            self._pieces.append(text)
            self.scoring.extend(text)
        return replace(event, text=text)

    def redrafted(self, draft: Draft, scoring: Scoring) -> "Answer":
        """Another answer to the same chat, which rests on the same tools' results."""
        answer = Answer(scoring, self._notes & _OF_THE_CHAT)
        answer._tool_turns = self._tool_turns
        answer.add(AnswerEvent(text=draft.text, notes={Note.CUT} if draft.is_cut else set()))
        return answer

    def turn(self) -> list[Message]:
        """The messages to score, after the caller's."""
        tool_calls: list[Json] | None = [{}] if Note.TOOL_CALL in self._notes else None
        answer = Message(role="assistant", content=self.text, tool_calls=tool_calls)
        return [*map(Message.model_validate, self.tool_messages), answer]

    def with_notes(self, detection: Detection) -> Detection:
        """The detection of its text, with what only the reply's other fields can tell."""
        notes = self._notes - {Note.CUT} if detection.generated else self._notes  # The engine warns of its own cut.
        changes: dict[str, object] = {"warnings": detection.warnings + [note.value for note in Note if note in notes]}
        if Note.REFUSAL in notes and detection.skip_reason == "empty":
            changes["skip_reason"] = "refusal"
        if unread := [note.value for note in _UNREAD if note in notes]:
            detection = unvouched(detection, detection.reason or unread[0])
        return detection.model_copy(update=changes)
